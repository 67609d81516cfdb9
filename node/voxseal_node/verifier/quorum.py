"""The answers, votes and failures of one exchange, shared by one thread for each keeper."""

import threading
from collections import Counter
from typing import Generic, TypeVar

from voxseal_errors import NotAuthorisedError, UnavailableError, UndecodableError, VoxsealError
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.rounds import Vote, quorum_in
from voxseal_node.protocol.wire import Address

Answer = TypeVar("Answer")


class QuorumCollector(Generic[Answer, Vote]):
    def __init__(self, committee: Committee, seconds: float) -> None:
        """`seconds` is how long one keeper has for one answer."""
        self.committee = committee
        self._seconds = seconds
        self._changed = threading.Condition()
        self._unanswered = set(range(len(committee.members)))
        self._answers: dict[int, Answer] = {}
        self._votes: dict[Address, Vote] = {}
        self._errors: list[VoxsealError] = []

    def add_answer(self, index: int, answer: Answer) -> None:
        with self._changed:
            self._answers[index] = answer
            self._unanswered.discard(index)
            self._changed.notify_all()

    def add_vote(self, index: int, vote: Vote) -> None:
        """The caller has checked that this keeper signed it."""
        with self._changed:
            self._votes[self.committee.members[index].address] = vote
            self._changed.notify_all()

    def add_failure(self, index: int, error: VoxsealError) -> None:
        with self._changed:
            self._unanswered.discard(index)
            self._errors.append(error)
            self._changed.notify_all()

    def wait_for_answers(self, count: int) -> tuple[dict[int, Answer], bool]:
        """The answers once there are `count` or no more will come, and whether they are the last."""
        with self._changed:
            # A keeper that trickles its answer never times out, and must not hold its peers' threads.
            in_time = self._changed.wait_for(
                lambda: len(self._answers) >= count or not self._unanswered, self._seconds
            )
            if len(self._answers) < self.committee.answers_needed:
                raise UndecodableError("too few keepers gave answers that agree")
            return self._answers.copy(), not (in_time and self._unanswered)

    def wait_for_votes(self) -> tuple[Vote, ...]:
        """At least 2t+1 votes for one result, or none if there will not be enough."""

        def is_over() -> bool:
            finished = len(self._votes) + len(self._errors)
            return bool(quorum_in(self._votes, self.committee)) or finished == len(self.committee.members)

        with self._changed:
            self._changed.wait_for(is_over, timeout=3 * self._seconds)
            return quorum_in(self._votes, self.committee)

    def failure(self) -> VoxsealError:
        """Why there is no quorum. A refusal, and its words, count only if more keepers gave them than may lie."""
        refusals = [str(error) for error in self._errors if isinstance(error, NotAuthorisedError)]
        if len(refusals) > self.committee.degree:
            # Honest keepers may agree on the reason and differ in the advice after it, such as how long to wait.
            for texts in (refusals, [refusal.partition(";")[0] for refusal in refusals]):
                ((text, count),) = Counter(texts).most_common(1)
                if count > self.committee.degree:
                    return NotAuthorisedError(text)
            return NotAuthorisedError("the keepers refused, each for another reason; try again later")
        # Keepers that only lacked others' answers are not the cause.
        causes = sorted(self._errors, key=lambda error: isinstance(error, UndecodableError))
        return UnavailableError(f"too few keepers could decide: {causes[0] if causes else 'no agreement'}")
