"""A network of its own, because these tests fill its gallery and move its clock by days."""

from contextlib import closing

import pytest

from testkit.driver import unit_vector
from testkit.embedded import embedded_rig
from testkit.faulty_keepers import FaultyKeepers
from voxseal_node.verifier import exchange, rounds


@pytest.fixture(scope="session")
def faulty_rig(tmp_path_factory, campplus):
    with embedded_rig(tmp_path_factory.mktemp("rounds"), campplus) as rig:
        yield rig


@pytest.fixture
def keepers(faulty_rig, monkeypatch):
    """With no time limit that a slow machine could reach, or that could hide a wait for a hung keeper."""
    for module, name in (
        (exchange, "KEEPER_SECONDS"),
        (exchange, "CATCH_UP_SECONDS"),
        (rounds, "KEEPER_SECONDS"),
        (rounds, "CHECK_SECONDS"),
    ):
        monkeypatch.setattr(module, name, 100)
    with closing(FaultyKeepers(faulty_rig)) as faulty:
        yield faulty


@pytest.fixture
def holder(keepers):
    return keepers.driver.enroll(unit_vector(1))
