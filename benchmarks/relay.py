"""A loopback relay that counts bytes, and can hold each for a while as a distant host would."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from anyio.from_thread import start_blocking_portal


class Relay:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.round_trip = 0.0
        """In seconds."""
        self.carried = 0
        self._loop = loop

    def before(self, port: int) -> str:
        """The URL of a relay to this port."""
        starting = asyncio.start_server(partial(self._relay, port), "127.0.0.1", 0)
        server = asyncio.run_coroutine_threadsafe(starting, self._loop).result()
        return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def _relay(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while data := await reader.read(2**20):
                self.carried += len(data)
                self._loop.call_later(self.round_trip / 2, writer.write, data)
        finally:
            self._loop.call_later(self.round_trip / 2, writer.close)


@contextmanager
def loopback_relay() -> Iterator[Relay]:
    with start_blocking_portal() as portal:
        yield Relay(portal.call(asyncio.get_running_loop))
