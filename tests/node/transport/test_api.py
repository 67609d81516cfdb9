"""Both services' HTTP behaviour on bad input."""

import base64
import socket
import threading

import httpx
import pytest

from testkit.environment import HTTP_SECONDS
from voxseal_node.keeper.service import MAX_REQUEST_BYTES
from voxseal_node.transport import endpoints
from voxseal_node.transport.api import Api
from voxseal_node.transport.limits import MAX_VALUES
from voxseal_node.transport.metrics import Metrics
from voxseal_node.transport.server import ListenOptions, serving

JSON = {"content-type": "application/json"}


@pytest.fixture
def http(embedded):
    with httpx.Client(base_url=embedded.running.url, trust_env=False, timeout=HTTP_SECONDS) as client:
        yield client


@pytest.mark.parametrize(("root", "path"), [("", "/v1/verifications"), ("/keepers/1", "/v1/deposits")])
def test_each_service_documents_itself_and_reports_its_health(http, root, path):
    operation = http.get(f"{root}/openapi.json").json()["paths"][path]["post"]
    assert operation["description"] and {"200", "403", "503"} <= operation["responses"].keys()
    assert [http.get(f"{root}/{page}").status_code for page in ("docs", "healthz", "readyz")] == [200] * 3


@pytest.mark.parametrize("path", ["/v1/verifications", "/keepers/1/v1/deposits"])
@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b"\xff\xfe", b"[" * 50_000, b'{"attempt": 1e999}'], ids=range(7)
)
def test_a_malformed_body_gets_a_clear_error(http, path, body):
    reply = http.post(path, content=body, headers=JSON)
    assert reply.status_code in (400, 422) and reply.json()["error"] == "input"


def test_an_error_never_quotes_the_audio(http):
    audio = base64.b64encode(b"my own voice " * 10).decode()
    for body in ({"audio": audio}, {"audio": audio + "!"}, {"attempt": audio}):
        reply = http.post("/v1/verifications", json=body)
        assert reply.status_code == 422 and audio[:12] not in reply.text


def test_a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_length(http):
    for content in (bytes(MAX_REQUEST_BYTES + 1), iter([bytes(MAX_REQUEST_BYTES), b"0"])):
        assert http.post("/keepers/1/v1/deposits", content=content, headers=JSON).status_code == 413


def test_the_embedded_network_answers_only_to_its_loopback_name(http):
    assert http.get("/healthz", headers={"host": "rebound.example"}).status_code == 400


def test_overload_is_refused_at_once_and_a_bug_leaks_nothing(caplog):
    entered, release = threading.Event(), threading.Event()

    def handler(_):
        entered.set()
        release.wait(30)
        raise RuntimeError("a secret")

    api = Api("test", None, Metrics(), max_bytes=100, max_requests=1)
    api.serve(endpoints.Endpoint("/slow", endpoints.Done, endpoints.Done), handler)
    listener, replies = ListenOptions().bind(), []
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with (
        serving(api.app, listener, ListenOptions()),
        httpx.Client(base_url=url, trust_env=False, timeout=HTTP_SECONDS) as client,
    ):
        first = threading.Thread(target=lambda: replies.append(client.post("/slow", json={})))
        first.start()
        entered.wait(30)
        assert [client.post("/slow", json={}).status_code, client.get("/healthz").status_code] == [503, 200]
        release.set()
        first.join()
    assert replies[0].status_code == 500
    assert "RuntimeError" in caplog.text and "a secret" not in caplog.text + replies[0].text


def test_an_upload_that_has_stalled_keeps_nobody_else_out():
    api = Api("test", None, Metrics(), max_bytes=100, max_requests=1)
    api.serve(endpoints.Endpoint("/echo", endpoints.Done, endpoints.Done), lambda done: done)
    listener = ListenOptions().bind()
    host, port = listener.getsockname()
    with serving(api.app, listener, ListenOptions()), socket.create_connection((host, port), 30) as stalled:
        stalled.sendall(
            b"POST /echo HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\nexpect: 100-continue\r\n\r\n"
        )
        assert b" 100 " in stalled.recv(100)  # The server is now waiting for the body.
        assert (
            httpx.post(
                f"http://{host}:{port}/echo", json={}, trust_env=False, timeout=HTTP_SECONDS
            ).status_code
            == 200
        )


@pytest.mark.parametrize("filler", [b"0,", b"[", b'{"":'])
def test_a_body_of_very_many_values_is_refused_before_it_is_parsed(http, filler):
    reply = http.post("/v1/verifications", content=b"[" + filler * MAX_VALUES, headers=JSON)
    assert reply.status_code == 422 and "at most 10,000 values" in reply.text


def test_an_origin_that_is_no_address_is_refused(http):
    assert http.get("/v1/network", headers={"origin": "http://["}).status_code == 403
