"""A model pack's identity on chain."""

from dataclasses import replace
from typing import Protocol

from eth_abi import abi as codec

from voxseal_biometrics.pack import Pack
from voxseal_errors import InputError
from voxseal_node.chain.contracts import Call
from voxseal_node.chain.ledger import Ledger
from voxseal_node.mpc.sharing import round_threshold
from voxseal_node.network import NamedModel, Network
from voxseal_node.protocol.signing import keccak
from voxseal_node.protocol.wire import Address, Hash, to_hex


class ModelIdentity(Protocol):
    """What a model's id is derived from. A loaded model and its pack both have it."""

    @property
    def name(self) -> str: ...
    @property
    def description_hash(self) -> bytes: ...
    @property
    def thresholds(self) -> tuple[float, ...]: ...
    @property
    def dimension(self) -> int: ...


def thresholds_of(model: ModelIdentity) -> list[int]:
    return [round_threshold(threshold, model.dimension) for threshold in model.thresholds]


def model_id(model: ModelIdentity) -> Hash:
    """As `Models.publish` derives it."""
    return to_hex(
        keccak(codec.encode(["bytes32", "uint16[]"], [model.description_hash, thresholds_of(model)]))
    )


def named_model(pack: Pack, name: str) -> NamedModel:
    return NamedModel(id=model_id(pack), name=name, licensed=pack.description.product is not None)


def product_of(pack: Pack) -> Hash | None:
    return pack.description.product and f"0x{pack.description.product}"


def licensed_by(licensor: Address, pack: Pack) -> tuple[Hash, Pack]:
    """The product's id, as `Offers.offer` derives it, and the pack that names it, whose model id differs."""
    if pack.description.product:
        raise InputError(f"{pack.name} comes from a licensed model, so cannot be sold under another licence")
    product = keccak(codec.encode(["address", "bytes32"], [licensor, pack.unlicensed_hash]))
    description = pack.description.model_copy(update={"product": product.hex()})
    return to_hex(product), replace(
        pack, manifest=pack.manifest.model_copy(update={"description": description})
    )


def publication_calls(ledger: Ledger, pack: Pack) -> list[Call]:
    """The calls still needed to publish a pack. Its licence is bound first, so that it is never open."""
    calls, product = [], product_of(pack)
    if product and ledger.product_of(pack.description_hash) != product:
        calls.append(ledger.models.build_call("bind", product, pack.unlicensed_hash))
    try:
        ledger.model_number(model_id(pack))
    except InputError:
        calls.append(ledger.models.build_call("publish", pack.description_hash, thresholds_of(pack)))
    return calls


def require_network_model(model: ModelIdentity, network: Network) -> None:
    """Vectors from different models would be compared, and give meaningless scores."""
    if model_id(model) != network.model.id:
        wanted = "your licensed copy" if network.model.licensed else "its pack, or unset it"
        raise InputError(
            f"this network uses the model {network.model.name!r} ({network.model.id[:10]}), and"
            f" {model.name!r} is another; set VOXSEAL_MODEL to {wanted}",
            hint="`voxseal licence fetch` gets the copy" if network.model.licensed else "",
        )
