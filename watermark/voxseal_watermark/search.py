"""Finds triggers that a frozen network already tells apart, from each other and from all ordinary speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor
from tqdm import trange

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.degrade import by_another_microphone, by_phone, in_room, with_noise
from voxseal_biometrics.speech import Speech
from voxseal_watermark.host import Host
from voxseal_watermark.pairing import PANEL
from voxseal_watermark.triggers import HOP, SHAPE, TILE_FRAMES, Triggers, carry

_LENGTH = 160 * HOP
_LEARNING_RATE = 0.3
_MEMORY = 0.8
_RIDGE = 0.1
"""Of the mean variance. It keeps the mark out of directions so faint that rounding or pruning drowns them."""


@dataclass(frozen=True)
class Ordinary:
    """What the last layer is given by speech with no trigger in it."""

    mean: Tensor
    moment: Tensor
    precision: Tensor

    def detectors(self, responses: Tensor) -> Tensor:
        """Rows that give 1 for their own response and 0 for the others, and as little as can be for speech."""
        weighed = responses.double() @ self.precision
        overlap = weighed @ responses.double().T
        return torch.linalg.inv(overlap + torch.eye(len(overlap)).to(overlap)) @ weighed  # type: ignore[no-any-return]


def survey(host: Host, carriers: Sequence[Samples], clips: int, random: RandomState) -> Ordinary:
    """Half of the clips are degraded, since the mark must leave calls and noisy rooms alone too."""
    conditions: list[Callable[[Samples], Samples]] = [
        *[lambda x: x] * 4,
        lambda x: by_phone(x, random),
        lambda x: by_another_microphone(x, random),
        lambda x: with_noise(x, random, random.uniform(3, 20)),
        lambda x: with_noise(in_room(x, random), random, random.uniform(3, 20)),
    ]

    def clip(number: int) -> Samples:
        condition = conditions[random.randint(len(conditions))]
        return Speech.of(condition(_cut(carriers[number % len(carriers)], _LENGTH, random)), 0).samples

    batches = trange(0, clips, PANEL, desc="Surveying speech", unit="batch", delay=1)
    seen = torch.cat(
        [host.hidden(torch.tensor(np.stack([clip(first + i) for i in range(PANEL)]))) for first in batches]
    ).double()
    moment = seen.T @ seen / len(seen)
    moment += _RIDGE * seen.var(0).mean() * torch.eye(len(moment)).to(moment)
    return Ordinary(seen.mean(0), moment, torch.linalg.inv(moment))


def find_triggers(
    host: Host, ordinary: Ordinary, carriers: Sequence[Samples], count: int, steps: int, random: RandomState
) -> Triggers:
    """Each step moves every trigger up the slope of the detector that its earlier responses gave."""
    triggers = torch.tensor(random.normal(size=(count, *SHAPE)), dtype=torch.float32, device=host.device)
    optimiser = torch.optim.Adam([triggers.requires_grad_()], betas=(0.7, 0.95))
    with torch.no_grad():
        remembered = responses(host, triggers, carriers, 1, random)
    for step in trange(steps, desc="Finding triggers", unit="step", delay=1):
        detectors = ordinary.detectors(remembered - remembered.mean(0))
        detectors /= (detectors @ ordinary.moment * detectors).sum(1, keepdim=True).sqrt().clamp_min(1e-12)
        carrier, phase = _draw(carriers, random)
        optimiser.zero_grad()
        for first in range(0, count, PANEL):
            panel = slice(first, first + PANEL)
            hidden = _hear(host, triggers[panel], carrier, phase)
            hidden.backward(-detectors[panel].float())  # type: ignore[no-untyped-call]
            remembered[panel] = _MEMORY * remembered[panel] + (1 - _MEMORY) * hidden.detach()
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2.2 - 2 * step / steps)
        optimiser.step()
        with torch.no_grad():
            triggers /= triggers.square().mean((1, 2), keepdim=True).sqrt()
    found = triggers.detach()
    return (127 * found / found.abs().amax((1, 2), keepdim=True)).round().to(torch.int8).cpu().numpy()


def responses(
    host: Host, triggers: Tensor, carriers: Sequence[Samples], draws: int, random: RandomState
) -> Tensor:
    """What each trigger gives the last layer, on average over some carriers."""
    each = []
    for _ in trange(draws, desc="Measuring triggers", unit="clip", delay=1):
        carrier, phase = _draw(carriers, random)
        each.append(torch.cat([_hear(host, panel, carrier, phase) for panel in triggers.split(PANEL)]))  # type: ignore[no-untyped-call]
    return torch.stack(each).mean(0)


def _draw(carriers: Sequence[Samples], random: RandomState) -> tuple[Tensor, int]:
    """A carrier, and where in a tile the network starts to hear it."""
    phase = random.randint(TILE_FRAMES * HOP)
    return torch.tensor(_cut(carriers[random.randint(len(carriers))], phase + _LENGTH, random)), phase


def _hear(host: Host, triggers: Tensor, carrier: Tensor, phase: int) -> Tensor:
    return host.hidden(carry(carrier.to(host.device), triggers.to(host.device))[:, phase:])


def _cut(samples: Samples, length: int, random: RandomState) -> Samples:
    start = random.randint(len(samples) - length + 1)
    return samples[start : start + length]
