"""Placing and releasing guardians' holds. Verifications and searches read them together with the fragment."""

from dataclasses import dataclass

from voxseal_errors import NotAuthorisedError
from voxseal_node.chain.ledger import Ledger
from voxseal_node.keeper.galleries import Galleries
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.protocol.consent import Erasure, Revocation
from voxseal_node.protocol.signing import Domain
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Hash
from voxseal_node.protocol.withdrawals import NOT_YOUR_HOLD, SignedRelease
from voxseal_node.transport.endpoints import Done


@dataclass
class HoldService:
    domain: Domain
    keeper: Address
    ledger: Ledger
    store: KeeperStore
    galleries: Galleries

    def record(self, signed: Revocation | Erasure, holder: Address, time: int) -> None:
        """The caller has checked that a guardian signed this while the enrollment was unerased."""
        digest = signed.message.digest(self.domain)
        with self.store.transaction() as tables:
            tables.guardian_actions.add(signed, digest, holder, time)
        self._recheck_galleries(digest)

    def release(self, signed: SignedRelease) -> Done:
        """End a hold, for the guardian who placed it or the verifier that it is against."""
        message = signed.message
        if message.keeper not in (ZERO_ADDRESS, self.keeper):
            raise NotAuthorisedError("this release is for another keeper")
        if not self.ledger.is_signed_by(signed.signer, message.digest(self.domain), signed.signature):
            raise NotAuthorisedError("the release was not signed by the account that it names")
        with self.store.tables() as tables:
            released = tables.guardian_actions.release(message.hold, signed.signer)
            if not released and tables.guardian_actions.holds(message.hold):
                raise NotAuthorisedError(NOT_YOUR_HOLD)
        if released:
            self._recheck_galleries(message.hold)
        return Done()

    def adopt_release(self, digest: Hash, guardian: Address) -> None:
        """The caller has seen that more keepers released this hold than may be lying."""
        with self.store.tables() as tables:
            released = tables.guardian_actions.adopt_release(digest, guardian)
        if released:
            self._recheck_galleries(digest)

    def _recheck_galleries(self, digest: Hash) -> None:
        with self.store.tables() as tables:
            self.galleries.recheck(tables.guardian_actions.covered_by(digest))
