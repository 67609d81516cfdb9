from functools import partial

import pytest

from testkit.customer import Customer
from testkit.driver import random_hash


@pytest.fixture
def api_key(rig):
    return rig.verifier.api_keys.add(random_hash())


@pytest.fixture
def customers(rig, api_key):
    return partial(Customer, rig.running.url, api_key)


@pytest.fixture
def customer(customers):
    return customers()
