"""One of MPyC's parties, which compares shared scores with a threshold. MPyC reads its own options from argv."""

import json
import sys
import time

import numpy as np
from mpyc.runtime import mpc

THRESHOLD, ROUNDS = 11_000, 3


def plain_scores():
    return np.random.default_rng(0).integers(-20_000, 20_000, int(sys.argv[-1]))


async def compare() -> None:
    """With its fastest interface, secure NumPy arrays. Sharing the scores is not timed."""
    await mpc.start()
    scores, seconds = mpc.input(mpc.SecInt(16).array(plain_scores()), senders=0), []
    await mpc.gather(scores)
    for _ in range(ROUNDS):
        started = time.perf_counter()
        passed = await mpc.output(mpc.np_sum(scores >= THRESHOLD))
        seconds.append(time.perf_counter() - started)
        assert passed == np.sum(plain_scores() >= THRESHOLD)
    await mpc.shutdown()
    json.dump(seconds, sys.stdout)


if __name__ == "__main__":
    mpc.run(compare())
