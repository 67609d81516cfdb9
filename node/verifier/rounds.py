"""Carrying a Check through its two rounds, without waiting for the slowest keeper.

Each keeper has a thread. The second round starts as soon as 3t+1 keepers have answered, and is tried again
with each further answer if a liar spoiled it. The caller goes on once 2t+1 have signed one decision, and the
other threads finish by themselves, so that every keeper's log is complete.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from biometrics.errors import NotAuthorisedError, UnavailableError, VoxsealError
from node import endpoints
from node.errors import UndecodableError
from node.keepers import Keepers
from node.network import Network
from node.protocol import verification
from node.protocol.attempts import FirstRound, SecondRound, Settlement, SignedDecision
from node.protocol.committee import Committee
from node.protocol.signing import Domain
from node.protocol.wire import Address
from node.remote import Remote

KEEPER_SECONDS = 5


class Rounds:
    def __init__(self, network: Network, *, max_checks: int) -> None:
        self.keepers = Keepers(network, timeout=KEEPER_SECONDS)
        self._domain = network.domain
        # A hung keeper fills its own share of the threads, and is then skipped rather than waited for.
        self._room = {address: threading.Semaphore(max_checks) for address in network.keepers}
        self._running: set[Future[None]] = set()
        self._threads = ThreadPoolExecutor(max_checks * len(network.keepers), "keeper")

    def run(self, committee: Committee, requests: Sequence[FirstRound]) -> tuple[SignedDecision, ...]:
        """At least 2t+1 signatures on one decision."""
        poll = _Poll(committee, requests, self._domain)
        for place, member in enumerate(committee.members):
            if self._room[member.address].acquire(blocking=False):
                self._running.add(running := self._threads.submit(self._consult, poll, place, member.address))
                running.add_done_callback(self._running.discard)
            else:
                poll.give_up(place, UnavailableError(f"{self.keepers[member.address].name} is not answering"))
        if decisions := poll.wait():
            return decisions
        raise poll.explain()

    def drain(self) -> None:
        """Wait for the keepers that earlier verdicts did not."""
        wait(self._running.copy())

    def close(self) -> None:
        self._threads.shutdown()
        self.keepers.close()

    def _consult(self, poll: "_Poll", place: int, address: Address) -> None:
        keeper = self.keepers[address]
        try:
            poll.consult(place, keeper)
        except Exception as error:
            poll.give_up(
                place, error if isinstance(error, VoxsealError) else UnavailableError("a keeper failed")
            )
            # The keeper may have logged the attempt, which would hold one of the holder's places.
            if decisions := poll.wait():
                with suppress(VoxsealError):
                    keeper.call(endpoints.SETTLE, Settlement(attempt=poll.attempt, decisions=decisions))
        finally:
            self._room[address].release()


class _Poll:
    """One Check's progress, shared by its threads."""

    def __init__(self, committee: Committee, requests: Sequence[FirstRound], domain: Domain) -> None:
        self.attempt = requests[0].check.attempt
        self._check = requests[0].check.digest(domain)
        self._committee = committee
        self._requests = requests
        self._domain = domain
        self._changed = threading.Condition()
        self._unanswered = set(range(len(requests)))
        self._points: dict[int, tuple[bytes, ...]] = {}
        self._votes: dict[Address | None, SignedDecision] = {}
        self._errors: list[VoxsealError] = []

    def consult(self, place: int, keeper: Remote) -> None:
        request = self._requests[place]
        answer = keeper.call(endpoints.FIRST_ROUND, request)
        if request.check.reported:
            signed = answer.decision
        elif len(answer.points) == len(self._requests):
            with self._changed:
                self._points[place] = answer.points
                self._unanswered.discard(place)
                self._changed.notify_all()
            signed = self._second_round(place, keeper)
        else:
            signed = None
        address = self._committee.members[place].address
        if signed is None or verification.voter(signed, self._check, self._domain) != address:
            raise UnavailableError(f"{keeper.name} gave an invalid answer")
        with self._changed:
            self._votes[address] = signed
            self._changed.notify_all()

    def give_up(self, place: int, error: VoxsealError) -> None:
        with self._changed:
            self._unanswered.discard(place)
            self._errors.append(error)
            self._changed.notify_all()

    def wait(self) -> tuple[SignedDecision, ...]:
        """The matching decisions, or none if there will not be enough."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._agreed() or len(self._votes) + len(self._errors) == len(self._requests),
                timeout=3 * KEEPER_SECONDS,
            )
            return self._agreed()

    def explain(self) -> VoxsealError:
        """A refusal counts only if more keepers gave one than may be lying."""
        refusals = Counter(str(error) for error in self._errors if isinstance(error, NotAuthorisedError))
        if refusals.total() > self._committee.degree:
            return NotAuthorisedError(refusals.most_common(1)[0][0])
        # Keepers that only lacked others' answers are not the cause.
        causes = sorted(self._errors, key=lambda error: isinstance(error, UndecodableError))
        return UnavailableError(f"too few keepers could decide: {causes[0] if causes else 'no agreement'}")

    def _second_round(self, place: int, keeper: Remote) -> SignedDecision:
        needed = self._committee.answers_needed
        while True:
            with self._changed:
                while len(self._points) < needed and self._unanswered:
                    self._changed.wait()
                if len(self._points) < needed:
                    raise UndecodableError("too few keepers gave answers that agree")
                points = {sender: sealed[place] for sender, sealed in self._points.items()}
            try:
                return keeper.call(endpoints.SECOND_ROUND, SecondRound(attempt=self.attempt, points=points))
            except UndecodableError:
                needed = len(points) + 1

    def _agreed(self) -> tuple[SignedDecision, ...]:
        decision = verification.tally(
            {who: vote.decision for who, vote in self._votes.items()}, self._committee
        )
        return tuple(vote for vote in self._votes.values() if vote.decision == decision)
