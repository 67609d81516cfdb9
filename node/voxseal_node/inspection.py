"""Checking a network file against the chain, the published source and the running nodes."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from voxseal_errors import UnavailableError, VoxsealError
from voxseal_node.chain.access import AccessControl
from voxseal_node.chain.accounts import require_funds
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.source import matches_source
from voxseal_node.network import Network
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.wire import Address
from voxseal_node.transport.remote import Remote

_MISSED_ANCHORS = 3


class Result(NamedTuple):
    subject: str
    problem: str | None


def inspect_network(network: Network, ledger: Ledger, solc: Path | None, now: int) -> list[Result]:
    def attempt(subject: str, check: Callable[[], object]) -> Result:
        try:
            check()
        except VoxsealError as error:
            return Result(subject, str(error))
        return Result(subject, None)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda named: attempt(*named), _checks(network, ledger, solc, now)))


def _checks(
    network: Network, ledger: Ledger, solc: Path | None, now: int
) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "chain", AccessControl(ledger, network, lambda: now).require_fresh_head
    yield "bytecode", partial(_bytecode, ledger, solc)
    yield "model", partial(ledger.model_number, network.model.id)
    for committee in network.committees:
        yield (
            f"committee {committee.id}",
            partial(_committee, ledger, committee, committee is network.committees[-1]),
        )
    for member in network.committees[-1].members:
        yield f"keeper {member.address}", partial(_keeper, network, ledger, member.address, now)
    for card in network.verifiers:
        yield f"verifier {card.name}", partial(_verifier, ledger, card.address, card.url)


def _bytecode(ledger: Ledger, solc: Path | None) -> None:
    if differing := [name for name, same in matches_source(ledger, solc).items() if not same]:
        raise UnavailableError(f"not the published source: {', '.join(differing)}")
    if ledger.registries() != (ledger.nodes.address, ledger.models.address, ledger.licences.address):
        raise UnavailableError("Identities uses other registries than the network file names")


def _committee(ledger: Ledger, committee: Committee, current: bool) -> None:
    listed = committee.degree, tuple(member.address for member in committee.members)
    if ledger.committee(committee.id) != listed or any(
        ledger.keys_hash(member.address) != member.keys_hash for member in committee.members
    ):
        raise UnavailableError("its keepers or their keys are not those on chain")
    if current and not ledger.is_open(committee.id):
        raise UnavailableError("it is closed to new enrollments; get the current network file")


def _keeper(network: Network, ledger: Ledger, address: Address, now: int) -> None:
    _running(ledger, address, network.keepers[address])
    heads = ledger.heads(address, max(ledger.head_count(address) - 1, 0), 1)
    if heads and now - heads[0].time > _MISSED_ANCHORS * network.anchor_seconds + network.max_head_age:
        raise UnavailableError(f"it last anchored its log {now - heads[0].time} s ago")


def _verifier(ledger: Ledger, address: Address, url: str) -> None:
    _running(ledger, address, url)
    if not ledger.is_active(address):
        raise UnavailableError("it is suspended, or was never admitted")


def _running(ledger: Ledger, address: Address, url: str) -> None:
    with closing(Remote(url, url, timeout=10)) as remote:
        if remote.ready().address != address:
            raise UnavailableError(f"another node answers at {url}")
    require_funds(address, ledger.rpc)
