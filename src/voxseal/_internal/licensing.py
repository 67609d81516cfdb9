"""Joining a network's market in models as a licensor, a licensee or an onlooker.

Whatever is not given comes from the VOXSEAL_* settings. Without a network file, the `voxseal up` that runs in
`home` supplies the accounts and the block store.
"""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from voxseal._internal.licensor import licensor_account
from voxseal._internal.settings import Settings
from voxseal_biometrics.pack import built_in_names, load_pack
from voxseal_errors import InputError
from voxseal_node import folder
from voxseal_node.chain.models import model_id
from voxseal_node.chain.payer import Payer
from voxseal_node.clock import system_clock
from voxseal_node.context import NodeContext
from voxseal_node.embedded.blocks import FolderBlocks
from voxseal_node.embedded.home import EmbeddedHome, ModelChoice
from voxseal_node.licensing.delivery import Stock
from voxseal_node.licensing.licensee import Licensee
from voxseal_node.licensing.licensor import Licensor
from voxseal_node.licensing.market import Market
from voxseal_node.network import NamedModel
from voxseal_node.protocol.wire import Hash
from voxseal_node.storage import files
from voxseal_node.storage.blocks import Kubo

Location = str | os.PathLike[str]


class Place(TypedDict, total=False):
    home: Location | None
    network: Location | None
    ipfs: str | None


class MarketSettings(Settings):
    ipfs: str = "http://127.0.0.1:5001"
    """Kubo's RPC."""


@contextmanager
def open_market(**place: Unpack[Place]) -> Iterator[Market]:
    settings = MarketSettings.at(**place)
    network = settings.find_network()
    store = Kubo(settings.ipfs) if settings.network else FolderBlocks(EmbeddedHome(settings.home).copies)
    ledger = settings.ledger(network)
    with closing(ledger):
        yield Market(network, ledger, store)


@contextmanager
def open_licensor(**place: Unpack[Place]) -> Iterator[Licensor]:
    with open_market(**place) as market:
        yield Licensor(market, licensor_account(MarketSettings.at(**place), market.ledger))


@contextmanager
def open_licensee(verifier: Location | None = None, **place: Unpack[Place]) -> Iterator[Licensee]:
    """The licensee is the account of the verifier in that folder, which may be serving meanwhile."""
    settings = MarketSettings.at(**place)
    if verifier is None and settings.network:
        raise InputError("a licence belongs to a verifier; name its folder with --verifier")
    with open_market(**place) as market:
        path = Path(verifier) if verifier else EmbeddedHome(settings.home).folder / "verifier"
        own = folder.read(path, folder.VerifierSettings)
        with closing(NodeContext(path, own, "verifier", market.network, system_clock)) as context:
            yield Licensee(market, Payer(context.ledger.rpc, context.key, context.sender), own.secret)


def stock_in(workspace: Location) -> Stock:
    """The marked model in a watermark workspace, whose every copy carries its licensee's fingerprint."""
    from voxseal_watermark.copies import make_copy, parent_of

    return Stock(parent_of(Path(workspace)), partial(make_copy, Path(workspace)))


def id_of(model: Location) -> Hash:
    """From an id, a built-in model's name or a pack's folder."""
    return str(model) if is_id(model) else model_id(load_pack(model))


def is_id(model: Location) -> bool:
    return isinstance(model, str) and re.fullmatch("0x[0-9a-fA-F]+", model) is not None


def adopt_model(model: Location, **place: Unpack[Place]) -> NamedModel:
    """Make a published model the network's own, from each node's next start. Every holder must then renew."""
    settings = MarketSettings.at(**place)
    with open_market(**place) as market:
        listing, network = market.listing(id_of(model)), market.network
    if is_id(model):
        # Only verifiers load a licensed model, so an administrator needs no copy of it.
        if not (settings.network and listing.product):
            raise InputError("name the model's pack in place of its id, since it must be loaded from there")
        name = "licensed"
    elif settings.network or model in built_in_names():
        name = load_pack(model).name
    else:
        name = str(load_pack(model).folder)
    adopted = NamedModel(id=listing.model, name=name, licensed=listing.product is not None)
    if settings.network:
        files.write_message(settings.network, network.model_copy(update={"model": adopted}), files.PUBLIC)
    else:
        files.write_message(EmbeddedHome(settings.home).model_file, ModelChoice(name=name, adopted=adopted))
    return adopted
