"""Augmentation: phone lines, reverberation and noise, simulated so that no recording has to ship.

A given seed gives the same line, room or noise whatever the clip's length, so two copies of a recording that
differ by a few samples are degraded alike.
"""

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from voxseal_biometrics.audio import RATE, Samples

Signal = NDArray[np.floating]


def by_phone(samples: Samples, random: RandomState) -> Samples:
    """Through a line that passes about 300 to 3400 Hz and carries eight-bit mu-law."""
    hertz = _hertz(len(samples))
    low, high = random.uniform(200, 350), random.uniform(3200, 3700)
    line = (1 + (low / hertz) ** 8) ** -0.5 * (1 + (hertz / high) ** 12) ** -0.5
    passed = _filtered(samples, line)
    scale = np.abs(passed).max() * random.uniform(1, 8)
    codes = np.rint(127 * np.log1p(255 * np.abs(passed) / scale) / np.log(256))
    coded = np.sign(passed) * np.expm1(codes / 127 * np.log(256)) * scale / 255
    return _filtered(coded, np.clip((4000 - hertz) / 200, 0, 1))


def in_room(samples: Samples, random: RandomState) -> Samples:
    """With a synthetic room impulse response: an RT60 of 0.2 to 0.9 s, and less at high frequencies."""
    seconds = random.uniform(0.2, 0.9)
    times = np.arange(int(seconds * RATE)) / RATE
    noise = random.normal(size=len(times))
    dull = _filtered(noise, 1 / np.hypot(1, _hertz(len(noise)) / 1500))
    echo = (dull * 1e-3 ** (times / seconds) + noise * 1e-3 ** (2 * times / seconds)) * (times > 0.002)
    echo *= 10 ** (random.uniform(-8, 8) / 20) / np.sqrt(np.square(echo).sum())
    echo[0] = 1
    size = _padded(len(samples) + len(echo))
    return _filtered(samples, np.fft.rfft(echo, size))


def with_noise(samples: Samples, random: RandomState, snr_db: float) -> Samples:
    """Over a sound of random colour, which is steady, swells, rattles or hums."""
    times = np.arange(len(samples)) / RATE

    def normal(count: int) -> Signal:
        return RandomState(random.randint(2**31)).normal(size=count)

    def wander(rate: float) -> Signal:
        knots = np.arange(0, times[-1] + 2 / rate, 1 / rate)
        return np.interp(times, knots, normal(len(knots)))

    noise = normal(len(samples))
    if random.rand() < 0.3:
        pitch = 80 * 8 ** random.rand() * np.exp(0.15 * wander(4))
        noise = 0.05 * noise + pitch.cumsum() / RATE % 1 - 0.5
    noise *= np.exp(random.choice([0, 0.5, 1.5]) * wander(random.choice([2, 6, 40])))
    noise = _filtered(noise, _colour(len(noise), random, spread_db=6, tilt_db=random.uniform(-5, 1)))
    return np.asarray(samples + noise * (samples.std() / noise.std() / 10 ** (snr_db / 20)), np.float32)


def by_another_microphone(samples: Samples, random: RandomState) -> Samples:
    return _filtered(samples, _colour(len(samples), random, spread_db=5, tilt_db=0))


def _colour(length: int, random: RandomState, spread_db: float, tilt_db: float) -> Signal:
    """A smooth frequency response with a random gain at each octave from 62 Hz up."""
    octaves = np.arange(8)
    gains = random.normal(size=len(octaves)) * spread_db + octaves * tilt_db
    return np.asarray(10 ** (np.interp(np.log2(_hertz(length) / 62.5), octaves, gains) / 20))


def _padded(length: int) -> int:
    return 1 << (length - 1).bit_length()


def _hertz(length: int) -> Signal:
    return np.fft.rfftfreq(_padded(length), 1 / RATE).clip(min=1)


def _filtered(samples: Signal, response: NDArray[np.number]) -> Samples:
    spectrum = np.fft.rfft(samples, 2 * (len(response) - 1))
    return np.fft.irfft(spectrum * response)[: len(samples)].astype(np.float32)
