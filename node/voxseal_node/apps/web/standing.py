"""What a browser may learn and do with an enrollment's key alone: read its standing, and finish a recovery."""

from dataclasses import dataclass

from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.oidc import accounts, recovery
from voxseal_node.apps.store import Store
from voxseal_node.apps.web.browsers import Browser, Browsers
from voxseal_node.apps.web.messages import KeyProof, Recovered, Recovery, Standing
from voxseal_node.chain.access import AccessControl
from voxseal_node.chain.ledger import Enrollment, Ledger
from voxseal_node.protocol.signing import Domain
from voxseal_node.protocol.wire import Address


@dataclass
class StandingService:
    verifier: Address
    domain: Domain
    ledger: Ledger
    access: AccessControl
    store: Store
    browsers: Browsers

    def read(self, browser: Browser, proof: KeyProof) -> Standing:
        """Only for the holder: the time of a recovery would link the old enrollment to the new on the chain."""
        self._require_key(browser, proof)
        with self.store.database.connection() as connection:
            return Standing(
                recovered=recovery.was_recovered(connection, proof.message.enrollment),
                replaced=recovery.replacement_of(connection, proof.message.enrollment),
            )

    def recover(self, browser: Browser, request: Recovery) -> Recovered:
        """The account moves at once, so however and wherever the enrollment first signs in, it is to that account."""
        anchored, enrollment = self._require_key(browser, request), request.message.enrollment
        self.access.for_enrollment(enrollment, self.verifier).require_allowed()
        with self.store.database.transaction() as connection:
            accounts.lock(connection)
            return Recovered(
                replaced=recovery.recover(self.store, connection, request.code, enrollment, anchored.expiry)
            )

    def _require_key(self, browser: Browser, proof: KeyProof) -> Enrollment:
        message = proof.message
        if (message.verifier, message.browser) != (self.verifier, self.browsers.csrf_token(browser)):
            raise NotAuthorisedError("this request was made for another browser or service; reload the page")
        anchored = self.ledger.enrollment(message.enrollment)
        if not self.ledger.is_signed_by(anchored.holder, message.digest(self.domain), proof.signature):
            raise NotAuthorisedError("this needs the key that enrolled")
        return anchored
