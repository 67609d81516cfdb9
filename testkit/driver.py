"""Drives the protocol as a holder and a verifier, on bare vectors, so that keepers can be sent anything at all."""

import os

import numpy as np

from voxseal_node.chain.ledger import Ledger
from voxseal_node.holder.client import Client
from voxseal_node.holder.signers import Account
from voxseal_node.holder.terms import DAY, Terms
from voxseal_node.network import Network
from voxseal_node.protocol import enrollment as enrolling
from voxseal_node.protocol import identification, verification
from voxseal_node.protocol.attempts import Attempt, SecondRound
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.probes import Channel
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import ZERO_HASH, to_hex
from voxseal_node.transport import endpoints

FREE_SPEECH = Terms(waivers=Factors.PHRASE, hourly_limit=300)
FINDABLE = FREE_SPEECH.changed(identify=True)


def unit_vector(seed, dimension=192):
    vector = np.random.default_rng(seed).normal(size=dimension)
    return vector / np.linalg.norm(vector)


def random_hash():
    return to_hex(os.urandom(32))


class ProtocolDriver:
    def __init__(self, network: Network, verifier_key: Key):
        self.network, self.domain, self.key = network, network.domain, verifier_key
        self.client = Client(network, Ledger.of(network))
        self.committee = network.committees[-1]
        self.channels = [Channel.open(m, verifier_key.address) for m in self.committee.members]

    def holder(self):
        return Account.of(Key(os.urandom(32)), self.domain)

    def enroll(
        self,
        template,
        terms=FREE_SPEECH,
        *,
        account=None,
        consent_seconds=DAY,
        seconds=30 * DAY,
        witnessed=False,
        nonce=None,
    ):
        """Returns the holder's account and the enrollment's id. With no `terms`, nothing is granted."""
        account, client = account or self.holder(), self.client
        deal = client.new_deal(account.address, self.key.address if witnessed else account.address)
        deal = deal.model_copy(update={"nonce": nonce or deal.nonce})
        dealt = client.keepers.deal(template, deal)
        if witnessed:
            signature = self.key.sign(enrolling.witnessed(deal, dealt.manifest.fragments, self.domain))
            dealt = dealt.model_copy(
                update={"manifest": dealt.manifest.model_copy(update={"witness": signature})}
            )
        client.anchor(account, deal, dealt, client.now() + seconds, self.key.address)
        if terms:
            client.grant(account, deal.enrollment, self.key.address, terms, client.now() + consent_seconds)
        return account, deal.enrollment

    def revoke(self, account, enrollment):
        """This verifier's consent, at the keepers and then on chain."""
        nonce = self.client.ledger.consent(enrollment, self.key.address).nonce
        return self.client.begin_revoke(account, enrollment, self.key.address, nonce).relay()

    def checked_attempt(self, account, enrollment, factors=Factors.KEY, **changes):
        fields = {
            "nonce": random_hash(),
            "expiry": changes.get("expiry") or self.client.now() + 300,
        } | changes
        attempt = Attempt(enrollment=enrollment, verifier=self.key.address, action=ZERO_HASH, **fields)
        return verification.CheckedAttempt(attempt, account.sign(attempt) if account else None, factors)

    def requests(self, checked, probe, domain=None):
        return verification.deal_probe(
            checked, probe, self.committee, self.channels, self.key, domain or self.domain
        )

    def search_requests(self, probe, access=None):
        model = self.network.model.id
        access = access or self.client.ledger.search_access(self.key.address, model)
        return identification.deal_search(
            probe, access, model, self.committee, self.channels, self.key, self.domain
        )

    def keeper(self, index):
        return self.client.keepers[self.committee.members[index].address]

    def first_round(self, requests, indices=range(5)):
        return {index: self.keeper(index).call(endpoints.FIRST_ROUND, requests[index]) for index in indices}

    def second_round(self, requests, answers, index):
        points = {sender: answer.points[index] for sender, answer in answers.items()}
        message = SecondRound(attempt=requests[0].check.attempt, points=points)
        return self.keeper(index).call(endpoints.SECOND_ROUND, message)

    def check(self, account, enrollment, probe):
        """Both rounds with every keeper, one after another. Returns the outcome that all of them signed."""
        requests = self.requests(self.checked_attempt(account, enrollment), probe)
        answers = self.first_round(requests)
        (outcome,) = {self.second_round(requests, answers, index).decision.outcome for index in answers}
        return outcome
