"""What remains: a dishonest verifier, alone, learns up to a bit of a template from each logged answer."""

from itertools import islice

import numpy as np

from benchmarks.figure import Figure
from benchmarks.privacy.belief import Belief
from benchmarks.privacy.exchanges import any_probes
from benchmarks.privacy.speakers import Speakers, cosines, median_cosine
from benchmarks.privacy.view import signed
from testkit.driver import FINDABLE
from voxseal_node.holder.terms import DEFAULT_HOURLY_LIMIT, MAX_HOURLY_LIMIT
from voxseal_node.mpc.sharing import scale
from voxseal_node.protocol import lockout

HOLDERS = 10
ATTEMPTS = (20, 50, 200, 400, 600)
CLOSE = 0.9
SEARCHES = 200


def figures(speakers: Speakers, rig, driver) -> list[Figure]:
    def plainly(template):
        return lambda probe: signed(probe @ template) >= speakers.threshold

    templates = speakers.templates[:HOLDERS]
    runs = np.array([list(islice(_guesses(speakers, own, plainly(own)), ATTEMPTS[-1])) for own in templates])
    closeness = np.median(runs[..., 1], axis=0)
    needed = 1 + int(np.flatnonzero(closeness >= CLOSE)[0])
    answers = runs[:, :needed, 0]

    def after(count: int) -> Figure:
        return Figure(f"  after {count} answers", closeness[count - 1])

    def hours(limit: int) -> Figure:
        spans = [_hours(own, limit) for own in answers]
        return Figure(f"  hours that takes, under the lock and {limit} an hour", np.median(spans))

    return [
        Figure("one recording: cosine to templates", median_cosine(speakers.probes[:HOLDERS, 0], templates)),
        Figure(
            "verifier alone: cosine before any answer",
            median_cosine(speakers.strangers.mean(axis=0), templates),
        ),
        *map(after, ATTEMPTS),
        Figure(
            f"  after {SEARCHES} searches, unsigned and with no wait", _by_searching(speakers, rig, driver)
        ),
        Figure(f"answers until the cosine is {CLOSE}", needed),
        Figure("  of which yes, %", 100 * answers.mean()),
        *map(hours, (DEFAULT_HOURLY_LIMIT, MAX_HOURLY_LIMIT)),
    ]


def _guesses(speakers: Speakers, template, ask):
    """Each answer, and the cosine to the template after it."""
    belief = Belief(speakers.strangers, speakers.threshold)
    while True:
        accepted = ask(probe := belief.probe())
        belief.learn(probe, accepted)
        yield accepted, cosines(belief.mean, template)


def _hours(answers, hourly_limit: int) -> float:
    """If every attempt is made as soon as a keeper would allow it, and takes no time."""
    times, failures = [], 0
    for accepted in answers:
        now = times[-1] if times else 0
        now += lockout.locked_seconds(lockout.History(failures, now, 0, 0), now)
        if len(times) >= hourly_limit:
            now = max(now, times[-hourly_limit] + lockout.RATE_SECONDS)
        times.append(now)
        failures = 0 if accepted else failures + 1
    return times[-1] / 3600


def _by_searching(speakers: Speakers, rig, driver) -> float:
    """On real keepers, whose clock stands still, in a gallery of one."""
    template = speakers.templates[0]
    _, enrollment = driver.enroll(template / scale(len(template)), FINDABLE, witnessed=True)
    access = driver.client.ledger.search_access(driver.key.address, rig.network.model.id)

    def search(probe) -> bool:
        with any_probes():
            requests = driver.search_requests(probe, access)
        return rig.verifier.rounds.search(driver.committee, requests)[0].decision.enrollment == enrollment

    *_, (_, cosine) = islice(_guesses(speakers, template, search), SEARCHES)
    return float(cosine)
