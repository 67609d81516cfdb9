"""What a verifier pays for, and for whom."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit.driver import random_hash
from testkit.operators import Node
from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol.consent import Erase, Erasure
from voxseal_node.protocol.enrollment import Enroll, SignedEnroll, enrollment_id
from voxseal_node.transport import endpoints


def signed_enroll(driver, account=None, signer=None, **changes):
    account, now = account or driver.holder(), driver.client.now()
    deal = driver.client.new_deal(account.address, account.address).model_dump(exclude={"dealer"})
    message = Enroll(**deal | changes, manifest=random_hash(), expiry=now + 600)
    return SignedEnroll(message=message, signature=(signer or account).sign(message))


def sent_by(driver):
    return driver.client.ledger.rpc.transaction_count(driver.key.address, "pending")


def test_replicas_send_each_message_once_however_often_it_is_given_to_them(cluster, driver):
    messages, before = [signed_enroll(driver) for _ in range(6)], sent_by(driver)
    copies = [(replica, message) for message in messages for replica in cluster.verifiers * 2]
    with ThreadPoolExecutor(len(copies)) as pool:
        mined = list(pool.map(lambda pair: pair[0].remote.call(endpoints.RELAY_ENROLL, pair[1]), copies))
    assert len({reply.transaction for reply in mined}) == sent_by(driver) - before == len(messages)


def test_nothing_is_paid_for_a_message_that_the_contract_would_refuse(cluster, driver):
    before, late = sent_by(driver), driver.client.now() - 1
    for message, reason in (
        (signed_enroll(driver, signer=driver.holder()), "not signed by"),
        (signed_enroll(driver, deadline=late), "deadline"),
    ):
        with pytest.raises(NotAuthorisedError, match=reason):
            cluster.verifiers[0].remote.call(endpoints.RELAY_ENROLL, message)
    assert sent_by(driver) == before


def test_each_client_behind_a_proxy_has_its_own_allowance_and_can_always_erase(cluster, driver, tmp_path):
    folder = shutil.copytree(cluster.home / "verifier", tmp_path / "replica")
    settings = json.loads((folder / "node.json").read_text())
    (folder / "node.json").write_text(json.dumps(settings | {"relays_per_hour": 1}))
    options = ["--behind-proxy", "127.0.0.1"]
    replica = Node(cluster.terminal, "verifier", folder, cluster.network_file, "proxied", options)

    def status_for(client, request, endpoint=endpoints.RELAY_ENROLL):
        headers = {"content-type": "application/json", "x-forwarded-for": client}
        return replica.remote.send("POST", endpoint.path, content=request.model_dump_json(), headers=headers)[
            0
        ]

    account, first, second = driver.holder(), "192.0.2.1", "192.0.2.2"
    enroll = signed_enroll(driver, account)
    erase = Erase(
        enrollment=enrollment_id(account.address, enroll.message.nonce), deadline=enroll.message.deadline
    )
    with replica.process.up():
        assert status_for(first, signed_enroll(driver, signer=account)) == 403, "this must cost no allowance"
        assert status_for(first, enroll) == 200
        before = sent_by(driver)
        # Twice, in case the hour has just turned. The client wrote the first address; the proxy, the last.
        refused = any(status_for(f"{second}, {first}", signed_enroll(driver)) == 429 for _ in range(2))
        assert refused and sent_by(driver) - before <= 1
        assert status_for(second, signed_enroll(driver)) == 200
        erasure = Erasure(message=erase, signer=account.address, signature=account.sign(erase))
        assert status_for(first, erasure, endpoints.RELAY_ERASE) == 200
