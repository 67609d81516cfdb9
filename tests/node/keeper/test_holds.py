"""A guardian's revoke outlasts any grant that a stolen key can make."""

from itertools import count

import pytest

from testkit.driver import FINDABLE, ProtocolDriver, random_hash, unit_vector
from testkit.embedded import embedded_rig
from voxseal import NotAuthorisedError
from voxseal_node.holder.signers import Account
from voxseal_node.protocol import voices
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.consent import Erase, Erasure, Revocation, Revoke
from voxseal_node.protocol.wire import ZERO_HASH
from voxseal_node.protocol.withdrawals import HELD, Withdrawals
from voxseal_node.transport import endpoints

SERIALS = count(1)


class Ward:
    """One enrollment, with a guardian, whose holder's key may be in a thief's hands."""

    def __init__(self, rig, driver, *, account=None, tag=voices.WHOLE_KEY, terms=FINDABLE, guarded=True):
        self.rig, self.driver, self.client = rig, driver, driver.client
        self.keepers, self.committee, self.verifier = (
            driver.client.keepers,
            driver.committee,
            driver.key.address,
        )
        self.voice, self.guardian = unit_vector(next(SERIALS)), driver.holder()
        nonce = voices.new_nonce(tag) if tag else random_hash()
        self.account, self.id = driver.enroll(self.voice, terms, account=account, witnessed=True, nonce=nonce)
        self.service = Account.of(driver.key, driver.domain)
        if guarded:
            self.appoint(self.guardian)

    def another(self, **options):
        return Ward(self.rig, self.driver, account=self.account, **{"guarded": False} | options)

    def appoint(self, guardian):
        self.client.appoint(self.account, self.id, guardian.address, self.verifier)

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

    def release(self, signer=None):
        signer = signer or self.guardian
        return self.keepers.release_holds(self.committee, self.id, self.verifier, signer.address, signer.sign)

    def withdrawals(self):
        return self.keepers.withdrawals(self.committee, [self.id])[self.id]

    def is_found(self):
        signed = self.rig.verifier.rounds.search(self.committee, self.driver.search_requests(self.voice))
        self.rig.quiet()
        assert signed[0].decision.enrollment in (self.id, ZERO_HASH)
        return signed[0].decision.enrollment == self.id

    def is_held(self):
        """Whether a verification is refused for a hold. Otherwise every keeper must accept it."""
        try:
            assert self.driver.check(self.account, self.id, self.voice) is Outcome.ACCEPTED
        except NotAuthorisedError as error:
            if str(error) != HELD:
                raise
            return True
        return False


@pytest.fixture(scope="module")
def parties(tmp_path_factory, campplus):
    with embedded_rig(tmp_path_factory.mktemp("holds"), campplus) as rig:
        yield rig, ProtocolDriver(rig.network, rig.verifier.context.key)


@pytest.fixture
def ward(parties):
    return Ward(*parties)


def test_a_later_grant_allows_nothing_until_the_guardian_approves(ward):
    assert ward.is_found() and ward.withdrawals() == Withdrawals()
    revocation = ward.tell(ward.revocation())
    assert not ward.is_found()
    ward.grant()
    assert ward.is_held() and not ward.is_found()
    (action,) = ward.withdrawals().holds_on(ward.verifier)
    assert (action.guardian, action.time) == (ward.guardian.address, ward.rig.clock.now)
    assert ward.withdrawals().revoked == {ward.verifier: 1}

    assert (ward.release(), ward.release()) == (1, 0)
    ward.tell(revocation)
    assert not ward.is_held() and ward.is_found()
    assert ward.withdrawals().guardian_actions == (action.model_copy(update={"holds": False}),)


def test_a_renewal_is_held_too_and_another_name_of_the_signer_is_not(parties):
    ward = Ward(*parties, tag=(tag := voices.new_tag()))
    other_name, earlier = ward.another(tag=voices.new_tag()), ward.another(tag=tag)
    assert earlier.is_found()
    ward.tell(ward.revocation())
    renewed = ward.another(tag=tag)
    ward.client.erase(ward.account, ward.id, ward.verifier)
    assert renewed.is_held() and not renewed.is_found() and not earlier.is_found()
    assert not other_name.is_held() and other_name.withdrawals() == Withdrawals()
    assert ward.withdrawals().ended and not renewed.withdrawals().ended

    assert renewed.release(ward.guardian) == 1
    assert not renewed.is_held() and renewed.is_found() and earlier.is_found()


def test_a_guardian_whom_the_thief_appoints_cannot_release_and_the_service_can(ward):
    ward.tell(ward.revocation())
    ward.appoint(accomplice := ward.driver.holder())
    ward.grant()
    for signer in (accomplice, ward.account):
        with pytest.raises(NotAuthorisedError, match="only the guardian who revoked"):
            ward.release(signer)
    assert ward.is_held()
    assert ward.release(ward.service) == 1 and not ward.is_held()


def test_a_guardians_erase_is_reported_and_a_holders_revoke_is_no_hold(ward):
    ward.tell(ward.revocation(ward.account))
    ward.grant()
    assert not ward.is_held()
    ward.tell(ward.erasure())
    (action,) = ward.withdrawals().guardian_actions
    assert (action.action, action.verifier, action.holds) == (
        "erased",
        None,
        False,
    ) and ward.withdrawals().ended
