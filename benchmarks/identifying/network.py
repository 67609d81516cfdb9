"""Whole searches on the separate network, beside 1:1 verifications of the same clips, as the gallery grows."""

import statistics
import time
from contextlib import closing, suppress

import psutil

from benchmarks.crowd import Crowd
from benchmarks.figure import Figure
from benchmarks.identifying.bulk import add_members
from testkit.driver import FINDABLE, unit_vector
from testkit.processes import eventually
from voxseal_errors import UnavailableError
from voxseal_node.apps.customers.messages import IDENTIFY, IdentifyRequest, ServiceClient
from voxseal_node.mpc import sharing
from voxseal_node.transport import endpoints
from voxseal_node.verifier.rounds import Rounds

SIZES, TARGET_SIZE, ROUNDS = (1000, 10_000, 100_000, 1_000_000), 100_000, 30
_SETTLE_SECONDS = 0.3
"""For the keepers that a result does not wait for."""


def beside_verifications(crowd, caller, members):
    searches, checks = [], []
    for _ in range(ROUNDS):
        holder, clip = crowd.unused.get_nowait()
        started = time.perf_counter()
        assert caller.call(IDENTIFY, IdentifyRequest(audio=clip)).members == members
        searches.append(1000 * (time.perf_counter() - started))
        time.sleep(_SETTLE_SECONDS)
        checks.append(crowd.sign_in(holder, clip)[0])
        time.sleep(_SETTLE_SECONDS / 3)
    return statistics.median(searches), statistics.median(checks)


def metered_search(driver, probe):
    """Whom the keepers name, and the bytes in the bodies of all their requests and replies."""
    sizes = []

    def metered(send):
        def call(*where, **request):
            status, body = send(*where, **request)
            sizes.append(len(request["content"]) + len(body))
            return status, body

        return call

    with closing(Rounds(driver.network, max_checks=1)) as rounds:
        for keeper in (rounds.keepers[member.address] for member in driver.committee.members):
            keeper.send = metered(keeper.send)
        signed = rounds.search(driver.committee, driver.search_requests(probe))
    return signed[0].decision.enrollment, sum(sizes)


def start(rig, driver, place, probe):
    """Seconds until the keeper verifies, and until it searches."""

    def scans():
        with suppress(UnavailableError):
            return driver.keeper(place).call(endpoints.SCAN, driver.search_requests(probe)[place])

    started = time.perf_counter()
    rig.keepers[place].process.start()
    ready = time.perf_counter() - started
    eventually(scans, seconds=900)
    return ready, time.perf_counter() - started


def figures(rig, sizes=SIZES):
    crowd, rows = Crowd(rig), []
    driver, model = crowd.driver, crowd.model
    crowd.enroll(48)
    planted = unit_vector(0, model.dimension)
    _, wanted = driver.enroll(planted, FINDABLE, witnessed=True)
    for template, _ in crowd.speakers:
        driver.enroll(template, FINDABLE, witnessed=True)
    members, wrong = 1 + len(crowd.speakers), metered_search(driver, planted)[0] != wanted
    key = rig.terminal.succeed("api-keys", "add", "bench", "--folder", rig.verifiers[0].folder)["key"]
    rig.verifiers[1].process.stop()
    for size in sizes:
        for keeper in rig.keepers:
            keeper.process.stop()
        add_members(rig, driver, size - members, sharing.round_threshold(model.threshold, model.dimension))
        members = size
        for keeper in rig.keepers[1:]:
            keeper.process.start(wait=False)
        for place in range(1, 5):
            start(rig, driver, place, planted)
        wrong += metered_search(driver, planted)[0] != wanted
        ready, loaded = start(rig, driver, 0, planted)
        found, wire = metered_search(driver, planted)
        wrong += found != wanted
        with closing(ServiceClient(rig.verifiers[0].url, key)) as caller:
            search, check = beside_verifications(crowd, caller, size)
        limit = 3 * check if size == TARGET_SIZE else None
        memory = psutil.Process(rig.keepers[0].process.pid).memory_info().rss
        rows += [
            Figure(
                f"{size:,}, nearly all synthetic: a search (ms; peer: a verification)", search, check, limit
            ),
            Figure(f"{size:,}: between the verifier and its keepers (MB)", wire / 1e6),
            Figure(f"{size:,}: a keeper's restart, until it verifies (s)", ready),
            Figure(f"{size:,}: a keeper's restart, until it searches (s)", loaded),
            Figure(f"{size:,}: a keeper's whole process (GB)", memory / 1e9),
        ]
    return [
        *rows,
        Figure("wrong answers for one member, with five keepers and with one down", wrong, at_most=0),
    ]
