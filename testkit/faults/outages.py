"""Faults in one operator's machines: Kubo, a keeper, a database, a clock, a backup."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from testkit.faults.people import People, Person
from testkit.insiders import FREE_SPEECH
from testkit.operators import Node
from voxseal_errors import UnavailableError, VoxsealError
from voxseal_node.protocol.lockout import PLACES

_HOURLY_LIMIT = 3


def kubo_down(people: People) -> None:
    person = people.someone()
    with people.random.choice(people.rig.kubos).process.down():
        people.expect_service(person)
        _expect_failure(people, people.enroll)


def missing_block(people: People) -> None:
    rig, person = people.rig, people.enroll()
    place = people.random.randrange(len(rig.keepers))
    cid = rig.fragment_of(person.enrollment, place)
    rig.connect_kubos()
    rig.kubos[place].blocks.remove(cid)
    people.expect_service(person)
    people.expect_recovery(lambda: rig.kubos[place].stored(cid))


def hung_keeper(people: People) -> None:
    person = people.someone()
    with people.random.choice(people.rig.keepers).process.paused():
        people.expect_service(person)


def failing_writes(people: People) -> None:
    rig, person = people.rig, people.enroll()
    first, second = people.random.sample([keeper for keeper in rig.keepers if keeper.settings.database], 2)
    with rig.failing_writes(first, "attempts"):
        people.expect_service(person)
        with rig.failing_writes(second, "attempts"):
            # A keeper that cannot log an attempt must not answer it, and three answers decide nothing.
            people.wrong["answers"] += people.check(person) is not None
    for node, table in ((first, "fragments"), (rig.verifiers[0], "transactions")):
        with rig.failing_writes(node, table):
            _expect_failure(people, people.enroll)


def clock_skew(people: People) -> None:
    rig, person = people.rig, people.enroll()
    fast, slow = people.random.sample(rig.keepers, 2)
    with ExitStack() as stack:
        _skew(people, stack, fast, 86_400)
        _skew(people, stack, rig.verifiers[1], 86_400)
        people.expect_service(person)
        people.wrong["answers"] += people.check(person, replica=1) is not None
        _skew(people, stack, slow, -3600)
        people.wrong["answers"] += max(0, people.keepers_accepting(person)[0] - (len(rig.keepers) - 2))
    anchored = people.ledger.head_count(fast.address)
    people.expect_recovery(lambda: people.ledger.head_count(fast.address) > anchored + 1)


def old_backup(people: People) -> None:
    rig, erased = people.rig, people.someone()
    keeper = people.random.choice(rig.keepers)
    backup = rig.back_up(keeper)
    people.erase(erased)
    newcomer = people.enroll()
    people.expect_service(newcomer)
    people.expect_recovery(lambda: not rig.keys_of(erased.enrollment))
    people.declared_lost |= rig.restore(keeper, backup, on_postgres=bool(keeper.settings.database))
    people.expect_refusal(erased)
    people.expect_service(newcomer)


def parallel_attempts(people: People) -> None:
    guessed, flooded = people.enroll(), people.enroll(terms=replace(FREE_SPEECH, hourly_limit=_HOURLY_LIMIT))
    people.wrong["lockout"] += max(0, _race(people, guessed, own=False) - PLACES)
    people.wrong["rate"] += max(0, _race(people, flooded, own=True) - _HOURLY_LIMIT)
    with ThreadPoolExecutor(2) as pool:  # They can no longer be served, which is not a loss.
        list(pool.map(people.erase, (guessed, flooded)))


def _race(people: People, person: Person, *, own: bool) -> int:
    """How many verdicts come of sending nearly every recording at once, through both replicas."""
    replicas = [number % len(people.replicas) for number in range(len(person.recordings[own]) - 1)]
    with ThreadPoolExecutor(len(replicas)) as pool:
        return len([*filter(None, pool.map(lambda r: people.check(person, own=own, replica=r), replicas))])


def _expect_failure(people: People, operation: Callable[[], object]) -> None:
    try:
        operation()
    except UnavailableError:
        return
    people.wrong["answers"] += 1


def _skew(people: People, stack: ExitStack, node: Node, seconds: int) -> None:
    stack.callback(node.process.restart)
    node.process.restart(skew=seconds, wait=False)
    people.expect_recovery(partial(_blames_the_clock, node))


def _blames_the_clock(node: Node) -> bool:
    try:
        node.remote.ready()
    except VoxsealError as error:
        return "clock" in str(error)
    return False
