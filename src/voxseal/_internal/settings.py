"""The settings of the commands and the Python API, read from VOXSEAL_* environment variables."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr

from voxseal._internal.storage_errors import storage_errors
from voxseal_biometrics.settings import VoiceSettings
from voxseal_errors import InputError
from voxseal_node.apps.customers.messages import ServiceClient
from voxseal_node.chain.ledger import Ledger
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.network import Network, Url
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import from_hex, parse

StrPath = str | os.PathLike[str]


class Settings(VoiceSettings):
    home: Path = Field(default_factory=lambda: user_data_path("voxseal"))
    """The wallet and the embedded network."""
    passphrase: SecretStr | None = None
    network: Path | None = None
    """A network file. Without one, the embedded network is used."""
    rpc: str | None = None
    """An Ethereum node of one's own, in place of the network file's."""
    api_key: SecretStr | None = None
    """For the service API. The embedded network needs none."""
    ipfs: str = "http://127.0.0.1:5001"
    """Kubo's RPC, for licensors and licensees."""
    admin_key: SecretStr | None = None
    licensor_key: SecretStr | None = None

    @classmethod
    def at(cls, **given: StrPath | None) -> Self:
        """The settings, with each argument that is not None in place of its variable."""
        named: dict[str, Any] = {name: os.fspath(value) for name, value in given.items() if value}
        return cls(**named)

    @storage_errors()
    def find_network(self) -> Network:
        return Network.read(self.network) if self.network else EmbeddedHome(self.home).network()

    def ledger(self, network: Network) -> Ledger:
        return Ledger.of(network, self.own_rpc)

    @storage_errors()
    def service_client(
        self, network: Network, service: str | None, api_key: str | None = None
    ) -> ServiceClient:
        """A client of the service API. The embedded network's own key goes only to the embedded network."""
        key = api_key or (self.api_key.get_secret_value() if self.api_key else "")
        if not (key or self.network):
            key = EmbeddedHome(self.home).api_key_file.read_text(encoding="utf-8")
        return ServiceClient(network.service(service).url, key.strip())

    @property
    def own_rpc(self) -> str | None:
        return str(parse(Url, self.rpc, "VOXSEAL_RPC")) if self.rpc else None

    @property
    def administrator_key(self) -> Key:
        return private_key(self.admin_key, "VOXSEAL_ADMIN_KEY", "the administrator's")


def private_key(given: SecretStr | None, variable: str, whose: str) -> Key:
    with suppress(ValueError):
        if given and len(secret := from_hex(given.get_secret_value().strip())) == 32:
            return Key(secret)
    raise InputError(f"set {variable} to {whose} private key, as 64 hexadecimal digits")
