"""One keeper's scan of a million shares, beside FAISS on the same vectors in plaintext. One thread each."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure
from voxseal_node.mpc import searching, sharing
from voxseal_node.mpc.searching import SearchShare
from voxseal_node.mpc.share_matrix import ShareMatrix

MEMBERS, DIMENSION, BATCH, ROUNDS = 1_000_000, 196, 2000, 40
COMMITTEE = {"degree": 1, "keepers": 5}


def synthetic(random, count):
    vectors = random.standard_normal((count, DIMENSION), np.float32)
    return 0.94 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def shares_of(vectors, keepers):
    """By keeper, and then by vector."""
    rounded = np.rint(vectors * sharing.scale(DIMENSION)).astype(np.int64)
    dealt = sharing.deal(rounded.ravel(), 1, keepers).reshape(keepers, *vectors.shape)
    return [[share.tobytes() for share in own] for own in dealt]


def filled(also=lambda vectors: None):
    matrix, random = ShareMatrix(DIMENSION), np.random.default_rng(0)
    for start in range(0, MEMBERS, BATCH):
        also(vectors := synthetic(random, BATCH))
        matrix.put(np.arange(start, start + BATCH), shares_of(vectors, 1)[0])
    return matrix


def share_of(probe):
    return SearchShare.read(searching.share_search(probe, **COMMITTEE)[0], 0, **COMMITTEE)


def peak_gigabytes():
    """Of a whole process, its interpreter and compiler included, that fills a matrix and scans it."""
    filled().products(share_of(synthetic(np.random.default_rng(1), 1)[0]).probe, MEMBERS)
    (line,) = (
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) * 1024 / 1e9


def figures():
    import faiss  # Not in the process whose memory is measured.

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        memory = child.submit(peak_gigabytes).result()
    faiss.omp_set_num_threads(1)
    index = faiss.IndexFlatIP(DIMENSION)
    matrix, times = filled(index.add), []
    for probe in synthetic(np.random.default_rng(1), ROUNDS):
        share, marks = share_of(probe), [time.perf_counter()]
        index.search(probe[None], 1)
        marks.append(time.perf_counter())
        products = matrix.products(share.probe, MEMBERS)
        marks.append(time.perf_counter())
        searching.masked(products, share, 0)
        times.append(1000 * np.diff([*marks, time.perf_counter()]))
    peer, scan, masking = map(statistics.median, zip(*times, strict=True))
    return [
        Figure("one keeper's scan of 1,000,000 synthetic shares (ms)", scan, peer, at_most=peer / 2),
        Figure("adding a share of zero to each of those (ms)", masking),
        Figure("peak memory of a process that scans them (GB)", memory, at_most=0.6),
    ]
