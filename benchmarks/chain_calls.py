"""What the chain reads of one verification cost as raw JSON-RPC calls, beside web3.py as the peer.

Each figure is this process's CPU time against anvil, so it leaves out the node's own work and any waiting.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure
from testkit.programs import running_anvil
from voxseal_node.chain.accounts import Payer
from voxseal_node.chain.contracts import Contract, deployment
from voxseal_node.chain.rpc import Rpc
from voxseal_node.protocol.consent import SCOPE_VERIFY
from voxseal_node.protocol.signing import Key

CALLS, REPEATS = 200, 5
ACCESS_CALLS = 1 + 2 + 5
"""The wallet asks once, the verifier for the challenge and the check, and each of five keepers once."""

_IMPORTS = """
import time
from voxseal import Wallet
wallet = time.process_time()
import web3
print(wallet, time.process_time())
"""


def cpu_ms(read: Callable[[str], object]) -> float:
    """The median over REPEATS batches. Every call names a new enrollment, so that no encoding is cached."""
    enrollments = (f"{number:#066x}" for number in itertools.count())
    read(next(enrollments))
    batches = []
    for _ in range(REPEATS):
        started = time.process_time()
        for enrollment in itertools.islice(enrollments, CALLS):
            read(enrollment)
        batches.append((time.process_time() - started) / CALLS * 1000)
    return statistics.median(batches)


def import_ms() -> list[float]:
    """The CPU time of a new process that has imported the wallet, and of one that has web3.py as well."""
    runs = [subprocess.check_output([sys.executable, "-c", _IMPORTS]).split() for _ in range(REPEATS)]
    return [statistics.median(map(float, column)) * 1000 for column in zip(*runs, strict=True)]


def deploy_identities(rpc: Rpc, payer: Payer) -> Contract:
    def deploy(contract: str, *arguments: object) -> str:
        return payer.deploy(deployment(rpc, contract, *arguments))[0]

    registries = deploy("Nodes", payer.address), deploy("Models"), deploy("Licences")
    return Contract(rpc, "Identities", deploy("Identities", *registries))


def run() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, running_anvil(Path(folder)) as anvil:
        payer = Payer(anvil.rpc, Key(os.urandom(32)))
        anvil.fund(payer.address)
        identities = deploy_identities(anvil.rpc, payer)
        reads = identities.read_raw, identities.read
        access = [
            cpu_ms(lambda enrollment, read=read: read("accessTo", enrollment, payer.address, SCOPE_VERIFY))
            for read in reads
        ]
        enrollment = [cpu_ms(partial(read, "enrollmentAt")) for read in reads]
    return [
        Figure("accessTo, one call (ms of CPU)", *access),
        Figure(
            f"accessTo, a verification's {ACCESS_CALLS} calls (ms of CPU)",
            *(ACCESS_CALLS * ms for ms in access),
        ),
        Figure("enrollmentAt, which a wallet adds once keepers have changed (ms of CPU)", *enrollment),
        Figure("importing a wallet (ms of CPU)", *import_ms()),
    ]
