"""A keeper cannot keep the verifier busy with frames that answer nothing."""

import asyncio

import pytest
from websockets.asyncio.server import serve

from voxseal_errors import UnavailableError
from voxseal_node.transport import frames
from voxseal_node.transport.endpoints import Done
from voxseal_node.transport.sockets import SocketPool

PING = b"\x89\x00"


async def ask_three_times(pings):
    async def answer(connection):
        async for _ in connection:
            connection.transport.write(PING * pings)
            await connection.send(frames.encode(Done()))

    async with serve(answer, "127.0.0.1", 0) as server:
        pool = SocketPool(
            f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "the keeper", dict, timeout=60
        )
        try:
            return [await pool.ask(Done(), Done) for _ in range(3)]
        finally:
            await pool.close()


def test_an_idle_hours_pings_do_no_harm():
    assert asyncio.run(ask_three_times(400)) == [Done()] * 3


def test_a_flood_loses_its_connection():
    with pytest.raises(UnavailableError, match="cannot reach"):
        asyncio.run(ask_three_times(20_000))
