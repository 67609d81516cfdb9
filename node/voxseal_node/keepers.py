"""Talking to all the keepers of a committee at once."""

from collections.abc import Sequence
from functools import partial

from numpy.typing import ArrayLike

from voxseal_errors import NotAuthorisedError, UnavailableError, VoxsealError
from voxseal_node.network import Network
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.enrollment import Deal, Dealt, Manifest, seal_shares
from voxseal_node.protocol.wire import Address, Hash
from voxseal_node.protocol.withdrawals import MAX_QUERIED, WithdrawalQuery, Withdrawals, agreed
from voxseal_node.transport import endpoints
from voxseal_node.transport.endpoints import Endpoint, Reply, Request
from voxseal_node.transport.remote import Remote, gather


class Keepers:
    def __init__(self, network: Network, *, timeout: float) -> None:
        self._network = network
        self._remotes = {
            address: Remote(url, f"keeper {address[:10]}", timeout=timeout)
            for address, url in network.keepers.items()
        }

    def __getitem__(self, address: Address) -> Remote:
        return self._remotes[address]

    def ask_each(
        self, committee: Committee, endpoint: Endpoint[Request, Reply], messages: Sequence[Request]
    ) -> list[Reply | VoxsealError]:
        remotes = [self[member.address] for member in committee.members]
        return gather(
            [(r, partial(r.call, endpoint, message)) for r, message in zip(remotes, messages, strict=True)]
        )

    def require_each(
        self, committee: Committee, endpoint: Endpoint[Request, Reply], messages: Sequence[Request]
    ) -> list[Reply]:
        """For enrolling: one made while a keeper was down could not survive any other going down."""
        replies = []
        for reply in self.ask_each(committee, endpoint, messages):
            if isinstance(reply, UnavailableError):
                raise UnavailableError(f"enrolling needs every keeper: {reply}")
            if isinstance(reply, VoxsealError):
                raise reply
            replies.append(reply)
        return replies

    def require_most(
        self, committee: Committee, endpoint: Endpoint[Request, Reply], message: Request
    ) -> list[Reply]:
        """The replies of at least n-t keepers, of whom enough are honest to stop any check."""
        replies = self.ask_each(committee, endpoint, [message] * len(committee.members))
        errors = [reply for reply in replies if isinstance(reply, VoxsealError)]
        if len(replies) - len(errors) >= committee.answers_needed:
            return [reply for reply in replies if not isinstance(reply, VoxsealError)]
        refusals = [error for error in errors if isinstance(error, NotAuthorisedError)]
        if len(refusals) > committee.degree:
            raise refusals[0]
        raise UnavailableError(f"too few keepers answered: {errors[0]}")

    def withdrawals(self, committee: Committee, enrollments: Sequence[Hash]) -> dict[Hash, Withdrawals]:
        found = {}
        for start in range(0, len(enrollments), MAX_QUERIED):
            query = WithdrawalQuery(enrollments=tuple(enrollments[start : start + MAX_QUERIED]))
            reports = self.require_most(committee, endpoints.READ_WITHDRAWALS, query)
            for enrollment in query.enrollments:
                answers = [report.enrollments.get(enrollment, Withdrawals()) for report in reports]
                found[enrollment] = agreed(answers, committee.degree)
        return found

    def deal(self, template: ArrayLike, deal: Deal) -> Dealt:
        """The dealer's part of enrolling, whether the dealer is a wallet or a verifier."""
        committee, domain = self._network.committee(deal.committee), self._network.domain
        stored = self.require_each(
            committee, endpoints.DEPOSIT, seal_shares(template, deal, committee, domain)
        )
        fragments = tuple(reply.fragment for reply in stored)
        manifest = Manifest(
            chain_id=domain.chain_id, contract=domain.contract, deal=deal, fragments=fragments
        )
        return Dealt(manifest=manifest, ciphertexts=tuple(reply.ciphertext for reply in stored))

    def close(self) -> None:
        for remote in self._remotes.values():
            remote.close()
