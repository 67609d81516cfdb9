"""A keeper's side of a search. Nothing leaves this keeper until the search is durably in its log."""

import time
from dataclasses import dataclass

from voxseal_errors import NotAuthorisedError, TooManyRequestsError, UnavailableError
from voxseal_node.chain.access import AccessControl
from voxseal_node.clock import Clock
from voxseal_node.keeper.galleries import Galleries
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.keeper.verification import require_served
from voxseal_node.mpc import searching
from voxseal_node.network import Network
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
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import ZERO_HASH, Hash
from voxseal_node.transport.metrics import Metrics

_LAG_SECONDS = 2
"""How long to wait for a block that the verifier's Ethereum node has seen, and this keeper's has not."""


@dataclass
class SearchService:
    network: Network
    key: Key
    keys: KeeperKeys
    clock: Clock
    access: AccessControl
    store: KeeperStore
    galleries: Galleries
    metrics: Metrics

    def scan(self, request: SignedSearch) -> Scan:
        """Check the verifier and its rate, log the search, and answer with a sealed point for every member."""
        search, now = request.search, self.clock()

        # 1. The verifier signed this, and may search.
        digest = identification.authenticate(request, self.network.model.id, self.network.domain, now)
        access = self._wait_for_revision(search)
        committee = self.network.committee(search.committee)
        index = committee.index_of(self.key.address)
        probe = identification.open_probe(request, committee, index, self.keys)

        with self.galleries.open(search, access) as gallery:
            # 2. It is within its rate. Log the search.
            gallery.require_dimension(probe)
            with self.store.transaction() as tables:
                number = tables.searches.next_number(search.gallery)
                if tables.searches.count_recent(search.gallery, now) >= access.hourly_limit:
                    raise TooManyRequestsError(f"the limit is {access.hourly_limit} searches an hour")
                tables.searches.add(search, digest, number, now)

            # 3. Answer with a point on every member's score.
            points = gallery.points(search, probe, index)
        return identification.seal_scan(points, digest, committee, index, self.keys)

    def decide(self, request: RelayedScans) -> SignedMatch:
        """Open the scores from the keepers' scans, recheck the best member's consent, log the match and sign it."""
        digest = request.search
        with self.store.tables() as tables:
            search = tables.searches.find(digest)
        if search is None or search.expiry < self.clock():
            raise NotAuthorisedError("this keeper has not logged that search, or it is over")

        # 4. Open the scores.
        with self.galleries.open(search) as gallery:
            roster = gallery.roster(search)
        committee = self.network.committee(search.committee)
        index, members = committee.index_of(self.key.address), len(roster.held)
        scores, answered = identification.open_scans(
            request.scans, digest, members, committee, index, self.keys
        )

        # 5. Name the best member, or nobody.
        found = ZERO_HASH
        if scored := identification.count_scored(scores, roster.held, last=request.last):
            best = scores.argmax()
            found = self._confirm(search, int(roster.revisions[best]), int(scores[best]), scored)

        # 6. Log the match, and only then sign it.
        with self.store.transaction() as tables:
            if not tables.attempts.finish(digest, Outcome.SEARCHED, answered, self.clock()):
                raise NotAuthorisedError("this search is over; start another")
            tables.searches.set_match(search, digest, found)
        self.metrics.outcomes.labels(Outcome.SEARCHED.label).inc()
        match = Match(search=digest, members=scored, enrollment=found)
        return SignedMatch(decision=match, signature=self.key.sign(match.digest(self.network.domain)))

    def _wait_for_revision(self, search: Search) -> SearchAccess:
        give_up = time.monotonic() + _LAG_SECONDS
        while True:
            access = self.access.for_search(search.verifier)
            access.require_allowed()
            if access.revision >= search.revision:
                return access
            if time.monotonic() > give_up:
                raise UnavailableError("this keeper's Ethereum node is behind the verifier's; search again")
            time.sleep(0.1)

    def _confirm(self, search: Search, revision: int, score: int, scored: int) -> Hash:
        """The best member, if they clear their own threshold and still consent. The runner-up is never named."""
        # Opening the gallery again refuses if a reorg has given this revision to somebody else.
        with self.galleries.open(search), self.store.tables() as tables:
            member = tables.changes.find(revision)
            if member is None or score < searching.search_threshold(member.threshold, scored):
                return ZERO_HASH
            held = tables.fragments.find_for(member.enrollment, member.verifier)
        access = self.access.for_enrollment(member.enrollment, search.verifier, SCOPE_IDENTIFY)
        try:
            access.require_allowed()
            # A keeper that lost the fragment was outvoted on the score, and has no tombstone to consult.
            if held:
                require_served(held, access)
        except NotAuthorisedError:
            return ZERO_HASH
        return member.enrollment if access.nonce == member.nonce else ZERO_HASH
