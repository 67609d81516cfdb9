"""Offers, licences and published models, as the API and the command line show them: in ether and days."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal

from eth_utils.address import is_checksum_address, is_checksum_formatted_address
from eth_utils.currency import from_wei, to_wei
from pydantic import Field, PlainSerializer

from voxseal_errors import InputError
from voxseal_node.chain.licences import Licence, Offer
from voxseal_node.holder.terms import DAY
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.wire import ZERO_HASH, Address, Cid, Hash, Message, parse

Amount = Decimal | str | float
"""In ether."""
Ether = Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:f}", when_used="json")]
_Price = Annotated[Decimal, Field(ge=0, le=10**9, decimal_places=18)]


def parse_ether(amount: Amount) -> int:
    """The amount in wei. Raises InputError unless that is a whole number."""
    return to_wei(parse(_Price, amount, "the amount of ether"), "ether")


def to_ether(wei: int) -> Decimal:
    return Decimal(from_wei(wei, "ether"))


def parse_address(text: str, whose: str) -> Address:
    address = str(parse(Address, text, f"{whose} address"))
    if is_checksum_formatted_address(text) and not is_checksum_address(text):
        raise InputError(f"{text} fails its checksum, so is mistyped; nothing was sent")
    return address


class OfferView(Message):
    licensor: Address
    price: Ether
    days: float
    terms_sha256: Hash
    terms: Cid
    restricted: bool

    @classmethod
    def of(cls, offer: Offer) -> "OfferView":
        price, term, terms = offer.quote
        return cls(
            licensor=offer.licensor,
            price=to_ether(price),
            days=term / DAY,
            terms_sha256=terms,
            terms=cid_for(terms),
            restricted=offer.restricted,
        )


State = Literal["ordered", "overdue", "live", "lapsed", "revoked", "refunded"]


class LicenceView(Message):
    licensee: Address
    state: State
    until: datetime | None
    """The deadline for delivering an order, or else the licence's expiry."""
    index: Cid | None
    """Where the delivered copy is."""

    @classmethod
    def of(cls, licence: Licence, now: int) -> "LicenceView":
        until, delivered = licence.order.deadline or licence.expiry, licence.copy != ZERO_HASH
        state: State
        if licence.order.term:
            state = "ordered" if now < until else "overdue"
        elif until:
            state = "live" if now < until else "lapsed"
        else:
            state = "revoked" if delivered else "refunded"
        return cls(
            licensee=licence.licensee,
            state=state,
            until=datetime.fromtimestamp(until, UTC) if until else None,
            index=cid_for(licence.copy) if delivered else None,
        )


class Listing(Message):
    model: Hash
    description: Hash
    thresholds: tuple[int, ...]
    product: Hash | None
    """None for an open model."""
    offer: OfferView | None
    """A licensed model has none until its licensor offers it on this network."""
