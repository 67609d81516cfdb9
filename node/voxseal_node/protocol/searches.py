"""The messages of a search, and what the contract says of galleries."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import Field

from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol.attempts import Probe
from voxseal_node.protocol.committee import MAX_KEEPERS
from voxseal_node.protocol.consent import REFUSALS, Status
from voxseal_node.protocol.signing import Typed, keccak
from voxseal_node.protocol.wire import (
    ZERO_HASH,
    Address,
    Base64,
    Blob,
    Hash,
    Message,
    Time,
    Uint8,
    Uint16,
    Uint32,
    from_hex,
    to_hex,
)

MAX_MEMBERS = 2_000_000
MAX_ANSWER_BYTES = 2 * MAX_MEMBERS + 28
"""Two for each member, a nonce and a tag."""

_GALLERY_PREFIX = "0x" + "00" * 10


def gallery_id(verifier: Address, committee: int) -> Hash:
    """Stands for an enrollment's id in a search's receipt. No hash can be found that starts with so many zeros."""
    return f"{_GALLERY_PREFIX}{committee:04x}{verifier[2:]}"


def committee_in(subject: Hash) -> int | None:
    """A gallery's committee, or None if this is an enrollment's id."""
    return int(subject[22:26], 16) if subject.startswith(_GALLERY_PREFIX) else None


def commit_to(found: Hash, nonce: Hash) -> Hash:
    """A search's receipt says who was found only to someone who is given the nonce."""
    return to_hex(keccak(from_hex(found) + from_hex(nonce)))


class Change(NamedTuple):
    """As `Galleries.Change`."""

    enrollment: Hash
    verifier: Address
    committee: int
    manifest: Hash
    model: Hash
    threshold: int
    expiry: int
    nonce: int


class SearchAccess(NamedTuple):
    """The contract's answer to "may this verifier search?", as of the block at `time`."""

    status: int
    time: int
    revision: int
    history: Hash
    hourly_limit: int

    def require_allowed(self) -> None:
        if self.status != Status.ALLOWED:
            raise NotAuthorisedError(REFUSALS[Status(self.status)])


class Search(Typed):
    """A verifier's request to search its gallery as it stood after the change numbered `revision`."""

    verifier: Address
    committee: Uint16
    model: Hash
    revision: Uint32
    history: Hash
    """The contract's hash of every change up to that one."""
    shares: Hash
    nonce: Hash
    expiry: Time

    @property
    def gallery(self) -> Hash:
        return gallery_id(self.verifier, self.committee)


class SignedSearch(Message):
    search: Search
    signature: Blob
    probe: Probe


SealedKey = Annotated[Blob, Field(min_length=92, max_length=92)]
"""A nonce, the key, the ciphertext's SHA-256 and a tag."""
SealedPoints = Annotated[Base64, Field(max_length=MAX_ANSWER_BYTES, repr=False)]


class Scan(Message):
    """One keeper's point for every member, encrypted once."""

    points: SealedPoints
    keys: tuple[SealedKey, ...] = Field(max_length=MAX_KEEPERS)
    """For each keeper in turn."""


class RelayedScan(Message):
    points: SealedPoints
    key: SealedKey


class RelayedScans(Message):
    search: Hash
    scans: dict[Uint8, RelayedScan] = Field(max_length=MAX_KEEPERS)
    """By the index of the keeper that made each."""
    last: bool
    """No more will come, so a member whose points do not agree must be skipped."""


class Match(Typed):
    """The result of a search, which a keeper signs after logging it."""

    search: Hash
    members: Uint32
    """How many were scored."""
    enrollment: Hash
    """Zero for nobody."""


def sole_match(matches: Iterable[Match]) -> Hash | None:
    """Of several committees' galleries. Scores are not compared across them, so two matches are none."""
    found = {match.enrollment for match in matches} - {ZERO_HASH}
    return found.pop() if len(found) == 1 else None


class SignedMatch(Message):
    decision: Match
    signature: Blob
