"""A loopback stand-in for an RPC provider, which forwards to anvil unless a test makes it misbehave."""

import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from voxseal_node.transport.remote import Remote


def refusal(message, code=-32005):
    return {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}}


class RpcProxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._upstream, self._answer = upstream, None

    def forward(self, request):
        return json.loads(self._upstream.send("POST", json=request)[1])

    def answer(self, caller, request):
        answer = self._answer
        return answer(caller, request) if answer else self.forward(request)

    @contextmanager
    def answering(self, answer):
        """`answer(caller, request)` gives the reply, or None to hang up. `caller` is the URL's path."""
        self._answer = answer
        try:
            yield
        finally:
            self._answer = None

    def handle_error(self, request, client_address):
        """Callers get killed in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    server: RpcProxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if (reply := self.server.answer(self.path.strip("/"), request)) is None:
            self.close_connection = True
            return
        body = json.dumps(reply).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))


@contextmanager
def rpc_proxy(url):
    with closing(Remote(url, "anvil", timeout=30)) as upstream, RpcProxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
