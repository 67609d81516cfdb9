"""A voice: the enrollments that one person has had under one key, as the chain and the keepers have them now.

At rest, a voice has at most one enrollment that is not erased. A renewal anchors a second, gives it the first's
guardian and consents, and erases the first. Nothing here does any I/O.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from voxseal_errors import NotAuthorisedError
from voxseal_node.chain.ledger import Anchoring, Consent, Enrollment, Guardianship
from voxseal_node.protocol.consent import REFUSALS, Status
from voxseal_node.protocol.voices import WHOLE_KEY, Tag, tag_after
from voxseal_node.protocol.wire import Address, Hash
from voxseal_node.protocol.withdrawals import Withdrawals


@dataclass(frozen=True)
class EnrollmentState:
    anchoring: Anchoring
    on_chain: Enrollment
    guardianship: Guardianship
    consents: Mapping[Address, Consent]
    """Those that were ever granted."""
    at_keepers: Withdrawals
    now: int

    @property
    def id(self) -> Hash:
        return self.anchoring.enrollment

    @property
    def is_expired(self) -> bool:
        return self.on_chain.expiry <= self.now

    @property
    def is_erased(self) -> bool:
        """Also if only the keepers were told. They end an expired enrollment too, but that can be renewed."""
        return self.on_chain.erased or (self.at_keepers.ended and not self.is_expired)

    @property
    def is_live(self) -> bool:
        return not (self.is_erased or self.is_expired)

    @property
    def decided(self) -> set[Address]:
        """The verifiers whose consent has been granted, or was revoked at the keepers before it could be."""
        return {*self.consents, *self.at_keepers.revoked}

    def is_granted_on_chain(self, verifier: Address) -> bool:
        return verifier in self.consents and not self.consents[verifier].revoked

    def is_revoked(self, verifier: Address) -> bool:
        """On chain, or only at the keepers, or by a guardian whose hold outranks any later grant."""
        consent = self.consents[verifier]
        return (
            consent.revoked
            or self.at_keepers.revoked.get(verifier, 0) >= consent.nonce
            or bool(self.at_keepers.holds_on(verifier))
        )

    def allows(self, verifier: Address) -> bool:
        consent = self.consents.get(verifier)
        return bool(consent and self.is_live and consent.expiry > self.now and not self.is_revoked(verifier))

    def names_guardian(self, address: Address) -> bool:
        guardian, _, outgoing, until = self.guardianship
        return address == guardian or (address == outgoing and self.now < until)


@dataclass(frozen=True)
class Voice:
    enrollments: Sequence[EnrollmentState]
    """Oldest first, and never empty."""
    keepers_answered: bool
    """Otherwise only the chain is known, which is enough to withdraw but not to grant."""
    finished: Collection[Hash] = ()
    """Those that this wallet has seen in use."""

    def __getitem__(self, enrollment: Hash) -> EnrollmentState:
        return next(state for state in self.enrollments if state.id == enrollment)

    @property
    def was_finished(self) -> bool:
        """Otherwise its first enrollment was interrupted, or is still being made."""
        return any(state.id in self.finished for state in self.enrollments)

    @property
    def current(self) -> EnrollmentState:
        """The one in use, which during a renewal is still the old one. If all are erased, the last."""
        return next((state for state in self.enrollments if not state.is_erased), self.enrollments[-1])

    @property
    def successor(self) -> EnrollmentState | None:
        """The renewal that is to replace the current enrollment.

        Only a tagged nonce shows that the holder confirmed it. An enrollment without one may be a renewal that
        they abandoned, so it replaces nothing, unless this wallet finished it.
        """
        later = [state for state in self.enrollments if not state.is_erased][1:]
        confirmed = [s for s in later if s.is_live and (s.anchoring.tag or s.id in self.finished)]
        return confirmed[-1] if confirmed else None

    @property
    def unerased(self) -> list[EnrollmentState]:
        """By the chain, and so whatever the keepers say."""
        return [state for state in self.enrollments if not state.on_chain.erased]

    @property
    def is_erase_unrelayed(self) -> bool:
        return self.current.is_erased and bool(self.unerased)

    @property
    def ever_granted(self) -> set[Address]:
        return {verifier for state in self.enrollments for verifier in state.consents}

    def require_current(self) -> EnrollmentState:
        if self.current.is_erased:
            raise NotAuthorisedError(REFUSALS[Status.ERASED])
        return self.current

    def before(self, state: EnrollmentState) -> Sequence[EnrollmentState]:
        return self.enrollments[: self.enrollments.index(state)]


def voices_among(anchorings: Sequence[Anchoring], known: Collection[Hash]) -> list[list[Anchoring]]:
    """Of an outside signer's enrollments, the voices that the `known` ones belong to.

    An enrollment without a tag could be any name's, so it counts only if it is known.
    """
    ours = [one for one in anchorings if one.tag or one.enrollment in known]
    voices = defaultdict(list)
    for one, tag in zip(ours, _voice_tags(ours), strict=True):
        voices[tag].append(one)
    return [voice for voice in voices.values() if any(one.enrollment in known for one in voice)]


def voice_around(anchorings: Sequence[Anchoring], given: Hash) -> list[Anchoring]:
    """Of one key's enrollments, those that a guardian takes for the same voice as the one they were given.

    Only a tag can show that a key has several voices, so all that have none are taken for one.
    """
    if any(one.enrollment == given and one.tag == WHOLE_KEY for one in anchorings):
        return list(anchorings)
    tags = dict(zip((one.enrollment for one in anchorings), _voice_tags(anchorings), strict=True))
    return [one for one in anchorings if given in tags and tags[one.enrollment] == tags[given]]


def _voice_tags(anchorings: Sequence[Anchoring]) -> list[Tag | None]:
    """Each one's tag, or None if it has none or continues an enrollment that has none."""
    untagged = {WHOLE_KEY, *(tag_after(one.enrollment) for one in anchorings if not one.tag)}
    return [None if one.tag in untagged else one.tag for one in anchorings]
