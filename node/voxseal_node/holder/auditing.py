"""A holder's audit, for a wallet and for a verifier that holds a customer's key."""

from collections.abc import Mapping
from functools import partial

from voxseal_node.audit import report
from voxseal_node.audit.evidence import Evidence, fetch_holder_receipts
from voxseal_node.holder.client import Client
from voxseal_node.holder.signers import Account
from voxseal_node.protocol.wire import Hash


def audit(client: Client, holders: Mapping[Hash, Account], since: int) -> report.Report:
    """Every check of, and search for, each of these enrollments, checked against the chain."""
    ask = partial(fetch_holder_receipts, client.network, client.ledger, client.keepers, since=since)
    inquiries = [i for enrollment, account in holders.items() for i in ask(account.sign, enrollment)]
    return report.check(Evidence.of(client.network, inquiries), client.ledger)
