"""A keeper's side of each round of a comparison, for a verification and a search alike.

The verifier carries every message, and is trusted with none. A keeper signs its points under the round's label,
and goes on only when it has checked for itself that n-t keepers' points agree. Those values are masked, so
anyone may see them. The last opening is the result, and its points are encrypted to the other keepers.
"""

from collections.abc import Generator
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from voxseal_errors import InputError, UndecodableError
from voxseal_node.mpc import decoding
from voxseal_node.mpc.comparison import WIDEST_OPENING
from voxseal_node.mpc.party import DISAGREE, Circuit, Opening, Party
from voxseal_node.mpc.searching import RESULT_VALUES
from voxseal_node.mpc.sharing import ABSENT, ELEMENT, Elements, Integers
from voxseal_node.protocol import sealing
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.committee import MAX_KEEPERS, Committee
from voxseal_node.protocol.group_keys import GroupKeys
from voxseal_node.protocol.seat import Seat
from voxseal_node.protocol.signing import Domain, Typed, is_signed_by
from voxseal_node.protocol.wire import MAX_FRAME_BYTES, Hash, Message, Signature, to_hex

Result = TypeVar("Result")
Sealed = Annotated[bytes, Field(max_length=sealing.OVERHEAD + ELEMENT.itemsize * RESULT_VALUES)]


class Contribution(Typed):
    """What a keeper signs in each round. Unlike a MAC, a signature that convinces one keeper convinces them all."""

    label: Hash
    points: Hash


class Points(Message):
    label: Hash
    points: bytes = Field(repr=False)
    signature: Signature


class SealedPoints(Message):
    copies: tuple[Sealed, ...] = Field(max_length=MAX_KEEPERS)
    """For each keeper in turn."""


class Undecided(Message):
    """The sealed points that were relayed do not agree, and another keeper's may settle it."""


class Relay(Message):
    """What each keeper sent in this round, by its index, or None."""

    points: tuple[bytes | None, ...] = Field(max_length=MAX_KEEPERS, repr=False)
    """Points that have a signature may be left out, if they follow from the recipient's own and the rest."""
    signatures: tuple[Signature | None, ...] = Field(default=(), max_length=MAX_KEEPERS)


class Pause(Message):
    """Never sent. A keeper yields it before it waits for its database or the chain, in a round after the first."""


Conversation = Generator[Message, Relay, Result]
"""Yields a keeper's answer in each round, is sent the verifier's reply, and returns its last answer."""


def block_size(committee: Committee) -> int:
    """How many members are compared at once: 10,000 for five keepers, so that all their points fit in a frame."""
    return min(50_000, MAX_FRAME_BYTES // (ELEMENT.itemsize * WIDEST_OPENING)) // len(committee.members)


def contribution(label: Hash, points: bytes, domain: Domain) -> Hash:
    return Contribution(label=label, points=digest_of(points)).digest(domain)


class Participant:
    def __init__(self, seat: Seat, keys: GroupKeys, *inputs: bytes) -> None:
        """`inputs` must fix the probe, the templates and the thresholds."""
        label = b"".join(sha256(part).digest() for part in (keys.digest.encode(), *inputs))
        self.party = Party(keys.prss, label)
        self.answered = 0
        """A bit for each keeper that has shown, by an authentic answer, that it logged the request."""
        self._seat = seat

    def run(self, circuit: Circuit[Result]) -> Conversation[Result]:
        seat, opening = self._seat, next(circuit)
        while True:
            label, points = to_hex(opening.label), opening.points.tobytes()
            signature = seat.key.sign(contribution(label, points, seat.domain))
            relay = yield Points(label=label, points=points, signature=signature)
            try:
                opening = circuit.send(self._decode(self._signed_rows(opening, relay)))
            except StopIteration as end:
                result: Result = end.value
                return result

    def reveal(self, shares: Integers) -> Conversation[Integers]:
        """Open a result among the keepers alone."""
        seat, opening = self._seat, next(self.party.open(shares))
        pairs = [seat.keys.pair_key(peer.keys) for peer in seat.committee.members]

        def context(sender: int, recipient: int) -> str:
            return f"result {to_hex(opening.label)} {sender} {recipient}"

        own = opening.points.tobytes()
        answer: Message = SealedPoints(
            copies=tuple(sealing.encrypt(key, own, context(seat.index, to)) for to, key in enumerate(pairs))
        )
        for _ in range(seat.committee.degree + 1):
            relay, rows = (yield answer), {}
            for sender, (key, copy) in enumerate(zip(pairs, relay.points, strict=False)):
                with suppress(sealing.DecryptionError):
                    points = sealing.decrypt(key, copy or b"", context(sender, seat.index))
                    if len(points) == len(own):
                        rows[sender] = np.frombuffer(points, ELEMENT)
            with suppress(UndecodableError):
                if ABSENT not in (values := self._decode(rows)):
                    return values.astype(np.int64)
            answer = Undecided()
        raise UndecodableError(DISAGREE)

    def _signed_rows(self, opening: Opening, relay: Relay) -> dict[int, Elements]:
        """The points of those keepers whose signatures are in the relay and hold, and no others."""
        seat, members = self._seat, self._seat.committee.members
        sent = {
            index: points for index, points in enumerate(relay.points[: len(members)]) if points is not None
        }
        if any(len(points) != opening.points.nbytes for points in sent.values()):
            raise InputError("the relayed points are not this round's")
        rows = {index: np.frombuffer(points, ELEMENT) for index, points in sent.items()}
        rows[seat.index] = opening.points
        signatures = {index: given for index, given in enumerate(relay.signatures[: len(members)]) if given}
        if implied := [index for index in signatures if index not in rows]:
            rows.update(zip(implied, decoding.interpolate(rows, implied), strict=True))
        label = to_hex(opening.label)
        return {
            index: rows[index]
            for index, signature in signatures.items()
            if index == seat.index
            or is_signed_by(
                members[index].address, contribution(label, rows[index].tobytes(), seat.domain), signature
            )
        }

    def _decode(self, rows: decoding.Rows) -> Elements:
        committee = self._seat.committee
        if len(rows) < committee.answers_needed:
            raise UndecodableError(f"fewer than {committee.answers_needed} keepers answered this round")
        self.answered |= sum(1 << index for index in rows)
        return decoding.decode(rows, degree=committee.degree, needed=committee.answers_needed)
