import hashlib
from dataclasses import replace
from decimal import Decimal

import pytest
from eth_utils import to_checksum_address

from testkit.licences import DAY, ETHER, balance, new_account, plain_stock
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.chain import licences
from voxseal_node.chain.models import licensed_by, model_id
from voxseal_node.chain.sender import Sender
from voxseal_node.licensing.delivery import Failure
from voxseal_node.licensing.licensor import Licensor
from voxseal_node.licensing.records import parse_ether

SAVINGS = "0x" + "5a" * 20


def changed(pack, **fields):
    return replace(pack, manifest=pack.manifest.model_copy(update=fields))


def test_an_offer_shows_its_price_term_and_terms_and_leaves_the_open_model_open(
    market, licensor, model, stock, terms
):
    offer = market.listing(model).offer
    assert (offer.licensor, offer.price, offer.days) == (licensor.address, 3, 30)
    assert offer.terms_sha256 == "0x" + hashlib.sha256(terms.read_bytes()).hexdigest()
    assert market.terms(model) == terms.read_bytes()
    with pytest.raises(InputError, match="open, and needs no licence"):
        market.on_sale(model_id(stock.pack))


def test_changing_the_price_keeps_the_id_and_the_restriction(licensor, stock, terms):
    first = licensor.offer(stock, price=3, days=30, terms=terms, restricted=True)
    second = licensor.offer(stock, price=0.1, days=30, terms=terms)
    assert (second.model, second.offer.price, second.offer.restricted) == (first.model, Decimal("0.1"), True)


@pytest.mark.parametrize("amount", ["-1", "1,5", "nan", "inf", "1e30", "0.0000000000000000001", ""])
def test_an_amount_that_is_not_exactly_some_wei_is_refused(amount):
    with pytest.raises(InputError, match="amount of ether"):
        parse_ether(amount)


def test_a_stranger_cannot_take_over_a_model_or_free_it_by_refitting(
    rig, market, licensor, model, stock, terms
):
    stranger = Licensor(market, new_account(rig, market))
    product, pack = licensed_by(licensor.address, stock.pack)
    recalibrated = pack.description.model_copy(update={"projection_sha256": "0" * 64})
    for variant in changed(pack, thresholds=(0.25,)), changed(pack, description=recalibrated):
        listing = stranger.publish(variant)
        assert listing.model != model
        assert (listing.product, listing.offer.licensor) == (product, licensor.address)
    with pytest.raises(InputError, match="cannot be sold under another licence"):
        stranger.offer(stock._replace(pack=pack), price=0, days=1, terms=terms)
    with pytest.raises(NotAuthorisedError, match="only this model's licensor"):
        stranger.grant(model, stranger.address, trial_days=1)
    with pytest.raises(InputError, match="does not offer"):
        stranger.courier(stock)


def test_a_revocation_splits_the_price_by_the_time_used(rig, market, licensor, licensee, model, stock):
    licensee.buy(model, max_price=3)
    licensor.courier(stock).deliver_to(licensee.address)
    assert licensor.withdraw() == 0
    rig.advance(10 * DAY, jobs=False)
    before = balance(market, SAVINGS)
    assert licensor.withdraw(to=SAVINGS) == 1
    rig.advance(5 * DAY, jobs=False)
    assert licensor.revoke(model, licensee.address) == Decimal("1.5")
    assert (licensee.refund(model, to=SAVINGS), licensor.withdraw(to=SAVINGS)) == (1.5, 0.5)
    assert balance(market, SAVINGS) - before == 3 * ETHER
    assert [view.state for view in market.licences(model)] == ["revoked"]


def test_a_mistyped_address_passes_for_neither_a_revocation_nor_a_grant(licensor, model):
    with pytest.raises(InputError, match="no licence, order or grant"):
        licensor.revoke(model, SAVINGS)
    with pytest.raises(InputError, match="checksum"):
        licensor.grant(model, to_checksum_address("0x" + "ab" * 20)[:-1] + "0")
    licensor.grant(model, SAVINGS)
    assert licensor.revoke(model, SAVINGS) == 0


def test_a_bad_order_holds_up_no_other_and_a_new_courier_repeats_nothing(
    rig, market, licensor, licensee, model, stock, monkeypatch
):
    monkeypatch.setattr(licences, "_PAGE", 1)
    product, offer = market.on_sale(model)
    bad_buyer = new_account(rig, market)
    bad_buyer.transact(market.contract.buy_call(product, offer.quote, b"junk", 3 * ETHER))
    licensee.buy(model, max_price=3)
    failure, delivered = licensor.courier(stock).fill_orders()
    assert (failure.licensee, "malformed" in str(failure.error)) == (bad_buyer.address, True)
    assert (delivered.licensee, delivered.state) == (licensee.address, "live")
    assert [type(result) for result in licensor.courier(stock).fill_orders()] == [Failure]


def test_a_copy_is_not_announced_so_late_that_the_buyer_could_keep_it_and_the_refund(
    rig, licensor, licensee, model, stock
):
    def slowly(address, out):
        stock.make_copy(address, out)
        rig.advance(3 * DAY - 60, jobs=False)

    licensee.buy(model, max_price=3)
    (failure,) = licensor.courier(stock._replace(make_copy=slowly)).fill_orders()
    assert "too late" in str(failure.error)
    assert list(licensor.courier(stock).fill_orders()) == []
    with pytest.raises(InputError, match="no order that can still be filled"):
        licensor.courier(stock).deliver_to(licensee.address)


def test_a_failed_transaction_is_tried_again_without_another_copy(licensor, licensee, model, stock):
    made = []

    def declined_meanwhile(address, out):
        made.append(stock.make_copy(address, out))
        licensor.revoke(model, address)

    licensee.buy(model, max_price=3)
    order = licensor.market.contract.licence(licensor.market.on_sale(model)[0], licensee.address)
    courier = licensor.courier(stock._replace(make_copy=declined_meanwhile))
    for _ in range(2):
        with pytest.raises(InputError, match="no order waiting"):
            courier._deliver(order)
    assert len(made) == 1


def test_a_copy_of_some_other_model_is_not_delivered(licensor, licensee, model, stock):
    licensee.buy(model, max_price=3)
    with pytest.raises(InputError, match="not of the published model"):
        licensor.courier(stock._replace(make_copy=plain_stock("ge2e").make_copy)).deliver_to(licensee.address)


def test_a_revocation_has_gas_for_what_is_earned_after_its_estimate(
    rig, licensor, licensee, model, stock, monkeypatch
):
    licensor.grant(model, licensee.address)
    licensee.buy(model, max_price=3)
    licensor.courier(stock).deliver_to(licensee.address)
    broadcast = Sender._broadcast

    def a_day_later(sender, signed):
        rig.advance(DAY, jobs=False)
        broadcast(sender, signed)

    monkeypatch.setattr(Sender, "_broadcast", a_day_later)
    assert licensor.revoke(model, licensee.address) == Decimal("2.9")
