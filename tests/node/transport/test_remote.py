import socket
import threading
from contextlib import suppress

import pytest

from voxseal import UnavailableError
from voxseal_node.transport import endpoints
from voxseal_node.transport.remote import Remote


def test_a_party_that_trickles_its_reply_is_given_up_on():
    done = threading.Event()

    def trickle(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not done.wait(0.05):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=[listener], daemon=True).start()
        remote = Remote(f"http://127.0.0.1:{listener.getsockname()[1]}", "the keeper", timeout=1)
        with pytest.raises(UnavailableError, match="the keeper took too long"):
            remote.call_in_time(endpoints.REVOKE, endpoints.Done())
        done.set()
