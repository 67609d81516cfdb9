"""What a model's owner does: offer it, choose who may buy, revoke, and take what it has earned."""

import os
from decimal import Decimal
from pathlib import Path

from voxseal_biometrics.pack import Pack
from voxseal_errors import InputError
from voxseal_node.chain.accounts import Payer
from voxseal_node.chain.licences import Quote
from voxseal_node.chain.models import licensed_by, model_id, publication_calls
from voxseal_node.holder.terms import seconds_in
from voxseal_node.licensing.delivery import Courier, Stock
from voxseal_node.licensing.market import Market
from voxseal_node.licensing.records import Amount, Listing, parse_address, parse_ether, to_ether
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.wire import ZERO_ADDRESS

MAX_TERMS_BYTES = 2**20


class Licensor:
    def __init__(self, market: Market, account: Payer) -> None:
        self.market, self.address = market, account.address
        self._account, self._contract = account, market.contract

    def publish(self, pack: Pack) -> Listing:
        """Publish a pack as it is: open, or needing the licence of the model that it was fitted from."""
        for call in publication_calls(self.market.ledger, pack):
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
        quote = Quote(parse_ether(price), seconds_in(days), digest_of(text))
        if restricted is None:
            restricted = bool((earlier := self._contract.offer(product)) and earlier.restricted)
        self.market.store.pin(text)
        self._account.transact(self._contract.offer_call(pack.unlicensed_hash, quote, restricted=restricted))
        return self.publish(pack)

    def grant(self, model: str, licensee: str, *, trial_days: float | None = None) -> None:
        """Let an account buy, also after a revocation, and with `trial_days` take that long free."""
        trial = 0 if trial_days is None else seconds_in(trial_days)
        (product, _), licensee = self.market.on_sale(model), parse_address(licensee, "the licensee's")
        self._account.transact(self._contract.invite_call(product, licensee, trial))

    def courier(self, stock: Stock) -> Courier:
        return Courier(self.market, self._account, stock)

    def revoke(self, model: str, licensee: str) -> Decimal:
        """End a licence or decline an order. Returns the ether that the licensee gets back."""
        (product, _), licensee = self.market.on_sale(model), parse_address(licensee, "the licensee's")
        # The contract would bar any address, so a typo would pass for a revocation and leave the licence live.
        listed = self._contract.invitation(product, licensee).standing
        if not listed and self._contract.licence(product, licensee).licensee == ZERO_ADDRESS:
            raise InputError(
                f"{licensee} has no licence, order or grant for this model",
                hint="`voxseal model show` lists its licensees",
            )
        mined = self._account.transact(self._contract.revoke_call(product, licensee))
        return to_ether(self._contract.refunded(product, licensee, mined.block))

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
            for licence in self._contract.licences(product):
                if licence.has_earnings(now):
                    self._account.transact(self._contract.collect_call(product, licence.licensee))
        return market.withdraw(self._account, to)


def read_terms(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            text = file.read(MAX_TERMS_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the terms {path}: {error.strerror}") from None
    if not 0 < len(text) <= MAX_TERMS_BYTES:
        raise InputError(f"the terms {path} are empty, or longer than 1 MiB")
    return text
