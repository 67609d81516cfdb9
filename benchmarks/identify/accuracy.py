"""Searching real speakers on shares, beside a plaintext search of the same rounded vectors."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.figure import Figure
from benchmarks.trials import CONDITIONS, protocol
from testkit.environment import SPEECH
from testkit.simulator import Simulator
from voxseal_biometrics.evaluation import metrics
from voxseal_biometrics.model import Model
from voxseal_errors import AudioError
from voxseal_node.mpc import searching, sharing
from voxseal_node.mpc.share_matrix import ShareMatrix
from voxseal_node.protocol import identification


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


def found_on_shares(templates, probes, threshold):
    """The position that the keepers name for each probe, or -1. A different keeper sends noise in each search."""
    simulator, random, members = Simulator(), np.random.default_rng(0), len(templates)
    committee, dealt = (
        simulator.committee,
        [sharing.share_template(t, degree=1, keepers=5) for t in templates],
    )
    matrices = [ShareMatrix(len(templates[0])) for _ in simulator.seats]
    for index, matrix in enumerate(matrices):
        matrix.put(np.arange(members), [shares[index] for shares in dealt])
    found = []
    for turn, probe in enumerate(probes):
        shares, conversations = sharing.deal(sharing.round_vector(probe), 1, 5).astype(np.int64), {}
        for index, participant in enumerate(simulator.participants()):
            scores = matrices[index].products(shares[index], members)
            if index == turn % 5:
                scores = random.integers(0, sharing.PRIME, members, np.uint16)
            scan = identification.Scan(np.arange(members), np.full(members, threshold), scores)
            conversations[index] = identification.find(participant, scan, committee)
        position = simulator.run(conversations)[(turn + 1) % 5].revision
        found.append(-1 if position is None else position)
    return np.array(found)


def sole(passed):
    """For each row, the only column that is true, or -1."""
    return np.where(passed.sum(axis=1) == 1, passed.argmax(axis=1), -1)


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
        scores, found = (
            plain_scores(templates, embedded.vectors),
            found_on_shares(templates, embedded.vectors, threshold),
        )
        differing += np.sum(found != sole(scores >= searching.search_threshold(threshold, members)))
        own, everyone = embedded.speakers[:, None], len(scores) + embedded.refused
        top_1, named = (
            100 * np.sum(scores.argmax(axis=1) == embedded.speakers) / everyone,
            found == embedded.speakers,
        )
        # A stranger is a speaker searched for in a gallery of all the others.
        strangers.append(others := scores[np.arange(members) != own].reshape(len(scores), -1))
        wrong = metrics.share(
            sole(others >= searching.search_threshold(threshold, members - 1)) >= 0, embedded.speakers
        )
        rate = 100 * searching.FALSE_IDENTIFICATION_RATE
        rows += [
            Figure(
                f"{condition}: top-1 in plaintext (% of {everyone})",
                top_1,
                at_least=98 if condition == "clean" else None,
            ),
            Figure(f"{condition}: members missed (%)", 100 - 100 * named.sum() / everyone),
            Figure(f"{condition}: strangers named (%)", 100 * wrong.value, at_most=rate),
            Figure(f"{condition}: strangers named, top of the 95% interval (%)", 100 * wrong.high),
        ]
    rows.append(Figure("searches with a liar whose result differs from plaintext's", differing, at_most=0))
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
