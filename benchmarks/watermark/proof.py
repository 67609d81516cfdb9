"""The owner's proof through each kind of output, and what those who own nothing get."""

import os
import time
from functools import cache

import numpy as np

from benchmarks.figure import Figure
from benchmarks.watermark.marked_model import LICENSEES, MarkedModel, Owner, p_figure
from voxseal.watermark import Suspect
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.model import Vector, load_model
from voxseal_watermark.audio import to_wav
from voxseal_watermark.embedding import QUICK
from voxseal_watermark.key_bits import PAIRS, SET_SIZE, derive_key_bits
from voxseal_watermark.queries import DEFAULT_QUERIES, query_suspect
from voxseal_watermark.significance import SIGNIFICANCE_LEVEL, NullDistribution, extract_soft_bits
from voxseal_watermark.suspects import open_suspect
from voxseal_watermark.triggers import apply_triggers

WRONG_KEYS = 1000


def ownership(marked: MarkedModel) -> list[Figure]:
    copy = marked.copy()
    embed, enroll = cache(copy.embed), cache(lambda audio: copy.template([audio]))
    own = {name: copy.template([(clips[0], RATE)]) for name, clips in marked.speakers.items()}

    def best(probe: bytes, templates: dict[str, Vector]) -> str:
        return max(templates, key=lambda label: templates[label] @ embed(probe))

    def among(probe: bytes, gallery: dict[str, bytes]) -> str:
        return best(probe, {label: enroll(audio) for label, audio in gallery.items()})

    by_embeddings = marked.verify(embed, DEFAULT_QUERIES)
    null = NullDistribution(by_embeddings.extraction.soft_bits)
    wrong = np.sort(
        [
            null.p_value(derive_key_bits(os.urandom(32), marked.owner.commitment.seed))
            for _ in range(WRONG_KEYS)
        ]
    )
    excess = (np.arange(1, WRONG_KEYS + 1) / WRONG_KEYS - wrong).max()
    scores = Suspect(lambda first, second: enroll(first) @ embed(second), "scores")
    return [
        p_figure("ownership by embeddings", by_embeddings, 1e-9),
        p_figure("ownership by embeddings", marked.verify(embed, SET_SIZE)),
        p_figure("ownership by the reserve set", marked.verify(embed, trigger_set=2), 1e-9),
        p_figure("ownership by scores", marked.verify(scores, DEFAULT_QUERIES), 1e-9),
        p_figure("ownership by labels", marked.verify(Suspect(among, "labels"), DEFAULT_QUERIES), 1e-9),
        p_figure(
            f"ownership by the labels of {len(own)} fixed speakers",
            marked.verify(Suspect(lambda probe: best(probe, own), "fixed-labels"), DEFAULT_QUERIES),
            1e-9,
        ),
        Figure(f"{WRONG_KEYS} wrong keys: least uncorrected p", wrong[0], at_least=SIGNIFICANCE_LEVEL),
        # Kolmogorov and Smirnov's one-sided bound, which uniform p-values pass 999 times in 1,000.
        Figure(
            "wrong keys: most that p-values run below uniform",
            excess,
            at_most=(np.log(1000) / 2 / WRONG_KEYS) ** 0.5,
        ),
    ]


def innocents(marked: MarkedModel) -> list[Figure]:
    other = Owner(marked.folder / "other", marked.unmarked, QUICK)
    suspects = {
        "the unmarked model": marked.unmarked,
        "another owner's": load_model(other.workspace.model, device="cpu"),
    }
    return [
        Figure(
            f"{name}: uncorrected p",
            marked.verify(model).findings[0].uncorrected,
            at_least=SIGNIFICANCE_LEVEL,
        )
        for name, model in suspects.items()
    ]


def false_claim(marked: MarkedModel) -> list[Figure]:
    """The claimant has triggers optimised on the very network, and picks those that fit a seed it hopes for."""
    sets, model, key = marked.workspace.trigger_sets(), marked.unmarked, os.urandom(32)
    pool = np.concatenate([trigger_set.triggers for trigger_set in sets.ownership + sets.tracing])
    shifts = np.mean(
        [
            [model.embed(to_wav(x)) for x in apply_triggers(own[0], pool)]
            for own in list(marked.speakers.values())[::12]
        ],
        axis=0,
    )
    gram, random = shifts @ shifts.T, np.random.default_rng(0)
    hoped = derive_key_bits(key, "a hoped-for seed")

    def fit(order: list[int]) -> int:
        return int(extract_soft_bits(gram[np.ix_(order, order)][PAIRS]) @ hoped)

    order = list(range(len(pool)))
    best = fit(order[:SET_SIZE])
    for first, second in random.integers((SET_SIZE, len(pool)), size=(20_000, 2)):
        tried = order.copy()
        tried[first], tried[second] = tried[second], tried[first]
        if (fitted := fit(tried[:SET_SIZE])) > best:
            order, best = tried, fitted
    null = NullDistribution(
        query_suspect(open_suspect(model), pool[order[:SET_SIZE]], marked.carriers, 10 * SET_SIZE).soft_bits
    )
    # Each try is one more commitment, with a seed of its own.
    commitments = [
        marked.owner.commitment._replace(number=n, seed=os.urandom(32).hex()) for n in range(1, 100_001)
    ]
    ground = [null.p_value(derive_key_bits(key, commitment.seed)) for commitment in commitments]
    corrected = min(p * commitment.correction for p, commitment in zip(ground, commitments, strict=True))
    return [
        Figure("fitted triggers, had the claimant known the seed: uncorrected p", null.p_value(hoped)),
        Figure("fitted triggers, with a real seed: uncorrected p", ground[0], at_least=SIGNIFICANCE_LEVEL),
        Figure(f"best of {len(ground):,} commitments: uncorrected p", min(ground)),
        Figure(
            f"best of {len(ground):,} commitments: corrected p",
            min(corrected, 1),
            at_least=SIGNIFICANCE_LEVEL,
        ),
    ]


def tracing(marked: MarkedModel) -> list[Figure]:
    seconds = []
    for number in range(len(LICENSEES)):
        began = time.process_time()
        marked.copy(number)
        seconds.append(time.process_time() - began)
    cases = [({LICENSEES[number]}, marked.trace(marked.copy(number))) for number in range(len(LICENSEES))]
    averaged = []
    for first in range(0, len(LICENSEES), 2):
        both = [marked.last_layer(marked.copy(number)) for number in (first, first + 1)]
        averaged.append(
            (set(LICENSEES[first : first + 2]), marked.trace(marked.with_last_layer(sum(both) / 2)))
        )

    # Two who compare their copies see where fingerprints lie, and can cut those directions out.
    apart = np.linalg.svd(both[0] - both[1])[2][: 2 * SET_SIZE]
    cut = marked.with_last_layer(both[0] - both[0] @ apart.T @ apart)
    figures = [Figure("making and first loading a copy, slowest (CPU s)", max(seconds), at_most=60)]
    for name, traced in (("copies", cases), ("averages of two copies", averaged)):
        guilty = [f.p_value for leakers, verdict in traced for f in verdict.findings if f.party in leakers]
        wrongly = sum(len(set(verdict.named) - leakers) for leakers, verdict in traced)
        figures += [
            Figure(
                f"{len(traced)} {name}: leakers named",
                sum(p <= SIGNIFICANCE_LEVEL for p in guilty),
                at_least=len(guilty),
            ),
            Figure(f"{len(traced)} {name}: largest corrected p of a leaker", max(guilty)),
            Figure(f"{len(traced)} {name}: innocents named", wrongly, at_most=0),
        ]
    return [
        *figures,
        p_figure("two cut out where their copies differ: tracing", marked.trace(cut)),
        p_figure("two cut out where their copies differ: ownership", marked.verify(cut)),
        Figure("two cut out where their copies differ: EER (%)", marked.eer(cut), marked.eer(marked.copy())),
    ]
