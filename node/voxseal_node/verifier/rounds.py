"""Carrying a check or a search through its two rounds, without waiting for the slowest keeper.

Each keeper has a thread. Those that the result did not wait for finish by themselves, so that every keeper's
log is complete.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from voxseal_errors import UnavailableError, VoxsealError
from voxseal_node.keepers import Keepers
from voxseal_node.network import Network
from voxseal_node.protocol.attempts import Answer, FirstRound, SecondRound, Settlement, SignedDecision
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.searches import RelayedScan, RelayedScans, Scan, SignedMatch, SignedSearch
from voxseal_node.transport import endpoints
from voxseal_node.transport.remote import Remote
from voxseal_node.verifier.quorum import QuorumCollector, Vote

KEEPER_SECONDS = 5


class Rounds:
    """Each method returns at least 2t+1 signatures on one decision."""

    def __init__(self, network: Network, *, max_checks: int) -> None:
        self.keepers = Keepers(network, timeout=KEEPER_SECONDS)
        self._domain = network.domain
        # A hung keeper fills its own share of the threads, and is then skipped rather than waited for.
        self._room = {address: threading.Semaphore(max_checks) for address in network.keepers}
        self._running: set[Future[None]] = set()
        self._threads = ThreadPoolExecutor(max_checks * len(network.keepers), "keeper")

    def check(self, committee: Committee, requests: Sequence[FirstRound]) -> tuple[SignedDecision, ...]:
        poll: QuorumCollector[Answer, SignedDecision] = QuorumCollector(
            committee, self._domain, KEEPER_SECONDS
        )
        check = requests[0].check
        digest = check.digest(self._domain)

        def consult(place: int, keeper: Remote) -> SignedDecision | None:
            def decide(answers: Mapping[int, Answer], _last: bool) -> SignedDecision:
                points = {sender: answer.points[place] for sender, answer in answers.items()}
                return keeper.call(endpoints.SECOND_ROUND, SecondRound(attempt=check.attempt, points=points))

            answer = keeper.call(endpoints.FIRST_ROUND, requests[place])
            if check.reported:
                signed = answer.decision
            else:
                signed = poll.relay(place, answer, decide) if len(answer.points) == len(requests) else None
            return signed if signed and signed.decision.check == digest else None

        def settle(keeper: Remote) -> None:
            # The keeper may have logged the attempt, which would hold one of the holder's places.
            if decisions := poll.wait():
                with suppress(VoxsealError):
                    keeper.call(endpoints.SETTLE, Settlement(attempt=check.attempt, decisions=decisions))

        return self._run(poll, consult, settle)

    def search(self, committee: Committee, requests: Sequence[SignedSearch]) -> tuple[SignedMatch, ...]:
        poll: QuorumCollector[Scan, SignedMatch] = QuorumCollector(committee, self._domain, KEEPER_SECONDS)
        digest = requests[0].search.digest(self._domain)

        def consult(place: int, keeper: Remote) -> SignedMatch | None:
            def decide(scans: Mapping[int, Scan], last: bool) -> SignedMatch:
                own = {sender: RelayedScan(points=s.points, key=s.keys[place]) for sender, s in scans.items()}
                return keeper.call(endpoints.MATCH, RelayedScans(search=digest, scans=own, last=last))

            scan = keeper.call(endpoints.SCAN, requests[place])
            signed = poll.relay(place, scan, decide) if len(scan.keys) == len(requests) else None
            return signed if signed and signed.decision.search == digest else None

        return self._run(poll, consult, lambda _: None)

    def drain(self) -> None:
        """Wait for the keepers that earlier results did not."""
        wait(self._running.copy())

    def close(self) -> None:
        self._threads.shutdown()
        self.keepers.close()

    def _run(
        self,
        poll: QuorumCollector[Any, Vote],
        consult: Callable[[int, Remote], Vote | None],
        after_failure: Callable[[Remote], None],
    ) -> tuple[Vote, ...]:
        def attend(place: int, keeper: Remote, room: threading.Semaphore) -> None:
            try:
                if (signed := consult(place, keeper)) is None or not poll.vote(place, signed):
                    raise UnavailableError(f"{keeper.name} gave an invalid answer")
            except Exception as error:
                known = error if isinstance(error, VoxsealError) else UnavailableError("a keeper failed")
                poll.give_up(place, known)
                after_failure(keeper)
            finally:
                room.release()

        for place, member in enumerate(poll.committee.members):
            keeper, room = self.keepers[member.address], self._room[member.address]
            if room.acquire(blocking=False):
                self._running.add(running := self._threads.submit(attend, place, keeper, room))
                running.add_done_callback(self._running.discard)
            else:
                poll.give_up(place, UnavailableError(f"{keeper.name} is not answering"))
        if decisions := poll.wait():
            return decisions
        raise poll.explain()
