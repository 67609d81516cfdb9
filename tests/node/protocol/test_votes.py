"""Counting keepers' votes, as a wallet does with whatever a verifier sends it."""

from hypothesis import given
from hypothesis import strategies as st

from voxseal_node.protocol.attempts import Decision, Outcome, SignedDecision
from voxseal_node.protocol.committee import Committee, Member
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.signing import Domain, Key
from voxseal_node.protocol.votes import tally
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH

DOMAIN = Domain(1, ZERO_ADDRESS)
KEYS = [Key(bytes([seed]) * 32) for seed in range(1, 9)]
"""Five keepers, and three outsiders."""
COMMITTEE = Committee(
    id=0,
    degree=1,
    members=tuple(Member(address=key.address, keys=KeeperKeys(bytes(32)).public) for key in KEYS[:5]),
)


def vote(signer, outcome=Outcome.ACCEPTED, domain=DOMAIN):
    decision = Decision(attempt=ZERO_HASH, check=ZERO_HASH, factors=3, outcome=outcome, consent=1)
    return SignedDecision(decision=decision, signature=KEYS[signer].sign(decision.digest(domain)))


@given(st.lists(st.integers(0, 7), max_size=12), st.sets(st.integers(0, 7)))
def test_a_result_needs_three_different_members_and_carries_only_their_signatures(signers, rejecting):
    votes = {
        signer: vote(signer, Outcome.REJECTED if signer in rejecting else Outcome.ACCEPTED)
        for signer in signers
    }
    members = {signer for signer in signers if signer < 5}
    majority = max(members & rejecting, members - rejecting, key=len)
    expected = [votes[signer] for signer in votes if signer in majority and len(majority) >= 3]
    assert list(tally([votes[signer] for signer in signers], COMMITTEE, DOMAIN)) == expected


def test_a_malformed_signature_or_one_for_another_chain_is_not_a_vote():
    for third in (
        vote(2).model_copy(update={"signature": bytes(65)}),
        vote(2, domain=Domain(2, ZERO_ADDRESS)),
    ):
        assert tally([vote(0), vote(1), third], COMMITTEE, DOMAIN) == ()
        assert tally([vote(0), vote(1), third, vote(3)], COMMITTEE, DOMAIN) == (vote(0), vote(1), vote(3))
