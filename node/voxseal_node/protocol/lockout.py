"""When a keeper lets one verifier try one enrollment again."""

from typing import NamedTuple

from voxseal_errors import NotAuthorisedError

ATTEMPT_SLOTS = 5
"""Failures in a row before a lock. An unfinished attempt takes a slot too, so racing gains nothing."""
HOLD_SECONDS = 120
"""How long an unfinished attempt holds a slot. After that it is aborted and can never be decided."""
FIRST_LOCK_SECONDS = 60
LONGEST_LOCK_SECONDS = 86_400
RATE_SECONDS = 3600


class History(NamedTuple):
    failures: int
    """Since the last accept."""
    last_failure: int
    unfinished: int
    """Still holding a slot."""
    recent: int
    """Attempts of any outcome within the rate limit's hour."""


def require_slot(history: History, hourly_limit: int, now: int) -> None:
    if history.recent >= hourly_limit:
        raise NotAuthorisedError(f"this consent allows {hourly_limit} attempts an hour; try again later")
    if history.failures >= ATTEMPT_SLOTS:
        lock = min(FIRST_LOCK_SECONDS << (history.failures - ATTEMPT_SLOTS), LONGEST_LOCK_SECONDS)
        if (wait := history.last_failure + lock - now) > 0:
            raise NotAuthorisedError(f"locked after {history.failures} failures; try again in {wait} s")
    # Once a lock has run out there is one slot, so each further failure locks again, for twice as long.
    if history.unfinished >= max(1, ATTEMPT_SLOTS - history.failures):
        raise NotAuthorisedError(
            f"locked while earlier attempts are unfinished; try again in {HOLD_SECONDS} s"
        )
