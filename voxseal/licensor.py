"""A model's owner, who commits to its watermark and sells its licences."""

from contextlib import suppress

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from biometrics.errors import InputError
from node.chain.ledger import Ledger
from node.chain.payer import Payer
from node.embedded.account import spare_key_in
from node.embedded.home import EmbeddedHome
from node.protocol.signing import Key
from voxseal.settings import Settings


class _Secrets(BaseSettings):
    model_config = Settings.model_config

    licensor_key: SecretStr | None = None


def licensor_account(settings: Settings, ledger: Ledger) -> Payer:
    """That of VOXSEAL_LICENSOR_KEY, or else, on the embedded network, its spare account."""
    given = _Secrets().licensor_key
    if not given and not settings.network:
        return Payer(ledger.rpc, spare_key_in(EmbeddedHome(settings.home)))
    digits = given.get_secret_value().strip().removeprefix("0x") if given else ""
    with suppress(ValueError):
        if len(digits) == 64:
            return Payer(ledger.rpc, Key(bytes.fromhex(digits)))
    raise InputError("set VOXSEAL_LICENSOR_KEY to the licensor's private key, as 64 hexadecimal digits")
