"""Carrying a verification or a search through its two rounds, without waiting for the slowest keeper.

Each keeper has a thread, which runs `_get_vote`. Those that the result did not wait for finish by themselves,
so that every keeper's log is complete.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

from voxseal_errors import UnavailableError, UndecodableError, VoxsealError
from voxseal_node.keepers import Keepers
from voxseal_node.network import Network
from voxseal_node.protocol.attempts import FirstRound, SignedDecision
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.identification import SearchExchange
from voxseal_node.protocol.rounds import Exchange, Vote
from voxseal_node.protocol.searches import SignedMatch, SignedSearch
from voxseal_node.protocol.signing import is_signed_by
from voxseal_node.protocol.verification import CheckExchange
from voxseal_node.transport import endpoints
from voxseal_node.transport.endpoints import Endpoint
from voxseal_node.verifier.quorum import QuorumCollector

KEEPER_SECONDS = 5


class _Endpoints(NamedTuple):
    first: Endpoint[Any, Any]
    second: Endpoint[Any, Any]


_CHECK = _Endpoints(endpoints.FIRST_ROUND, endpoints.SECOND_ROUND)
_SEARCH = _Endpoints(endpoints.SCAN, endpoints.MATCH)


class Rounds:
    """`check` and `search` return at least 2t+1 keepers' signatures on one result, or raise."""

    def __init__(self, network: Network, *, max_checks: int) -> None:
        self.keepers = Keepers(network, timeout=KEEPER_SECONDS)
        self._domain = network.domain
        # A hung keeper fills its own share of the threads, and is then skipped rather than waited for.
        self._slots = {address: threading.Semaphore(max_checks) for address in network.keepers}
        self._running: set[Future[None]] = set()
        self._threads = ThreadPoolExecutor(max_checks * len(network.keepers), "keeper")

    def check(self, committee: Committee, requests: Sequence[FirstRound]) -> tuple[SignedDecision, ...]:
        return self._run(CheckExchange(requests, self._domain), _CHECK, committee)

    def search(self, committee: Committee, requests: Sequence[SignedSearch]) -> tuple[SignedMatch, ...]:
        return self._run(SearchExchange(requests, self._domain), _SEARCH, committee)

    def drain(self) -> None:
        """Wait for the keepers that earlier results did not."""
        wait(self._running.copy())

    def close(self) -> None:
        self._threads.shutdown()
        self.keepers.close()

    def _run(
        self, exchange: Exchange[Any, Any, Any, Vote], paths: _Endpoints, committee: Committee
    ) -> tuple[Vote, ...]:
        quorum: QuorumCollector[Any, Vote] = QuorumCollector(committee, KEEPER_SECONDS)
        for index, member in enumerate(committee.members):
            if self._slots[member.address].acquire(blocking=False):
                self._running.add(
                    running := self._threads.submit(self._consult, exchange, paths, quorum, index)
                )
                running.add_done_callback(self._running.discard)
            else:
                quorum.add_failure(
                    index, UnavailableError(f"{self.keepers[member.address].name} is not answering")
                )
        if votes := quorum.wait_for_votes():
            return votes
        raise quorum.failure()

    def _consult(
        self,
        exchange: Exchange[Any, Any, Any, Vote],
        paths: _Endpoints,
        quorum: QuorumCollector[Any, Vote],
        index: int,
    ) -> None:
        address = quorum.committee.members[index].address
        try:
            quorum.add_vote(index, self._get_vote(exchange, paths, quorum, index))
        except Exception as error:
            quorum.add_failure(
                index, error if isinstance(error, VoxsealError) else UnavailableError("a keeper failed")
            )
            # The keeper may have logged a verification, which would hold one of the holder's slots until settled.
            if isinstance(exchange, CheckExchange) and (votes := quorum.wait_for_votes()):
                with suppress(VoxsealError):
                    self.keepers[address].call(endpoints.SETTLE, exchange.settlement(votes))
        finally:
            self._slots[address].release()

    def _get_vote(
        self,
        exchange: Exchange[Any, Any, Any, Vote],
        paths: _Endpoints,
        quorum: QuorumCollector[Any, Vote],
        index: int,
    ) -> Vote:
        address = quorum.committee.members[index].address
        keeper = self.keepers[address]

        # 1. The first round.
        answer = keeper.call(paths.first, exchange.requests[index])
        vote = exchange.early_vote(answer)

        # 2. The second starts once n-t keepers have answered. If a liar spoils it, it is tried with one more.
        if exchange.can_relay(answer):
            quorum.add_answer(index, answer)
            needed = quorum.committee.answers_needed
            while vote is None:
                answers, last = quorum.wait_for_answers(needed)
                try:
                    vote = keeper.call(paths.second, exchange.second_round(index, answers, last=last))
                except UndecodableError:
                    if last:
                        raise
                    needed = len(answers) + 1

        # 3. A vote counts only if this keeper signed it, for this exchange.
        if (
            vote
            and exchange.is_about_this(vote)
            and is_signed_by(address, vote.decision.digest(self._domain), vote.signature)
        ):
            return vote
        raise UnavailableError(f"{keeper.name} gave an invalid answer")
