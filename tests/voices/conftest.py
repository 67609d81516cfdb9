import itertools

import pytest

from tests.voices.gateway import gateway_to
from tests.voices.network import hearing_noise, two_services
from tests.voices.wallets import python_storage, running_node
from tests.voices.world import World


@pytest.fixture(scope="package")
def surroundings(tmp_path_factory):
    with (
        two_services(tmp_path_factory.mktemp("voices")) as rig,
        gateway_to(rig.network) as gateway,
        running_node() as node,
    ):
        yield rig, gateway, node


@pytest.fixture
def new_world(surroundings, tmp_path):
    """Every world has new people and new devices, on the one network."""
    numbers = itertools.count()

    def new(client, keys):
        (folder := tmp_path / str(next(numbers))).mkdir()
        return World(*surroundings, folder, client, keys)

    with hearing_noise(), python_storage():
        yield new
