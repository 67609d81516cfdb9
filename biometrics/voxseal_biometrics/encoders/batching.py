"""Gathers the clips of concurrent callers into batches of similar length."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import RATE, Samples

Encode = Callable[[Sequence[Samples]], NDArray[np.float32]]
"""Clips to one unit vector each."""

MAX_BATCH_SAMPLES = 640 * RATE
MAX_PADDING_SAMPLES = 100 * RATE
"""Padding is wasted work, but a small batch is bound by launching kernels and gets it free."""


class Batcher:
    """Whichever caller finds the device free encodes for everyone who is waiting.

    So a lone request waits for no timer, batches grow with the load, and there is no thread to stop.
    """

    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._waiting: deque[tuple[Samples, Future[NDArray[np.float32]]]] = deque()
        self._device = Lock()

    def __call__(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        vectors: list[Future[NDArray[np.float32]]] = [Future() for _ in clips]
        self._waiting.extend(list(zip(clips, vectors, strict=True)))
        with self._device:
            if not all(vector.done() for vector in vectors):
                self._serve()
        return np.stack([vector.result() for vector in vectors])

    def _serve(self) -> None:
        jobs = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            for batch in by_length([len(clip) for clip, _ in jobs]):
                for index, vector in zip(batch, self._encode([jobs[i][0] for i in batch]), strict=True):
                    jobs[index][1].set_result(vector)
        except BaseException as error:
            # Each caller raises it from its own result, so none is left waiting.
            for _, future in jobs:
                if not future.done():
                    future.set_exception(error)
            if not isinstance(error, Exception):
                raise


def by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices in batches, each led by its longest clip and within both limits."""
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            longest = lengths[batch[0]]
            padding += longest - lengths[index]
            if padding > MAX_PADDING_SAMPLES or (len(batch) + 1) * longest > MAX_BATCH_SAMPLES:
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch
