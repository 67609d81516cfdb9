"""Data augmentation in memory: additive noise, reverberation, a telephone channel and speed perturbation."""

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
from voxseal_biometrics.training.trainer.config import TrainingConfig

SPEEDS = (1.0, 0.9, 1.1)
SNR_DB = (3, 20)
_SIMULATED_COUNT = 32


def _random_crop(samples: Samples, length: int, rng: Generator) -> Samples:
    """A recording that is shorter than `length` is repeated."""
    if len(samples) < length:
        return np.resize(np.roll(samples, rng.integers(len(samples))), length)
    start = rng.integers(len(samples) - length + 1)
    return samples[start : start + length]


def random_crops(recordings: Sequence[Samples], length: int, rng: Generator, speed: float = 1) -> Tensor:
    """One crop of each recording, (recordings, length), resampled to `speed`, which shifts pitch and formants."""
    crops = torch.from_numpy(
        np.stack([_random_crop(samples, round(length * speed), rng) for samples in recordings])
    )
    return crops if speed == 1 else irfft(rfft(crops, norm="forward"), length, norm="forward")


def simulated_noises(rng: RandomState) -> list[Samples]:
    tone = (np.sin(np.arange(4 * RATE)) / 20).astype(np.float32)
    return [degrade.with_noise(tone, rng, snr_db=0) - tone for _ in range(_SIMULATED_COUNT)]


class Augmentation:
    """Simulating a room or a noise costs more than a small network's step, so a pool of them is made once."""

    def __init__(self, corpus: Corpus, config: TrainingConfig, rng: Generator) -> None:
        self._config = config
        state, impulse = RandomState(rng.integers(2**31)), np.eye(1, RATE // 2, dtype=np.float32)[0]
        self.noises = [*corpus.noises, *simulated_noises(state)] if config.noise else []
        self.rooms = [room[np.abs(room).argmax() :][:RATE] for room in corpus.rooms]
        self.rooms += [degrade.in_room(impulse, state) for _ in range(_SIMULATED_COUNT if config.room else 0)]

    def __call__(self, clean: Tensor, rng: Generator) -> Tensor:
        """Add reverberation, noise and a telephone channel in that order, each with its configured probability."""
        waves, config = clean.clone(), self._config
        for probability, augment in (
            (config.room, self._add_reverberation),
            (config.noise, self._add_noise),
            (config.phone, _add_telephone_channel),
        ):
            if selected := np.flatnonzero(rng.random(len(waves)) < probability).tolist():
                waves[selected] = augment(waves[selected], rng)
        return waves

    def _add_reverberation(self, waves: Tensor, rng: Generator) -> Tensor:
        length = waves.shape[1]
        rooms = [torch.tensor(self.rooms[i][:length]) for i in rng.integers(len(self.rooms), size=len(waves))]
        responses = torch.nn.utils.rnn.pad_sequence(rooms, batch_first=True).to(waves)
        size = next_fast_len(2 * length, real=True)
        reverberant: Tensor = irfft(rfft(waves, size) * rfft(responses, size), size)[:, :length]
        return reverberant * _norm(waves) / _norm(reverberant)

    def _add_noise(self, waves: Tensor, rng: Generator) -> Tensor:
        chosen = [self.noises[i] for i in rng.integers(len(self.noises), size=len(waves))]
        noises = random_crops(chosen, waves.shape[1], rng).to(waves)
        gains = torch.from_numpy(10 ** (-rng.uniform(*SNR_DB, size=(len(waves), 1)) / 20)).to(waves)
        return waves + noises * (gains * _norm(waves) / _norm(noises))


def _add_telephone_channel(waves: Tensor, rng: Generator) -> Tensor:
    state = RandomState(rng.integers(2**31))
    # The line's quantiser scales by the loudest sample, which digital silence does not have.
    passed = [degrade.by_phone(wave, state) if wave.any() else wave for wave in waves.cpu().numpy()]
    return torch.from_numpy(np.stack(passed)).to(waves)


def _norm(waves: Tensor) -> Tensor:
    level: Tensor = torch.linalg.vector_norm(waves, dim=1, keepdim=True)
    return level.clamp_min(1e-9)
