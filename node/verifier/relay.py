"""Paying for holders' signed messages to reach the chain. Only a call that would succeed is ever sent."""

from functools import partial

from biometrics.errors import NotAuthorisedError
from node import quota
from node.chain.contracts import Call
from node.database import Connection
from node.folder import VerifierSettings
from node.protocol.consent import Appointment, Erasure, Revocation
from node.protocol.enrollment import SignedEnroll, enrollment_id
from node.protocol.signin import GrantRequest, Mined
from node.station import Station
from node.verifier import approvals
from node.verifier.listening import Listener

MAX_GAS = 500_000
"""Several times any message's cost. A contract wallet could otherwise burn the relayer's ether."""


class Relay:
    def __init__(self, station: Station, settings: VerifierSettings, listener: Listener) -> None:
        self._station = station
        self._settings = settings
        self._listener = listener
        self._call = station.ledger.identities.call

    def enroll(self, request: SignedEnroll, client: str) -> Mined:
        """Anchor an enrollment."""
        message = request.message
        call = self._call("enroll", message, request.signature)
        return self._relay(call, f"enroll {enrollment_id(message.holder, message.nonce)}", client)

    def grant(self, request: GrantRequest, client: str) -> Mined:
        """Grant a consent. Weakening one needs `voice`, or the service's approval."""
        message = request.message
        call = self._call("grant", message, request.signature, self._approval(request))
        return self._relay(call, f"grant {message.enrollment} {message.verifier} {message.nonce}", client)

    def appoint(self, request: Appointment, client: str) -> Mined:
        """Name or replace a guardian."""
        message = request.message
        fields = message.enrollment, message.guardian, message.nonce, message.deadline
        call = self._call("appoint", *fields, request.signature)
        return self._relay(call, f"appoint {message.enrollment} {message.nonce}", client)

    def revoke(self, request: Revocation) -> Mined:
        """Revoke a consent. This never counts against an allowance."""
        message = request.message
        call = self._call("revoke", message, request.signer, request.signature)
        return self._relay(call, f"revoke {message.enrollment} {message.verifier} {message.nonce}", None)

    def erase(self, request: Erasure) -> Mined:
        """Erase an enrollment. This never counts against an allowance."""
        message = request.message
        call = self._call("erase", message.enrollment, message.deadline, request.signer, request.signature)
        return self._relay(call, f"erase {message.enrollment}", None)

    def _approval(self, request: GrantRequest) -> bytes:
        station, grant = self._station, request.message
        digest = grant.digest(station.domain)
        if request.voice:
            attempt = request.voice.attempt
            if (attempt.enrollment, attempt.verifier, attempt.action) != (
                grant.enrollment,
                grant.verifier,
                digest,
            ):
                raise NotAuthorisedError("the voice check was not made for this grant")
            if not (verdict := self._listener.verify(request.voice)):
                raise NotAuthorisedError(
                    f"the voice check failed ({verdict.outcome}); the consent is unchanged"
                )
            return station.key.sign(digest)
        with station.database.connection() as connection:
            return (
                station.key.sign(digest) if approvals.is_approved(connection, grant, station.clock()) else b""
            )

    def _relay(self, call: Call, subject: str, client: str | None) -> Mined:
        # Withdrawals need no allowance: each undoes a grant or an enrollment that somebody paid for.
        charge = None if client is None else partial(self._charge, client)
        return self._station.sender.transact(call, subject, max_gas=MAX_GAS, charge=charge)

    def _charge(self, client: str, connection: Connection) -> None:
        now = self._station.clock()
        quota.spend(connection, "transactions", client, self._settings.relays_per_hour, now)
        quota.spend(connection, "transactions for everyone", "", self._settings.all_relays_per_hour, now)
