from functools import partial

import pytest

from testkit.insiders import fresh
from testkit.service import Customer


@pytest.fixture
def api_key(rig):
    return rig.verifier.offerings.api_keys.add(fresh())


@pytest.fixture
def customers(rig, api_key):
    return partial(Customer, rig.running.url, api_key)


@pytest.fixture
def customer(customers):
    return customers()
