"""A person's recordings, decoded on their own device."""

import os
from collections.abc import Sequence
from numbers import Real
from typing import cast

from voxseal_biometrics.audio import RATE, Audio, Samples, load, to_bytes
from voxseal_errors import InputError
from voxseal_node.protocol.signin import MAX_CLIPS


def for_sending(audio: Audio, channel: int | None) -> bytes:
    """Decoding here means that a file's tags, and the other side of a call, never leave this device."""
    return to_bytes((load(audio, channel=channel), RATE))


def for_enrolling(audio: Audio | Sequence[Audio], channel: int | None) -> list[Samples]:
    one = isinstance(audio, str | bytes | os.PathLike) or (len(audio) == 2 and isinstance(audio[1], Real))
    clips = cast(Sequence[Audio], [audio] if one else audio)
    if not 1 <= len(clips) <= MAX_CLIPS:
        raise InputError(f"enroll with from 1 to {MAX_CLIPS} recordings")
    return [load(clip, channel=channel) for clip in clips]
