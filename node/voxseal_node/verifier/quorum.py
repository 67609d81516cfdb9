"""The progress of two rounds with a committee, shared by one thread for each keeper.

The second round starts as soon as 3t+1 keepers have answered, and is tried again with each further answer if
a liar spoiled it. The caller goes on once 2t+1 have signed one decision.
"""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Generic, TypeVar

from voxseal_errors import NotAuthorisedError, UnavailableError, UndecodableError, VoxsealError
from voxseal_node.protocol import verification
from voxseal_node.protocol.attempts import SignedDecision
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.searches import SignedMatch
from voxseal_node.protocol.signing import Domain

Answer = TypeVar("Answer")
Vote = TypeVar("Vote", SignedDecision, SignedMatch)


class QuorumCollector(Generic[Answer, Vote]):
    def __init__(self, committee: Committee, domain: Domain, seconds: float) -> None:
        """`seconds` is how long one keeper has for one answer."""
        self.committee = committee
        self._domain = domain
        self._seconds = seconds
        self._changed = threading.Condition()
        self._unanswered = set(range(len(committee.members)))
        self._answers: dict[int, Answer] = {}
        self._votes: dict[str | None, Vote] = {}
        self._errors: list[VoxsealError] = []

    def relay(self, place: int, answer: Answer, ask: Callable[[Mapping[int, Answer], bool], Vote]) -> Vote:
        """Add one keeper's answer, and `ask` it to decide from those so far, saying whether they are the last."""
        with self._changed:
            self._answers[place] = answer
            self._unanswered.discard(place)
            self._changed.notify_all()
        needed = self.committee.answers_needed
        while True:
            with self._changed:
                # A keeper that trickles its answer never times out, and must not hold its peers' threads.
                in_time = self._changed.wait_for(partial(self._has_answers, needed), self._seconds)
                answers, last = self._answers.copy(), not (in_time and self._unanswered)
            if len(answers) < self.committee.answers_needed:
                raise UndecodableError("too few keepers gave answers that agree")
            try:
                return ask(answers, last)
            except UndecodableError:
                if last:
                    raise
                needed = len(answers) + 1

    def vote(self, place: int, signed: Vote) -> bool:
        """Count a decision, if this keeper signed it."""
        address = self.committee.members[place].address
        if verification.signer(signed, self._domain) != address:
            return False
        with self._changed:
            self._votes[address] = signed
            self._changed.notify_all()
        return True

    def give_up(self, place: int, error: VoxsealError) -> None:
        with self._changed:
            self._unanswered.discard(place)
            self._errors.append(error)
            self._changed.notify_all()

    def wait(self) -> tuple[Vote, ...]:
        """The matching decisions, or none if there will not be enough."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._agreed() or len(self._votes) + len(self._errors) == len(self.committee.members),
                timeout=3 * self._seconds,
            )
            return self._agreed()

    def explain(self) -> VoxsealError:
        """A refusal counts only if more keepers gave one than may be lying."""
        refusals = Counter(str(error) for error in self._errors if isinstance(error, NotAuthorisedError))
        if refusals.total() > self.committee.degree:
            return NotAuthorisedError(refusals.most_common(1)[0][0])
        # Keepers that only lacked others' answers are not the cause.
        causes = sorted(self._errors, key=lambda error: isinstance(error, UndecodableError))
        return UnavailableError(f"too few keepers could decide: {causes[0] if causes else 'no agreement'}")

    def _has_answers(self, needed: int) -> bool:
        return len(self._answers) >= needed or not self._unanswered

    def _agreed(self) -> tuple[Vote, ...]:
        decision = verification.tally(
            {who: vote.decision for who, vote in self._votes.items()}, self.committee
        )
        return tuple(vote for vote in self._votes.values() if vote.decision == decision)
