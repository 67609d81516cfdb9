"""Which pages may call a verifier and the embedded network."""

import httpx
import pytest
from fastapi.testclient import TestClient

from testkit.environment import HTTP_SECONDS
from voxseal_node.network import Network

ALLOW = "access-control-allow-origin"


def preflight(client, path, origin):
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "content-type"}
    return client.options(path, headers={"origin": origin, **asks})


def test_a_verifier_gives_any_origin_its_network_file_and_the_protocol_but_no_other_route(rig):
    client, origin = TestClient(rig.verifier.app), "https://wallet.example"
    reply = client.get("/v1/network", headers={"origin": origin})
    assert Network.model_validate_json(reply.content) == rig.network and reply.headers[ALLOW] == "*"
    allowed = preflight(client, "/v1/verifications", origin).headers
    assert allowed[ALLOW] == "*" and "access-control-allow-credentials" not in allowed
    assert client.post("/v1/relay/erase", json={}, headers={"origin": origin}).headers[ALLOW] == "*"
    for path in ("/", "/readyz", "/v1/anything-else"):
        assert ALLOW not in preflight(client, path, origin).headers


@pytest.mark.parametrize("path", ["/chain/rpc", "/keepers/1/v1/receipts", "/v1/deals"])
def test_the_embedded_network_answers_only_pages_on_this_machine(rig, path):
    with httpx.Client(base_url=rig.running.url, trust_env=False, timeout=HTTP_SECONDS) as client:
        assert preflight(client, path, "http://localhost:5173").headers[ALLOW] == "*"
        for origin in ("https://elsewhere.example", "http://localhost.example", "null"):
            assert ALLOW not in preflight(client, path, origin).headers
            assert client.post(path, json={}, headers={"origin": origin}).status_code == 403
