"""Brings a licensor's own torch model in as a pack, which then needs neither its code nor pickle."""

import hashlib
import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.calibration.recalibrate import Calibration, Speakers, divide, recalibrate, require_new
from voxseal_biometrics.encoders.batching import Encode
from voxseal_biometrics.evaluation.datasets import Clip
from voxseal_biometrics.model import Model, load_model
from voxseal_biometrics.pack import IMPORTED, Description, Manifest, Pack, Tensors, write_pack
from voxseal_biometrics.projection import EXTRA_COORDINATES, Projection
from voxseal_biometrics.speech import MAX_SECONDS, MIN_SECONDS
from voxseal_errors import InputError

MAX_WIDTH = 512 - EXTRA_COORDINATES
MAX_PARAMETERS = 400_000_000
"""One ONNX file holds at most 2 GB."""
_ROUNDING = 0.01
"""The distance between two unit vectors that float32 may account for. Rounding to shares moves them as far."""
_RECIPE = "voxseal.recipe.1"
_CONTRACT = f"it must take 16 kHz waveforms (batch, samples) and return (batch, 2 to {MAX_WIDTH} numbers)"
_EXPORT_ADVICE = "write it in plain torch operations that depend on neither the input's values nor chance"


class _OneClip(nn.Module):
    """The shape in which encoders are served: one waveform in, one unit vector out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, samples: Tensor) -> Tensor:
        return nn.functional.normalize(self.network(samples[None]))


@dataclass(frozen=True, repr=False)
class Draft:
    """A pack before its calibration."""

    encoder: str
    weights: bytes
    projection: Projection
    activations: Tensors = field(default_factory=dict)
    module: nn.Module | None = None
    """What an exported graph must compute."""
    product: str | None = None
    may_be_weak: bool = False


def import_model(
    module: nn.Module, clips: Sequence[Clip], folder: Path, *, rate: float = 0.001
) -> Calibration:
    """Export `module`, fit a projection and thresholds to `clips`, and write the pack to a new `folder`."""
    require_new(folder)
    fitting, held_out = divide(clips, rate)
    return calibrated(
        exported(module), fitting, held_out, rate=rate, folder=folder, credit="its licensor's speech"
    )


def exported(module: nn.Module, *, recipe: str | None = None) -> Draft:
    width = _width(module := module.cpu().eval())
    return Draft(IMPORTED, _graph(module, recipe), Projection.neutral(width), module=module)


def recipe_in(graph: Path) -> str | None:
    """What `exported` noted in it. A watermark and a recalibration leave that as it is."""
    notes = onnx.load(graph, load_external_data=False).metadata_props
    return next((note.value for note in notes if note.key == _RECIPE), None)


def calibrated(
    draft: Draft, fitting: Speakers, held_out: Speakers, *, rate: float, folder: Path, credit: str
) -> Calibration:
    description = Description.model_validate(
        {
            "encoder": draft.encoder,
            "checkpoint_sha256": hashlib.sha256(draft.weights).hexdigest(),
            "projection_sha256": "0" * 64,
            "activations_sha256": "0" * 64,
            "dimension": len(draft.projection.centre) + EXTRA_COORDINATES,
            "product": draft.product,
        }
    )
    unfitted = Manifest(
        name="unfitted", description=description, thresholds=(0.5,), false_accept_rate=1, fitted_on=""
    )
    with TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        tensors = draft.projection.tensors()
        start = write_pack(Path(scratch) / "pack", unfitted, tensors, draft.activations, draft.weights)
        model = (
            _checked(start, draft.module)
            if draft.module is not None
            else load_model(start.folder, device="cpu")
        )
        return recalibrate(
            start,
            model.encode,
            fitting,
            held_out,
            rate=rate,
            folder=folder,
            credit=credit,
            workers=model.workers,
            may_be_weak=draft.may_be_weak,
        )


def _checked(pack: Pack, module: nn.Module) -> Model:
    try:
        model = load_model(pack.folder, device="cpu")
        same = computes_the_same(module, model.encode)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(
            f"the exported model cannot be run on every length ({_cause(error)}); {_EXPORT_ADVICE}"
        ) from error
    if not same:
        raise InputError(f"the exported model does not compute what the module does; {_EXPORT_ADVICE}")
    return model


def computes_the_same(module: nn.Module, encode: Encode) -> bool:
    """On the shortest, an ordinary and the longest clip that an encoder is given."""
    for seconds in (MIN_SECONDS, 3.21, MAX_SECONDS):
        clip = _test_signal(seconds)
        with torch.no_grad():
            own = _OneClip(module.cpu()).eval()(torch.tensor(clip)).numpy()
        if own.shape != (served := encode([clip])).shape or not np.linalg.norm(own - served) < _ROUNDING:
            return False
    return True


def _width(module: nn.Module) -> int:
    if sum(parameter.numel() for parameter in module.parameters()) > MAX_PARAMETERS:
        raise InputError(f"the module has more than {MAX_PARAMETERS:,} parameters; import a smaller one")
    try:
        with torch.no_grad():
            vectors = module(torch.tensor(_test_signal(2)).repeat(3, 1))
    except Exception as error:  # It is the licensor's code, and may raise anything.
        raise InputError(f"the module failed ({_cause(error)}); {_CONTRACT}") from error
    if (
        not isinstance(vectors, Tensor)
        or vectors.shape[:-1] != (3,)
        or not 2 <= vectors.shape[1] <= MAX_WIDTH
    ):
        raise InputError(f"the module's output has the wrong form; {_CONTRACT}")
    return vectors.shape[1]


def _graph(module: nn.Module, recipe: str | None) -> bytes:
    # The exporter would warn of every package that it has no need of.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # Torch warns itself of its own code.
    warnings.filterwarnings("ignore", ".*(LeafSpec|_check_is_size)", FutureWarning)
    warnings.filterwarnings("ignore", ".*_flat_weights.* assigned during export", UserWarning)
    try:
        # Unoptimised, each weight stays a tensor of its own, which a watermark can find by name.
        program = torch.onnx.export(
            _OneClip(module).eval(),
            (torch.tensor(_test_signal(2)),),
            input_names=["samples"],
            dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}],
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"torch cannot export the module ({_cause(error.__cause__ or error)}); {_EXPORT_ADVICE}"
        ) from error
    assert program is not None
    for weight in list(program.model.graph.initializers.values()):
        weight.name = str(weight.name).removeprefix("network.")
    # The exporter notes the licensor's paths and lines of source, and the file goes to licensees.
    ClearMetadataAndDocStringPass()(program.model)
    if recipe:
        program.model.metadata_props[_RECIPE] = recipe
    return bytes(program.model_proto.SerializeToString())


def _test_signal(seconds: float) -> Samples:
    noise = np.random.RandomState(0).normal(scale=0.1, size=int(seconds * RATE))
    return (noise * np.sin(np.arange(len(noise)) / 1000)).astype(np.float32)


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
