"""What a verifier pays for, and for whom."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit.insiders import fresh
from testkit.operators import Node
from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol.consent import Erase, Erasure
from voxseal_node.protocol.enrollment import Enroll, SignedEnroll, enrollment_id
from voxseal_node.transport import endpoints


def signed_enroll(insiders, account=None, signer=None, **changes):
    account, now = account or insiders.holder(), insiders.client.now()
    deal = insiders.client.new_deal(account.address, account.address).model_dump(exclude={"dealer"})
    message = Enroll(**deal | changes, manifest=fresh(), expiry=now + 600)
    return SignedEnroll(message=message, signature=(signer or account).sign(message))


def sent_by(insiders):
    return insiders.client.ledger.rpc.number("eth_getTransactionCount", insiders.key.address, "pending")


def test_replicas_send_each_message_once_however_often_it_is_given_to_them(separate, insiders):
    messages, before = [signed_enroll(insiders) for _ in range(6)], sent_by(insiders)
    copies = [(replica, message) for message in messages for replica in separate.verifiers * 2]
    with ThreadPoolExecutor(len(copies)) as pool:
        mined = list(pool.map(lambda pair: pair[0].remote.call(endpoints.RELAY_ENROLL, pair[1]), copies))
    assert len({reply.transaction for reply in mined}) == sent_by(insiders) - before == len(messages)


def test_nothing_is_paid_for_a_message_that_the_contract_would_refuse(separate, insiders):
    before, late = sent_by(insiders), insiders.client.now() - 1
    for message, reason in (
        (signed_enroll(insiders, signer=insiders.holder()), "not signed by"),
        (signed_enroll(insiders, deadline=late), "deadline"),
    ):
        with pytest.raises(NotAuthorisedError, match=reason):
            separate.verifiers[0].remote.call(endpoints.RELAY_ENROLL, message)
    assert sent_by(insiders) == before


def test_each_client_behind_a_proxy_has_its_own_allowance_and_can_always_erase(separate, insiders, tmp_path):
    folder = shutil.copytree(separate.home / "verifier", tmp_path / "replica")
    settings = json.loads((folder / "node.json").read_text())
    (folder / "node.json").write_text(json.dumps(settings | {"relays_per_hour": 1}))
    options = ["--behind-proxy", "127.0.0.1"]
    replica = Node(separate.terminal, "verifier", folder, separate.network_file, "proxied", options)

    def status_for(client, request, endpoint=endpoints.RELAY_ENROLL):
        headers = {"content-type": "application/json", "x-forwarded-for": client}
        return replica.remote.send("POST", endpoint.path, content=request.model_dump_json(), headers=headers)[
            0
        ]

    account, first, second = insiders.holder(), "192.0.2.1", "192.0.2.2"
    enroll = signed_enroll(insiders, account)
    erase = Erase(
        enrollment=enrollment_id(account.address, enroll.message.nonce), deadline=enroll.message.deadline
    )
    with replica.process.up():
        assert status_for(first, signed_enroll(insiders, signer=account)) == 403, (
            "this must cost no allowance"
        )
        assert status_for(first, enroll) == 200
        before = sent_by(insiders)
        # Twice, in case the hour has just turned. The client wrote the first address; the proxy, the last.
        refused = any(status_for(f"{second}, {first}", signed_enroll(insiders)) == 429 for _ in range(2))
        assert refused and sent_by(insiders) - before <= 1
        assert status_for(second, signed_enroll(insiders)) == 200
        erasure = Erasure(message=erase, signer=account.address, signature=account.sign(erase))
        assert status_for(first, erasure, endpoints.RELAY_ERASE) == 200
