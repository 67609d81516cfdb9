"""Learning of holds and releases that a keeper was not told of: it was down or restored, or nobody sent them here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from voxseal_errors import NotAuthorisedError, VoxsealError
from voxseal_node.chain.contracts import Event
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.withdrawals import message_behind, withdrawal_events
from voxseal_node.clock import Clock
from voxseal_node.keeper.holds import HoldService
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.keepers import Keepers
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.signing import Domain
from voxseal_node.protocol.wire import Hash
from voxseal_node.protocol.withdrawals import MAX_QUERIED, Hold, WithdrawalQuery, WithdrawalReport, released
from voxseal_node.transport import endpoints

ASK_PEERS_SECONDS = 600


@dataclass
class GuardianFollower:
    """Records guardians' revocations and erasures from the transactions that carried them."""

    domain: Domain
    clock: Clock
    ledger: Ledger
    store: KeeperStore
    holds: HoldService
    _not_final: list[Event] = field(default_factory=list, init=False)
    """Read already. Each is read once more when it is final, in case a reorg replaced its transaction."""

    def follow(self) -> None:
        """It starts at the head. An older revocation may have been followed by a grant that people rely on."""
        final, head = self.ledger.finalized_block().number, self.ledger.latest_block().number
        with self.store.tables() as tables:
            if not (first := tables.guardian_actions.cursor()):
                tables.guardian_actions.advance_cursor(first := head + 1)
        not_final = []
        for last, events in withdrawal_events(self.ledger, first, head):
            for event in events:
                if event.block <= final or event not in self._not_final:
                    self._record_if_by_guardian(event)
            not_final += [event for event in events if event.block > final]
            with self.store.tables() as tables:
                tables.guardian_actions.advance_cursor(min(last, final) + 1)
        self._not_final = not_final

    def _record_if_by_guardian(self, event: Event) -> None:
        """The enrollment may be erased by now, but the event shows that it was not then."""
        if (signed := message_behind(self.ledger, event)) is None:
            return
        message, holder = signed.message, self.ledger.enrollment(signed.message.enrollment).holder
        if signed.signer == holder:
            return
        try:
            self.ledger.require_may_withdraw(
                message.enrollment, signed.signer, message.digest(self.domain), signed.signature
            )
        except NotAuthorisedError:
            return
        self.holds.record(signed, holder, self.clock())


@dataclass
class ReleaseFollower:
    """Releases are not on chain, and a keeper that missed one would refuse that person for good."""

    clock: Clock
    store: KeeperStore
    holds: HoldService
    keepers: Keepers
    committees: Sequence[Committee]
    """Those on which this keeper sits."""
    _after: str = field(default="", init=False)
    _period: int | None = field(default=None, init=False)
    """The last in which it asked about every hold."""

    def follow(self) -> None:
        """One page of holds at a time, so that a slow peer does not keep the other jobs waiting."""
        if (period := self.clock() // ASK_PEERS_SECONDS) == self._period:
            return
        with self.store.tables() as tables:
            page = tables.guardian_actions.held_enrollments(self._after, MAX_QUERIED)
        for committee in self.committees if page else ():
            reports = self._ask(committee, page)
            for enrollment in page:
                for hold in released([report.of(enrollment) for report in reports], committee.degree):
                    if hold in self.holds.standing(hold.digest):
                        self._adopt(committee, enrollment, hold)
        self._after, self._period = (page[-1], None) if len(page) == MAX_QUERIED else ("", period)

    def _adopt(self, committee: Committee, placed_on: Hash, hold: Hold) -> None:
        """Each read must show the release again, so that an honest peer who made it is among those who answer.

        It may be the only one, so the highest nonce counts. A liar can then cost the holder one more grant.
        """
        covered, revoked = self.holds.covered_by(hold.digest), {}
        for start in range(0, len(covered), MAX_QUERIED - 1):
            page = covered[start : start + MAX_QUERIED - 1]
            reports = self._ask(committee, [placed_on, *page])
            if hold not in released([report.of(placed_on) for report in reports], committee.degree):
                return
            for id_ in page:
                revoked[id_] = max(report.of(id_).revoked.get(hold.verifier, 0) for report in reports)
        self.holds.adopt_release(hold, revoked)

    def _ask(self, committee: Committee, enrollments: Sequence[Hash]) -> list[WithdrawalReport]:
        queries = [WithdrawalQuery(enrollments=tuple(enrollments))] * len(committee.members)
        replies = self.keepers.ask_each(committee, endpoints.READ_WITHDRAWALS, queries)
        return [reply for reply in replies if not isinstance(reply, VoxsealError)]
