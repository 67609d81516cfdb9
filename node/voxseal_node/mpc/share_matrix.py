"""One keeper's shares of many templates, laid out so that a scan runs at the speed of memory."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxseal_node.mpc.sharing import ELEMENT, MAX_SCORE, PRIME, Elements, Integers

_PAGE = 2**18
"""Rows. The matrix grows a page at a time, so it is never copied, and untouched rows take no memory."""
_FEW = 4096
"""NumPy scans this many in a millisecond, which is not worth a compiler's seconds and memory."""


class ShareMatrix:
    """Rows that were never filled hold zeros."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self._width = dimension + dimension % 2
        self._pages: list[NDArray[np.int16]] = []

    def put(self, rows: NDArray[np.intp], shares: Sequence[bytes]) -> None:
        self._fill(rows, self._signed(b"".join(shares)))
        if rows.max(initial=0) >= _FEW:
            _scanner(self._width // 2)  # Now, so that no search waits for it.

    def wipe(self, rows: NDArray[np.intp]) -> None:
        self._fill(rows, np.broadcast_to(np.int16(0), (len(rows), self._width)))

    def products(self, probe: Integers, count: int) -> Elements:
        """The inner product, in the field, of a share of a probe with each of the first `count` rows."""
        (signed,) = self._signed(probe.astype(ELEMENT).tobytes())
        even, odd = signed[0::2].copy(), signed[1::2].copy()
        products = np.zeros(count + count % 2, ELEMENT)
        for start, page in zip(range(0, count, _PAGE), self._pages, strict=False):
            if count <= _FEW:
                products[:count] = np.einsum("ij,j", page[:count], signed, dtype=np.int64) % PRIME
            else:
                _scanner(len(even))(page.view(np.int32), even, odd, products[start : start + _PAGE])
        return products[:count]

    def _fill(self, rows: NDArray[np.intp], values: NDArray[np.int16]) -> None:
        for number in np.unique(rows // _PAGE):
            while len(self._pages) <= number:
                self._pages.append(np.zeros((_PAGE, self._width), np.int16))
            chosen = rows // _PAGE == number
            self._pages[number][rows[chosen] % _PAGE] = values[chosen]

    def _signed(self, shares: bytes) -> NDArray[np.int16]:
        """Field elements as -32760 to 32760, so that the sum of two products fits in 32 bits."""
        elements = np.frombuffer(shares, ELEMENT).reshape(-1, self.dimension).astype(np.int32) % PRIME
        signed = (elements - PRIME * (elements > MAX_SCORE)).astype(np.int16)
        return np.pad(signed, ((0, 0), (0, self._width - self.dimension)))


@cache
def _scanner(pairs: int) -> Callable[..., None]:
    """Compiled for one width, in the shape that becomes the processor's multiply-and-add of 16-bit pairs."""
    import numba  # Slow to import and large, and most keepers never hold this many.

    def scan(page: Any, even: Any, odd: Any, products: Any) -> None:
        half = len(products) // 2
        for first in range(half):
            for stream in range(2):  # Two keep more of the memory's bandwidth busy than one.
                row = first + stream * half
                # The sum needs 40 bits. It is kept as its last 32, and as the sum of its terms' high halves.
                wrapped = high = np.int32(0)
                for column in range(pairs):
                    # Without every one of these casts, LLVM multiplies in 64 bits and takes twice as long.
                    left, right = np.int32(np.int16(page[row, column])), page[row, column] >> 16
                    term = np.int32(left * np.int32(even[column]) + right * np.int32(odd[column]))
                    wrapped, high = np.int32(wrapped + term), np.int32(high + (term >> 16))
                products[row] = (2**16 % PRIME * high + np.int32(wrapped - (high << 16))) % PRIME

    compiled: Callable[..., None] = numba.njit(
        "int32[:, ::1], int16[::1], int16[::1], uint16[::1]", nogil=True
    )(scan)
    return compiled
