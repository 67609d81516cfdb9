"""What a model's owner does: offer it, choose who may buy, revoke, and take what it has earned."""

import os
from decimal import Decimal
from pathlib import Path

from voxseal_biometrics.pack import Pack
from voxseal_errors import InputError
from voxseal_node.chain.models import licensed_by, model_id, publication
from voxseal_node.chain.payer import Payer
from voxseal_node.holder.terms import seconds_in
from voxseal_node.licensing.delivery import Courier, Stock
from voxseal_node.licensing.market import Market
from voxseal_node.licensing.records import Amount, Listing, Quote, address_in, ether_in, wei_in
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.wire import ZERO_ADDRESS

MAX_TERMS_BYTES = 2**20


class Licensor:
    def __init__(self, market: Market, account: Payer) -> None:
        self.market, self.address = market, account.address
        self._account, self._contract = account, market.contract

    def publish(self, pack: Pack) -> Listing:
        """Publish a pack as it is: open, or needing the licence of the model that it was fitted from."""
        for call in publication(self.market.ledger, pack):
            self._account.transact(call)
        return self.market.listing(model_id(pack))

    def offer(
        self,
        stock: Stock,
        *,
        price: Amount,
        days: float,
        terms: str | os.PathLike[str],
        restricted: bool | None = None,
    ) -> Listing:
        """Publish a model for sale, or change its offer. Unless `restricted` says so, who may buy stays as it was."""
        text, (product, pack) = read_terms(terms), licensed_by(self.address, stock.pack)
        quote = Quote(wei_in(price), seconds_in(days), digest_of(text))
        if restricted is None:
            restricted = bool((earlier := self.market.offer(product)) and earlier.restricted)
        self.market.store.pin(text)
        self._account.transact(self._contract.call("offer", pack.unlicensed_hash, quote, restricted))
        return self.publish(pack)

    def grant(self, model: str, licensee: str, *, trial_days: float | None = None) -> None:
        """Let an account buy, also after a revocation, and with `trial_days` take that long free."""
        trial = 0 if trial_days is None else seconds_in(trial_days)
        (product, _), licensee = self.market.on_sale(model), address_in(licensee, "the licensee's")
        self._account.transact(self._contract.call("invite", product, licensee, trial))

    def courier(self, stock: Stock) -> Courier:
        return Courier(self.market, self._account, stock)

    def revoke(self, model: str, licensee: str) -> Decimal:
        """End a licence or decline an order. Returns the ether that the licensee gets back."""
        (product, _), licensee = self.market.on_sale(model), address_in(licensee, "the licensee's")
        # The contract would bar any address, so a slip would pass for a revocation and leave the licence live.
        listed, _ = self._contract.read("invitationOf", product, licensee)
        if not listed and self.market.record(product, licensee).licensee == ZERO_ADDRESS:
            raise InputError(
                f"{licensee} has no licence, order or grant for this model; `voxseal model show` lists its licensees"
            )
        mined = self._account.transact(self._contract.call("revoke", product, licensee))
        (refunded,) = self._contract.data_of("Refunded", mined.block, product, licensee)
        return ether_in(refunded)

    def withdraw(self, *, to: str | None = None) -> Decimal:
        """Take what all of this licensor's licences have earned so far, in ether."""
        market, now = self.market, self.market.now()
        listings = market.listings()
        own = {
            one.product
            for one in listings
            if one.product and one.offer and one.offer.licensor == self.address
        }
        for product in own:
            for licence in market.records(product):
                if licence.has_earnings(now):
                    self._account.transact(self._contract.call("collect", product, licence.licensee))
        return ether_in(market.pull(self._account, to))


def read_terms(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            text = file.read(MAX_TERMS_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the terms {path}: {error.strerror}") from None
    if not 0 < len(text) <= MAX_TERMS_BYTES:
        raise InputError(f"the terms {path} are empty, or longer than 1 MiB")
    return text
