from contextlib import closing

from voxseal_node.embedded.chain import CHAIN_ID, EmbeddedChain
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import from_hex


def test_a_transaction_with_a_future_nonce_is_mined_right_after_the_earlier_ones(tmp_path):
    key = Key(b"k" * 32)
    fields = {
        "chainId": CHAIN_ID,
        "to": bytes(20),
        "gas": 21_000,
        "maxFeePerGas": 10**10,
        "maxPriorityFeePerGas": 1,
    }
    with closing(EmbeddedChain(tmp_path / "chain", lambda: 1_800_000_000, [from_hex(key.address)])) as chain:

        def send(nonce, value=0):
            return chain.mine(key.sign_transaction(fields | {"nonce": nonce, "value": value}))

        third, second, unaffordable = send(2), send(1), send(3, value=10**30)
        assert chain.head.block_number == 0
        assert [chain.block_of(sent).number for sent in (send(0), second, third)] == [1, 2, 3]
        assert chain.block_of(unaffordable) is None
        assert chain.block_of(send(3)).number == 4
