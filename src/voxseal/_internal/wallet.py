"""A person's wallet: their names, the keys behind them, and everything that a holder does."""

import os
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from voxseal._internal import approving, consenting, recordings, succession
from voxseal._internal.enrolling import Enrolled, Plan, carry_out, catch_up, erase_all, renewal_of
from voxseal._internal.keyring import Keyring
from voxseal._internal.keystore import AskPassphrase, Keystore, Record
from voxseal._internal.settings import Settings
from voxseal_biometrics.audio import Audio
from voxseal_errors import InputError
from voxseal_node.apps.credentials.messages import OfferedVerdict
from voxseal_node.audit import report
from voxseal_node.chain.models import require_network_model
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.holder import auditing
from voxseal_node.holder.client import Client
from voxseal_node.holder.signers import Account, Signer
from voxseal_node.holder.terms import ConsentView, TermOptions, Terms, seconds_in
from voxseal_node.network import Label
from voxseal_node.protocol.attestation import AttestedVerdict
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.signin import (
    Challenge,
    ChallengeRequest,
    MinedTransaction,
    RequestFor,
    Verdict,
    action_for,
)
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Hash, parse
from voxseal_node.transport import endpoints

if TYPE_CHECKING:
    from voxseal_biometrics.model import Model

ENROLLMENT_DAYS = 730
Location = str | os.PathLike[str]


class Wallet:
    """Whatever is not given comes from the VOXSEAL_* settings.

    `network` is a network file; without one, the wallet uses the `voxseal up` that runs in `home`. With a
    `signer`, new enrollments belong to that account. Otherwise each gets a key of its own from this wallet.
    """

    def __init__(
        self,
        home: Location | None = None,
        *,
        passphrase: str | AskPassphrase | None = None,
        network: Location | None = None,
        signer: Signer | None = None,
        model: "Model | None" = None,
    ) -> None:
        self._settings = Settings.at(home=home, network=network)
        self._passphrase = passphrase
        self._signer = signer
        self._model = model
        self._keystore = Keystore(self._settings.home, self._ask)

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
        client, chosen = self.client, Terms().changed(**terms)
        verifier = client.network.service(service).address
        if any(
            r.complete and client.is_live(r.enrollment)
            for r in self._keys.records(parse(Label, name, "the name"))
        ):
            raise InputError(f"{name} is already enrolled; renew or erase that first, or use another name")
        witnessed |= chosen.identify
        plan = Plan(
            name, self._keys.new_label(), [verifier], {verifier: (chosen, None)}, witnessed, seconds_in(days)
        )
        return carry_out(plan, recordings.for_enrolling(audio, channel), client, self._keys, self._load_model)

    def renew(
        self,
        name: str,
        audio: Audio | Sequence[Audio],
        *,
        witnessed: bool = False,
        days: float = ENROLLMENT_DAYS,
        channel: int | None = None,
        voice: Audio | succession.Prompt | None = None,
        challenge: Challenge | str | None = None,
        leave_account: bool = False,
    ) -> Enrolled:
        """Enroll again with the same key, consents and guardian, then erase the old enrollment.

        If that signs in to an OpenID account, `voice` must pass its check, for the account to follow.
        """
        old, client = self._keys.current(name), self.client
        plan = renewal_of(old, client, seconds_in(days), witnessed)
        if not leave_account:
            key, prepare = self._keys.account(old), partial(self._attempt, old)
            plan = succession.keeping_accounts(plan, old.enrollment, voice, challenge, client, key, prepare)
        return carry_out(plan, recordings.for_enrolling(audio, channel), client, self._keys, self._load_model)

    def challenge(self, name: str, *, service: str | None = None, language: str = "en") -> Challenge:
        """A phrase to speak. Pass it, or its id, to `verify`."""
        record = self._keys.current(name)
        request = parse(
            ChallengeRequest, {"enrollment": record.enrollment, "language": language}, "the request"
        )
        return self.client.verifiers[self._verifier(record, service)].call(endpoints.CHALLENGE, request)

    def needs_phrase(self, name: str, *, service: str | None = None) -> bool:
        """Before recording: refuse a consent that is not live, and unlock the key if it will be needed."""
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
        """The verdict is true only if accepted. The Keccak hash of `action` is signed, and in the receipt."""
        record = self._keys.current(name)
        return self.client.verify(
            self._attempt(record, service, audio, channel, challenge)(action_for(action))
        )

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
    ) -> AttestedVerdict:
        """Check a voice for exactly this bytes32 `action` of this `contract`, which can then check the result."""
        attempt = self._attempt(self._keys.current(name), service, audio, channel, challenge)
        return approving.attest(self.client, attempt, contract, action)

    def credential(
        self,
        name: str,
        audio: Audio,
        *,
        challenge: Challenge | str | None = None,
        service: str | None = None,
        channel: int | None = None,
    ) -> OfferedVerdict:
        """Check a voice. If it is accepted, the verdict's `offer` gets an identity wallet one credential."""
        attempt = self._attempt(self._keys.current(name), service, audio, channel, challenge)
        return approving.ask_for_offer(self.client, attempt)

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
        """Grant or change a consent. Weakening one needs `voice`, checked as now, or the service's approval."""
        record = self._keys.current(name)
        proof = None if voice is None else self._attempt(record, service, voice, None, challenge)
        return consenting.grant(
            record, self._verifier(record, service), terms, days, proof, self.client, self._keys
        )

    def revoke(self, name: str, *, service: str | None = None) -> MinedTransaction | None:
        """Revoke one service's consent, or else every one. Keepers obey at once. None means already revoked."""
        network = self.client.network
        verifiers = [card.address for card in ([network.service(service)] if service else network.verifiers)]
        return consenting.revoke(self._history(name), verifiers, self.client, self._keys)

    def consents(self, name: str) -> list[ConsentView]:
        """Read from the chain for every service, so that one granted with a stolen key shows too."""
        self._history(name)
        return consenting.listed(self._keys.current(name), self.client)

    def appoint_guardian(self, name: str, guardian: str | None) -> MinedTransaction:
        """Name an address that can revoke and erase. A replaced guardian can still do so for seven days."""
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
        """Every check of, and search for, each enrollment that this name has had, checked against the chain."""
        client, start = self.client, max(0, int(since.timestamp())) if since else 0
        anchored = [
            r for r in self._history(name) if client.ledger.enrollment(r.enrollment).holder != ZERO_ADDRESS
        ]
        return auditing.audit(client, {r.enrollment: self._keys.account(r) for r in anchored}, start)

    def names(self) -> dict[str, Record]:
        """Each name on this network, with its latest enrollment."""
        return {record.name: record for record in self._keys.records() if record.complete}

    def back_up(self, file: Location) -> None:
        self._keystore.back_up(Path(file))

    def restore(self, file: Location) -> int:
        """Returns how many enrollments the backup added."""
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
        return catch_up(self._keys.history(name), self.client, self._keys)

    def _verifier(self, record: Record, service: str | None) -> Address:
        return self.client.network.service(service or record.services[0]).address

    def _attempt(
        self,
        record: Record,
        service: str | None,
        audio: Audio,
        channel: int | None,
        challenge: Challenge | str | None,
    ) -> RequestFor:
        speech = recordings.for_sending(audio, channel)
        nonce = (
            challenge.id
            if isinstance(challenge, Challenge)
            else parse(Hash | None, challenge, "the challenge's id")
        )
        account = partial(self._keys.account, record)
        return partial(
            self.client.attempt, account, record.enrollment, self._verifier(record, service), speech, nonce
        )

    def _load_model(self) -> "Model":
        if self._model is None:
            from voxseal_biometrics.model import load_model  # Slow to import, and needed only to deal.

            settings = self._settings
            choice = None if settings.network else EmbeddedHome(settings.home).model_choice()
            weights = settings.weights or (choice.weights if choice else None)
            self._model = load_model(settings.model or self.client.network.model.name, weights)
        require_network_model(self._model, self.client.network)
        return self._model

    def _ask(self, new: bool) -> str:
        if isinstance(self._passphrase, str):
            return self._passphrase
        if self._settings.passphrase:
            return self._settings.passphrase.get_secret_value()
        if self._passphrase is None:
            raise InputError("the wallet needs its passphrase; pass one, or set VOXSEAL_PASSPHRASE")
        return self._passphrase(new)
