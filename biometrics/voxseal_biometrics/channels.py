"""Which channel of a recording holds the voice.

Channels are never added together: a sum cancels speech in opposite phase, adds a dead channel's hum, and
turns a call into a mixture of two people. One channel is chosen, or the caller is asked to choose.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from voxseal_biometrics.decoding import RATE, Channels
from voxseal_errors import AudioError

CHOOSE_A_CHANNEL = "choose the speaker's channel, or record that person alone"

_FRAME = RATE // 20
_ABOVE_FLOOR = 4  # Steady hiss and hum never rise 6 dB above their own floor; speech does.
_FAINT = 10 ** (-25 / 10)
_LOUD = 10 ** (-6 / 10)
_APART = 10 ** (-10 / 10)
_MIN_FRAMES_APART = 3
_MIN_CORRELATION = 0.4


def choose(channels: Channels, wanted: int | None) -> NDArray[np.float32]:
    """The channel numbered `wanted`, counting from 1, or else the one that carries the sound best."""
    count = channels.shape[1]
    if wanted is not None:
        if not isinstance(wanted, int | np.integer) or not 1 <= wanted <= count:
            choices = "1" if count == 1 else f"a number from 1 to {count}"
            raise AudioError(f"the recording has no channel {wanted}; use {choices}")
        return channels[:, wanted - 1]
    best, *others = sides(channels)
    if others:
        first, second = sorted((best + 1, others[0] + 1))
        raise AudioError(
            f"channels {first} and {second} hold different voices or sounds, as in a two-party call; "
            f"{CHOOSE_A_CHANNEL}",
            hint=f"use --channel {first} or --channel {second}",
        )
    return channels[:, best]


def sides(channels: Channels) -> list[int]:
    """The column that carries the sound best, then each that holds something else than those before it."""
    count = channels.shape[1]
    if count == 1 or len(channels) < _FRAME:
        return [0]
    frames = channels[: len(channels) // _FRAME * _FRAME].reshape(-1, _FRAME, count)
    power = np.stack([frames[..., channel].var(axis=1, dtype=np.float64) for channel in range(count)])
    activity = np.maximum(power - _ABOVE_FLOOR * _floor(power), 0)
    found = [int((activity if activity.any() else power).sum(axis=1).argmax())]
    for other in range(count):
        if all(other != side and _differ(power[[side, other]], activity[[side, other]]) for side in found):
            found.append(other)
    return found


def _floor(power: NDArray[np.float64]) -> NDArray[np.float64]:
    tenth = power.shape[1] // 10
    return np.partition(power, tenth, axis=1)[:, tenth, None]


def _differ(power: NDArray[np.float64], activity: NDArray[np.float64]) -> bool:
    """Whether two channels' loudness is unrelated, or one is loud while the other is far below its own level.

    Two microphones on one voice rise and fall together, whatever their gain, phase and distance.
    """
    energy = activity.sum(axis=1, keepdims=True)
    if energy.min() == 0:
        return False
    level = (activity**2).sum(axis=1, keepdims=True) / energy
    if level[1, 0] < _FAINT * level[0, 0]:
        return False
    if np.corrcoef(np.sqrt(power))[0, 1] < _MIN_CORRELATION:
        return True
    # Distance and echo shift a sound in time, so a channel also counts as active in the frames around it.
    nearby = sliding_window_view(np.pad(power / level, ((0, 0), (2, 1))), 4, axis=1).max(axis=2)
    exclusive = (activity / level > _LOUD) & (nearby[::-1] < _APART * activity / level)
    return bool(exclusive.sum() >= _MIN_FRAMES_APART)
