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
