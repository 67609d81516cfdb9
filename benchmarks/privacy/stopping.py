"""A keeper reads each "no" from two honest keepers' last points, and the verifier stops there. On real keepers."""

from collections import Counter
from types import SimpleNamespace

from benchmarks.figure import Figure
from benchmarks.privacy import weakened
from benchmarks.privacy.exchanges import KEEPERS, any_probes, verify
from benchmarks.privacy.speakers import Speakers
from benchmarks.privacy.view import CURIOUS, View, value_at
from voxseal_errors import NotAuthorisedError
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.mpc.sharing import scale
from voxseal_node.protocol import group_keys, verification
from voxseal_node.protocol.enrollment import open_fragment
from voxseal_node.protocol.lockout import ATTEMPT_SLOTS, HOLD_SECONDS
from voxseal_node.protocol.seat import Seat

GIVE_UP = 30
_PUBLIC_ROUNDS = 4


def figures(speakers: Speakers, rig, driver) -> list[Figure]:
    template = speakers.templates[0]

    def measure() -> int:
        with any_probes():
            return _noes_read(rig, driver, driver.enroll(template / scale(len(template))), -template)

    # Each no costs two of the four honest keepers a failure.
    check = Figure("noes read by stopping, before the lock", measure(), at_most=2 * ATTEMPT_SLOTS)
    controls = {f"a last point is not a failure (stops at {GIVE_UP})": weakened.uncounted_last_point}
    return weakened.with_controls(check, measure, controls, at_least=GIVE_UP)


def _noes_read(rig, driver, holder, probe) -> int:
    """Each attempt takes the three honest keepers with the fewest failures, and two of them to the last round."""
    failures, read = Counter(dict.fromkeys(KEEPERS[1:], 0)), 0
    while read < GIVE_UP:
        requests = driver.requests(driver.checked_attempt(*holder), probe)
        exchange, locked = driver.converse(requests, []), 0
        for index in sorted(failures, key=failures.get):
            try:
                exchange.begin(requests, [index] if len(exchange.answers) < 3 else [])
            except NotAuthorisedError as refusal:
                locked += str(refusal).startswith("locked after")
        if locked > 1:
            break
        if len(exchange.answers) < 3:
            rig.advance(
                HOLD_SECONDS, jobs=False
            )  # Until the attempts that were left open give up their slots.
            continue
        pair = list(exchange.answers)[:2]
        if _read_result(rig, driver, exchange, requests[CURIOUS], pair) != 0:
            raise AssertionError("the keeper misread a no")
        failures.update(pair)
        read += 1
    return read


def _read_result(rig, driver, exchange, request, pair) -> int:
    """The curious keeper takes part with its own keys and share, and logs nothing."""
    keeper, enrollment = rig.keepers[CURIOUS], request.attempt.enrollment
    seat = Seat(driver.committee, keeper.context.key, keeper.keys, driver.domain)
    view = View(seat, group_keys.open_set(driver.key_sets()[CURIOUS], seat))
    with KeeperStore(keeper.context.database).tables() as tables:
        fragment = tables.fragments.find(enrollment)
    rounds = verify(
        request.check.digest(driver.domain),
        driver.client.ledger.access(enrollment, driver.key.address),
        seat,
        view.keys,
        open_fragment(fragment.ciphertext, keeper.vault.get(enrollment), fragment.deal),
        verification.probe_share(request, seat),
    )
    exchange.connections[CURIOUS], exchange.answers[CURIOUS] = SimpleNamespace(ask=rounds.send), next(rounds)
    for number in range(_PUBLIC_ROUNDS + 1):
        if number:
            exchange.step([CURIOUS, *pair] if number == _PUBLIC_ROUNDS else None)
        for sender, answer in exchange.answers.items():
            view.see(number, sender, answer)
    return value_at(view.rounds[-1]).item()
