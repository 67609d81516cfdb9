"""Paying for holders' signed messages to reach the chain. Only a call that would succeed is ever sent."""

from functools import partial

from voxseal_errors import NotAuthorisedError
from voxseal_node.chain.contracts import Call
from voxseal_node.context import NodeContext
from voxseal_node.folder import VerifierSettings
from voxseal_node.protocol.consent import Appointment, Erasure, Revocation
from voxseal_node.protocol.enrollment import SignedEnroll, enrollment_id
from voxseal_node.protocol.signin import GrantRequest, MinedTransaction
from voxseal_node.storage import quota
from voxseal_node.storage.database import Connection
from voxseal_node.verifier import approvals
from voxseal_node.verifier.verification import VerificationService

MAX_GAS = 500_000
"""Several times any message's cost. A contract wallet could otherwise burn the relayer's ether."""


class Relay:
    def __init__(
        self, context: NodeContext, settings: VerifierSettings, listener: VerificationService
    ) -> None:
        self._context = context
        self._settings = settings
        self._listener = listener
        self._ledger = context.ledger

    def enroll(self, request: SignedEnroll, client: str) -> MinedTransaction:
        """Anchor an enrollment."""
        message = request.message
        call = self._ledger.enroll_call(request)
        return self._relay(call, f"enroll {enrollment_id(message.holder, message.nonce)}", client)

    def grant(self, request: GrantRequest, client: str) -> MinedTransaction:
        """Grant a consent. Weakening one needs `voice`, or the service's approval."""
        message = request.message
        call = self._ledger.grant_call(message, request.signature, self._approval(request))
        return self._relay(call, f"grant {message.enrollment} {message.verifier} {message.nonce}", client)

    def appoint(self, request: Appointment, client: str) -> MinedTransaction:
        """Name or replace a guardian."""
        message = request.message
        call = self._ledger.appoint_call(request)
        return self._relay(call, f"appoint {message.enrollment} {message.nonce}", client)

    def revoke(self, request: Revocation) -> MinedTransaction:
        """Revoke a consent. This never counts against an allowance."""
        message = request.message
        call = self._ledger.revoke_call(request)
        return self._relay(call, f"revoke {message.enrollment} {message.verifier} {message.nonce}", None)

    def erase(self, request: Erasure) -> MinedTransaction:
        """Erase an enrollment. This never counts against an allowance."""
        message = request.message
        call = self._ledger.erase_call(request)
        return self._relay(call, f"erase {message.enrollment}", None)

    def _approval(self, request: GrantRequest) -> bytes:
        context, grant = self._context, request.message
        digest = grant.digest(context.domain)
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
            return context.key.sign(digest)
        with context.database.connection() as connection:
            return (
                context.key.sign(digest) if approvals.is_approved(connection, grant, context.clock()) else b""
            )

    def _relay(self, call: Call, subject: str, client: str | None) -> MinedTransaction:
        # Withdrawals need no allowance: each undoes a grant or an enrollment that somebody paid for.
        charge = None if client is None else partial(self._charge, client)
        return self._context.sender.transact(call, subject, max_gas=MAX_GAS, charge=charge)

    def _charge(self, client: str, connection: Connection) -> None:
        now = self._context.clock()
        quota.spend(connection, "transactions", client, self._settings.relays_per_hour, now)
        quota.spend(connection, "transactions for everyone", "", self._settings.all_relays_per_hour, now)
