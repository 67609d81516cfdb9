"""A keeper's side of a verification. Nothing leaves this keeper until the attempt is durably in its log."""

from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.keeper import journal
from voxseal_node.keeper.custody import LOST, Custody
from voxseal_node.protocol import lockout, verification
from voxseal_node.protocol.attempts import (
    Answer,
    Decision,
    FirstRound,
    Outcome,
    SecondRound,
    Settlement,
    SignedDecision,
)
from voxseal_node.protocol.consent import REFUSALS, Access, Factors, Status
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.wire import Hash
from voxseal_node.storage.database import Row
from voxseal_node.transport.endpoints import Done
from voxseal_node.transport.metrics import Metrics


class Checks:
    def __init__(self, context: NodeContext, keys: KeeperKeys, custody: Custody, metrics: Metrics) -> None:
        self._context = context
        self._keys = keys
        self._custody = custody
        self._metrics = metrics

    def first_round(self, request: FirstRound) -> Answer:
        """Check consent, signatures and limits, log the attempt, and answer with this keeper's sealed point."""
        context, attempt, reported = self._context, request.attempt, request.check.reported
        now = context.clock()
        check = verification.authenticate(request, context.domain)
        access = context.access.for_enrollment(attempt.enrollment, attempt.verifier)
        heard = verification.CheckedAttempt(attempt, request.holder_signature, Factors(request.check.factors))
        verification.admit(heard, access, context.ledger.is_signed_by, context.domain, now)
        committee = context.network.committee(access.committee)
        place = committee.index_of(context.address)
        probe = None if reported else verification.open_probe(request, place, self._keys)

        with context.database.transaction() as connection:
            fragment = journal.take_turn(connection, attempt.enrollment, attempt.verifier)
            if fragment is None:
                raise UnavailableError(LOST)
            require_served(fragment, access)
            if probe is not None:
                verification.require_dimension(probe, fragment.ciphertext)
            history = journal.history(connection, attempt.enrollment, attempt.verifier, now)
            lockout.require_slot(history, access.hourly_limit, now)
            journal.begin(connection, request, check, fragment.attempts, now)

        if probe is None:
            return Answer(
                decision=self._sign(request.check.attempt, check, request.check.factors, reported, access)
            )
        share, asked = self._custody.open_share(fragment), verification.question(check, access)
        return verification.answer(share, probe, asked, committee, place, self._keys)

    def second_round(self, request: SecondRound) -> SignedDecision:
        """Recheck consent, open the score from the keepers' points, log the outcome and sign it."""
        context, logged = self._context, self._logged(request.attempt)
        access = context.access.for_enrollment(logged.enrollment, logged.verifier)
        access.require_allowed()
        access.require_factors(Factors(logged.factors))
        require_served(logged, access)

        committee = context.network.committee(logged.committee)
        place, asked = committee.index_of(context.address), verification.question(logged.check, access)
        score, answered = verification.open_answers(request.points, asked, committee, place, self._keys)
        outcome = verification.decide(score, access)
        if not self._finish(request.attempt, outcome, answered):
            raise NotAuthorisedError("this attempt is over; start another")
        return self._sign(request.attempt, logged.check, logged.factors, outcome, access)

    def settle(self, settlement: Settlement) -> Done:
        """Finish an attempt with the outcome that 2t+1 keepers signed, which frees the place that it holds."""
        context, logged = self._context, self._logged(settlement.attempt)
        votes = {
            verification.voter(s, logged.check, context.domain): s.decision for s in settlement.decisions
        }
        decision = verification.tally(votes, context.network.committee(logged.committee))
        if decision is None:
            raise NotAuthorisedError("too few keepers signed these decisions for this attempt")
        self._finish(settlement.attempt, decision.outcome, answered=0)
        return Done()

    def _logged(self, attempt: Hash) -> Row:
        with self._context.database.connection() as connection:
            logged = journal.find(connection, attempt)
        if logged is None:
            raise NotAuthorisedError("this keeper has not logged that attempt")
        return logged

    def _finish(self, attempt: Hash, outcome: Outcome, answered: int) -> bool:
        with self._context.database.connection() as connection:
            return journal.finish(connection, attempt, outcome, answered, self._context.clock())

    def _sign(
        self, attempt: Hash, check: Hash, factors: int, outcome: Outcome, access: Access
    ) -> SignedDecision:
        self._metrics.outcomes.labels(outcome.label).inc()
        decision = Decision(
            attempt=attempt, check=check, factors=factors, outcome=outcome, consent=access.nonce
        )
        signature = self._context.key.sign(decision.digest(self._context.domain))
        return SignedDecision(decision=decision, signature=signature)


def require_served(fragment: Row, access: Access) -> None:
    """What this keeper knows and the chain may not: tombstones, revocations, and whose fragment this is."""
    if fragment.state not in ("pending", "anchored"):
        raise NotAuthorisedError(REFUSALS[Status.ERASED])
    if fragment.revoked is not None and access.nonce <= fragment.revoked:
        raise NotAuthorisedError(REFUSALS[Status.REVOKED])
    if (fragment.manifest, fragment.model, fragment.committee) != (
        access.manifest,
        access.model,
        access.committee,
    ):
        raise NotAuthorisedError("the enrollment on chain is not the one that this keeper was given")
