import pytest
from hypothesis import settings

from tests import environment

environment.isolate()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def speech():
    return environment.require(environment.SPEECH, "these tests need the speech corpus beside the checkout")


@pytest.fixture(scope="session")
def weights():
    return {name: environment.require(path, "run `make test`") for name, path in environment.WEIGHTS.items()}


@pytest.fixture(scope="session")
def campplus(weights):
    from biometrics.model import load_model

    return load_model("campplus", weights=weights["campplus"], device="cpu", threads=1)
