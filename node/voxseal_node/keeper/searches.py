"""A keeper's side of a search. Nothing leaves this keeper until the search is durably in its log."""

import time

from voxseal_errors import NotAuthorisedError, TooManyRequestsError, UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.keeper import journal, search_journal
from voxseal_node.keeper.checks import require_served
from voxseal_node.keeper.galleries import Galleries
from voxseal_node.mpc import searching
from voxseal_node.protocol import identification
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.consent import SCOPE_IDENTIFY
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.searches import (
    Match,
    RelayedScans,
    Scan,
    Search,
    SearchAccess,
    SignedMatch,
    SignedSearch,
)
from voxseal_node.protocol.wire import ZERO_HASH, Hash
from voxseal_node.transport.metrics import Metrics

_LAG_SECONDS = 2
"""How long to wait for a block that the verifier's Ethereum node has seen, and this keeper's has not."""


class Searches:
    def __init__(
        self, context: NodeContext, keys: KeeperKeys, galleries: Galleries, metrics: Metrics
    ) -> None:
        self._context = context
        self._keys = keys
        self._galleries = galleries
        self._metrics = metrics

    def scan(self, request: SignedSearch) -> Scan:
        """Check the verifier and its rate, log the search, and answer with a sealed point for every member."""
        context, search, now = self._context, request.search, self._context.clock()
        digest = identification.authenticate(request, context.network.model.id, context.domain, now)
        access = self._access(search)
        committee = context.network.committee(search.committee)
        place = committee.index_of(context.address)
        share = identification.open_probe(request, committee, place, self._keys)

        with self._galleries.open(search, access) as gallery:
            gallery.require_dimension(share)
            with context.database.transaction() as connection:
                number, recent = search_journal.take_turn(connection, search.gallery, now)
                if recent >= access.hourly_limit:
                    raise TooManyRequestsError(f"the limit is {access.hourly_limit} searches an hour")
                search_journal.begin(connection, search, digest, number, now)
            points = gallery.points(search, share, place)
        return identification.seal_scan(points, digest, committee, place, self._keys)

    def decide(self, request: RelayedScans) -> SignedMatch:
        """Open the scores from the keepers' scans, recheck the best member's consent, log the match and sign it."""
        context, digest = self._context, request.search
        with context.database.connection() as connection:
            search = search_journal.find(connection, digest)
        if search is None or search.expiry < context.clock():
            raise NotAuthorisedError("this keeper has not logged that search, or it is over")
        with self._galleries.open(search) as gallery:
            roster = gallery.roster(search)

        committee, members = context.network.committee(search.committee), len(roster.held)
        place = committee.index_of(context.address)
        scores, answered = identification.open_scans(
            request.scans, digest, members, committee, place, self._keys
        )
        found = ZERO_HASH
        if scored := identification.count_scored(scores, roster.held, last=request.last):
            best = scores.argmax()
            found = self._confirm(search, int(roster.revisions[best]), int(scores[best]), scored)

        with context.database.transaction() as connection:
            if not journal.finish(connection, digest, Outcome.SEARCHED, answered, context.clock()):
                raise NotAuthorisedError("this search is over; start another")
            search_journal.record_match(connection, search, digest, found)
        self._metrics.outcomes.labels(Outcome.SEARCHED.label).inc()
        match = Match(search=digest, members=scored, enrollment=found)
        return SignedMatch(decision=match, signature=context.key.sign(match.digest(context.domain)))

    def _access(self, search: Search) -> SearchAccess:
        give_up = time.monotonic() + _LAG_SECONDS
        while True:
            access = self._context.access.for_search(search.verifier)
            access.require_allowed()
            if access.revision >= search.revision:
                return access
            if time.monotonic() > give_up:
                raise UnavailableError("this keeper's Ethereum node is behind the verifier's; search again")
            time.sleep(0.1)

    def _confirm(self, search: Search, revision: int, score: int, scored: int) -> Hash:
        """The best member, if they clear their own threshold and still consent. Nobody takes their place."""
        with self._galleries.open(search), self._context.database.connection() as connection:
            member = search_journal.member(connection, revision)
        if member is None or score < searching.raised(member.threshold, scored):
            return ZERO_HASH
        access = self._context.access.for_enrollment(member.enrollment, search.verifier, SCOPE_IDENTIFY)
        try:
            access.require_allowed()
            # A keeper that lost this fragment was outvoted on the score, and has no tombstone to consult.
            if member.state is not None:
                require_served(member, access)
        except NotAuthorisedError:
            return ZERO_HASH
        return str(member.enrollment) if access.nonce == member.nonce else ZERO_HASH
