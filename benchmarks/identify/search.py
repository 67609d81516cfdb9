"""Whole searches on the cluster as its gallery grows, beside an unprotected search of the same vectors.

A search is one call of `voxseal.identify`: the recording goes over HTTP to the verifier, five keepers scan and
mask their shares and open the scores, and the caller checks their signed match. The baseline is a function call
in this process, which decodes and embeds the recording with the same model and asks FAISS for the nearest
plaintext template.
"""

import statistics
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np
import psutil

import voxseal
from benchmarks.figure import Figure, timed
from benchmarks.holders import Holders
from benchmarks.identify.gallery import add_members
from testkit.cluster import ClusterRig, cluster_rig
from testkit.driver import FINDABLE, unit_vector
from testkit.processes import eventually
from voxseal_errors import UnavailableError
from voxseal_node.mpc import searching, sharing
from voxseal_node.transport import endpoints
from voxseal_node.verifier.rounds import Rounds

ROUNDS = 24
TARGET_SIZE = 100_000
"""At this size, a search should take at most three times as long as a verification."""
_SETTLE_SECONDS = 0.15
"""For the keepers that a result does not wait for."""


class Gallery:
    """The same members twice: as shares with the keepers, and as plaintext in FAISS.

    Nine are real enrollments: eight speakers, and one vector that is planted to be found. The rest are synthetic.
    """

    def __init__(self, rig: ClusterRig) -> None:
        self.rig, self.holders = rig, Holders(rig)
        self.driver, self.model = self.holders.driver, self.holders.model
        self.planted = unit_vector(0, self.model.dimension)
        templates = [self.planted, *(template for template, _ in self.holders.speakers)]
        self.enrollments = [self.driver.enroll(own, FINDABLE, witnessed=True)[1] for own in templates]
        self.plaintext = faiss.IndexFlatIP(self.model.dimension)
        self.plaintext.add(np.array(templates, np.float32))
        folder = rig.verifiers[0].folder
        self._api_key = rig.terminal.succeed("api-keys", "add", "bench", "--folder", folder)["key"]

    def grow(self, size: int) -> None:
        """Leaves the first keeper stopped, and the others ready to search."""
        for keeper in self.rig.keepers:
            keeper.process.stop()
        threshold = sharing.round_threshold(self.model.threshold, self.model.dimension)
        self.plaintext.add(add_members(self.rig, self.driver, size - self.plaintext.ntotal, threshold))
        for keeper in self.rig.keepers[1:]:
            keeper.process.start(wait=False)
        for index in range(1, len(self.rig.keepers)):
            self.start_keeper(index)

    def start_keeper(self, index: int) -> tuple[float, float]:
        """Seconds until it verifies, and until it searches."""

        def scans():
            with suppress(UnavailableError):
                request = self.driver.search_requests(self.planted)[index]
                return self.driver.keeper(index).call(endpoints.SCAN, request)

        started = time.perf_counter()
        self.rig.keepers[index].process.start()
        ready = time.perf_counter() - started
        eventually(scans, seconds=900)
        return ready, time.perf_counter() - started

    def search(self, clip: bytes) -> str | None:
        result = voxseal.identify(
            clip, api_key=self._api_key, network=self.rig.network_file, home=self.rig.home
        )
        if result.members != self.plaintext.ntotal:
            raise RuntimeError(f"the keepers scored {result.members:,} of {self.plaintext.ntotal:,} members")
        return result.enrollment

    def search_plaintext(self, clip: bytes) -> str | None:
        scores, nearest = self.plaintext.search(self.model.embed(clip)[None], 1)
        clears = scores.item() >= searching.search_threshold(self.model.threshold, self.plaintext.ntotal)
        return dict(enumerate(self.enrollments)).get(nearest.item()) if clears else None

    def find_planted(self) -> tuple[bool, int]:
        """Whether the keepers name it, and the bytes in the bodies of all their requests and replies."""
        sizes, committee = [], self.driver.committee

        def metered(send):
            def call(*where, **request):
                status, body = send(*where, **request)
                sizes.append(len(request["content"]) + len(body))
                return status, body

            return call

        with closing(Rounds(self.driver.network, max_checks=1)) as rounds:
            for keeper in (rounds.keepers[member.address] for member in committee.members):
                keeper.send = metered(keeper.send)
            signed = rounds.search(committee, self.driver.search_requests(self.planted))
        return signed[0].decision.enrollment == self.enrollments[0], sum(sizes)


def figures(sizes: Sequence[int]) -> list[Figure]:
    with TemporaryDirectory() as folder, cluster_rig(Path(folder), anchor_seconds=3600) as rig:
        rig.verifiers[1].process.stop()
        rig.anvil.mine_each_transaction()
        gallery = Gallery(rig)
        gallery.holders.enroll(len(gallery.holders.speakers))
        rig.anvil.mine_every(1)
        return [figure for size in sizes for figure in _at_size(gallery, size)]


def _at_size(gallery: Gallery, size: int) -> list[Figure]:
    gallery.grow(size)
    found_by_four, _ = gallery.find_planted()
    ready, loaded = gallery.start_keeper(0)
    found_by_five, traffic = gallery.find_planted()

    rounds = []
    for _ in range(ROUNDS):
        holder, clip = gallery.holders.unused.get_nowait()
        protected = timed(gallery.search, clip)
        time.sleep(_SETTLE_SECONDS)
        rounds.append(
            (protected, timed(gallery.search_plaintext, clip), gallery.holders.sign_in(holder, clip))
        )
        time.sleep(_SETTLE_SECONDS)
    searches, baselines, verifications = zip(*rounds, strict=True)
    search, baseline, verification = (
        statistics.median(milliseconds for milliseconds, _ in own)
        for own in (searches, baselines, verifications)
    )
    named = (sum(match is not None for _, match in own) for own in (searches, baselines))
    memory = psutil.Process(gallery.rig.keepers[0].process.pid).memory_info().rss
    return [
        Figure(f"{size:,} members: a whole search (ms; peer: unprotected, with FAISS)", search, baseline),
        Figure(
            "  peer: a protected 1:1 verification, phrase waived",
            search,
            verification,
            at_most=3 * verification if size == TARGET_SIZE else None,
        ),
        Figure(f"  searches that name a member, of {ROUNDS} (peer: unprotected)", *named),
        Figure(
            "  the planted member is found, by four keepers and by five",
            found_by_four + found_by_five,
            at_least=2,
        ),
        Figure("  between the verifier and its keepers (MB)", traffic / 1e6),
        Figure("  a keeper's restart, until it verifies (s)", ready),
        Figure("  a keeper's restart, until it searches (s)", loaded),
        Figure("  a keeper's whole process (GB)", memory / 1e9),
    ]
