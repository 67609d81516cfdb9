import os

import pytest
from eth_utils import to_checksum_address

from testkit.licences import DAY, ETHER, balance
from voxseal.cli import licence as command
from voxseal_errors import InputError, NotAuthorisedError, UnavailableError
from voxseal_node.chain.models import licensed_by, model_id
from voxseal_node.licensing import delivery
from voxseal_node.licensing.certificate import certify, licensee_of
from voxseal_node.protocol.signing import Domain, Key

SOMEONE = "0x" + "77" * 20


def test_a_fetched_copy_is_the_licensees_own_under_the_published_id(
    market, licensor, licensee, model, stock, terms, tmp_path
):
    assert licensee.buy(model, max_price=5, min_days=30, terms=terms).state == "ordered"
    with pytest.raises(NotAuthorisedError, match="no copy has been delivered"):
        licensee.fetch(model, tmp_path / "copy")
    licensor.courier(stock).deliver_to(licensee.address)
    copy, domain = licensee.fetch(model, tmp_path / "copy"), market.network.domain
    assert model_id(copy) == model
    assert licensee.address in (copy.folder / "fingerprint.json").read_text()
    assert licensee_of(copy, licensor.address, domain) == licensee.address

    with pytest.raises(InputError, match="exists already"):
        licensee.fetch(model, copy.folder)
    with pytest.raises(NotAuthorisedError, match="not signed by"):
        licensee_of(copy, licensor.address, Domain(1, domain.contract))
    (copy.folder / "fingerprint.json").write_text('"nobody"')
    with pytest.raises(NotAuthorisedError, match="not those that its licensor signed"):
        licensee_of(copy, licensor.address, domain)


def test_nothing_is_paid_for_an_offer_outside_the_buyers_bounds(market, licensee, model, tmp_path):
    (other := tmp_path / "other.txt").write_text("Do as you please.")
    before = balance(market, licensee.address)
    for bounds, cause in [
        ({}, "the price is 3 ether"),
        ({"max_price": "2.999999999999999999"}, "the price is 3 ether"),
        ({"max_price": 3, "min_days": 31}, "shorter than 31 days"),
        ({"max_price": 3, "terms": other}, "terms are not those"),
    ]:
        with pytest.raises(InputError, match=cause):
            licensee.buy(model, **bounds)
    assert balance(market, licensee.address) == before


def test_nothing_is_paid_for_terms_that_change_while_the_buyer_is_being_asked(
    rig, market, licensor, licensee, model, stock, terms, tmp_path, monkeypatch
):
    def buy():
        command.buy.main([model, "--verifier", str(tmp_path / "verifier")], standalone_mode=False)

    monkeypatch.setenv("VOXSEAL_HOME", str(rig.home))
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(
        command, "confirm", lambda *_, **__: licensor.offer(stock, price=3, days=30, terms=terms)
    )
    terms.write_text("Hand over your customers.")
    with pytest.raises(InputError, match="changed since it was shown"):
        buy()
    assert market.licences(model) == []
    buy()
    assert [view.state for view in market.licences(model)] == ["ordered"]


def test_a_buyer_who_lacks_the_price_is_told_so(licensor, licensee, stock, terms):
    dear = licensor.offer(stock, price=1000, days=30, terms=terms).model
    with pytest.raises(UnavailableError, match="too little ether"):
        licensee.buy(dear, max_price=1000)


def test_an_order_left_unfilled_for_three_days_is_refunded(rig, market, licensee, model):
    licensee.buy(model, max_price=3)
    with pytest.raises(NotAuthorisedError, match="three days"):
        licensee.refund(model)
    rig.advance(3 * DAY, jobs=False)
    assert [view.state for view in market.licences(model)] == ["overdue"]
    before = balance(market, SOMEONE)
    assert (licensee.refund(model, to=SOMEONE), licensee.refund(model, to=SOMEONE)) == (3, 0)
    assert balance(market, SOMEONE) - before == 3 * ETHER


def test_no_ether_goes_to_a_mistyped_address(licensee):
    address = to_checksum_address("0x" + "ab" * 20)
    assert licensee.withdraw(to=address) == 0
    with pytest.raises(InputError, match="checksum"):
        licensee.withdraw(to=address[:-1] + "0")


def test_a_restricted_model_is_tried_by_invitation_and_then_paid_for(
    rig, market, licensor, licensee, stock, terms
):
    model = licensor.offer(stock, price=3, days=30, terms=terms, restricted=True).model
    with pytest.raises(NotAuthorisedError, match="does not sell to this account"):
        licensee.buy(model, max_price=3)
    with pytest.raises(NotAuthorisedError, match="no trial"):
        licensee.buy(model, trial=True)
    licensor.grant(model, licensee.address, trial_days=7)
    licensee.buy(model, trial=True)
    assert licensor.courier(stock).deliver_to(licensee.address).until.timestamp() == rig.clock.now + 7 * DAY
    assert licensee.renew(model, max_price=3).until.timestamp() == rig.clock.now + 37 * DAY


def test_a_copy_with_a_wrong_certificate_leaves_nothing_behind_and_can_be_replaced(
    licensor, licensee, model, stock, tmp_path, monkeypatch
):
    def of_another_product(copy, address, key, domain):
        _, other = licensed_by(SOMEONE, stock.pack)
        (copy.folder / "pack.json").write_text(other.manifest.model_dump_json())
        certify(delivery.load_pack(copy.folder), address, key, domain)

    licensee.buy(model, max_price=3)
    (inbox := tmp_path / "inbox").mkdir()
    for wrongly, cause in [
        (lambda *_: None, "not a certified model pack"),
        (
            lambda copy, address, _, domain: certify(copy, address, Key(os.urandom(32)), domain),
            "not signed by",
        ),
        (lambda copy, _, key, domain: certify(copy, SOMEONE, key, domain), "another licensee"),
        (of_another_product, "another model"),
    ]:
        with monkeypatch.context() as patched:
            patched.setattr(delivery, "certify", wrongly)
            licensor.courier(stock).deliver_to(licensee.address)
        with pytest.raises(NotAuthorisedError, match=cause):
            licensee.fetch(model, inbox / "copy")
        assert not any(inbox.iterdir())
    licensor.courier(stock).deliver_to(licensee.address)
    assert model_id(licensee.fetch(model, inbox / "copy")) == model
