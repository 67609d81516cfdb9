"""The steps of enrolling that are the same whoever keeps the key: a person's wallet, or a service."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from voxseal_node.holder.client import Client
from voxseal_node.holder.signers import Account
from voxseal_node.holder.terms import Terms
from voxseal_node.protocol.enrollment import Deal, Dealt
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Hash

Consents = Mapping[Address, tuple[Terms, int | None]]
"""For each verifier, the terms and their expiry, or None to last as long as the enrollment."""


class Established(NamedTuple):
    expiry: int
    anchored: MinedTransaction
    consented: list[MinedTransaction]


def require_possible(client: Client, relayer: Address, consents: Consents) -> None:
    """Before anyone listens, or anything is paid for."""
    client.ledger.require_licensed(client.network.model, relayer)
    for verifier, (terms, _) in consents.items():
        client.require_grantable(verifier, terms)


def establish(
    client: Client,
    account: Account,
    deal: Deal,
    dealt: Dealt,
    relayer: Address,
    consents: Consents,
    seconds: int,
) -> Established:
    """Anchor, then grant. Save the key and the enrollment's id first, so that it can always be erased."""
    expiry = client.now() + seconds
    anchored = client.anchor(account, deal, dealt, expiry, relayer)
    consented = [
        client.grant(account, deal.enrollment, verifier, terms, min(until or expiry, expiry))
        for verifier, (terms, until) in consents.items()
    ]
    return Established(expiry, anchored, consented)


def erase_if_anchored(
    client: Client, account: Callable[[], Account], enrollment: Hash, relayer: Address
) -> MinedTransaction | None:
    """The key is unlocked only if there is something to erase."""
    on_chain = client.ledger.enrollment(enrollment)
    if on_chain.holder == ZERO_ADDRESS or on_chain.erased:
        return None
    return client.erase(account(), enrollment, relayer)
