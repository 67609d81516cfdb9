"""Trained models as torch networks again, to adapt, prune, learn from or mark."""

import os
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from pydantic import ValidationError
from torch import nn

from voxseal_biometrics.checkpoints import Weights, checkpoint_for
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.importing import computes_the_same, recipe_in
from voxseal_biometrics.model import load_model
from voxseal_biometrics.pack import IMPORTED, Pack, is_system, load_pack
from voxseal_biometrics.training.recipe import Recipe, Step
from voxseal_biometrics.training.stored import load_system
from voxseal_biometrics.training.system import Embedder, System
from voxseal_errors import InputError


@dataclass(frozen=True)
class Source:
    network: nn.Module
    """Waveforms to the encoder's vectors."""
    recipe: Recipe
    """What adapts it, unless another is named."""
    sha256: str
    product: str | None
    credit: str
    pack: Pack | None = None


def open_source(name: str | os.PathLike[str], weights: Weights = None) -> Source:
    """A built-in model, a pack or a stored system."""
    if is_system(name):
        stored = load_system(name)
        if not isinstance(system := stored.recogniser, System):
            raise InputError(f"{name} is a fusion; start from one of its members, trained alone")
        record = stored.record
        return Source(
            Embedder(system), record.recipe, record.state_sha256, record.product, f", from {record.name}"
        )
    pack = load_pack(name)
    checkpoint, described = checkpoint_for(pack, weights), pack.description
    network: nn.Module
    if described.encoder == IMPORTED:
        network = Embedder(system := rebuilt(pack, checkpoint))
        recipe = system.recipe
    else:
        network = ENCODERS[described.encoder].network(checkpoint)
        recipe = Recipe(name=described.encoder, encoder=Step(name=described.encoder))
    credit = f", starting from {pack.name}, fitted on {pack.manifest.fitted_on}"
    sha256 = pack.manifest.weights_sha256 or described.checkpoint_sha256
    return Source(network, recipe, sha256, described.product, credit, pack)


def rebuilt(pack: Pack, checkpoint: Path) -> System:
    """The weights come from the graph itself, so a marked copy gives a marked network and no other.

    What only training used, such as a decoder, is not in the graph and starts afresh.
    """
    if (noted := recipe_in(checkpoint)) is None:
        raise InputError(
            f"{pack.name} was imported and has no recipe; train it in its own code, and import that"
        )
    unfit = InputError(
        f"{pack.name} cannot be rebuilt from its recipe; use the Voxseal version that trained it"
    )
    graph = onnx.load(checkpoint, load_external_data=False).graph
    if any(tensor.external_data for tensor in graph.initializer):
        raise unfit
    try:
        system = System(Recipe.model_validate_json(noted))
        state = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer
        }
        system.load_state_dict(state, strict=False)
    except (ValidationError, RuntimeError):
        raise unfit from None
    if not computes_the_same(system, load_model(pack.folder, device="cpu").encode):
        raise unfit
    return system
