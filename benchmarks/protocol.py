"""CPU time for all the protocol work in one verification, beside one homomorphic match in TenSEAL."""

import os
import statistics
import time

import tenseal

from benchmarks.figure import Figure
from testkit.driver import random_hash, unit_vector
from voxseal_node.folder import KeeperSettings
from voxseal_node.mpc import sharing
from voxseal_node.protocol import enrollment, rounds, verification
from voxseal_node.protocol.attempts import Attempt, Decision, Outcome, SignedDecision
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.consent import Access, Factors, Status
from voxseal_node.protocol.probes import Channel
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.signing import Domain, Key, is_signed_by
from voxseal_node.protocol.wire import ZERO_HASH

ROUNDS = 300
NOW = 1_800_000_000


def protocol(vector):
    """Every step of the holder, the verifier and all five keepers, for a probe that matches."""
    domain, holder, verifier = Domain(1, "0x" + "11" * 20), Key(os.urandom(32)), Key(os.urandom(32))
    settings = [KeeperSettings(url="http://localhost") for _ in range(5)]
    keys, accounts = [KeeperKeys(s.secret) for s in settings], [s.key for s in settings]
    committee = Committee(id=0, degree=1, members=tuple(s.card.member for s in settings))
    deal = enrollment.Deal(
        holder=holder.address,
        nonce=random_hash(),
        model=ZERO_HASH,
        committee=0,
        dealer=holder.address,
        deadline=NOW,
    )
    deposits, context = enrollment.seal_shares(vector, deal, committee, domain), deal.digest(domain)
    fragments = [enrollment.make_fragment(d, own, domain) for d, own in zip(deposits, keys, strict=True)]
    channels = [Channel.open(member, verifier.address) for member in committee.members]
    threshold = sharing.round_threshold(0.5, len(vector))
    access = Access(Status.ALLOWED, NOW, holder.address, 0, ZERO_HASH, ZERO_HASH, threshold, 0, 20, 1)
    enrolled = deal.enrollment

    def verify():
        attempt = Attempt(
            enrollment=enrolled, verifier=verifier.address, action=ZERO_HASH, nonce=random_hash(), expiry=NOW
        )
        checked = verification.CheckedAttempt(
            attempt, holder.sign(attempt.digest(domain)), Factors.KEY | Factors.PHRASE
        )
        verification.admit(checked, access, is_signed_by, domain, NOW)
        answers, votes = [], []
        for index, request in enumerate(
            verification.deal_probe(checked, vector, committee, channels, verifier, domain)
        ):
            check = verification.authenticate(request, domain)
            verification.admit(checked, access, is_signed_by, domain, NOW)
            probe, (key, ciphertext) = verification.open_probe(request, index, keys[index]), fragments[index]
            share = enrollment.open_fragment(ciphertext, key, context)
            asked = verification.point_label(check, access)
            answers.append(verification.answer(share, probe, asked, committee, index, keys[index]))
        for index, account in enumerate(accounts):
            points = {sender: answer.points[index] for sender, answer in enumerate(answers)}
            score, _ = verification.open_answers(points, asked, committee, index, keys[index])
            outcome = verification.decide(score, access)
            decision = Decision(
                attempt=request.check.attempt, check=check, factors=3, outcome=outcome, consent=1
            )
            votes.append(SignedDecision(decision=decision, signature=account.sign(decision.digest(domain))))
        assert rounds.tally(votes, committee, domain)[0].decision.outcome is Outcome.ACCEPTED

    return verify


def ckks(vector):
    """Encrypt the probe, multiply it by the encrypted template, and decrypt, at the parameters TenSEAL documents."""
    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS, 8192, coeff_mod_bit_sizes=[60, 40, 40, 60], n_threads=1
    )
    context.global_scale = 2**40
    context.generate_galois_keys()
    padded = [*vector, *[0.0] * (256 - len(vector))]  # Its sums are quickest over a power of two.
    template = tenseal.ckks_vector(context, padded)

    def match():
        assert template.dot(tenseal.ckks_vector(context, padded)).decrypt()[0] > 0.99

    return match


def run() -> list[Figure]:
    contenders, times = [protocol(unit_vector(0)), ckks(unit_vector(0))], [[], []]
    for _ in range(ROUNDS):
        for contender, own in zip(contenders, times, strict=True):
            started = time.process_time()
            contender()
            own.append(1000 * (time.process_time() - started))
    ours, peer = map(statistics.median, times)
    return [Figure("CPU for one verification's protocol (ms)", ours, peer, at_most=peer / 2)]
