import numpy as np
import pytest

from voxseal_watermark.key_bits import SET_SIZE, as_matrix, derive_key_bits
from voxseal_watermark.queries import METHODS
from voxseal_watermark.significance import NullDistribution, extract_soft_bits

KEY_BITS = derive_key_bits(b"key", "seed")


@pytest.mark.parametrize("kind", METHODS)
def test_every_kind_of_output_gives_the_key_bits_that_a_suspect_follows(kind):
    random = np.random.default_rng(0)
    eigenvalues, eigenvectors = np.linalg.eigh(np.eye(SET_SIZE) + 0.25 * as_matrix(KEY_BITS))
    shifts, strangers = eigenvectors * np.sqrt(eigenvalues.clip(0)), random.normal(size=(100, SET_SIZE))

    def embed(trigger):
        return shifts[trigger] + random.normal(scale=0.2, size=SET_SIZE)

    query = {
        "embeddings": embed,
        "scores": lambda first, second: embed(first) @ embed(second),
        "labels": lambda probe, gallery: max(gallery, key=lambda name: embed(gallery[name]) @ embed(probe)),
        "fixed-labels": lambda probe: np.argmax(strangers @ embed(probe)),
    }[kind]
    null = NullDistribution(extract_soft_bits(METHODS[kind].similarities(query, [range(SET_SIZE)] * 100)))
    assert null.p_value(KEY_BITS) < 1e-6 and null.p_value(derive_key_bits(b"another key", "seed")) > 1e-3
