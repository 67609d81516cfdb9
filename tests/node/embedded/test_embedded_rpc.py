"""The embedded chain, as another Ethereum library would call it."""

import httpx
import pytest

from testkit.environment import HTTP_SECONDS
from voxseal_node.protocol.wire import ZERO_ADDRESS

UNSIGNED = "0x02d1820539800101830186a0808080c0800501"
"""No point on the curve has its signature's r, which is 5."""


@pytest.fixture(scope="module")
def post(embedded):
    with httpx.Client(trust_env=False, timeout=HTTP_SECONDS) as http:
        yield lambda **body: http.post(embedded.network.rpc, **body)


def call(method, *params, **more):
    return {"jsonrpc": "2.0", "method": method, "params": params, **more}


@pytest.mark.parametrize(
    ("body", "code", "id_"),
    [
        ({"content": b'{"jsonrpc": "2.0", "method'}, -32700, None),
        ({"json": {"jsonrpc": "2.0", "method": 1, "params": "bar"}}, -32600, None),
        ({"json": []}, -32600, None),
        ({"content": rb'{"jsonrpc": "2.0", "method": "foobar", "id": "\ud800"}'}, -32601, "\ud800"),
        ({"json": call("foobar", id="1")}, -32601, "1"),
        ({"json": call("eth_getBalance", id=2)}, -32602, 2),
        ({"json": call("eth_getBalance", ZERO_ADDRESS, "earliest", id=3)}, -32000, 3),
        ({"json": call("eth_call", {"to": ZERO_ADDRESS}, "0x1", id=4)}, -32000, 4),
        ({"json": call("eth_sendRawTransaction", UNSIGNED, id=5)}, -32000, 5),
    ],
    ids=ascii,
)
def test_each_kind_of_bad_request_gets_its_standard_code(post, body, code, id_):
    reply = post(**body).json()
    assert (reply["jsonrpc"], reply["error"]["code"], reply["id"]) == ("2.0", code, id_)


def test_a_batch_is_answered_one_by_one_and_a_notification_not_at_all(post):
    batch = [
        call("eth_chainId", id=0),
        call("eth_chainId"),
        1,
        call("eth_getCode", ZERO_ADDRESS, "pending", id=None),
    ]
    replies = post(json=batch).json()
    assert [(reply["id"], reply.get("result")) for reply in replies] == [
        (0, "0x539"),
        (None, None),
        (None, "0x"),
    ]
    assert post(json=[call("eth_chainId")]).content == post(json=call("foobar")).content == b""
