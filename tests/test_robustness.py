"""A short, seeded form of the robustness benchmark. Nothing here is judged by its time."""

import re

import pytest

from testkit.fuzzing import to_keepers
from testkit.fuzzing.limits import LIMITS, try_limit
from testkit.fuzzing.messages import fuzz_endpoint, targets
from testkit.fuzzing.parsers import PARSERS, fuzz_parser
from testkit.fuzzing.scene import KEEPER, VERIFIER, staged
from testkit.fuzzing.sign_ins import fuzz_sign_in
from testkit.fuzzing.specs import fuzz_spec
from voxseal_node.transport import endpoints

SEED = 2
HEAVY = "deals|grant|appoint|relay/erase|renew|offers|customers/(enroll|verify|identify|audit|erase)"
"""Endpoints whose valid requests take too long to make here."""
LIGHT_LIMITS = ("a recording's channels", "bytes to a keeper", "a deal's deadline", "an attempt's expiry")


@pytest.fixture(scope="module")
def scene(tmp_path_factory, campplus):
    """A network of its own, as its clock jumps by days and its gallery fills."""
    with staged(tmp_path_factory.mktemp("robustness"), campplus) as scene:
        yield scene


def faults(tally):
    assert tally.cases
    return [(kind, place) for kind, place in tally.faults if kind != "slow"]


def test_every_endpoint_that_takes_a_message_is_fuzzed(scene):
    for prefix, spec in scene.specs.items():
        taking = {
            path for path, operations in spec["paths"].items() if "requestBody" in operations.get("post", {})
        }
        assert taking == {endpoint.path for own, endpoint, _ in targets() if own == prefix}


@pytest.mark.parametrize(
    ("prefix", "paths"), [(KEEPER, "deposits"), (VERIFIER, "token|userinfo|credentials$|status")]
)
def test_generated_requests_get_the_replies_that_the_spec_describes(scene, prefix, paths):
    assert not faults(fuzz_spec(scene, prefix, 2, SEED, only=paths))


@pytest.mark.parametrize(
    "target", [t for t in targets() if not re.search(HEAVY, t[1].path)], ids=lambda target: target[1].path
)
def test_a_changed_request_is_answered_clearly_and_changes_nothing_if_refused(scene, target):
    assert not faults(fuzz_endpoint(scene, target, 4 if target[0] == KEEPER else 2, SEED))


def test_a_changed_and_signed_proof_of_a_key_never_crashes_the_issuer(scene):
    assert not faults(fuzz_sign_in(scene, "/credentials", 3, SEED))


@pytest.mark.parametrize("parser", [name for name in PARSERS if name not in ("recipes", "stored systems")])
def test_a_parser_raises_only_our_own_errors(scene, parser):
    """Those two are left to the benchmark, because they import torch."""
    assert not faults(fuzz_parser(scene, parser, 25, SEED))


@pytest.mark.parametrize("name", LIGHT_LIMITS)
def test_a_limit_admits_what_is_inside_and_names_itself_beyond(scene, name):
    (limit,) = (limit for limit in LIMITS if limit.name == name)
    assert not faults(try_limit(scene, limit))


def test_a_crash_and_a_write_before_a_refusal_are_both_noticed(scene, monkeypatch):
    def careless(*_):
        scene.rig.keepers[0].blocks.pin(b"left behind")
        raise KeyError

    monkeypatch.setattr("voxseal_node.protocol.enrollment.make_fragment", careless)
    tally = fuzz_endpoint(scene, (KEEPER, endpoints.DEPOSIT, to_keepers.deposit), 10, SEED)
    assert {kind for kind, _ in tally.faults} == {"500", "crash", "changed state", "valid refused"}
