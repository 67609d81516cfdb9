"""Refusals that identity wallets read, under the names that OAuth and OpenID4VCI give them."""

from voxseal_errors import NotAuthorisedError


class IssuanceError(NotAuthorisedError):
    def __init__(self, name: str, advice: str) -> None:
        super().__init__(advice)
        self.name = name
