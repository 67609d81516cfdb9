"""The limit on refused requests, at a verifier that allows three a minute."""

from contextlib import closing

import httpx
import pytest

from testkit.driver import random_hash, unit_vector
from testkit.embedded import Clock
from testkit.environment import HTTP_SECONDS
from voxseal_errors import TooManyRequestsError
from voxseal_node.apps.assembly import VerifierWithApps
from voxseal_node.folder import VerifierSettings, create, read
from voxseal_node.transport.server import ListenOptions, serving
from voxseal_node.transport.throttle import FailureThrottle


@pytest.fixture(scope="module")
def strict(embedded, campplus, tmp_path_factory):
    folder, transport = tmp_path_factory.mktemp("strict"), ListenOptions(proxy="127.0.0.1")
    settings = read(embedded.home / "embedded" / "verifier", VerifierSettings)
    create(folder, settings := settings.model_copy(update={"failures_per_minute": 3}))
    verifier = VerifierWithApps(folder, settings, embedded.network, campplus, None, embedded.clock)
    with closing(verifier), transport.bind() as listener, serving(verifier.app, listener, transport):
        yield verifier, f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def post(strict):
    def send(address, path, message, **headers):
        headers |= {"x-forwarded-for": address}
        return httpx.post(
            strict[1] + path, json=message, headers=headers, trust_env=False, timeout=HTTP_SECONDS
        )

    return send


def test_a_stranger_uses_up_only_their_own_allowance_and_successes_use_none(post, driver):
    asking = {"enrollment": driver.enroll(unit_vector(1))[1]}
    paths = ["verifications", "relay/erase", "credential-offers", "relay/enroll"]
    assert [post("2001:db8::1", f"/v1/{path}", {}).status_code for path in paths] == [422, 422, 422, 429]

    refused = post("2001:db8::2", "/v1/challenges", asking, origin="https://wallet.example")
    assert refused.json()["error"] == "too-many-requests"
    assert refused.headers["access-control-allow-origin"] == "*"
    assert post("2001:db8::1", "/web/sign-out", {}).status_code == 403
    assert [post("192.0.2.1", "/v1/challenges", asking).status_code for _ in range(5)] == [200] * 5


def test_a_wrong_api_key_counts_but_the_mistakes_of_a_services_callers_do_not(post, strict):
    def statuses(key):
        message, bearer = {"customer": "nobody"}, {"authorization": f"Bearer {key}"}
        return [post("192.0.2.2", "/v1/customers/audit", message, **bearer).status_code for _ in range(4)]

    assert statuses(strict[0].api_keys.add(random_hash())) == [403] * 4
    assert statuses("guess") == [403, 403, 403, 429]


def test_an_outage_does_not_count_and_the_next_minute_starts_afresh():
    failures = FailureThrottle("/v1/", 1, clock := Clock())
    scope = {"method": "POST", "path": "/v1/verifications", "client": ("192.0.2.3", 1)}
    failures.count(scope, 503)
    failures.require_allowed(scope)
    failures.count(scope, 403)
    with pytest.raises(TooManyRequestsError):
        failures.require_allowed(scope)
    clock.now += 60
    failures.require_allowed(scope)
