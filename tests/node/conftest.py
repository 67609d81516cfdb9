import pytest

from testkit.simulator import Simulator


@pytest.fixture(scope="session")
def five():
    return Simulator()


@pytest.fixture(scope="session")
def nine():
    return Simulator(9, 2)
