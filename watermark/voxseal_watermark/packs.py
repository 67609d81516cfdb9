"""Writes a pack that is another pack with a change added to one of its weights."""

import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.downloads import sha256_of
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.pack import ACTIVATIONS, IMPORTED, MANIFEST, PROJECTION, Pack
from voxseal_errors import InputError

Change = NDArray[np.float64]


def write_changed(
    parent: Pack, checkpoint: Path, weight_name: str, change: Change, folder: Path, *, name: str | None = None
) -> None:
    """With a `name` it is a model of its own. Without one it keeps its parent's description, and so its id."""
    folder.mkdir()
    weights = folder / parent.own_weights.name
    if parent.description.encoder == IMPORTED:
        _write_graph(checkpoint, weight_name, change, weights)
    else:
        _write_state(parent.description.encoder, checkpoint, weight_name, change, weights)
    for file in (PROJECTION, ACTIVATIONS):
        shutil.copyfile(parent.folder / file, folder / file)
    changed: dict[str, object] = {"weights_sha256": (sha256 := sha256_of(weights))}
    if name:
        changed |= {
            "name": name,
            "description": parent.description.model_copy(update={"checkpoint_sha256": sha256}),
        }
    manifest = parent.manifest.model_copy(update=changed)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _write_state(encoder: str, checkpoint: Path, weight_name: str, change: Change, path: Path) -> None:
    from safetensors.numpy import save

    state = {
        name: value.numpy() for name, value in ENCODERS[encoder].network(checkpoint).state_dict().items()
    }
    path.write_bytes(save(state | {weight_name: _added(state[weight_name], change)}))


def _write_graph(checkpoint: Path, weight_name: str, change: Change, path: Path) -> None:
    import onnx

    model = onnx.load(checkpoint, load_external_data=False)
    tensor = next((tensor for tensor in model.graph.initializer if tensor.name == weight_name), None)
    if tensor is None:
        raise InputError(
            f"the imported model has no weight {weight_name}; name the code that it was imported from"
        )
    tensor.CopyFrom(
        onnx.numpy_helper.from_array(_added(onnx.numpy_helper.to_array(tensor), change), weight_name)
    )
    onnx.save(model, path)


def _added(weight: NDArray[np.float32], change: Change) -> NDArray[np.float32]:
    return np.ascontiguousarray(weight + change.reshape(weight.shape), weight.dtype)
