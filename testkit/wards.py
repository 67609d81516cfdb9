"""An enrollment with a guardian, driven through the bare protocol. Its holder's key may be in a thief's hands."""

from itertools import count

from testkit.driver import FINDABLE, random_hash, unit_vector
from voxseal import NotAuthorisedError
from voxseal_node.holder.signers import Account
from voxseal_node.protocol import voices
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.consent import REFUSALS, Erase, Erasure, Revocation, Revoke, Status
from voxseal_node.protocol.wire import ZERO_HASH
from voxseal_node.protocol.withdrawals import HELD, WithdrawalQuery
from voxseal_node.transport import endpoints

SERIALS = count(1000)
REVOKED = REFUSALS[Status.REVOKED]


class Ward:
    def __init__(self, rig, driver, *, account=None, tag=voices.WHOLE_KEY, terms=FINDABLE, guarded=True):
        self.rig, self.driver, self.client = rig, driver, driver.client
        self.keepers, self.committee = driver.client.keepers, driver.committee
        self.verifier = driver.key.address
        self.voice, self.guardian = unit_vector(next(SERIALS)), driver.holder()
        nonce = voices.new_nonce(tag) if tag else random_hash()
        self.account, self.id = driver.enroll(self.voice, terms, account=account, witnessed=True, nonce=nonce)
        self.service = Account.of(driver.key, driver.domain)
        if guarded:
            self.appoint(self.guardian)

    def another(self, **options):
        return Ward(self.rig, self.driver, account=self.account, **{"guarded": False} | options)

    def appoint(self, guardian):
        nonce = self.client.ledger.guardianship(self.id).nonce
        self.client.appoint(self.account, self.id, guardian.address, nonce, self.verifier)

    def grant(self):
        self.client.grant(self.account, self.id, self.verifier, FINDABLE, self.client.now() + 86_400)

    def revocation(self, signer=None, **changes):
        signer, nonce = signer or self.guardian, self.client.ledger.consent(self.id, self.verifier).nonce
        fields = {
            "verifier": self.verifier,
            "nonce": nonce,
            "deadline": self.client.now() + 600 + next(SERIALS),
        }
        message = Revoke(enrollment=self.id, **fields | changes)
        return Revocation(message=message, signer=signer.address, signature=signer.sign(message))

    def erasure(self):
        message = Erase(enrollment=self.id, deadline=self.client.now() + 600)
        return Erasure(message=message, signer=self.guardian.address, signature=self.guardian.sign(message))

    def tell(self, signed, indices=range(5)):
        endpoint = endpoints.ERASE if isinstance(signed, Erasure) else endpoints.REVOKE
        for index in indices:
            self.driver.keeper(index).call(endpoint, signed)
        return signed

    def relay(self, signed):
        endpoint = endpoints.RELAY_ERASE if isinstance(signed, Erasure) else endpoints.RELAY_REVOKE
        self.client.verifiers[self.verifier].call(endpoint, signed)

    def release(self, signer=None):
        signer = signer or self.guardian
        return self.keepers.release_holds(self.committee, self.id, self.verifier, signer.address, signer.sign)

    def withdrawals(self):
        return self.keepers.withdrawals(self.committee, [self.id])[self.id]

    def report_of(self, index):
        query = WithdrawalQuery(enrollments=(self.id,))
        return self.driver.keeper(index).call(endpoints.READ_WITHDRAWALS, query).of(self.id)

    def holds_at_each_keeper(self):
        return [len(self.report_of(index).holds_on(self.verifier)) for index in range(5)]

    def is_found(self):
        signed = self.rig.verifier.rounds.search(self.committee, self.driver.search_requests(self.voice))
        self.rig.quiet()
        assert signed[0].decision.enrollment in (self.id, ZERO_HASH)
        return signed[0].decision.enrollment == self.id

    def refusal(self):
        """Why a verification is refused. Otherwise it must be accepted."""
        try:
            assert self.driver.check(self.account, self.id, self.voice) is Outcome.ACCEPTED
        except NotAuthorisedError as error:
            return str(error)
        return None

    def is_held(self):
        refusal = self.refusal()
        assert refusal in (HELD, None)
        return refusal == HELD
