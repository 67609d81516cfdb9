"""The service API and credentials on a separate verifier, with each step sent to another replica."""

import json

from click.testing import CliRunner

from testkit.customer import Customer
from testkit.driver import random_hash
from testkit.identity_wallet import IdentityWallet
from voxseal.cli.main import main
from voxseal_node.apps.credentials.messages import ACTION, OFFER


def test_replicas_share_api_keys_clips_and_customers(cluster, alice):
    arguments = ["api-keys", "add", "tests", "--folder", str(cluster.verifiers[0].folder), "--json"]
    key, name = json.loads(CliRunner().invoke(main, arguments).stdout)["key"], random_hash()
    one, other = (Customer(replica.url, key, name) for replica in cluster.verifiers[:2])
    clips = [at.clip(audio)["clip"] for at, audio in zip((one, other, one), alice.enrollment, strict=True)]
    other.enroll(clips=clips, free_speech=True)
    assert one.verify(alice.probes[0])["accepted"]
    assert other.erase()["status"] == one.status()["status"] == "erased"
    assert one.outcomes() == [("accepted", ["service-held key", "voice"])]


def test_an_offer_works_once_across_replicas(cluster, driver, campplus, alice):
    account, enrollment = driver.enroll(campplus.template(alice.enrollment))
    client, verifier = driver.client, driver.key.address
    request = client.attempt(
        lambda: account, enrollment, verifier, alice.probes[0].read_bytes(), None, ACTION
    )
    offer = client.verifiers[verifier].call(OFFER, request).offer
    one, other = (IdentityWallet(offer, replica.url) for replica in cluster.verifiers[:2])
    token = other.claim()["access_token"]
    assert one.claim()["error"] == "invalid_grant"
    assert "credentials" in one.ask(token, other.proof())
    assert other.ask(token)["error"] == "invalid_token"
