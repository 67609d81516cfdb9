import pytest

from testkit.embedded import embedded_rig
from testkit.licences import new_account, new_licensee, plain_stock
from voxseal import open_market
from voxseal_node.licensing.licensor import Licensor


@pytest.fixture(scope="session")
def marketplace(tmp_path_factory, campplus):
    """Its own network, since these tests move the clock by months."""
    with embedded_rig(tmp_path_factory.mktemp("marketplace"), campplus) as rig:
        yield rig


@pytest.fixture
def rig(marketplace):
    return marketplace


@pytest.fixture
def market(rig):
    with open_market(home=rig.home) as opened:
        yield opened


@pytest.fixture
def account(rig, market):
    return new_account(rig, market)


@pytest.fixture
def licensor(market, account):
    return Licensor(market, account)


@pytest.fixture
def licensee(rig, tmp_path):
    with new_licensee(rig, tmp_path / "verifier") as opened:
        yield opened


@pytest.fixture
def stock():
    return plain_stock()


@pytest.fixture
def terms(tmp_path):
    (tmp_path / "terms.txt").write_text("Serve it; do not share it.\n")
    return tmp_path / "terms.txt"


@pytest.fixture
def model(licensor, stock, terms):
    return licensor.offer(stock, price=3, days=30, terms=terms).model
