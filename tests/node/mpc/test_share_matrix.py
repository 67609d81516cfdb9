import numpy as np
import pytest

from voxseal_node.mpc.share_matrix import ShareMatrix
from voxseal_node.mpc.sharing import PRIME


@pytest.mark.parametrize("element", [32_760, 32_761, 65_535])
def test_a_scan_is_exact_at_the_largest_elements_and_across_pages(element):
    matrix, rows = ShareMatrix(512), np.array([0, 2**18 - 1, 2**18, 2**18 + 2])
    share = np.full(512, element, "<u2").tobytes()
    matrix.put(rows, [share] * 4)
    matrix.wipe(rows[:1])
    products = matrix.products(np.full(512, 32_760), 2**18 + 3)
    assert np.flatnonzero(products).tolist() == rows[1:].tolist()
    assert set(products[rows[1:]].tolist()) == {512 * element * 32_760 % PRIME}


@pytest.mark.parametrize("count", [4096, 4097])
def test_small_and_large_galleries_scan_alike(count):
    shares = np.random.default_rng(0).integers(0, PRIME, (count + 1, 511))
    matrix = ShareMatrix(511)
    matrix.put(np.arange(count), [share.astype("<u2").tobytes() for share in shares[1:]])
    assert np.array_equal(matrix.products(shares[0], count), shares[1:] @ shares[0] % PRIME)
