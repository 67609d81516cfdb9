"""One keeper's masked scan of a million synthetic shares, beside FAISS on plaintext. One thread each."""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure, timed
from voxseal_node.mpc import searching, sharing
from voxseal_node.mpc.searching import SearchShare
from voxseal_node.mpc.share_matrix import ShareMatrix

MEMBERS, DIMENSION, BATCH, ROUNDS = 1_000_000, 196, 2000, 40
COMMITTEE = {"degree": 1, "keepers": 5}


def synthetic_templates(random, count):
    vectors = random.standard_normal((count, DIMENSION), np.float32)
    return 0.94 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def shares_of(vectors, keepers):
    """By keeper, and then by vector."""
    rounded = np.rint(vectors * sharing.scale(DIMENSION)).astype(np.int64)
    dealt = sharing.deal(rounded.ravel(), 1, keepers).reshape(keepers, *vectors.shape)
    return [[share.tobytes() for share in own] for own in dealt]


def filled_matrix(also=lambda vectors: None):
    matrix, random = ShareMatrix(DIMENSION), np.random.default_rng(0)
    for start in range(0, MEMBERS, BATCH):
        also(vectors := synthetic_templates(random, BATCH))
        matrix.put(np.arange(start, start + BATCH), shares_of(vectors, 1)[0])
    return matrix


def share_of(probe):
    return SearchShare.read(searching.share_search(probe, **COMMITTEE)[0], 0, **COMMITTEE)


def peak_gigabytes():
    """Of a whole process, its interpreter and compiler included, that takes the inner products."""
    filled_matrix().products(share_of(synthetic_templates(np.random.default_rng(1), 1)[0]).probe, MEMBERS)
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
    matrix, times = filled_matrix(index.add), []
    for probe in synthetic_templates(np.random.default_rng(1), ROUNDS):
        share = share_of(probe)
        peer, _ = timed(index.search, probe[None], 1)
        multiplying, products = timed(matrix.products, share.probe, MEMBERS)
        masking, _ = timed(searching.masked, products, share, 0)
        times.append((peer, multiplying + masking, masking))
    peer, scan, masking = map(statistics.median, zip(*times, strict=True))
    return [
        Figure(f"one keeper's masked scan of {MEMBERS:,} (ms; peer: FAISS)", scan, peer, at_most=peer / 2),
        Figure("  of which masking", masking),
        Figure("  peak memory of a process that takes the inner products (GB)", memory, at_most=0.6),
    ]
