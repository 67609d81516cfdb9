"""Errors particular to the protocol. Each is also one of the kinds that decide an exit status."""

from biometrics.errors import InputError, UnavailableError


class ChallengeError(InputError):
    """The phrase is unknown, used or expired. Asking for another costs nothing."""


class TooLargeError(InputError):
    """A request is past the size limit."""


class TooManyRequestsError(UnavailableError):
    """This client has used its allowance for now."""


class UndecodableError(UnavailableError):
    """Too few of the keepers' answers agree. More answers may settle it."""
