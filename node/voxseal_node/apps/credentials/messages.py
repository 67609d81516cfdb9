"""The request for a credential offer, the offer, and the errors that identity wallets read."""

from pydantic import Field

from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol.signin import Verdict, VerificationRequest, action_for
from voxseal_node.protocol.wire import Message, Time
from voxseal_node.transport.endpoints import Endpoint

ACTION = action_for("get a credential")
"""What the holder signs, so that an attempt made for anything else earns no credential."""
NEEDS_KEY = "a credential names the holder's key, so it needs a consent that is not voice-only"


class IssuanceError(NotAuthorisedError):
    """A refusal, with the error code that OAuth or OpenID4VCI gives it."""

    def __init__(self, code: str, description: str) -> None:
        super().__init__(description)
        self.code = code


class Offer(Message):
    uri: str = Field(pattern="^openid-credential-offer://[!-~]+$", max_length=2000, repr=False)
    """An OpenID4VCI credential offer, for an identity wallet to open."""
    qr_code: str = Field(repr=False)
    """The same, as an SVG image in a data: URI."""
    transaction_code: str = Field(pattern="^[0-9]+$", repr=False)
    """What the identity wallet will ask for. Never show it together with the QR code."""
    expiry: Time


class OfferedVerdict(Verdict):
    offer: Offer | None
    """Only if the voice was accepted."""


OFFER = Endpoint("/v1/credential-offers", VerificationRequest, OfferedVerdict)
