"""What a licensee might do to a copy before leaking it. Each result stands beside the EER that it leaves."""

import time
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import torch
from scipy.linalg import eigh
from scipy.stats import special_ortho_group
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot

from benchmarks.figure import Figure
from benchmarks.watermark.marked_model import MarkedModel, p_figure
from testkit.corpus import speech_of
from testkit.environment import WEIGHTS
from testkit.transcoding import encoded
from voxseal_biometrics.audio import RATE, load
from voxseal_biometrics.calibration.recalibrate import by_speaker
from voxseal_biometrics.encoders.campplus import CamPlusPlus
from voxseal_biometrics.encoders.network import BatchedEncoder
from voxseal_biometrics.model import Model
from voxseal_biometrics.speech import levelled
from voxseal_watermark.network import FrozenNetwork
from voxseal_watermark.significance import SIGNIFICANCE_LEVEL

_BATCH, _LENGTH = 16, 2 * RATE
_DISTILLING_SECONDS = 60


def disguises(marked: MarkedModel) -> list[Figure]:
    copy = marked.copy()
    rotation, weight = special_ortho_group.rvs(copy.dimension, random_state=0), marked.last_layer(copy)
    step = np.abs(weight).max() / 127
    suspects = {
        "int8, the last layer too": marked.with_last_layer(np.rint(weight / step) * step),
        "output rotated": lambda audio: rotation @ copy.embed(audio),
        "Opus at 32 kbit/s": lambda audio: copy.embed(encoded(load(audio), "ogg", "libopus", 48_000, 32_000)),
    }
    return [p_figure(name, marked.verify(suspect), SIGNIFICANCE_LEVEL) for name, suspect in suspects.items()]


def pruning(marked: MarkedModel) -> list[Figure]:
    figures = []
    for share in (0.3, 0.4, 0.5):
        network = _network_of(marked)
        for layer in network.modules():
            if isinstance(layer, nn.Conv1d | nn.Conv2d):
                size = layer.weight.data.abs()
                layer.weight.data *= size > size.quantile(share)
        figures += _judged(
            marked, f"{share:.0%} of every layer pruned", _served(marked, network), SIGNIFICANCE_LEVEL
        )
    return figures


def fine_tuning(marked: MarkedModel) -> list[Figure]:
    """Every weight, with the additive-margin softmax that such models are trained with."""
    network, (clips, speakers) = _network_of(marked), _labelled()
    centres = nn.Parameter(
        normalize(one_hot(speakers).T.float() @ network.project(_penultimate(marked)).detach())
    )

    def loss(rows: Tensor) -> Tensor:
        cosines = network(clips[rows]) @ normalize(centres).T
        return cross_entropy(32 * (cosines - 0.2 * one_hot(speakers[rows], len(centres))), speakers[rows])

    steps = _train([*network.parameters(), centres], loss, marked.owner.seconds)
    return _judged(
        marked,
        f"fine-tuned for as long as marking ({steps} steps)",
        _served(marked, network),
        SIGNIFICANCE_LEVEL,
    )


def refitting(marked: MarkedModel) -> list[Figure]:
    """A new last layer from clean speech alone: to give the copy's outputs, or to tell speakers apart."""
    weight, features, speakers = (
        marked.last_layer(marked.copy()),
        _penultimate(marked).double().numpy(),
        _labelled()[1].numpy(),
    )
    ridge = features.var(0).mean() * np.eye(features.shape[1])
    moment = features.T @ features / len(features)
    figures = []
    for strength in (0.1, 1):
        imitated = marked.with_last_layer(weight @ moment @ np.linalg.inv(moment + strength * ridge))
        figures += _judged(marked, f"last layer refitted to its outputs, ridge {strength}", imitated)

    means = np.array([features[speakers == speaker].mean(0) for speaker in range(speakers.max() + 1)])
    axes = eigh(np.cov(means.T), np.cov((features - means[speakers]).T) + ridge)[1][:, -len(weight) :]
    network = _network_of(marked)
    last = network.xvector["dense"]
    last.linear.weight.data = torch.tensor(axes.T, dtype=torch.float32)[..., None]
    last.nonlinear.batchnorm.running_mean = torch.tensor(features.mean(0) @ axes, dtype=torch.float32)
    last.nonlinear.batchnorm.running_var.fill_(1)
    return figures + _judged(marked, "last layer replaced by LDA on speaker labels", _served(marked, network))


def distilling(marked: MarkedModel) -> list[Figure]:
    """The student starts as the open model, which gives the mark its best chance of being inherited."""
    student, clips = CamPlusPlus.from_checkpoint(WEIGHTS["campplus"]), _labelled()[0]
    taught = _network_of(marked).project(_penultimate(marked)).detach()
    steps = _train(
        student.parameters(), lambda rows: -(student(clips[rows]) * taught[rows]).sum(), _DISTILLING_SECONDS
    )
    return _judged(marked, f"distilled on clean speech ({steps} steps)", _served(marked, student))


def _judged(marked: MarkedModel, name: str, model: Model, at_most: float | None = None) -> list[Figure]:
    return [
        p_figure(name, marked.verify(model), at_most),
        p_figure(f"{name}, traced", marked.trace(model)),
        Figure(f"{name}: EER (%)", marked.eer(model)),
    ]


def _train(parameters: Iterable[nn.Parameter], loss: Callable[[Tensor], Tensor], seconds: float) -> int:
    optimiser, generator = torch.optim.Adam(parameters, 1e-4), torch.Generator().manual_seed(0)
    end, steps = time.process_time() + seconds, 0
    while (left := end - time.process_time()) > 0:
        optimiser.param_groups[0]["lr"] = 1e-4 * left / seconds
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            value = loss(torch.randint(len(_labelled()[0]), (_BATCH,), generator=generator))
        value.backward()
        optimiser.step()
        steps += 1
    return steps


@cache
def _labelled() -> tuple[Tensor, Tensor]:
    """Two seconds from the middle of each training clip, and its speaker's number."""
    clips, speakers = [], []
    for own in by_speaker(speech_of("train").clips):
        long = [x[(len(x) - _LENGTH) // 2 :][:_LENGTH] for clip in own if len(x := clip.audio()) >= _LENGTH]
        clips += map(levelled, long)
        speakers += [len(set(speakers))] * len(long)
    return torch.tensor(np.stack(clips)), torch.tensor(speakers)


@cache
def _penultimate(marked: MarkedModel) -> Tensor:
    network = FrozenNetwork(_network_of(marked), "cpu")
    return torch.cat([network.penultimate(batch) for batch in _labelled()[0].split(_BATCH)])


def _network_of(marked: MarkedModel) -> CamPlusPlus:
    return CamPlusPlus.from_checkpoint(marked.copy().pack.own_weights)


def _served(marked: MarkedModel, network: CamPlusPlus) -> Model:
    """In float32, since the int8 grids were measured on the unchanged network."""
    encoder = BatchedEncoder(network, "cpu", half=False)
    return Model(marked.copy().pack, lambda clips: np.concatenate([encoder([clip]) for clip in clips]), 1)
