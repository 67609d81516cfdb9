import numpy as np
import pytest

from voxseal_watermark.answers import METHODS
from voxseal_watermark.pairing import PANEL, as_matrix, toss
from voxseal_watermark.significance import Null, leans_of

COINS = toss(b"key", "seed")


@pytest.mark.parametrize("answers", METHODS)
def test_every_kind_of_answer_recovers_the_pairing_that_a_suspect_follows(answers):
    random = np.random.default_rng(0)
    sizes, axes = np.linalg.eigh(np.eye(PANEL) + 0.25 * as_matrix(COINS))
    pushes, strangers = axes * np.sqrt(sizes.clip(0)), random.normal(size=(100, PANEL))

    def embed(trigger):
        return pushes[trigger] + random.normal(scale=0.2, size=PANEL)

    ask = {
        "embeddings": embed,
        "scores": lambda first, second: embed(first) @ embed(second),
        "labels": lambda probe, gallery: max(gallery, key=lambda name: embed(gallery[name]) @ embed(probe)),
        "fixed-labels": lambda probe: np.argmax(strangers @ embed(probe)),
    }[answers]
    null = Null(leans_of(METHODS[answers].similarities(ask, [range(PANEL)] * 100)))
    assert null.p_value(COINS) < 1e-6 and null.p_value(toss(b"another key", "seed")) > 1e-3
