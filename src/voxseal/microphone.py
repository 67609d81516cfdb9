"""Record from the default microphone. The sound stays in memory."""

import select
import sys
import time

import numpy as np

from voxseal_biometrics.audio import MAX_SECONDS, Samples
from voxseal_errors import AudioError, InputError, UnavailableError

__all__ = ["record"]

LIMIT_SECONDS = 60
_POLL_SECONDS = 0.05
_TAIL_SECONDS = 0.25  # People press the key while the last word is still sounding.


def record(limit_seconds: float = LIMIT_SECONDS) -> tuple[Samples, int]:
    """Record until the person presses Enter or the limit passes, and return `(samples, rate)`.

    The caller does the prompting. Without a terminal or any input, the recording lasts for the whole limit.
    """
    if not 0 < limit_seconds <= MAX_SECONDS:
        raise InputError(f"a recording's time limit must be above 0 and at most {MAX_SECONDS} s")
    try:
        import sounddevice
    except OSError:
        raise UnavailableError(
            "recording needs the PortAudio library; install it (on Debian and Ubuntu: apt install "
            "libportaudio2), or give an audio file instead"
        ) from None

    blocks: list[Samples] = []
    recorded = 0

    def keep(block: Samples, *_: object) -> None:
        nonlocal recorded
        blocks.append(block[:, 0].copy())
        recorded += len(block)
        if recorded >= limit_seconds * rate:
            raise sounddevice.CallbackStop

    try:
        # Not every device can record at 16 kHz, but each can at its own rate.
        rate = round(sounddevice.query_devices(kind="input")["default_samplerate"])
        with sounddevice.InputStream(
            rate, channels=1, dtype="float32", latency="high", callback=keep
        ) as stream:
            # A key pressed while the program was starting must not end the recording.
            while sys.stdin.isatty() and _enter_pressed():
                pass
            deadline = time.monotonic() + limit_seconds + 1  # For a device that stalls.
            while stream.active and time.monotonic() < deadline:
                if _enter_pressed():
                    time.sleep(_TAIL_SECONDS)
                    break
                time.sleep(_POLL_SECONDS)
    except sounddevice.PortAudioError as error:
        raise UnavailableError(
            f"no microphone can be opened ({error}); connect one and choose it as the system's input, "
            "or give an audio file instead"
        ) from None
    if not blocks:
        raise UnavailableError(
            "the microphone sent no sound; check its connection, or give an audio file instead"
        )
    samples = np.concatenate(blocks)[: round(limit_seconds * rate)]
    if not samples.any():
        raise AudioError("the microphone heard only silence; unmute it, and allow this terminal to use it")
    return samples, rate


def _enter_pressed() -> bool:
    """Polled, because a thread blocked on input would outlive the recording and steal a later line."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.kbhit() and msvcrt.getwch() == "\r"
    return bool(select.select([sys.stdin], [], [], 0)[0] and sys.stdin.readline())
