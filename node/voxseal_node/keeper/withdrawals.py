"""Revocations and erasures that come straight from the holder, and count before any block does."""

from dataclasses import dataclass

from voxseal_errors import NotAuthorisedError
from voxseal_node.chain.ledger import Ledger
from voxseal_node.clock import Clock
from voxseal_node.keeper.galleries import Galleries
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.keeper.sweep import Sweeper
from voxseal_node.protocol.consent import Erasure, Revocation
from voxseal_node.protocol.signing import Domain
from voxseal_node.protocol.wire import Hash
from voxseal_node.transport.endpoints import Done, Erased

_RELAY_GRACE_SECONDS = 86_400


@dataclass
class WithdrawalService:
    domain: Domain
    clock: Clock
    ledger: Ledger
    store: KeeperStore
    sweeper: Sweeper
    galleries: Galleries

    def revoke(self, revocation: Revocation) -> Done:
        """Refuse this verifier until the holder grants it a later consent."""
        message = revocation.message
        self._authorise(revocation)
        on_chain = self.ledger.consent(message.enrollment, message.verifier).nonce
        if on_chain == 0:
            raise NotAuthorisedError("there is no such consent to revoke")
        with self.store.tables() as tables:
            # A nonce from beyond the chain's would also block consents that have not been granted yet.
            tables.fragments.revoke(message.enrollment, message.verifier, min(message.nonce, on_chain))
        self.galleries.withdraw(message.enrollment, erased=False)
        return Done()

    def erase(self, erasure: Erasure) -> Erased:
        """Stop serving an enrollment for good, and destroy its key if the erase is already final on chain."""
        enrollment = erasure.message.enrollment
        self._authorise(erasure)
        # If nobody relays the erase, the key still goes when the message's deadline is final.
        due = min(erasure.message.deadline, self.clock() + _RELAY_GRACE_SECONDS)
        with self.store.tables() as tables:
            tables.fragments.set_erased([enrollment], due=due)
        self.galleries.withdraw(enrollment, erased=True)
        if not self._is_destroyed(enrollment) and self.ledger.enrollment(enrollment).erased:
            self.sweeper.sweep()
        return Erased(destroyed=self._is_destroyed(enrollment))

    def _authorise(self, signed: Revocation | Erasure) -> None:
        message = signed.message
        if message.deadline < self.clock():
            raise NotAuthorisedError("the signed message is past its deadline; sign a new one")
        self.ledger.require_may_withdraw(
            message.enrollment, signed.signer, message.digest(self.domain), signed.signature
        )

    def _is_destroyed(self, enrollment: Hash) -> bool:
        with self.store.tables() as tables:
            fragment = tables.fragments.find(enrollment)
        return fragment is None or fragment.state == "destroyed"
