import pytest

from testkit import environment


@pytest.fixture(scope="package")
def separate(tmp_path_factory, weights):
    """One real network for every test in this folder, so each leaves all of its processes running."""
    from testkit.programs import PROGRAMS
    from testkit.separate import FOR_FAULTS, separate_rig

    for program in PROGRAMS:
        environment.require(program, "run `make test`")
    with separate_rig(tmp_path_factory.mktemp("separate"), **FOR_FAULTS) as rig:
        yield rig


@pytest.fixture(params=["embedded", "separate"])
def rig(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def insiders(separate):
    """A holder and a verifier that work on bare vectors, on the real network."""
    from testkit.insiders import Insiders

    return Insiders(separate.network, separate.verifiers[0].settings.key)
