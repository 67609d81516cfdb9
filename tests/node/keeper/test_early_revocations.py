"""A revocation may be ahead of a renewal's copy of the consent."""

import pytest

from testkit.driver import FINDABLE, ProtocolDriver, unit_vector
from testkit.embedded import embedded_rig
from voxseal_errors import NotAuthorisedError
from voxseal_node.keeper import withdrawals
from voxseal_node.protocol.attempts import Outcome

VOICE = unit_vector(1)


@pytest.fixture(scope="module")
def driver(tmp_path_factory, campplus):
    with embedded_rig(tmp_path_factory.mktemp("early"), campplus) as rig:
        yield ProtocolDriver(rig.network, rig.verifier.context.key)


def test_it_covers_the_first_grant_and_no_later_one(driver):
    client, holder = driver.client, driver.enroll(VOICE, None)
    grant = *holder, driver.key.address, FINDABLE, client.now() + 600
    assert client.begin_revoke(*holder, driver.key.address, nonce=5).heard

    client.grant(*grant)
    with pytest.raises(NotAuthorisedError, match="revoked"):
        driver.check(*holder, VOICE)
    client.grant(*grant)
    assert driver.check(*holder, VOICE) is Outcome.ACCEPTED


def test_unknown_addresses_are_limited_and_cannot_crowd_out_a_verifier(driver, monkeypatch):
    monkeypatch.setattr(withdrawals, "MAX_UNKNOWN_VERIFIERS", 2)
    holder, unknown = driver.enroll(VOICE, None), [driver.holder().address for _ in range(3)]

    heard = [
        driver.client.begin_revoke(*holder, one, nonce=1).heard for one in (*unknown, driver.key.address)
    ]

    assert heard == [True, True, False, True]
