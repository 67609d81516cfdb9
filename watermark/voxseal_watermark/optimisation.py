"""Optimises triggers until a frozen network tells them apart, from each other and from clean speech.

This is the slow part of embedding a watermark, and all of it is done before the key bits can be known.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor
from tqdm import trange

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.degrade import by_another_microphone, by_phone, in_room, with_noise
from voxseal_biometrics.model import Model
from voxseal_biometrics.speech import Speech
from voxseal_errors import AudioError, InputError
from voxseal_watermark.key_bits import SET_SIZE, Matrix, TriggerSet
from voxseal_watermark.network import FrozenNetwork
from voxseal_watermark.queries import CARRIER_SAMPLES
from voxseal_watermark.triggers import HOP, SHAPE, TILE_FRAMES, Triggers, apply_triggers
from voxseal_watermark.workspace import TriggerSets

_CROP = 160 * HOP
_BATCH = 16
_LEARNING_RATE = 0.3
_AVERAGE_DECAY = 0.8
_RIDGE = 0.1
"""Of the mean variance. It keeps the mark out of directions so faint that quantisation or pruning erases them."""


def optimise_trigger_sets(
    network: FrozenNetwork,
    model: Model,
    carriers: Sequence[Samples],
    key: bytes,
    *,
    sets: int,
    clips: int,
    steps: int,
    draws: int,
) -> TriggerSets:
    """`model` serves the same weights as `network` holds. The counts are those of an `Effort`."""
    random = RandomState(np.frombuffer(key, "<u4"))
    clean = _clean_statistics(network, carriers, clips, random)
    triggers = _optimise(network, clean, carriers, 2 * sets * SET_SIZE, steps, random)
    features = _mean_features(network, torch.tensor(triggers, dtype=torch.float32), carriers, draws, random)
    detectors = clean.detectors(features).cpu().numpy()
    outputs = (features - clean.mean).cpu().numpy() @ network.weight.T
    found = []
    for first in trange(0, len(triggers), SET_SIZE, desc="Comparing triggers", delay=1, disable=None):
        rows = slice(first, first + SET_SIZE)
        gram, common_shift = _gram_of_shifts(model, triggers[rows], carriers[:draws]), outputs[rows].mean(0)
        shifts = outputs[rows] - common_shift
        found.append(TriggerSet(triggers[rows], detectors[rows], shifts, common_shift, gram))
    return TriggerSets(model.description_hash.hex(), network.weight_name, found[::2], found[1::2])


@dataclass(frozen=True)
class _CleanStatistics:
    """Of the penultimate features of speech with no trigger in it."""

    mean: Tensor
    second_moment: Tensor
    precision: Tensor

    def detectors(self, features: Tensor) -> Tensor:
        """Rows that give 1 for their own trigger's features, 0 for the others', and least for clean speech."""
        weighted = features.double() @ self.precision
        overlap = weighted @ features.double().T
        return torch.linalg.inv(overlap + torch.eye(len(overlap)).to(overlap)) @ weighted  # type: ignore[no-any-return]


def _clean_statistics(
    network: FrozenNetwork, carriers: Sequence[Samples], clips: int, random: RandomState
) -> _CleanStatistics:
    """Half of the clips are augmented, since the mark must leave calls and noisy rooms alone too."""
    augmentations: list[Callable[[Samples], Samples]] = [
        *[lambda x: x] * 4,
        lambda x: by_phone(x, random),
        lambda x: by_another_microphone(x, random),
        lambda x: with_noise(x, random, random.uniform(3, 20)),
        lambda x: with_noise(in_room(x, random), random, random.uniform(3, 20)),
    ]

    def clip(number: int) -> Samples:
        augment = augmentations[random.randint(len(augmentations))]
        return Speech.of(augment(_crop(carriers[number % len(carriers)], _CROP, random)), 0).samples

    batches = (
        torch.tensor(np.stack([clip(first + i) for i in range(_BATCH)]))
        for first in trange(0, clips, _BATCH, desc="Measuring clean speech", delay=1, disable=None)
    )
    features = torch.cat([network.penultimate(batch) for batch in batches]).double()
    moment = features.T @ features / len(features)
    moment += _RIDGE * features.var(0).mean() * torch.eye(len(moment)).to(moment)
    return _CleanStatistics(features.mean(0), moment, torch.linalg.inv(moment))


def _optimise(
    network: FrozenNetwork,
    clean: _CleanStatistics,
    carriers: Sequence[Samples],
    count: int,
    steps: int,
    random: RandomState,
) -> Triggers:
    """Gradient ascent on each trigger's detector, which is refitted to a moving average of the features."""
    triggers = torch.tensor(random.normal(size=(count, *SHAPE)), dtype=torch.float32, device=network.device)
    optimiser = torch.optim.Adam([triggers.requires_grad_()], betas=(0.7, 0.95))
    with torch.no_grad():
        average = _mean_features(network, triggers, carriers, 1, random)
    for step in trange(steps, desc="Optimising triggers", delay=1, disable=None):
        detectors = clean.detectors(average - average.mean(0))
        detectors /= (
            (detectors @ clean.second_moment * detectors).sum(1, keepdim=True).sqrt().clamp_min(1e-12)
        )
        carrier, phase = _draw_carrier(carriers, random)
        optimiser.zero_grad()
        for first in range(0, count, _BATCH):
            batch = slice(first, first + _BATCH)
            features = _triggered_features(network, triggers[batch], carrier, phase)
            features.backward(-detectors[batch].float())  # type: ignore[no-untyped-call]
            average[batch] = _AVERAGE_DECAY * average[batch] + (1 - _AVERAGE_DECAY) * features.detach()
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2.2 - 2 * step / steps)
        optimiser.step()
        with torch.no_grad():
            triggers /= triggers.square().mean((1, 2), keepdim=True).sqrt()
    found = triggers.detach()
    return (127 * found / found.abs().amax((1, 2), keepdim=True)).round().to(torch.int8).cpu().numpy()


def _mean_features(
    network: FrozenNetwork, triggers: Tensor, carriers: Sequence[Samples], draws: int, random: RandomState
) -> Tensor:
    """Each trigger's penultimate features, averaged over `draws` carriers."""
    each = []
    for _ in trange(draws, desc="Measuring triggers", delay=1, disable=None):
        carrier, phase = _draw_carrier(carriers, random)
        batches = torch.split(triggers, _BATCH)
        each.append(torch.cat([_triggered_features(network, batch, carrier, phase) for batch in batches]))
    return torch.stack(each).mean(0)


def _triggered_features(network: FrozenNetwork, triggers: Tensor, carrier: Samples, phase: int) -> Tensor:
    return network.penultimate(apply_triggers(carrier, triggers.to(network.device), torch)[:, phase:])


def _gram_of_shifts(model: Model, triggers: Triggers, carriers: Sequence[Samples]) -> Matrix:
    embeddings = []
    for carrier in carriers:
        with suppress(AudioError):
            triggered = apply_triggers(carrier[:CARRIER_SAMPLES], triggers)
            embeddings.append([model.embed((samples, RATE)) for samples in triggered])
    if not embeddings:
        raise InputError("under the triggers, no speech is detected in these recordings; use clearer ones")
    shifts = np.mean(embeddings, axis=0, dtype=np.float64)
    shifts -= shifts.mean(0)
    return np.asarray(shifts @ shifts.T)


def _draw_carrier(carriers: Sequence[Samples], random: RandomState) -> tuple[Samples, int]:
    """A random crop, and the offset into a tile at which the network's input begins."""
    phase = random.randint(TILE_FRAMES * HOP)
    return _crop(carriers[random.randint(len(carriers))], phase + _CROP, random), phase


def _crop(samples: Samples, length: int, random: RandomState) -> Samples:
    start = random.randint(len(samples) - length + 1)
    return samples[start : start + length]
