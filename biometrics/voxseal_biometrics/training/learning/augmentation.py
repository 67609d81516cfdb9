"""Noise, rooms, phone lines and changes of speed, applied to a batch in memory."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator, RandomState
from scipy.fft import next_fast_len
from torch import Tensor
from torch.fft import irfft, rfft

from voxseal_biometrics import degrade
from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning.plan import Plan

SPEEDS = (1.0, 0.9, 1.1)
SNR_DB = (3, 20)
_SIMULATED = 32


def excerpt(samples: Samples, length: int, random: Generator) -> Samples:
    """From a random place. A recording that is too short is repeated."""
    if len(samples) < length:
        return np.resize(np.roll(samples, random.integers(len(samples))), length)
    start = random.integers(len(samples) - length + 1)
    return samples[start : start + length]


def excerpts(recordings: Sequence[Samples], length: int, random: Generator, speed: float = 1) -> Tensor:
    """(recordings, length), played at `speed`, which moves pitch and formants too."""
    taken = torch.from_numpy(np.stack([excerpt(one, round(length * speed), random) for one in recordings]))
    return taken if speed == 1 else irfft(rfft(taken, norm="forward"), length, norm="forward")


def simulated_noises(random: RandomState) -> list[Samples]:
    tone = (np.sin(np.arange(4 * RATE)) / 20).astype(np.float32)
    return [degrade.with_noise(tone, random, snr_db=0) - tone for _ in range(_SIMULATED)]


class Augmentation:
    """Simulating a room or a noise costs more than a small network's step, so a stock is made once."""

    def __init__(self, corpus: Corpus, plan: Plan, random: Generator) -> None:
        self._plan = plan
        state, click = RandomState(random.integers(2**31)), np.eye(1, RATE // 2, dtype=np.float32)[0]
        self.noises = [*corpus.noises, *simulated_noises(state)] if plan.noise else []
        self.rooms = [room[np.abs(room).argmax() :][:RATE] for room in corpus.rooms]
        self.rooms += [degrade.in_room(click, state) for _ in range(_SIMULATED if plan.room else 0)]

    def __call__(self, clean: Tensor, random: Generator) -> Tensor:
        """Each waveform meets a room, a noise and a line in that order, each with the plan's probability."""
        waves, plan = clean.clone(), self._plan
        for share, change in (
            (plan.room, self._in_rooms),
            (plan.noise, self._noisy),
            (plan.phone, _by_phone),
        ):
            if rows := np.flatnonzero(random.random(len(waves)) < share).tolist():
                waves[rows] = change(waves[rows], random)
        return waves

    def _in_rooms(self, waves: Tensor, random: Generator) -> Tensor:
        length = waves.shape[1]
        rooms = [
            torch.tensor(self.rooms[i][:length]) for i in random.integers(len(self.rooms), size=len(waves))
        ]
        responses = torch.nn.utils.rnn.pad_sequence(rooms, batch_first=True).to(waves)
        size = next_fast_len(2 * length, real=True)
        echoing: Tensor = irfft(rfft(waves, size) * rfft(responses, size), size)[:, :length]
        return echoing * _level(waves) / _level(echoing)

    def _noisy(self, waves: Tensor, random: Generator) -> Tensor:
        chosen = [self.noises[i] for i in random.integers(len(self.noises), size=len(waves))]
        noises = excerpts(chosen, waves.shape[1], random).to(waves)
        gains = torch.from_numpy(10 ** (-random.uniform(*SNR_DB, size=(len(waves), 1)) / 20)).to(waves)
        return waves + noises * (gains * _level(waves) / _level(noises))


def _by_phone(waves: Tensor, random: Generator) -> Tensor:
    state = RandomState(random.integers(2**31))
    # The line's quantiser scales by the loudest sample, which digital silence does not have.
    passed = [degrade.by_phone(wave, state) if wave.any() else wave for wave in waves.cpu().numpy()]
    return torch.from_numpy(np.stack(passed)).to(waves)


def _level(waves: Tensor) -> Tensor:
    level: Tensor = torch.linalg.vector_norm(waves, dim=1, keepdim=True)
    return level.clamp_min(1e-9)
