"""Searching real speakers on shares, beside a plaintext search of the same rounded vectors."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.figure import Figure
from benchmarks.share_scan import COMMITTEE
from benchmarks.trials import CONDITIONS, protocol
from testkit.environment import SPEECH
from voxseal_biometrics.evaluation import metrics
from voxseal_biometrics.model import Model
from voxseal_errors import AudioError
from voxseal_node.mpc import searching, sharing
from voxseal_node.mpc.searching import SearchShare
from voxseal_node.mpc.share_matrix import ShareMatrix


class Probes(NamedTuple):
    vectors: list[np.ndarray]
    speakers: np.ndarray
    """Each one's index in the gallery."""
    refused: int


def embed_trials(model: Model, split, root):
    """A template for each speaker of the accuracy protocol, and the probes of each condition."""
    protocol().main(SPEECH, split, root)
    names = sorted(folder.name for folder in (root / "enroll").iterdir())
    with ThreadPoolExecutor(model.workers) as pool:
        templates = list(pool.map(model.template, (sorted(root.glob(f"enroll/{name}/*")) for name in names)))
    probes = {}
    for condition in CONDITIONS:
        files = sorted(root.glob(f"{condition}/*/*"))
        embedded = {
            f: v for f, v in zip(files, model.embed_many(files), strict=True) if not isinstance(v, AudioError)
        }
        speakers = np.array([names.index(file.parent.name) for file in embedded])
        probes[condition] = Probes(list(embedded.values()), speakers, len(files) - len(embedded))
    return templates, probes


def scores_on_shares(templates, probes):
    """As a keeper opens them, with a different keeper's points replaced by noise in each search."""
    matrices, random = [ShareMatrix(len(templates[0])) for _ in range(5)], np.random.default_rng(0)
    dealt = [sharing.share_template(template, **COMMITTEE) for template in templates]
    for index, matrix in enumerate(matrices):
        matrix.put(np.arange(len(dealt)), [shares[index] for shares in dealt])
    scores = []
    for turn, probe in enumerate(probes):
        points = {}
        for index, sealed in enumerate(searching.share_search(probe, **COMMITTEE)):
            share = SearchShare.read(sealed, index, **COMMITTEE)
            points[index] = searching.masked(matrices[index].products(share.probe, len(dealt)), share, index)
        points[turn % 5] = random.integers(0, sharing.PRIME, len(dealt), np.uint16)
        scores.append(searching.open_scores(points, degree=1))
    return np.array(scores)


def plain_scores(templates, probes):
    return (
        np.array([*map(sharing.round_vector, probes)]) @ np.array([*map(sharing.round_vector, templates)]).T
    )


def figures(model: Model, split):
    with TemporaryDirectory() as folder:
        templates, probes = embed_trials(model, split, Path(folder))
    threshold, members = sharing.round_threshold(model.threshold, model.dimension), len(templates)
    rows, differing, strangers = [Figure("real speakers in the gallery", members)], 0, []
    for condition, embedded in probes.items():
        scores, plain = (
            scores_on_shares(templates, embedded.vectors),
            plain_scores(templates, embedded.vectors),
        )
        best, plain_best = (np.argsort(-each, stable=True)[:, :5] for each in (scores, plain))
        differing += np.any(best != plain_best, axis=1).sum()
        own, everyone = embedded.speakers[:, None], len(scores) + embedded.refused
        top_1, top_5 = (100 * np.sum(best[:, :k] == own) / everyone for k in (1, 5))
        named = (best[:, 0] == embedded.speakers) & (
            scores.max(axis=1) >= searching.search_threshold(threshold, members)
        )
        # A stranger is a speaker searched for in a gallery of all the others.
        strangers.append(others := scores[np.arange(members) != own].reshape(len(scores), -1))
        wrong = metrics.share(
            others.max(axis=1) >= searching.search_threshold(threshold, members - 1), embedded.speakers
        )
        rate = 100 * searching.FALSE_IDENTIFICATION_RATE
        rows += [
            Figure(
                f"{condition}: top-1 (% of {everyone})", top_1, at_least=98 if condition == "clean" else None
            ),
            Figure(f"{condition}: top-5 (%)", top_5),
            Figure(f"{condition}: members missed (%)", 100 - 100 * named.sum() / everyone),
            Figure(f"{condition}: strangers named (%)", 100 * wrong.value, at_most=rate),
            Figure(f"{condition}: strangers named, top of the 95% interval (%)", 100 * wrong.high),
        ]
    rows.append(Figure("searches with a liar whose top five differ from plaintext's", differing, at_most=0))
    clean, pairs = probes["clean"], np.concatenate(strangers).ravel()
    own_scores = plain_scores(templates, clean.vectors)[np.arange(len(clean.speakers)), clean.speakers]
    for size in (1000, 10_000, 100_000, 1_000_000):
        raised = searching.search_threshold(threshold, size)
        rows += [
            Figure(
                f"at the threshold for {size:,}: clean members missed (%)", 100 * np.mean(own_scores < raised)
            ),
            Figure(
                f"at the threshold for {size:,}: strangers' scores over it, of {len(pairs):,}",
                np.sum(pairs >= raised),
            ),
        ]
    return rows
