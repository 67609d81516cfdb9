"""A model pack's identity on chain."""

from typing import Protocol

from eth_abi import abi as codec

from biometrics.errors import InputError
from biometrics.sharing import round_threshold
from node.network import Network
from node.protocol.signing import keccak
from node.protocol.wire import Hash, to_hex


class Described(Protocol):
    """A model, or only its pack."""

    @property
    def name(self) -> str: ...
    @property
    def description_hash(self) -> bytes: ...
    @property
    def thresholds(self) -> tuple[float, ...]: ...
    @property
    def dimension(self) -> int: ...


def thresholds_of(model: Described) -> list[int]:
    return [round_threshold(threshold, model.dimension) for threshold in model.thresholds]


def model_id(model: Described) -> Hash:
    """As `Models.publish` derives it."""
    return to_hex(
        keccak(codec.encode(["bytes32", "uint16[]"], [model.description_hash, thresholds_of(model)]))
    )


def require_network_model(model: Described, network: Network) -> None:
    """Vectors from different models would be compared, and give meaningless scores."""
    if model_id(model) != network.model.id:
        raise InputError(
            f"this network uses the model {network.model.name!r} ({network.model.id[:10]}), and"
            f" {model.name!r} is another; set VOXSEAL_MODEL to the network's own pack, or unset it"
        )
