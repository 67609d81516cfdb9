"""The errors that Voxseal raises. Each message says what to do next, and none holds audio, vectors or keys.

A rejected voice is a result, never an error.
"""


class VoxsealError(Exception):
    """The base of every Voxseal error."""


class InputError(VoxsealError):
    """Something that the caller supplied cannot be used. Nothing was changed."""


class AudioError(InputError):
    """A recording cannot be used. It produced no score and cost no attempt."""


class NotAuthorisedError(VoxsealError):
    """The request is understood and refused: no consent, erased, locked or wrongly signed."""


class UnavailableError(VoxsealError):
    """A service, a download or a device cannot be reached. Trying again later may work."""


class ChallengeError(InputError):
    """The phrase is unknown, used or expired. Asking for another costs nothing."""


class TooLargeError(InputError):
    """A request is past the size limit."""


class TooManyRequestsError(UnavailableError):
    """This client has used its allowance for now."""


class UndecodableError(UnavailableError):
    """Too few of the keepers' answers agree. More answers may settle it."""
