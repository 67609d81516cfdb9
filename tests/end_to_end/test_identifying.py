"""Searching by real speech, on both networks."""

import json
from functools import partial

import pytest
from click.testing import CliRunner

import voxseal
from testkit.customer import Customer
from testkit.driver import FINDABLE, random_hash, unit_vector
from voxseal.cli.main import main
from voxseal_node.protocol.consent import Grant
from voxseal_node.protocol.wire import ZERO_HASH, to_hex


@pytest.fixture
def api_key(rig):
    if hasattr(rig, "verifier"):
        return rig.verifier.api_keys.add(random_hash())
    arguments = ["api-keys", "add", random_hash(), "--folder", str(rig.verifiers[0].folder), "--json"]
    return json.loads(CliRunner().invoke(main, arguments).stdout)["key"]


def test_wallets_and_customers_are_found_until_they_leave(rig, wallet, api_key, alice, mallory, tmp_path):
    identify = partial(voxseal.identify, network=rig.network_file, api_key=api_key, home=tmp_path / "wallet")
    wallet.enroll("alice", alice.enrollment, identify=True)
    assert not identify(mallory.probes[0])
    customer = Customer(rig.network.verifiers[0].url, api_key, "Mallory, M. 7")
    assert customer.enroll(mallory.enrollment, identify=True)["identify"]

    with rig.keepers_down(1):
        found = identify(alice.probes[0])
    assert found and (found.name, found.customer, found.members) == ("alice", None, 2)
    assert identify(mallory.probes[0]).customer == customer.name
    assert [event.outcome for event in wallet.audit("alice").receipts] == [
        "searched",
        "identified",
        "searched",
    ]

    wallet.revoke("alice")
    customer.erase()
    assert not identify(alice.probes[0]) and not identify(mallory.probes[0])
    assert customer.outcomes() == [("searched", ["search"]), ("identified", ["search"])]


def test_only_the_service_can_search_and_only_for_voices_that_it_heard(rig, wallet, alice):
    with pytest.raises(voxseal.NotAuthorisedError, match="API key"):
        voxseal.identify(alice.probes[0], network=rig.network_file, api_key=f"voxseal_{'0' * 64}")
    wallet.enroll("alice", alice.enrollment)
    with pytest.raises(voxseal.InputError, match="whose enrollment it witnessed") as refused:
        wallet.grant("alice", identify=True)
    assert "renew --witnessed" in refused.value.hint


def test_a_member_whose_joining_a_reorg_replaced_is_not_searched(cluster, driver):
    client, verifier = driver.client, driver.key.address
    voices = unit_vector(1, 196), unit_vector(2, 196)
    holders = [driver.enroll(voice, None, witnessed=True) for voice in voices]

    def found():
        return [driver.search(voice)[1] for voice in voices]

    def join(account, enrollment):
        """Sent by an account that will not send it again."""
        terms = {"scope": FINDABLE.scope, "waivers": 0, "strictness": 0, "hourly_limit": 1, "nonce": 0}
        grant = Grant(
            enrollment=enrollment,
            verifier=verifier,
            expiry=(end := client.now() + 400),
            deadline=end,
            **terms,
        )
        call = client.ledger.grant_call(grant, account.sign(grant), b"")
        cluster.anvil.fund(account.address)
        cluster.anvil.rpc("anvil_impersonateAccount", account.address)
        cluster.anvil.rpc(
            "eth_sendTransaction", {"from": account.address, "to": call.to, "data": to_hex(call.data)}
        )
        cluster.anvil.mine()
        return cluster.anvil.rpc.block("latest").number

    with cluster.stalled():
        block = join(*holders[0])
        assert found() == [holders[0][1], ZERO_HASH]
        cluster.anvil.reorg_from(block)
        join(*holders[1])
        assert found() == [ZERO_HASH, holders[1][1]]
    client.erase(*holders[1], verifier)
