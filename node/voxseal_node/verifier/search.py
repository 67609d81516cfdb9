"""A verifier's side of a search, from top to bottom. Audio lives only in this call."""

import threading
from collections.abc import Collection

from voxseal_node.context import NodeContext
from voxseal_node.protocol import identification
from voxseal_node.protocol.searches import SignedMatch, sole_match
from voxseal_node.transport.metrics import Metrics
from voxseal_node.verifier.rounds import Rounds
from voxseal_node.verifier.verification import VerificationService

_AT_ONCE = 4
"""Each holds every keeper's scan in memory, and a keeper scans for one at a time."""


class SearchService:
    def __init__(
        self,
        context: NodeContext,
        listener: VerificationService,
        rounds: Rounds,
        metrics: Metrics,
        drained: Collection[int],
    ) -> None:
        self._context = context
        self._listener = listener
        self._rounds = rounds
        self._metrics = metrics
        *replaced, current = context.network.committees
        self._committees = [*(committee for committee in replaced if committee.id not in drained), current]
        self._room = threading.Semaphore(_AT_ONCE)

    def search(self, audio: bytes, channel: int | None) -> list[tuple[SignedMatch, ...]]:
        """The keepers' signed match in each committee's gallery."""
        context, network = self._context, self._context.network

        # 1. Unusable audio stops here. Nothing checks that it is live, or remembers it: a match is a hint.
        _, probe = self._listener.hear(audio, channel)

        with self._room:
            # 2. Name the gallery as the chain has it now.
            access = context.access.for_search(context.address)
            access.require_allowed()

            # 3. The keepers log the search, score every member, and name at most one.
            matches = []
            for committee in self._committees:
                channels = self._listener.channels(committee)
                requests = identification.deal_search(
                    probe, access, network.model.id, committee, channels, context.key, context.domain
                )
                matches.append(self._rounds.search(committee, requests))

        found = sole_match(signed[0].decision for signed in matches)
        self._metrics.outcomes.labels("identified" if found else "nobody").inc()
        return matches
