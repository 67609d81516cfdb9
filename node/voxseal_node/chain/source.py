"""Checking that deployed bytecode is what the source in this package compiles to."""

import json
from importlib.resources import files
from pathlib import Path

import solcx
from solcx.exceptions import SolcError, SolcInstallationError, UnexpectedVersionError

from voxseal_errors import UnavailableError
from voxseal_node.chain.contracts import Contract
from voxseal_node.chain.ledger import Ledger
from voxseal_node.protocol.wire import from_hex


def matches_source(ledger: Ledger, solc: Path | None) -> dict[str, bool]:
    """For each contract. Without a compiler, py-solc-x downloads the version that the source names."""
    source = json.loads(files("voxseal_node.chain").joinpath("source.json").read_bytes())
    try:
        if solc is None:
            solcx.install_solc(source["solc"], show_progress=True)
        output = solcx.compile_standard(source["input"], solc_binary=solc, solc_version=source["solc"])
    except (OSError, SolcError, SolcInstallationError, UnexpectedVersionError) as error:
        raise UnavailableError(
            f"cannot get or run solc {source['solc']} ({type(error).__name__}); name one with --solc"
        ) from None
    matches = {}
    for contract in (member for member in vars(ledger).values() if isinstance(member, Contract)):
        name = contract.name
        compiled = output["contracts"][f"contracts/{name}.sol"][name]["evm"]["deployedBytecode"]
        deployed = bytearray(from_hex(ledger.rpc("eth_getCode", contract.address, "latest")))
        # The constructor writes each immutable wherever the code uses it. Every copy must be the same, or
        # a getter could show one address while the code calls another.
        uniform = True
        for uses in compiled["immutableReferences"].values():
            spans = [slice(use["start"], use["start"] + use["length"]) for use in uses]
            uniform &= len({bytes(deployed[span]) for span in spans}) == 1
            for span in spans:
                deployed[span] = bytes(len(deployed[span]))
        matches[name] = uniform and deployed == from_hex(compiled["object"])
    return matches
