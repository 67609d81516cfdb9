"""The messages of a verification."""

from enum import IntEnum
from operator import not_
from typing import Annotated

from pydantic import Field

from voxseal_node.protocol.committee import MAX_KEEPERS
from voxseal_node.protocol.signing import Typed
from voxseal_node.protocol.wire import Address, Blob, Hash, Message, Solidity, Time, Uint8, Uint32


class Outcome(IntEnum):
    UNFINISHED = 0
    ACCEPTED = 1
    REJECTED = 2
    WRONG_PHRASE = 3
    REPLAY = 4
    ABORTED = 5
    SEARCHED = 6

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


FAILURES = (Outcome.REJECTED, Outcome.WRONG_PHRASE, Outcome.REPLAY)
OutcomeField = Annotated[Outcome, Solidity("uint8")]
FactorsField = Annotated[
    int,
    Field(ge=0, le=7, description="Bit 0: key. Bit 1: phrase. Bit 2: the service holds the key."),
    Solidity("uint8"),
]
LockedSeconds = Annotated[
    int,
    Field(
        ge=0,
        lt=2**32,
        exclude_if=not_,
        description="How long a failure has locked further attempts, if it has",
    ),
]


class Attempt(Typed):
    """The holder's signed permission for this verifier to check their voice once, now, for this action."""

    enrollment: Hash
    verifier: Address
    action: Hash
    nonce: Hash
    expiry: Time


class Check(Typed):
    """The verifier's signed report of the phrase and replay checks. Its nonce and deadline are the attempt's."""

    attempt: Hash
    factors: FactorsField
    reported: OutcomeField
    """A failure that the verifier saw itself, or UNFINISHED to have the voice scored."""
    shares: Hash


class Decision(Typed):
    """The outcome of a verification, which a keeper signs after logging it."""

    attempt: Hash
    check: Hash
    factors: FactorsField
    outcome: OutcomeField
    consent: Uint32
    """The consent's nonce when the keeper decided, by which a contract sees that it has changed since."""


class SignedDecision(Message):
    decision: Decision
    signature: Blob
    locked_seconds: LockedSeconds = 0
    """By this keeper's count. It is advice for the person, and is not signed."""


class Probe(Message):
    """One keeper's share of the probe."""

    channel: Blob
    share: Blob
    digests: tuple[Hash, ...] = Field(max_length=MAX_KEEPERS)
    """Of every keeper's share, so that all of them answer the same Check."""


class FirstRound(Message):
    attempt: Attempt
    holder_signature: Blob | None
    check: Check
    signature: Blob
    probe: Probe | None


SealedPoint = Annotated[Blob, Field(min_length=30, max_length=30)]
"""A nonce, two bytes and a tag. A longer one from a liar could push an honest request past its size limit."""


class Answer(Message):
    points: tuple[SealedPoint, ...] = Field(default=(), max_length=MAX_KEEPERS)
    """This keeper's point, encrypted to each keeper in turn."""
    decision: SignedDecision | None = None
    """In place of points, when the verifier reported a failure."""


class SecondRound(Message):
    attempt: Hash
    points: dict[Uint8, SealedPoint] = Field(max_length=MAX_KEEPERS)
    """By the index of the keeper that sent each."""


class Settlement(Message):
    """Other keepers' decisions, for a keeper that logged an attempt and then missed its second round."""

    attempt: Hash
    decisions: tuple[SignedDecision, ...] = Field(max_length=MAX_KEEPERS)
