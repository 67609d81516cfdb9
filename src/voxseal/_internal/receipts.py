"""Checking someone's exported receipts as a third party, with nothing but an Ethereum node."""

import os
from contextlib import closing
from pathlib import Path

from voxseal_node.audit.evidence import Evidence
from voxseal_node.audit.report import Report, check
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.rpc import Rpc
from voxseal_node.network import Url
from voxseal_node.protocol.wire import parse
from voxseal_node.storage import files


def check_receipts(file: str | os.PathLike[str], rpc: str) -> Report:
    """Anyone can deploy contracts, so compare the report's `contract` with the network that you trust."""
    evidence = files.read_message(Path(file), Evidence, "the receipts file")
    with closing(Rpc(parse(Url, rpc, "the Ethereum node's address"), chain_id=evidence.chain_id)) as node:
        return check(evidence, Ledger(node, evidence.contracts))
