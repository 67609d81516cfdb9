"""Revocations and erasures that come straight from the holder, and count before any block does."""

from voxseal_errors import NotAuthorisedError
from voxseal_node.context import NodeContext
from voxseal_node.keeper.galleries import Galleries
from voxseal_node.keeper.sweep import Sweeper
from voxseal_node.protocol.consent import Erase, Erasure, Revocation, Revoke
from voxseal_node.transport.endpoints import Done, Erased

_RELAY_GRACE_SECONDS = 86_400


class Withdrawals:
    def __init__(self, context: NodeContext, sweeper: Sweeper, galleries: Galleries) -> None:
        self._context = context
        self._sweeper = sweeper
        self._galleries = galleries

    def revoke(self, revocation: Revocation) -> Done:
        """Refuse this verifier until the holder grants it a later consent."""
        message = revocation.message
        self._authorise(message, revocation)
        on_chain = self._context.ledger.consent(message.enrollment, message.verifier).nonce
        if on_chain == 0:
            raise NotAuthorisedError("there is no such consent to revoke")
        # A nonce from beyond the chain's would also block consents that have not been granted yet.
        nonce = min(message.nonce, on_chain)
        with self._context.database.connection() as connection:
            connection.run(
                "INSERT INTO revocations VALUES (:enrollment, :verifier, :nonce) ON CONFLICT (enrollment, verifier)"
                " DO UPDATE SET nonce = :nonce WHERE revocations.nonce < :nonce",
                enrollment=message.enrollment,
                verifier=message.verifier,
                nonce=nonce,
            )
        self._galleries.withdraw(message.enrollment, message.verifier)
        return Done()

    def erase(self, erasure: Erasure) -> Erased:
        """Stop serving an enrollment for good, and destroy its key if the erase is already final on chain."""
        context, message = self._context, erasure.message
        self._authorise(message, erasure)
        with context.database.connection() as connection:
            # If nobody relays the erase, the key still goes when the message's deadline is final.
            live = connection.run(
                "UPDATE fragments SET state = 'erased', due = CASE WHEN due < :due THEN due ELSE :due END"
                " WHERE enrollment = :id AND state <> 'destroyed'",
                due=min(message.deadline, context.clock() + _RELAY_GRACE_SECONDS),
                id=message.enrollment,
            )
        self._galleries.withdraw(message.enrollment)
        if live and context.ledger.enrollment(message.enrollment).erased:
            self._sweeper.sweep()
        with context.database.connection() as connection:
            row = connection.row("SELECT state FROM fragments WHERE enrollment = :id", id=message.enrollment)
        return Erased(destroyed=row is None or row.state == "destroyed")

    def _authorise(self, message: Revoke | Erase, signed: Revocation | Erasure) -> None:
        context = self._context
        if message.deadline < context.clock():
            raise NotAuthorisedError("the signed message is past its deadline; sign a new one")
        digest = message.digest(context.domain)
        context.ledger.require_may_withdraw(message.enrollment, signed.signer, digest, signed.signature)
