"""Checking someone's exported receipts as a third party, with nothing but an Ethereum node."""

import os
from contextlib import closing
from pathlib import Path

from node import files
from node.audit.evidence import Evidence
from node.audit.report import Report, check
from node.chain.ledger import Ledger
from node.chain.rpc import Rpc
from node.network import Url
from node.protocol.wire import parse


def check_receipts(file: str | os.PathLike[str], rpc: str) -> Report:
    """Anyone can deploy contracts, so compare the report's `contract` with the network that you trust."""
    evidence = files.read_message(Path(file), Evidence, "the receipts file")
    with closing(Rpc(parse(Url, rpc, "the Ethereum node's address"), chain_id=evidence.chain_id)) as node:
        return check(evidence, Ledger(node, evidence.contracts))
