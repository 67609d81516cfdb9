import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders.batching import MAX_BATCH_SAMPLES, MAX_PADDING_SAMPLES, Batcher, by_length


@given(st.lists(st.sampled_from([RATE, 3 * RATE + 1, 9 * RATE, 30 * RATE]), max_size=9), st.integers(1, 40))
def test_every_clip_is_in_one_batch_and_every_batch_is_within_the_limits(lengths, copies):
    lengths *= copies
    batches = list(by_length(lengths))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for own in ([lengths[index] for index in batch] for batch in batches):
        assert max(own) * len(own) <= min(MAX_BATCH_SAMPLES, sum(own) + MAX_PADDING_SAMPLES)


def while_the_device_is_busy(encode):
    """Eight callers arrive while a ninth's clip is being encoded. Gives their futures and the batch sizes."""
    sizes, busy, free = [], threading.Event(), threading.Event()

    def device(clips):
        sizes.append(len(clips))
        busy.set()
        free.wait()
        return encode(clips)

    batcher = Batcher(device)
    with ThreadPoolExecutor(9) as pool:
        pool.submit(batcher, [np.zeros(1)])
        busy.wait()
        futures = [pool.submit(batcher, [np.zeros(length)]) for length in range(2, 10)]
        while len(batcher._waiting) < 8 and not free.wait(0.001):
            pass
        free.set()
    return futures, sizes


def test_callers_that_wait_share_a_batch_and_each_gets_its_own_vector():
    futures, sizes = while_the_device_is_busy(lambda clips: np.array([[len(clip)] for clip in clips]))
    assert [future.result().item() for future in futures] == list(range(2, 10))
    assert sizes == [1, 8]


def test_a_failure_reaches_every_caller_of_the_batch():
    def out_of_memory(_):
        raise MemoryError

    for future in while_the_device_is_busy(out_of_memory)[0]:
        with pytest.raises(MemoryError):
            future.result()
