"""A name's voices. The chain is the authority, and the wallet's records only say where to look."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from voxseal._internal.keyring import UNFINISHED, Keyring
from voxseal._internal.keystore import Record
from voxseal_errors import InputError, NotAuthorisedError, UnavailableError, VoxsealError
from voxseal_node.holder import plans
from voxseal_node.holder.changes import Converged, Taken, converge, take_steps
from voxseal_node.holder.client import Client
from voxseal_node.holder.plans import Step
from voxseal_node.holder.signers import Account
from voxseal_node.holder.terms import Terms
from voxseal_node.holder.voice import EnrollmentState, Voice, voices_among
from voxseal_node.holder.voice_index import VoiceIndex
from voxseal_node.holder.voice_reader import Split, read_voices
from voxseal_node.protocol.consent import REFUSALS, Status
from voxseal_node.protocol.signin import VerificationRequest
from voxseal_node.protocol.wire import Hash

Result = TypeVar("Result")
_MAY_BE_RENEWED = (REFUSALS[Status.ERASED], REFUSALS[Status.ENROLLMENT_EXPIRED])


@dataclass
class NamedVoices:
    """A name has a voice for each time that it was enrolled afresh."""

    name: str
    client: Client
    index: VoiceIndex
    keys: Keyring

    def read(self, *, ask_keepers: bool = True) -> list[Voice]:
        records, voices = self.keys.history(self.name), []
        finished = {record.enrollment for record in records if record.complete}
        for holder, label in {record.holder: record.key_label for record in records}.items():
            known = {record.enrollment for record in records if record.holder == holder}
            split: Split = partial(voices_among, known=known) if label is None else lambda found: [found]
            voices += read_voices(self.client, self.index, holder, known, split, ask_keepers=ask_keepers)
        return [replace(voice, finished=finished) for voice in voices]

    def look(self) -> list[Voice]:
        """`read`, after settling any renewal. If that takes a key or a relayer that is not at hand, it can wait."""
        try:
            return self.settle().state
        except VoxsealError:
            return self.read()

    def settle(self) -> Converged[list[Voice]]:
        """Finish or undo any renewal, and record which enrollment is in use."""
        settled = self.change(lambda voices, _: self.settling(voices))
        if any(voice.was_finished for voice in settled.state):
            state = self.in_use(settled.state).current
            if state.id != self.keys.current(self.name).enrollment:
                with suppress(InputError, UnavailableError):  # On a full disk, the next look finds it again.
                    self.keys.save(self.record_of(state))
        return settled

    def settling(self, voices: Sequence[Voice]) -> list[Step]:
        abandoned = {record.enrollment for record in self.keys.records(self.name) if not record.complete}
        finished = [voice for voice in voices if voice.was_finished]
        return [step for voice in finished for step in plans.settle(voice, abandoned, self.client.ledger)]

    def change(
        self, plan: Callable[[list[Voice], Taken], Sequence[Step]], *, ask_keepers: bool = True
    ) -> Converged[list[Voice]]:
        return converge(partial(self.read, ask_keepers=ask_keepers), plan, self.take)

    def take(self, voices: Sequence[Voice], steps: Sequence[Step], taken: Taken) -> None:
        states = {state.id: state for voice in voices for state in voice.enrollments}
        relayer = self.record_of(states[steps[0].enrollment]).services[0]
        take_steps(self.client, lambda id_: self.account(states[id_]), relayer, steps, taken)

    def in_use(self, voices: Sequence[Voice]) -> Voice:
        """The latest that was enrolled to the end. One that is live comes before any that is not."""
        if finished := [voice for voice in reversed(voices) if voice.was_finished]:
            return max(finished, key=lambda voice: (voice.current.is_live, not voice.current.is_erased))
        raise NotAuthorisedError(UNFINISHED.format(self.name))

    def with_current(self, use: Callable[[Record], Result]) -> Result:
        """For a verification, which reads no events unless a renewal may have overtaken the wallet's record."""
        if any(self._awaits_finishing(record.enrollment) for record in self.keys.pending(self.name)):
            self.look()
        record = self.keys.current(self.name)
        try:
            return use(record)
        except NotAuthorisedError as error:
            if str(error) not in _MAY_BE_RENEWED:
                raise
            state = self.in_use(self.look()).current
            if state.id == record.enrollment:
                raise
        return use(self.record_of(state))

    def send(self, request: VerificationRequest, call: Callable[[VerificationRequest], Result]) -> Result:
        """Keepers hear of a renewal's end before the chain does, and their refusal must not pass for an erase."""

        def unless_renewed(record: Record) -> Result:
            if record.enrollment != request.attempt.enrollment:
                raise UnavailableError("this voice has just been renewed; speak again")
            return call(request)

        return self.with_current(unless_renewed)

    def record_of(self, state: EnrollmentState) -> Record:
        """One that was made on another device takes after the latest with its key."""
        same_key = [r for r in reversed(self.keys.records(self.name)) if r.holder == state.on_chain.holder]
        record = max(same_key, key=lambda r: (r.enrollment == state.id, r.complete))
        searched = any(Terms.of(consent).identify for consent in state.consents.values())
        changes = {"enrollment": state.id, "witnessed": record.witnessed or searched, "complete": True}
        return record.model_copy(update=changes)

    def account(self, state: EnrollmentState) -> Account:
        return self.keys.account(self.record_of(state))

    def _awaits_finishing(self, enrollment: Hash) -> bool:
        on_chain = self.client.ledger.enrollment(enrollment)
        return on_chain.is_anchored and not on_chain.erased
