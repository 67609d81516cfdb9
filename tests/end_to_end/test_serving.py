"""Keepers and verifiers as an operator runs them: replicas, TLS, proxies, metrics, logs and shutdown."""

import json
import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from testkit.certificates import self_signed
from testkit.driver import FREE_SPEECH, unit_vector
from testkit.environment import HTTP_SECONDS
from testkit.operators import Node
from testkit.processes import eventually
from voxseal_biometrics import audio
from voxseal_errors import ChallengeError, NotAuthorisedError, VoxsealError
from voxseal_node.protocol.lockout import ATTEMPT_SLOTS
from voxseal_node.protocol.signin import ChallengeRequest, Verdict
from voxseal_node.protocol.wire import ZERO_HASH
from voxseal_node.transport import endpoints


def at_once(calls):
    """Each call's result, or its error."""

    def outcome(call):
        try:
            return call()
        except VoxsealError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))


def test_a_challenge_from_one_replica_is_spent_once_across_all(cluster, driver, alice, campplus):
    account, enrollment = driver.enroll(campplus.template(alice.enrollment))
    challenge = cluster.verifiers[0].remote.call(endpoints.CHALLENGE, ChallengeRequest(enrollment=enrollment))

    def spend(replica, clip):
        verifier, recording = driver.key.address, audio.to_bytes(clip)
        request = driver.client.attempt(
            lambda: account, enrollment, verifier, recording, challenge.id, ZERO_HASH
        )
        return lambda: replica.remote.call(endpoints.VERIFY, request)

    results = at_once([spend(cluster.verifiers[n % 2], clip) for n, clip in enumerate(alice.probes[:4])])
    assert sorted(type(result).__name__ for result in results) == [
        *[ChallengeError.__name__] * 3,
        Verdict.__name__,
    ]


@pytest.mark.parametrize(
    ("hourly_limit", "admitted"), [(300, ATTEMPT_SLOTS), (3, 3)], ids=["lockout", "rate limit"]
)
def test_parallel_attempts_get_no_more_places_on_postgresql(cluster, driver, hourly_limit, admitted):
    account, enrollment = driver.enroll(unit_vector(1), FREE_SPEECH.changed(hourly_limit=hourly_limit))
    assert cluster.keepers[0].settings.database.startswith("postgresql")
    attempts = [
        driver.requests(driver.checked_attempt(account, enrollment), unit_vector(seed))
        for seed in range(2, 26)
    ]

    results = at_once([lambda requests=requests: driver.converse(requests, [0]) for requests in attempts])

    assert sum(isinstance(result, NotAuthorisedError) for result in results) == len(attempts) - admitted
    logged = cluster.keepers[0].rows("SELECT number FROM attempts WHERE enrollment = :id", id=enrollment)
    assert sorted(row.number for row in logged) == list(range(1, admitted + 1))


def test_metrics_count_a_check_and_logs_are_json_that_tell_nothing_about_it(cluster, driver):
    keeper = cluster.keepers[0]
    account, enrollment = driver.enroll(unit_vector(1))
    before = keeper.metrics()
    driver.check(account, enrollment, unit_vector(2))
    with socket.create_connection(("127.0.0.1", keeper.port)) as connection:
        connection.sendall(f"not HTTP {enrollment}\r\n\r\n".encode())
        assert b"400" in connection.recv(1000)

    counted = eventually(lambda: keeper.metrics() - before)
    assert counted["voxseal_outcomes_total", "rejected"] == 1
    assert counted["voxseal_request_seconds_count", "SignedCheck", "200"] == 1
    assert keeper.remote.send("GET", "/metrics")[0] == 404, "metrics show when people sign in"

    text = "".join(node.process.log.read_text() for node in cluster.nodes)
    assert {"started", "request", "library"} <= {json.loads(line)["event"] for line in text.splitlines()}
    secrets = [*(node.settings.secret for node in cluster.nodes), *cluster.keys_of(enrollment)]
    private = [enrollment[2:], account.address[2:], "postgresql://", *(secret.hex() for secret in secrets)]
    assert [value for value in private if value in text] == []


def test_a_node_that_has_lost_its_database_is_alive_but_not_ready(cluster):
    remote = cluster.keepers[0].remote
    with cluster.postgres.process.down():
        eventually(lambda: remote.send("GET", "/readyz")[0] == 503)
        assert remote.send("GET", "/healthz")[0] == 200
    eventually(lambda: all(node.remote.send("GET", "/readyz")[0] == 200 for node in cluster.nodes))


def test_on_sigterm_a_request_in_progress_is_finished(cluster, driver):
    replica, rpc, relayer = cluster.verifiers[0], cluster.anvil.rpc, driver.key.address
    sent = rpc.transaction_count(relayer, "pending")
    with ThreadPoolExecutor(2) as pool:
        with cluster.stalled():
            enrolling = pool.submit(driver.enroll, unit_vector(1), terms=None)
            eventually(lambda: rpc.transaction_count(relayer, "pending") > sent)
            stopping = pool.submit(replica.process.stop)
            eventually(lambda: not answers_on(replica.port))
            assert replica.process.running
        assert stopping.result() == 0
        last = json.loads(replica.process.log.read_text().splitlines()[-1])
        replica.process.start()
        assert last["event"] == "stopped" and driver.client.is_live(enrolling.result()[1])


def answers_on(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def test_a_replica_serves_tls(cluster, tmp_path):
    certificate, key = self_signed(tmp_path)
    options = ["--tls-certificate", certificate, "--tls-key", key]
    replica = Node(
        cluster.terminal, "verifier", cluster.home / "verifier", cluster.network_file, "tls", options
    )
    replica.process.start(wait=False)
    try:
        eventually(lambda: "ready" in replica.process.output or not replica.process.running)
        trusting = ssl.create_default_context(cafile=certificate)
        reply = httpx.get(
            f"https://127.0.0.1:{replica.port}/readyz", verify=trusting, trust_env=False, timeout=HTTP_SECONDS
        )
        assert reply.json() == {"address": replica.address}
        with pytest.raises(VoxsealError):
            replica.remote.ready()
    finally:
        replica.process.kill()


def test_plain_http_is_refused_off_loopback_and_for_an_https_address(cluster, tmp_path):
    run, folder = cluster.terminal.run, shutil.copytree(cluster.home / "verifier", tmp_path / "replica")
    serve = ["verifier", "serve", folder, "--network", cluster.network_file, "--port", 0]
    refusals = {
        "plain HTTP is refused": run(*serve, "--host", "0.0.0.0"),
        "IP address or network": run(*serve, "--behind-proxy", "*"),
        "only on loopback": run("keeper", "init", tmp_path / "keeper", "--url", "http://keeper.example"),
    }
    settings = json.loads((folder / "node.json").read_text())
    (folder / "node.json").write_text(json.dumps(settings | {"url": "https://verifier.example"}))
    refusals["or --behind-proxy"] = run(*serve)
    assert all(done.status == 2 and words in done.told for words, done in refusals.items()), refusals
