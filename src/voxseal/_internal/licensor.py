"""A model's owner, who commits to its watermark and sells its licences."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from voxseal._internal.settings import Settings, private_key
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.payer import Payer
from voxseal_node.embedded.account import spare_key_in
from voxseal_node.embedded.home import EmbeddedHome


class _Secrets(BaseSettings):
    model_config = Settings.model_config

    licensor_key: SecretStr | None = None


def licensor_account(settings: Settings, ledger: Ledger) -> Payer:
    """That of VOXSEAL_LICENSOR_KEY, or else, on the embedded network, its spare account."""
    given = _Secrets().licensor_key
    if not given and not settings.network:
        return Payer(ledger.rpc, spare_key_in(EmbeddedHome(settings.home)))
    return Payer(ledger.rpc, private_key(given, "VOXSEAL_LICENSOR_KEY", "the licensor's"))
