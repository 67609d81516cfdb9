"""The embedded chain's logs and final time, which are stored with each block."""

import sqlite3
from contextlib import closing

import pytest

from voxseal_node.embedded import chain as chain_module
from voxseal_node.embedded import final_time
from voxseal_node.embedded.chain import CHAIN_ID, EmbeddedChain
from voxseal_node.embedded.jsonrpc import JsonRpcError
from voxseal_node.embedded.log_index import LogIndex
from voxseal_node.embedded.rpc import EmbeddedRpc
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import from_hex, to_hex

KEY = Key(b"k" * 32)
BLOCKS = [[(1, 2, 3), (1,)], [], [(1, 0, 3), (4, 2)], [()], [(1, 2, 5, 6)]]
"""The topics of each block's logs."""


def topic(number):
    return to_hex(number.to_bytes(32))


def open_chain(path):
    return closing(EmbeddedChain(path, lambda: 1_800_000_000, [from_hex(KEY.address)]))


def mine(chain, logs):
    """A contract whose constructor emits these logs."""
    code = b"".join(
        b"".join(bytes([0x60, value]) for value in (*reversed(topics), 1, 0)) + bytes([0xA0 + len(topics)])
        for topics in logs
    )
    fields = {"chainId": CHAIN_ID, "gas": 200_000, "maxFeePerGas": 10**10, "maxPriorityFeePerGas": 1}
    return chain.mine(KEY.sign_transaction(fields | {"nonce": chain.head.block_number, "data": code}))


def logs(chain, **query):
    return EmbeddedRpc(chain).dispatch("eth_getLogs", [{"fromBlock": "earliest"} | query])


def places(chain, **query):
    return [(int(log["blockNumber"], 16), int(log["logIndex"], 16)) for log in logs(chain, **query)]


@pytest.fixture
def path(tmp_path):
    with open_chain(tmp_path / "chain") as chain:
        for block in BLOCKS:
            mine(chain, block)
    return tmp_path / "chain"


def test_filters_match_as_on_any_node(path):
    with open_chain(path) as chain:
        assert [log["topics"] for log in logs(chain)] == [list(map(topic, one)) for b in BLOCKS for one in b]
        assert places(chain, topics=[topic(1)]) == [(1, 0), (1, 1), (3, 0), (5, 0)]
        assert places(chain, topics=[[topic(4), topic(1)], topic(2)]) == [(1, 0), (3, 1), (5, 0)]
        assert places(chain, topics=[[], None, topic(3)]) == [(1, 0), (3, 0)]
        assert places(chain, topics=[None, topic(0)]) == [(3, 0)]
        assert places(chain, fromBlock="0x2", toBlock="0x4") == [(3, 0), (3, 1), (4, 0)]
        assert places(chain, fromBlock=hex(2**70)) == []
        last = logs(chain, toBlock=hex(2**70))[-1]
        assert logs(chain, address="0x" + last["address"][2:].upper()) == [last]
        receipt = EmbeddedRpc(chain).dispatch("eth_getTransactionReceipt", [last["transactionHash"]])
        assert (receipt["blockHash"], receipt["contractAddress"]) == (last["blockHash"], last["address"])
        for topics in ([None] * 5, ["0xzz"], [[topic(1)] * 1001]):
            with pytest.raises(JsonRpcError):
                logs(chain, topics=topics)


def test_a_query_does_no_work_for_blocks_that_it_does_not_match(path):
    with open_chain(path) as chain:
        steps, connection = [], chain._connection
        connection.executemany(
            "INSERT INTO logs VALUES (?, x'', x'', 0, ?, x'', ?, ?, ?, NULL)",
            ((block, bytes(20), *((n).to_bytes(32) for n in (1, 7, 7))) for block in range(10, 5000)),
        )
        connection.set_progress_handler(lambda: steps.append(1), 1)
        for topics in ([[1], [], [3]], [[1, 4], [2]], [[4]]):
            assert chain.logs.find(0, 5000, [], [[n.to_bytes(32) for n in one] for one in topics])
        assert len(chain.logs.find(4999, 5000, [bytes(20)], [[(1).to_bytes(32)]])) == 1
        assert len(steps) < 2000


def interrupt_block(monkeypatch, number):
    add = LogIndex.add

    def interrupted(index, position, found):
        add(index, position, found)
        if position.block == number:
            raise KeyboardInterrupt

    monkeypatch.setattr(LogIndex, "add", interrupted)


def test_a_chain_with_no_index_gets_the_same_one_however_that_is_interrupted(path, monkeypatch):
    with open_chain(path) as chain:
        expected = logs(chain)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("DROP TABLE logs; DROP TABLE readings")
    monkeypatch.setattr(chain_module, "_INDEXED_AT_A_TIME", 3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_block(patch, 5)
        open_chain(path)
    with closing(sqlite3.connect(path)) as connection:
        assert LogIndex(connection).last_block() == 3
    with open_chain(path) as chain:
        assert logs(chain) == expected


def test_a_block_and_its_logs_are_stored_together_or_not_at_all(path, monkeypatch):
    with open_chain(path) as chain, monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_block(patch, 6)
        mine(chain, [(8,)])
    with open_chain(path) as chain:
        mine(chain, [(9,)])
        assert places(chain, topics=[[topic(8), topic(9)]]) == places(chain, topics=[topic(9)]) == [(6, 0)]


def test_a_long_gap_in_monotonic_time_is_not_running_time(monkeypatch):
    readings = iter([0, 2.5, 5, 10**8])
    monkeypatch.setattr(final_time, "time", type("Time", (), {"monotonic": lambda: next(readings)}))
    stopwatch = final_time.Stopwatch()
    assert [stopwatch(), stopwatch(), stopwatch()] == [2, 5, 65]
