"""Rounds of kill -9, each in the middle of an operation. The victim is then started again, and nothing else."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any

from testkit.faults.workload import RECOVERY_SECONDS, Workload
from testkit.processes import Process
from voxseal_errors import VoxsealError
from voxseal_node.verifier.replays import LEASE_SECONDS

OPERATIONS = ("enroll", "verify", "anchor", "erase")


def kill_rounds(workload: Workload, rounds: Iterable[int]) -> Counter[str]:
    """Returns how many kills landed during each operation."""
    kills: Counter[str] = Counter()
    for number in rounds:
        operation, replica = (
            OPERATIONS[number % len(OPERATIONS)],
            workload.random.randrange(len(workload.replicas)),
        )
        if operation == "anchor":
            kills[operation] += _kill_while_anchoring(workload)
        else:
            _kill_during(workload, operation, replica)
            kills[operation] += 1
        workload.expect_health(replica)
    return kills


def _kill_during(workload: Workload, operation: str, replica: int) -> None:
    rig, random = workload.rig, workload.random
    kinds = random.choice(rig.keepers), rig.verifiers[replica], random.choice(rig.kubos), rig.postgres
    (victim,) = random.choices([kind.process for kind in kinds], weights=(9, 5, 3, 3))
    # Most of an enrollment or an erase is spent waiting for a block, so early moments are favoured.
    delay = {"enroll": 2, "verify": 0.15, "erase": 1}[operation] * random.random() ** 2
    own = random.random() < 0.5
    while not _interrupt(workload, operation, replica, own, victim, delay):
        delay /= 2


def _interrupt(
    workload: Workload, operation: str, replica: int, own: bool, victim: Process, delay: float
) -> bool:
    """False if the operation was over before the kill was due."""
    person = workload.someone()
    actions: dict[str, Callable[[], object]] = {
        "enroll": partial(workload.enroll, replica),
        "verify": partial(workload.check, person, own=own, replica=replica),
        "erase": partial(workload.erase, person, replica),
    }
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(actions[operation])
        if interrupted := bool(wait([running], timeout=delay).not_done):
            victim.restart()
        with suppress(VoxsealError):
            running.result()
    if operation == "verify" and interrupted:
        person.busy_until = time.monotonic() + LEASE_SECONDS + 1
    if operation == "erase" and not person.withdrawn:
        workload.expect_recovery(actions["erase"])
    return interrupted


def _kill_while_anchoring(workload: Workload) -> bool:
    """Once a keeper has sealed a head: before its transaction is recorded, before it is sent, or just after."""
    rig, random = workload.rig, workload.random
    method, sent = random.choice(
        [("eth_estimateGas", False), ("eth_sendRawTransaction", False), ("eth_sendRawTransaction", True)]
    )
    keeper = random.choice(rig.keepers)
    victim = rig.postgres.process if random.random() < 0.2 else keeper.process
    once, killed = threading.Lock(), threading.Event()

    def strike(caller: str, request: dict[str, Any]) -> Any:
        due = (caller, request["method"]) == (keeper.folder.name, method) and once.acquire(blocking=False)
        reply = rig.proxy.forward(request) if sent or not due else None
        if due:
            victim.kill()
            killed.set()
        return reply

    with rig.proxy.answering(strike):
        killed.wait(RECOVERY_SECONDS)
    victim.start()
    return killed.is_set()
