"""What a verification and a search have in common: two rounds with a committee, and 2t+1 signatures on a result.

    1. The verifier sends each keeper a request. The keeper logs it, and answers with points sealed to its peers.
    2. The verifier relays the answers. Each keeper opens them, logs the result, and signs it: its vote.

The verifier can read no point, and anyone who has the network file can count the votes.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

from voxseal_node.protocol.attempts import SignedDecision
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.searches import SignedMatch
from voxseal_node.protocol.signing import Domain, SignatureError, recover_signer
from voxseal_node.protocol.wire import Address, Message

First = TypeVar("First", bound=Message, covariant=True)
Reply = TypeVar("Reply", bound=Message, contravariant=True)
Second = TypeVar("Second", bound=Message, covariant=True)
Vote = TypeVar("Vote", SignedDecision, SignedMatch)


class Exchange(Protocol[First, Reply, Second, Vote]):
    """The verifier's messages for one verification or one search. Keepers are named by their index."""

    @property
    def requests(self) -> Sequence[First]:
        """The first round, for each keeper."""

    def early_vote(self, answer: Reply) -> Vote | None:
        """The vote in a first-round answer, where there was nothing to score."""

    def can_relay(self, answer: Reply) -> bool:
        """Whether a first-round answer has something for every keeper."""

    def second_round(self, index: int, answers: Mapping[int, Reply], *, last: bool) -> Second:
        """One keeper's part of the answers so far. With `last`, no more will come."""

    def is_about_this(self, vote: Vote) -> bool: ...


def tally(votes: Iterable[Vote], committee: Committee, domain: Domain) -> tuple[Vote, ...]:
    """The votes for the result that 2t+1 of the committee signed, or none. Other signatures are dropped."""
    by_signer = {}
    for vote in votes:
        with suppress(SignatureError):
            by_signer[recover_signer(vote.decision.digest(domain), vote.signature)] = vote
    return quorum_in(by_signer, committee)


def quorum_in(by_signer: Mapping[Address, Vote], committee: Committee) -> tuple[Vote, ...]:
    """As `tally`, for votes whose signatures have been checked."""
    members = {member.address for member in committee.members}
    votes = [vote for signer, vote in by_signer.items() if signer in members]
    for decision, count in Counter(vote.decision for vote in votes).most_common(1):
        if count >= committee.decisions_needed:
            return tuple(vote for vote in votes if vote.decision == decision)
    return ()
