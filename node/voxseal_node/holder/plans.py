"""What is left to do to a voice, as a function of its present state. `changes.converge` carries it out.

Each step names the nonce that it was planned on, so the contract refuses one that was overtaken. Any number of
devices can therefore follow these plans at once, and one can take over where another died.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

from voxseal_errors import UnavailableError
from voxseal_node.chain.ledger import NO_CONSENT, Ledger
from voxseal_node.holder.terms import Terms
from voxseal_node.holder.voice import EnrollmentState, Voice
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.wire import Address, Hash
from voxseal_node.protocol.withdrawals import FIRST_GRANT


@dataclass(frozen=True)
class GrantStep:
    enrollment: Hash
    verifier: Address
    nonce: int
    terms: Terms
    expiry: int


@dataclass(frozen=True)
class RevokeStep:
    enrollment: Hash
    verifier: Address
    nonce: int


@dataclass(frozen=True)
class ForestallStep:
    """Revoke a consent before its first grant. Only keepers take that, since the contract has nothing to revoke."""

    enrollment: Hash
    verifier: Address


@dataclass(frozen=True)
class AppointStep:
    enrollment: Hash
    guardian: Address
    nonce: int


@dataclass(frozen=True)
class EraseStep:
    enrollment: Hash


Step = GrantStep | RevokeStep | ForestallStep | AppointStep | EraseStep


def erase(voice: Voice) -> list[EraseStep]:
    """Newest first: with only the old one erased, a renewal would look finished."""
    return [EraseStep(state.id) for state in reversed(voice.unerased)]


def revoke(voice: Voice, verifiers: Collection[Address]) -> list[RevokeStep]:
    return [
        RevokeStep(state.id, verifier, consent.nonce)
        for state in voice.unerased
        for verifier, consent in state.consents.items()
        if verifier in verifiers and not consent.revoked
    ]


def forestall(voice: Voice, verifiers: Collection[Address]) -> list[ForestallStep]:
    """A renewal may have read a consent just before it was revoked, and its copy may still be on the way."""
    new = voice.successor
    return [
        ForestallStep(new.id, verifier)
        for verifier in sorted(verifiers)
        if new and verifier in voice.ever_granted - new.decided
    ]


def stop_searching(voice: Voice, verifiers: Collection[Address]) -> list[Step]:
    """It takes a grant, which must not revive a consent that has expired or that only keepers know is revoked.

    Such a consent is revoked instead, since a renewal would otherwise carry the searching over.
    """
    searchable = [
        (state, verifier)
        for state in voice.unerased
        for verifier, consent in state.consents.items()
        if verifier in verifiers and Terms.of(consent).identify and not consent.revoked
    ]
    if searchable:
        require_keepers(voice)
    return [
        _without_searching(state, verifier)
        if state.allows(verifier)
        else RevokeStep(state.id, verifier, state.consents[verifier].nonce)
        for state, verifier in searchable
    ]


def settle(voice: Voice, abandoned: Collection[Hash], ledger: Ledger) -> Sequence[Step]:
    """Finish a renewal, or undo one that must not be finished. `abandoned` are this wallet's unfinished ones."""
    old, new = voice.current, voice.successor
    if new is None:
        if _outlived_an_erase(voice):
            return [EraseStep(old.id)]
        strays = [state for state in voice.unerased if state.id in abandoned and not state.anchoring.tag]
        earlier = [] if old.is_erased else [state for state in voice.before(old) if not state.on_chain.erased]
        return [EraseStep(state.id) for state in earlier + [state for state in strays if state is not old]]

    # The guardian comes first, so that no consent is ever beyond their reach.
    require_keepers(voice)
    if appointment := _next_appointment(old, new):
        return [appointment]
    steps = [step for verifier in old.consents if (step := _carry_over(old, new, verifier, ledger))]
    # Another renewal goes before the old enrollment, or it would become the one that is copied from.
    replaced = [step for step in erase(voice) if voice[step.enrollment] in voice.before(new)]
    return steps or forestall(voice, voice.ever_granted) or replaced[:1]


def carried_consents(state: EnrollmentState, ledger: Ledger) -> dict[Address, Terms]:
    """What a renewal keeps: each consent that is neither revoked nor past a date of its own."""
    return {
        verifier: terms
        for verifier in state.consents
        if not state.is_revoked(verifier) and (terms := _lasting_terms(state, verifier, ledger))
    }


def kept_terms(voice: Voice, verifier: Address) -> Terms:
    """Those that a grant starts from. Searching ends with a revoke, and takes a choice of its own to begin again.

    The contract lets a renewal's first grant have any terms, and a thief may have made one during a hold. So a
    revoked consent comes back no weaker than it was on any enrollment where a guardian revoked it.
    """
    current = voice.current
    states = [*voice.before(current), current]
    had = [state for state in states if verifier in state.consents]
    if not had:
        return Terms()
    if had[-1] is current and not current.is_revoked(verifier):
        return Terms.of(current.consents[verifier])
    guarded = [s for s in states if any(act.verifier == verifier for act in s.at_keepers.guardian_actions)]
    terms = [Terms.of(had[-1].consents[verifier])]
    terms += [one for state in guarded for one in _terms_at_hold(voice, state, verifier)]
    return Terms(
        reduce(and_, (one.waivers for one in terms)),
        max(one.strictness for one in terms),
        min(one.hourly_limit for one in terms),
    )


def require_keepers(voice: Voice) -> None:
    if not voice.keepers_answered:
        raise UnavailableError("too few keepers answered to tell which consents are revoked; try again")


def _terms_at_hold(voice: Voice, state: EnrollmentState, verifier: Address) -> list[Terms]:
    """Each that may have been the holder's when a guardian revoked on this enrollment. No consent means the default.

    Nothing shows whether a renewal's first grant came before the hold. So what it was due to inherit counts too.
    """
    terms = [Terms.of(state.consents.get(verifier, NO_CONSENT))]
    if earlier := [one for one in voice.before(state) if verifier in one.consents]:
        terms.append(Terms.of(earlier[-1].consents[verifier]))
        if earlier[-1].is_revoked(verifier):
            terms.append(Terms())
    return terms


def _next_appointment(old: EnrollmentState, new: EnrollmentState) -> AppointStep | None:
    """An outgoing guardian is named and then replaced, or a thief could end their notice by renewing."""
    guardian, _, outgoing, until = old.guardianship
    nonce = new.guardianship.nonce
    wanted = outgoing if old.now < until and not nonce else guardian
    if new.anchoring.tag and nonce < 2 and wanted != new.guardianship.guardian:
        return AppointStep(new.id, wanted, nonce)
    return None


def _carry_over(old: EnrollmentState, new: EnrollmentState, verifier: Address, ledger: Ledger) -> Step | None:
    """Copy a consent, or withdraw from its copy what has since been withdrawn from it."""
    copy = new.consents.get(verifier)
    if copy is None:
        return None if old.is_revoked(verifier) else _copy(old, new, verifier, ledger)
    if copy.nonce > FIRST_GRANT:
        return None
    if old.is_revoked(verifier):
        return RevokeStep(new.id, verifier, copy.nonce)
    if new.allows(verifier) and Terms.of(copy).identify and not Terms.of(old.consents[verifier]).identify:
        return _without_searching(new, verifier)
    return None


def _copy(old: EnrollmentState, new: EnrollmentState, verifier: Address, ledger: Ledger) -> GrantStep | None:
    terms, expiry, end = (
        _lasting_terms(old, verifier, ledger),
        old.consents[verifier].expiry,
        new.on_chain.expiry,
    )
    if terms is None:
        return None
    return GrantStep(new.id, verifier, 0, terms, end if expiry == old.on_chain.expiry else min(expiry, end))


def _lasting_terms(state: EnrollmentState, verifier: Address, ledger: Ledger) -> Terms | None:
    """Less any waiver that the service has stopped allowing."""
    consent = state.consents[verifier]
    if (consent.expiry <= state.now and consent.expiry != state.on_chain.expiry) or not ledger.is_active(
        verifier
    ):
        return None
    terms = Terms.of(consent)
    return terms if ledger.allows(verifier, terms.waivers) else replace(terms, waivers=Factors.NONE)


def _without_searching(state: EnrollmentState, verifier: Address) -> GrantStep:
    consent = state.consents[verifier]
    return GrantStep(
        state.id, verifier, consent.nonce, replace(Terms.of(consent), identify=False), consent.expiry
    )


def _outlived_an_erase(voice: Voice) -> bool:
    """Whether the current enrollment is a renewal whose predecessor was erased by something other than `settle`.

    That first copies or forestalls each consent, so a renewal with no sign of either was never finished.
    """
    state = voice.current
    earlier = voice.before(state)
    if not (state.is_live and state.anchoring.tag) or state.decided or state.id in voice.finished:
        return False
    # By the chain, which was read before this one's consents were.
    if not (any(one.consents for one in earlier) and all(one.on_chain.erased for one in earlier)):
        return False
    require_keepers(voice)
    return True
