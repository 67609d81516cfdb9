"""Granting and withdrawing a name's consents, and naming its guardian. Each returns only once a fresh read agrees."""

from collections.abc import Callable, Collection, Sequence

from voxseal._internal.keystore import Record
from voxseal._internal.named_voices import NamedVoices
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.chain.ledger import NO_CONSENT
from voxseal_node.holder import plans
from voxseal_node.holder.changes import Taken, converge
from voxseal_node.holder.plans import AppointStep, GrantStep, RevokeStep, Step
from voxseal_node.holder.terms import TermOptions, Terms, seconds_in
from voxseal_node.holder.voice import Voice
from voxseal_node.protocol.signin import MinedTransaction, RequestFor
from voxseal_node.protocol.wire import Address
from voxseal_node.protocol.withdrawals import HELD


def grant(
    named: NamedVoices,
    verifier: Address,
    changes: TermOptions,
    days: float | None,
    voice_check: Callable[[Record], RequestFor] | None,
) -> MinedTransaction:
    """Terms that `changes` leaves out stay as they are, and so does the expiry unless `days` is given."""
    until = None if days is None else named.client.now() + seconds_in(days)
    planned: list[GrantStep] = []

    def plan(voices: list[Voice], taken: Taken) -> Sequence[Step]:
        if steps := named.settling(voices):
            return steps
        state = (voice := named.in_use(voices)).require_current()
        plans.require_keepers(voice)
        if planned and _was_withdrawn_since(planned[-1], voices):
            raise NotAuthorisedError("this consent was withdrawn somewhere else meanwhile, and that stands")
        step = _grant_step(voice, named.record_of(state), verifier, changes, until)
        present = state.consents.get(verifier, NO_CONSENT)
        as_asked = (Terms.of(present), present.expiry) == (step.terms, step.expiry) and state.allows(verifier)
        if as_asked and taken.keys() & planned:
            return _stopping(voices, [verifier]) if changes.get("identify") is False else []
        planned.append(step)
        return [step]

    def take(voices: list[Voice], steps: Sequence[Step], taken: Taken) -> None:
        if voice_check and steps == planned:  # Only the first try: a recording counts once.
            state, (step,) = named.in_use(voices).current, planned
            proof = voice_check(named.record_of(state))
            taken[step] = named.client.grant(
                named.account(state), state.id, verifier, step.terms, step.expiry, proof, nonce=step.nonce
            )
        else:
            named.take(voices, steps, taken)

    taken = converge(named.read, plan, take).taken
    return [taken[step] for step in planned if step in taken][-1]


def revoke(named: NamedVoices, verifiers: Collection[Address]) -> MinedTransaction | None:
    """It writes nothing to the wallet, and needs keepers only during a renewal. Returns the last transaction."""

    def plan(voices: list[Voice], _: Taken) -> Sequence[Step]:
        _require_granted(voices, verifiers)
        return [step for voice in voices for step in plans.revoke(voice, verifiers)]

    def plan_for_renewal(voices: list[Voice], taken: Taken) -> Sequence[Step]:
        return plan(voices, taken) or [step for one in voices for step in plans.forestall(one, verifiers)]

    revoked = named.change(plan, ask_keepers=False)
    if any(voice.successor for voice in revoked.state):
        return named.change(plan_for_renewal).last(RevokeStep) or revoked.last(RevokeStep)
    return revoked.last(RevokeStep)


def stop_searching(named: NamedVoices, verifiers: Collection[Address]) -> MinedTransaction | None:
    """A renewal is finished here too, which uses up the nonce of any grant of its own that is on the way."""

    def plan(voices: list[Voice], _: Taken) -> Sequence[Step]:
        _require_granted(voices, verifiers)
        return _stopping(voices, verifiers) or named.settling(voices)

    return named.change(plan).last(GrantStep, RevokeStep)


def appoint_guardian(named: NamedVoices, guardian: Address) -> MinedTransaction:
    planned: list[AppointStep] = []

    def plan(voices: list[Voice], taken: Taken) -> Sequence[Step]:
        if steps := named.settling(voices):
            return steps
        state = named.in_use(voices).require_current()
        if state.guardianship.guardian == guardian and taken.keys() & planned:
            return []
        planned.append(AppointStep(state.id, guardian, state.guardianship.nonce))
        return planned[-1:]

    taken = named.change(plan).taken
    return [taken[step] for step in planned if step in taken][-1]


def _grant_step(
    voice: Voice, record: Record, verifier: Address, changes: TermOptions, until: int | None
) -> GrantStep:
    state = voice.current
    if state.at_keepers.holds_on(verifier):
        raise NotAuthorisedError(
            HELD, hint="they can run `voxseal guardian approve` or `voxseal verifier approve --release`"
        )
    present = state.consents.get(verifier, NO_CONSENT)
    terms = plans.kept_terms(voice, verifier).changed(**changes)
    if terms.identify and not (record.witnessed and verifier == record.services[0]):
        raise InputError(
            "a service can search only for a voice whose enrollment it witnessed",
            hint="run `voxseal renew --witnessed` first, or enroll with that service and --identify",
        )
    unchanged = present.expiry if present.expiry > state.now else state.on_chain.expiry
    return GrantStep(state.id, verifier, present.nonce, terms, min(until or unchanged, state.on_chain.expiry))


def _was_withdrawn_since(step: GrantStep, voices: Sequence[Voice]) -> bool:
    consents = {state.id: state.consents for voice in voices for state in voice.enrollments}
    consent = consents.get(step.enrollment, {}).get(step.verifier, NO_CONSENT)
    stopped_searching = step.terms.identify and not Terms.of(consent).identify
    return consent.nonce > step.nonce and (consent.revoked or stopped_searching)


def _stopping(voices: Sequence[Voice], verifiers: Collection[Address]) -> list[Step]:
    return [step for voice in voices for step in plans.stop_searching(voice, verifiers)]


def _require_granted(voices: Sequence[Voice], verifiers: Collection[Address]) -> None:
    if all(voice.ever_granted.isdisjoint(verifiers) for voice in voices):
        raise NotAuthorisedError(
            "no such consent was ever granted", hint="`voxseal consent list` shows those that were"
        )
