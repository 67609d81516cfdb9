"""A model's owner, who commits to its watermark and sells its licences."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from biometrics.errors import InputError
from node.chain.ledger import Ledger
from node.chain.payer import Payer
from node.embedded.account import spare_key_in
from node.embedded.home import EmbeddedHome
from node.protocol.signing import Key
from node.protocol.wire import from_hex
from voxseal.settings import Settings


class _Secrets(BaseSettings):
    model_config = Settings.model_config

    licensor_key: SecretStr | None = None


def licensor_account(settings: Settings, ledger: Ledger) -> Payer:
    """That of VOXSEAL_LICENSOR_KEY, or else, on the embedded network, its spare account."""
    given = _Secrets().licensor_key
    if not given and not settings.network:
        return Payer(ledger.rpc, spare_key_in(EmbeddedHome(settings.home)))
    try:
        key = Key(from_hex(given.get_secret_value().strip())) if given and len(given) >= 64 else None
    except ValueError:
        key = None
    if key is None:
        raise InputError("set VOXSEAL_LICENSOR_KEY to the licensor's private key, as 64 hexadecimal digits")
    return Payer(ledger.rpc, key)
