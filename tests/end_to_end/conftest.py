import pytest

from testkit import environment


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, weights):
    """One real network for every test in this folder, so each leaves all of its processes running."""
    from testkit.cluster import FOR_FAULTS, cluster_rig
    from testkit.programs import PROGRAMS

    for program in PROGRAMS:
        environment.require(program, "run `make test`")
    with cluster_rig(tmp_path_factory.mktemp("cluster"), **FOR_FAULTS) as rig:
        yield rig


@pytest.fixture(params=["embedded", "cluster"])
def rig(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def driver(cluster):
    """A holder and a verifier that work on bare vectors, on the real network."""
    from testkit.driver import ProtocolDriver

    return ProtocolDriver(cluster.network, cluster.verifiers[0].settings.key)
