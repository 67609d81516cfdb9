"""What anyone can read about a network's models and their licences."""

from decimal import Decimal

from voxseal_errors import InputError
from voxseal_node.chain.accounts import Payer
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.licences import Offer
from voxseal_node.licensing.records import LicenceView, Listing, OfferView, parse_address, to_ether
from voxseal_node.licensing.transfer import get_block
from voxseal_node.network import Network
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.wire import Address, Hash, parse
from voxseal_node.storage.blocks import BlockStore


class Market:
    def __init__(self, network: Network, ledger: Ledger, store: BlockStore) -> None:
        self.network, self.ledger, self.store = network, ledger, store
        self.contract = ledger.licences

    def now(self) -> int:
        return self.ledger.latest_block().time

    def listings(self) -> list[Listing]:
        return [self._listing(number + 1) for number in range(self.ledger.model_count())]

    def listing(self, model: str) -> Listing:
        return self._listing(self.ledger.model_number(parse(Hash, model, "the model's id")))

    def terms(self, model: str) -> bytes:
        """The licence's text, checked against the hash in the offer."""
        return get_block(self.store, cid_for(self.on_sale(model)[1].quote.terms))

    def licences(self, model: str) -> list[LicenceView]:
        product, now = self.listing(model).product, self.now()
        return (
            [LicenceView.of(licence, now) for licence in self.contract.licences(product)] if product else []
        )

    def on_sale(self, model: str) -> tuple[Hash, Offer]:
        """The product whose licence a model needs, and its offer."""
        product = self.listing(model).product
        if product is None:
            raise InputError("this model is open, and needs no licence")
        if not (offer := self.contract.offer(product)):
            raise InputError(
                "this model's licensor has not offered it on this network; ask them to publish it"
            )
        return product, offer

    def view(self, product: Hash, licensee: Address) -> LicenceView:
        return LicenceView.of(self.contract.licence(product, licensee), self.now())

    def copy_context(self, product: Hash, licensee: Address) -> str:
        """The encryption context that binds a copy to this network, product and licensee."""
        return f"copy {self.network.chain_id} {self.contract.address} {product} {licensee}"

    def withdraw(self, account: Payer, to: str | None) -> Decimal:
        """Withdraw all that an account is credited with, and return how much ether that was."""
        recipient = parse_address(to or account.address, "the recipient's")
        if amount := self.contract.credit(account.address):
            account.transact(self.contract.withdraw_call(recipient))
        return to_ether(amount)

    def _listing(self, number: int) -> Listing:
        model, description, thresholds = self.ledger.model(number)
        product = self.ledger.product_of(description)
        offer = self.contract.offer(product) if product else None
        return Listing(
            model=model,
            description=description,
            thresholds=thresholds,
            product=product,
            offer=offer and OfferView.of(offer),
        )
