"""The terms of a consent, as a holder chooses and reads them."""

from dataclasses import dataclass
from typing import TypedDict

from voxseal_errors import InputError
from voxseal_node.chain.ledger import Consent
from voxseal_node.protocol.consent import SCOPE_IDENTIFY, SCOPE_VERIFY, Factors

DAY = 86_400
DEFAULT_HOURLY_LIMIT = 20
MAX_HOURLY_LIMIT = 300


class TermOptions(TypedDict, total=False):
    """What is left out, or None, stays as it was. A first consent needs key, voice and phrase."""

    free_speech: bool | None
    voice_only: bool | None
    strictness: int | None
    hourly_limit: int | None
    identify: bool | None


@dataclass(frozen=True)
class Terms:
    waivers: Factors = Factors.NONE
    strictness: int = 0
    hourly_limit: int = DEFAULT_HOURLY_LIMIT
    identify: bool = False
    """The service may also search for this voice among its other members."""

    def __post_init__(self) -> None:
        if not 1 <= self.hourly_limit <= MAX_HOURLY_LIMIT:
            raise InputError(f"the hourly limit must be from 1 to {MAX_HOURLY_LIMIT}")
        if not 0 <= self.strictness <= 3:
            raise InputError("strictness must be from 0, the model's default threshold, to 3")

    @classmethod
    def of(cls, consent: Consent) -> "Terms":
        return (
            cls(
                Factors(consent.waivers),
                consent.strictness,
                consent.hourly_limit,
                bool(consent.scope & SCOPE_IDENTIFY),
            )
            if consent.nonce
            else cls()
        )

    @property
    def scope(self) -> int:
        return SCOPE_VERIFY | SCOPE_IDENTIFY * self.identify

    def changed(
        self,
        free_speech: bool | None = None,
        voice_only: bool | None = None,
        strictness: int | None = None,
        hourly_limit: int | None = None,
        identify: bool | None = None,
    ) -> "Terms":
        waivers = self.waivers
        for factor, waived in ((Factors.PHRASE, free_speech), (Factors.KEY, voice_only)):
            if waived is not None:
                waivers = waivers | factor if waived else waivers & ~factor
        return Terms(
            waivers,
            self.strictness if strictness is None else strictness,
            self.hourly_limit if hourly_limit is None else hourly_limit,
            self.identify if identify is None else identify,
        )


def seconds_in(days: float) -> int:
    if not 0 < days <= 5 * 365:
        raise InputError("the number of days must be above 0, and at most five years' worth")
    return round(days * DAY)
