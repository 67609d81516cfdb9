"""What the real network loses, or gets wrong, while its processes are killed and its machines misbehave.

The seed fixes each victim and each moment of a kill; the scheduler decides what that moment interrupts. anvil
is never killed, because its chain would not survive: nodes lose it at a proxy instead.
"""

import sys

from tqdm import tqdm

from testkit.faults import chain, outages
from testkit.faults.kills import OPERATIONS, kill_rounds
from testkit.faults.people import RECOVERY_SECONDS, People
from testkit.faults.reckoning import reckon
from testkit.figure import Figure
from testkit.separate import SeparateRig
from voxseal_biometrics.model import Model

SEED = 1
FAULTS = (
    outages.missing_block,
    outages.kubo_down,
    outages.hung_keeper,
    outages.failing_writes,
    chain.node_down,
    chain.reorg_over_consent,
    chain.reorg_over_erase,
    chain.node_stale,
    outages.clock_skew,
    outages.old_backup,
    outages.parallel_attempts,
)
_MUST_BE_NONE = {
    "enrollments": "acknowledged enrollments lost",
    "fragments": "fragments lost, other than those that a restore listed",
    "receipts": "acknowledged receipts lost, changed or not proved",
    "accepts": "wrong accepts",
    "rejects": "wrong rejects",
    "answers": "answers that should have been refusals",
    "revived": "erased voices revived",
    "service": "faults of one operator that interrupted service",
    "recoveries": f"recoveries that did not happen by themselves in {RECOVERY_SECONDS} s",
    "lockout": "parallel guesses beyond the lockout",
    "rate": "parallel attempts beyond the rate limit",
    "accusations": "honest keepers accused by an audit",
    "reverted": "transactions that reverted",
    "bugs": "unexpected exceptions in the nodes' logs",
}


def measure(rig: SeparateRig, model: Model, rounds: int) -> list[Figure]:
    people, start = People(rig, model, SEED), rig.anvil.rpc.block("latest")
    kills = kill_rounds(people, tqdm(range(rounds), "kill -9", disable=not sys.stderr.isatty()))
    for fault in FAULTS:
        before = people.wrong.copy()
        fault(people)
        people.expect_health()
        print(fault.__name__.replace("_", " "), dict(people.wrong - before) or "ok", file=sys.stderr)
    counts = reckon(people, start.time, start.number) + people.wrong
    everyone = people.live + people.erased
    return [
        Figure("rounds of kill -9", kills.total(), at_least=rounds),
        *(Figure(f"  during {operation}", kills[operation]) for operation in OPERATIONS),
        Figure("other faults", len(FAULTS)),
        Figure("enrollments acknowledged", len(everyone)),
        Figure("erases acknowledged", len(people.erased)),
        Figure("verdicts acknowledged", sum(len(person.receipts) for person in everyone)),
        *(Figure(name, counts[kind], at_most=0) for kind, name in _MUST_BE_NONE.items()),
        Figure("longest wait for a recovery (s)", people.slowest_recovery),
    ]
