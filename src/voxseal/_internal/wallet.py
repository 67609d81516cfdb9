"""A person's wallet: their names, the keys behind them, and everything that a holder does."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from voxseal._internal import consents, renewal
from voxseal._internal.audit import audit_enrollments
from voxseal._internal.enrollment import Enrolled, EnrollmentPlan, PlannedConsent, enroll, erase_all
from voxseal._internal.keystore import AskPassphrase, Keyring, Keystore, Record
from voxseal._internal.settings import Settings, StrPath
from voxseal._internal.storage_errors import storage_errors
from voxseal_biometrics.audio import RATE, Audio, load, to_bytes
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.apps.credentials import messages as credentials
from voxseal_node.audit import report
from voxseal_node.chain.models import require_network_model
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.holder.client import Client
from voxseal_node.holder.signers import Account, Signer
from voxseal_node.holder.terms import ConsentView, TermOptions, Terms, seconds_in
from voxseal_node.network import Label
from voxseal_node.protocol import attestation
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.signin import (
    Challenge,
    ChallengeRequest,
    MinedTransaction,
    RequestFor,
    Verdict,
    action_for,
)
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Hash, parse, to_hex
from voxseal_node.transport import endpoints

if TYPE_CHECKING:
    from voxseal_biometrics.model import Model

ENROLLMENT_DAYS = 730


class Wallet:
    """A holder's keys and enrollments, each under a name of their choosing.

    `network` is a network file; without one, the wallet uses the `voxseal up` that runs in `home`. With a
    `signer`, new enrollments belong to that account. Otherwise each gets a key of its own from this wallet.
    Whatever is not given comes from the VOXSEAL_* settings.
    """

    def __init__(
        self,
        home: StrPath | None = None,
        *,
        passphrase: str | AskPassphrase | None = None,
        network: StrPath | None = None,
        signer: Signer | None = None,
        model: "Model | None" = None,
    ) -> None:
        self._settings = Settings.at(home=home, network=network)
        self._passphrase = passphrase
        self._signer = signer
        self._model = model
        self._keystore = Keystore(self._settings.home, self._ask_passphrase)

    @cached_property
    def client(self) -> Client:
        network = self._settings.find_network()
        return Client(network, self._settings.ledger(network))

    def enroll(
        self,
        name: str,
        audio: Audio | Sequence[Audio],
        *,
        service: str | None = None,
        witnessed: bool = False,
        days: float = ENROLLMENT_DAYS,
        channel: int | None = None,
        **terms: Unpack[TermOptions],
    ) -> Enrolled:
        """Enroll a voice, and grant the service its consent.

        Audio stays on this device unless `witnessed`, which `identify` implies.
        """
        client, consent = self.client, PlannedConsent(Terms().changed(**terms))
        verifier = client.network.service(service).address
        earlier = self._keys.records(parse(Label, name, "the name"))
        if any(record.complete and client.is_live(record.enrollment) for record in earlier):
            raise InputError(f"{name} is already enrolled; renew or erase that first, or use another name")
        plan = EnrollmentPlan(
            name=name,
            key_label=self._keys.new_key_label(),
            services=[verifier],
            consents={verifier: consent},
            witnessed=witnessed or consent.terms.identify,
            lifetime_seconds=seconds_in(days),
        )
        return enroll(plan, audio, channel, client, self._keys, self._load_model)

    def renew(
        self,
        name: str,
        audio: Audio | Sequence[Audio],
        *,
        witnessed: bool = False,
        days: float = ENROLLMENT_DAYS,
        channel: int | None = None,
        voice: Audio | renewal.Prompt | None = None,
        challenge: Challenge | str | None = None,
        leave_account: bool = False,
    ) -> Enrolled:
        """Enroll again with the same key, consents and guardian, then erase the old enrollment.

        If that signs in to an OpenID account, `voice` is verified against it, and the account moves to the new
        one. With `leave_account` it does not, and only the service can recover the account.
        """
        old, client = self._keys.current(name), self.client
        plan = renewal.plan_renewal(old, client, seconds_in(days), witnessed)
        if not leave_account:
            holder, prepare = self._keys.account(old), partial(self._prepare_attempt, old)
            transfer = renewal.prepare_account_transfer(
                old.enrollment, plan.consents, voice, challenge, client, holder, prepare
            )
            plan = replace(plan, transfer_accounts=transfer)
        return enroll(plan, audio, channel, client, self._keys, self._load_model)

    def challenge(self, name: str, *, service: str | None = None, language: str = "en") -> Challenge:
        """A phrase to speak. Pass it, or its id, to `verify`."""
        record = self._keys.current(name)
        request = parse(
            ChallengeRequest, {"enrollment": record.enrollment, "language": language}, "the request"
        )
        return self.client.verifiers[self._verifier(record, service)].call(endpoints.CHALLENGE, request)

    def needs_phrase(self, name: str, *, service: str | None = None) -> bool:
        """Whether `verify` needs a challenge.

        Call it before recording: it also refuses a consent that is not live, and unlocks the key if it is needed.
        """
        record = self._keys.current(name)
        access = self.client.ledger.access(record.enrollment, self._verifier(record, service))
        access.require_allowed()
        if Factors.KEY in access.required:
            self._keys.account(record)
        return Factors.PHRASE in access.required

    def verify(
        self,
        name: str,
        audio: Audio,
        *,
        challenge: Challenge | str | None = None,
        service: str | None = None,
        action: str | None = None,
        channel: int | None = None,
    ) -> Verdict:
        """Verify a voice. The verdict is true only if it is accepted.

        The Keccak hash of `action` is signed with the attempt, and appears in its receipt.
        """
        request_for = self._prepare_attempt(self._keys.current(name), service, audio, challenge, channel)
        return self.client.verify(request_for(action_for(action)))

    def attest(
        self,
        name: str,
        audio: Audio,
        *,
        contract: str,
        action: str | bytes,
        challenge: Challenge | str | None = None,
        service: str | None = None,
        channel: int | None = None,
    ) -> attestation.AttestedVerdict:
        """Verify key and voice for one bytes32 `action` of a `contract`, which can then check the attestation."""
        request_for = self._prepare_attempt(self._keys.current(name), service, audio, challenge, channel)
        act = attestation.Act(
            target=parse(Address, contract, "the contract's address"),
            action=parse(
                Hash, to_hex(action) if isinstance(action, bytes) else action, "the action, a bytes32,"
            ),
        )
        request = request_for(act.digest(self.client.network.domain))
        if request.holder_signature is None:
            raise NotAuthorisedError(attestation.NEEDS_KEY)
        return attestation.attested(self.client.verify(request), request.holder_signature)

    def credential(
        self,
        name: str,
        audio: Audio,
        *,
        challenge: Challenge | str | None = None,
        service: str | None = None,
        channel: int | None = None,
    ) -> credentials.OfferedVerdict:
        """Verify key and voice. An accepted verdict's `offer` lets an identity wallet fetch one credential."""
        request_for = self._prepare_attempt(self._keys.current(name), service, audio, challenge, channel)
        request = request_for(credentials.ACTION)
        if request.holder_signature is None:
            raise NotAuthorisedError(credentials.NEEDS_KEY)
        return self.client.verifiers[request.attempt.verifier].call(credentials.OFFER, request)

    def grant(
        self,
        name: str,
        *,
        service: str | None = None,
        days: float | None = None,
        voice: Audio | None = None,
        challenge: Challenge | str | None = None,
        **terms: Unpack[TermOptions],
    ) -> MinedTransaction:
        """Grant or change a consent.

        Weakening one needs the service's approval, or a `voice` that is accepted under the current terms.
        """
        record = self._keys.current(name)
        proof = None if voice is None else self._prepare_attempt(record, service, voice, challenge)
        return consents.grant(
            record, self._verifier(record, service), terms, days, proof, self.client, self._keys
        )

    def revoke(self, name: str, *, service: str | None = None) -> MinedTransaction | None:
        """Revoke one service's consent, or else every one. Keepers obey at once. None means already revoked."""
        network = self.client.network
        verifiers = [card.address for card in ([network.service(service)] if service else network.verifiers)]
        return consents.revoke(self._history(name), verifiers, self.client, self._keys)

    def consents(self, name: str) -> list[ConsentView]:
        """Every consent, read from the chain, so that one granted with a stolen key shows too."""
        self._history(name)  # A renewal made elsewhere would change which enrollment is current.
        return consents.read_all(self._keys.current(name), self.client)

    def appoint_guardian(self, name: str, guardian: str | None) -> MinedTransaction:
        """Appoint an address that can revoke and erase. A replaced guardian can still do so for seven days."""
        record = self._keys.current(name)
        address = parse(Address, guardian or ZERO_ADDRESS, "the guardian's address")
        return self.client.appoint(self._keys.account(record), record.enrollment, address, record.services[0])

    def as_guardian(self, label: str) -> Account:
        """The account that this wallet guards `label` with. A label for each person keeps them unlinked."""
        return self._keys.account_for(
            None if self._signer else f"guardian {parse(Label, label, 'the label')}"
        )

    def revoke_as_guardian(
        self, label: str, enrollment: str, *, service: str | None = None
    ) -> MinedTransaction | None:
        verifier = self.client.network.service(service).address
        return self.client.revoke(
            self.as_guardian(label), parse(Hash, enrollment, "the enrollment's id"), verifier
        )

    def erase_as_guardian(self, label: str, enrollment: str) -> MinedTransaction | None:
        relayer = self.client.network.verifiers[0].address
        return self.client.erase(
            self.as_guardian(label), parse(Hash, enrollment, "the enrollment's id"), relayer
        )

    def erase(self, name: str) -> list[MinedTransaction]:
        """Erase every enrollment that this name has had. Its receipts stay readable."""
        return erase_all(self._history(name), self.client, self._keys)

    def audit(self, name: str, *, since: datetime | None = None) -> report.Report:
        """Every verification and search of each enrollment that this name has had, proved against the chain."""
        return audit_enrollments(self._history(name), since, self.client, self._keys)

    def names(self) -> dict[str, Record]:
        """Each name on this network, with its latest enrollment."""
        return {record.name: record for record in self._keys.records() if record.complete}

    def back_up(self, file: StrPath) -> None:
        """Write the keys and names to a new file, encrypted with the wallet's passphrase."""
        self._keystore.back_up(Path(file))

    def restore(self, file: StrPath) -> int:
        """Add a backup's keys and names to this wallet. Returns how many enrollments it added."""
        return self._keystore.restore(Path(file))

    def close(self) -> None:
        if "client" in self.__dict__:
            self.__dict__.pop("client").close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _keys(self) -> Keyring:
        return Keyring(self._keystore, self._signer, self.client.network.domain)

    def _history(self, name: str) -> list[Record]:
        return renewal.with_unknown_renewals(self._keys.history(name), self.client, self._keys)

    def _verifier(self, record: Record, service: str | None) -> Address:
        return self.client.network.service(service or record.services[0]).address

    def _prepare_attempt(
        self,
        record: Record,
        service: str | None,
        audio: Audio,
        challenge: Challenge | str | None,
        channel: int | None = None,
    ) -> RequestFor:
        """Returns the function that makes the verification request, once its action is known."""
        # Decoding here keeps a file's tags, and the other side of a call, on this device.
        speech = to_bytes((load(audio, channel=channel), RATE))
        nonce = (
            challenge.id
            if isinstance(challenge, Challenge)
            else parse(Hash | None, challenge, "the challenge's id")
        )
        account = partial(self._keys.account, record)
        return partial(
            self.client.attempt, account, record.enrollment, self._verifier(record, service), speech, nonce
        )

    @storage_errors()
    def _load_model(self) -> "Model":
        if self._model is None:
            from voxseal_biometrics.model import load_model  # Slow to import, and needed only to enroll.

            settings = self._settings
            choice = None if settings.network else EmbeddedHome(settings.home).model_choice()
            weights = settings.weights or (choice.weights if choice else None)
            self._model = load_model(settings.model or self.client.network.model.name, weights)
        require_network_model(self._model, self.client.network)
        return self._model

    def _ask_passphrase(self, new: bool) -> str:
        if isinstance(self._passphrase, str):
            return self._passphrase
        if self._settings.passphrase:
            return self._settings.passphrase.get_secret_value()
        if self._passphrase is None:
            raise InputError("the wallet needs its passphrase; pass one, or set VOXSEAL_PASSPHRASE")
        return self._passphrase(new)
