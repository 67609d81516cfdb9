"""Auditing receipts: a holder's own, fetched from the keepers, and exported ones, as a third party."""

import os
from contextlib import closing
from datetime import datetime
from pathlib import Path

from voxseal._internal.keystore import Keyring, Record
from voxseal_node.audit.evidence import Evidence
from voxseal_node.audit.report import Report, check
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.rpc import Rpc
from voxseal_node.holder.client import Client
from voxseal_node.network import Url
from voxseal_node.protocol.wire import parse
from voxseal_node.storage import files


def audit_enrollments(records: list[Record], since: datetime | None, client: Client, keys: Keyring) -> Report:
    """Leaves out enrollments that were interrupted before they reached the chain."""
    holders = {
        record.enrollment: keys.account(record)
        for record in records
        if client.ledger.enrollment(record.enrollment).is_anchored
    }
    return client.audit(holders, max(0, int(since.timestamp())) if since else 0)


def check_receipts(file: str | os.PathLike[str], rpc: str) -> Report:
    """Check an exported audit with nothing but an Ethereum node.

    Anyone can deploy contracts, so compare the report's `contract` with the network that you trust.
    """
    evidence = files.read_message(Path(file), Evidence, "the receipts file")
    with closing(Rpc(parse(Url, rpc, "the Ethereum node's address"), chain_id=evidence.chain_id)) as node:
        return check(evidence, Ledger(node, evidence.contracts))
