"""What anyone can read about a network's models and their licences."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from voxseal_errors import InputError
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.payer import Payer
from voxseal_node.licensing.parcel import get_block
from voxseal_node.licensing.records import (
    Licence,
    LicenceView,
    Listing,
    Offer,
    OfferView,
    Order,
    Period,
    Quote,
    address_in,
)
from voxseal_node.network import Network
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH, Address, Hash, parse
from voxseal_node.storage.blocks import BlockStore

_PAGE = 100


class Market:
    def __init__(self, network: Network, ledger: Ledger, store: BlockStore) -> None:
        self.network, self.ledger, self.store = network, ledger, store
        self.contract = ledger.licences

    def now(self) -> int:
        return self.ledger.latest_block().time

    def listings(self) -> list[Listing]:
        return [self._listing(number + 1) for number in range(self.ledger.models.read("count"))]

    def listing(self, model: str) -> Listing:
        return self._listing(self.ledger.model_number(parse(Hash, model, "the model's id")))

    def terms(self, model: str) -> bytes:
        """The licence's text, checked against the hash in the offer."""
        return get_block(self.store, cid_for(self.on_sale(model)[1].quote.terms))

    def licences(self, model: str) -> list[LicenceView]:
        product, now = self.listing(model).product, self.now()
        return [LicenceView.of(licence, now) for licence in self.records(product)] if product else []

    def on_sale(self, model: str) -> tuple[Hash, Offer]:
        """The product whose licence a model needs, and its offer."""
        product = self.listing(model).product
        if product is None:
            raise InputError("this model is open, and needs no licence")
        if not (offer := self.offer(product)):
            raise InputError(
                "this model's licensor has not offered it on this network; ask them to publish it"
            )
        return product, offer

    def offer(self, product: Hash) -> Offer | None:
        licensor, restricted, quote = self.contract.read("offerOf", product)
        return None if licensor == ZERO_ADDRESS else Offer(licensor, restricted, Quote(*quote))

    def record(self, product: Hash, licensee: Address) -> Licence:
        return _licence(self.contract.read("licenceOf", product, licensee))

    def view(self, product: Hash, licensee: Address) -> LicenceView:
        return LicenceView.of(self.record(product, licensee), self.now())

    def records(self, product: Hash) -> Iterator[Licence]:
        for start in count(0, _PAGE):
            page = self.contract.read("licencesOf", product, start, _PAGE)
            yield from map(_licence, page)
            if len(page) < _PAGE:
                return

    def copy_context(self, product: Hash, licensee: Address) -> str:
        return f"copy {self.network.chain_id} {self.contract.address} {product} {licensee}"

    def pull(self, account: Payer, to: str | None) -> int:
        """Withdraw all that an account is credited with, and say how many wei that was."""
        recipient = address_in(to or account.address, "the recipient's")
        if amount := int(self.contract.read("creditOf", account.address)):
            account.transact(self.contract.call("withdraw", recipient))
        return amount

    def _listing(self, number: int) -> Listing:
        model, description, thresholds = self.ledger.models.read("modelAt", number)
        product = self.ledger.models.read("productOf", description)
        offer = None if product == ZERO_HASH else self.offer(product)
        return Listing(
            model=model,
            description=description,
            thresholds=thresholds,
            product=None if product == ZERO_HASH else product,
            offer=offer and OfferView.of(offer),
        )


def _licence(values: Any) -> Licence:
    licensee, order, periods, copy = values
    return Licence(licensee, Order(*order), tuple(Period(*period) for period in periods), copy)
