"""What the page and the verifier say to each other."""

from typing import Annotated

from pydantic import Field

from voxseal_node.apps.oidc.accounts import Event
from voxseal_node.apps.oidc.options import SignInOptions
from voxseal_node.apps.oidc.provider import MAX_REQUEST_LENGTH
from voxseal_node.protocol.signin import Challenge, ChallengeRequest, VerificationRequest
from voxseal_node.protocol.signing import Typed
from voxseal_node.protocol.wire import Address, Blob, Hash, Message, Solidity, Time

TypedCode = Annotated[str, Field(max_length=100)]


class Visit(Message):
    request: str = Field(default="", max_length=MAX_REQUEST_LENGTH)
    """The query of the authorization request that brought the person here, if one did."""


class Application(Message):
    name: str
    acr_values: list[str]


class SignedIn(Message):
    enrollment: Hash
    factors: tuple[str, ...]
    history: list[Event]


class Context(Message):
    issuer: str
    service: str
    verifier: Address
    csrf_token: str
    options: SignInOptions
    languages: tuple[str, ...]
    free_speech: bool
    warning_seconds: int
    application: Application | None
    session: SignedIn | None


class Purpose(Visit):
    successor: Hash | None = None
    """To renew, rather than sign in: the new enrollment that the old voice approves."""


class Beginning(Purpose):
    phrase: ChallengeRequest | None = None


class Prompt(Message):
    action: str
    """Text, whose Keccak-256 is the attempt's action."""
    challenge: Challenge | None
    now: Time


class VoiceSignIn(Purpose):
    voice: VerificationRequest
    recovery_code: str | None = Field(default=None, max_length=100, repr=False)


class SignInWithCode(Typed):
    """The holder's word that this browser may sign in without a voice. The code makes it single-use."""

    enrollment: Hash
    verifier: Address
    action: Annotated[str, Field(max_length=100), Solidity("string")]
    deadline: Time


class CodeSignIn(Visit):
    message: SignInWithCode
    signature: Blob
    code: TypedCode = Field(repr=False)


class Result(Message):
    accepted: bool
    outcome: str
    factors: tuple[str, ...]
    replaced: Hash | None = None
    """After a recovery, the enrollment that the account had before."""


class RecoveryCode(Message):
    code: TypedCode = Field(repr=False)


class SavedCodes(Message):
    codes: list[str] = Field(repr=False)


class Destination(Message):
    location: str
