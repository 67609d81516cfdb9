"""A keeper's side of a verification. Nothing leaves this keeper until the attempt is durably in its log."""

from dataclasses import dataclass

from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.chain.access import AccessControl
from voxseal_node.chain.ledger import Ledger
from voxseal_node.clock import Clock
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.keeper.store.attempts import AttemptRecord
from voxseal_node.keeper.store.fragments import FragmentAndRevocation, FragmentRecord
from voxseal_node.keeper.store.vault import Vault
from voxseal_node.network import Network
from voxseal_node.protocol import lockout, rounds, verification
from voxseal_node.protocol.attempts import (
    FAILURES,
    Answer,
    Decision,
    FirstRound,
    Outcome,
    SecondRound,
    Settlement,
    SignedDecision,
)
from voxseal_node.protocol.consent import REFUSALS, Access, Factors, Status
from voxseal_node.protocol.enrollment import open_fragment
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import Hash
from voxseal_node.protocol.withdrawals import HELD
from voxseal_node.storage.blocks import BlockStore
from voxseal_node.transport.endpoints import Done
from voxseal_node.transport.metrics import Metrics

_LOST = "this keeper does not have the enrollment's fragment; renew the enrollment"


@dataclass
class VerificationService:
    network: Network
    key: Key
    keys: KeeperKeys
    clock: Clock
    ledger: Ledger
    access: AccessControl
    store: KeeperStore
    vault: Vault
    blocks: BlockStore
    metrics: Metrics

    def first_round(self, request: FirstRound) -> Answer:
        """Check consent, signatures and limits, log the attempt, and answer with this keeper's sealed point."""
        attempt, reported = request.attempt, request.check.reported
        domain, now = self.network.domain, self.clock()

        # 1. The verifier signed this, the consent is live, and every factor that it needs is there.
        check = verification.authenticate(request, domain)
        access = self.access.for_enrollment(attempt.enrollment, attempt.verifier)
        checked = verification.CheckedAttempt(
            attempt, request.holder_signature, Factors(request.check.factors)
        )
        verification.admit(checked, access, self.ledger.is_signed_by, domain, now)
        committee = self.network.committee(access.committee)
        index = committee.index_of(self.key.address)
        probe = None if reported else verification.open_probe(request, index, self.keys)

        # 2. The holder has not withdrawn, and the limits leave a slot. Log the attempt.
        with self.store.transaction() as tables:
            held = tables.fragments.count_attempt(attempt.enrollment, attempt.verifier)
            if held is None:
                raise UnavailableError(_LOST)
            require_served(held, access)
            if probe is not None:
                verification.require_dimension(probe, held.fragment.ciphertext)
            history = tables.attempts.history(attempt.enrollment, attempt.verifier, now)
            lockout.require_slot(history, access.hourly_limit, now)
            record = AttemptRecord(
                attempt=request.check.attempt,
                check=check,
                enrollment=attempt.enrollment,
                number=held.fragment.attempts,
                verifier=attempt.verifier,
                action=attempt.action,
                time=now,
                factors=int(request.check.factors),
                outcome=int(reported),
            )
            tables.attempts.add(record)

        # 3. A failure that the verifier reported needs no score. Otherwise answer with a point on the score.
        if probe is None:
            return Answer(decision=self._sign(record, reported, access))
        share, label = self._open_share(held.fragment), verification.point_label(check, access)
        return verification.answer(share, probe, label, committee, index, self.keys)

    def second_round(self, request: SecondRound) -> SignedDecision:
        """Recheck consent, open the score from the keepers' points, log the outcome and sign it."""
        # 4. The consent still holds, on chain and here.
        record, held = self._find(request.attempt)
        access = self.access.for_enrollment(record.enrollment, record.verifier)
        access.require_allowed()
        access.require_factors(Factors(record.factors))
        require_served(held, access)

        # 5. Open the score, and compare it with the threshold on chain.
        committee = self.network.committee(held.fragment.committee)
        index, label = committee.index_of(self.key.address), verification.point_label(record.check, access)
        score, answered = verification.open_answers(request.points, label, committee, index, self.keys)
        outcome = verification.decide(score, access)

        # 6. Log the outcome, and only then sign it.
        with self.store.tables() as tables:
            if not tables.attempts.finish(record.attempt, outcome, answered, self.clock()):
                raise NotAuthorisedError("this attempt is over; start another")
        return self._sign(record, outcome, access)

    def settle(self, settlement: Settlement) -> Done:
        """Finish an attempt with the outcome that 2t+1 keepers signed, which frees the slot that it holds."""
        record, held = self._find(settlement.attempt)
        votes = [signed for signed in settlement.decisions if signed.decision.check == record.check]
        agreed = rounds.tally(votes, self.network.committee(held.fragment.committee), self.network.domain)
        if not agreed:
            raise NotAuthorisedError("too few keepers signed these decisions for this attempt")
        with self.store.tables() as tables:
            tables.attempts.finish(record.attempt, agreed[0].decision.outcome, answered=0, now=self.clock())
        return Done()

    def _find(self, attempt: Hash) -> tuple[AttemptRecord, FragmentAndRevocation]:
        with self.store.tables() as tables:
            if (record := tables.attempts.find(attempt)) and (
                held := tables.fragments.find_for(record.enrollment, record.verifier)
            ):
                return record, held
        raise NotAuthorisedError("this keeper has not logged that attempt")

    def _open_share(self, fragment: FragmentRecord) -> bytes:
        key = self.vault.get(fragment.enrollment)
        if key is None:
            raise UnavailableError(_LOST)
        try:
            ciphertext = self.blocks.get(fragment.cid)
        except UnavailableError:
            self.blocks.pin(ciphertext := fragment.ciphertext)
        # Only this ciphertext authenticates under this key, so that also checks it against its CID.
        return open_fragment(ciphertext, key, fragment.deal)

    def _sign(self, record: AttemptRecord, outcome: Outcome, access: Access) -> SignedDecision:
        self.metrics.outcomes.labels(outcome.label).inc()
        decision = Decision(
            attempt=record.attempt,
            check=record.check,
            factors=record.factors,
            outcome=outcome,
            consent=access.nonce,
        )
        return SignedDecision(
            decision=decision,
            signature=self.key.sign(decision.digest(self.network.domain)),
            locked_seconds=self._locked_seconds(record) if outcome in FAILURES else 0,
        )

    def _locked_seconds(self, record: AttemptRecord) -> int:
        now = self.clock()
        with self.store.tables() as tables:
            history = tables.attempts.history(record.enrollment, record.verifier, now)
        return lockout.locked_seconds(history, now)


def require_served(held: FragmentAndRevocation, access: Access) -> None:
    """Refuse on what this keeper knows and the chain may not: tombstones, withdrawals, and whose fragment it is."""
    fragment, revoked_nonce, on_hold = held
    if not fragment.is_live:
        raise NotAuthorisedError(REFUSALS[Status.ERASED])
    if on_hold:
        raise NotAuthorisedError(HELD)
    if revoked_nonce is not None and access.nonce <= revoked_nonce:
        raise NotAuthorisedError(REFUSALS[Status.REVOKED])
    if (fragment.manifest, fragment.model, fragment.committee) != (
        access.manifest,
        access.model,
        access.committee,
    ):
        raise NotAuthorisedError("the enrollment on chain is not the one that this keeper was given")
