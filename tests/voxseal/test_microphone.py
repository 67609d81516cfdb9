"""PortAudio records for real here, from an ALSA device that reads a file."""

import ctypes.util
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from tests.biometrics.recordings import at, read
from voxseal.microphone import record
from voxseal_errors import InputError

needs_alsa = pytest.mark.skipif(
    sys.platform != "linux" or not ctypes.util.find_library("portaudio"), reason="needs PortAudio on ALSA"
)
DEVICE = 'pcm.!default {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{}"; format raw }}'
NO_DEVICE = "pcm.absent { type absent }"
RECORD = """
import sys
from voxseal.microphone import record
samples, rate = record({})
sys.stdout.buffer.write(rate.to_bytes(4) + samples.tobytes())
"""


def recorded(folder, code, *, device=True, stdin=subprocess.DEVNULL):
    (settings := folder / "alsa.conf").write_text(DEVICE.format(folder / "sound") if device else NO_DEVICE)
    environment = {**os.environ, "ALSA_CONFIG_PATH": str(settings), "PULSE_SERVER": f"unix:{folder}/none"}
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, env=environment, stdin=stdin, capture_output=True, timeout=60)
    return (
        np.frombuffer(result.stdout[4:], np.float32),
        int.from_bytes(result.stdout[:4]),
        result.stderr.decode(),
    )


@needs_alsa
def test_it_records_what_the_device_hears_until_the_limit(speech, tmp_path):
    (voice := at(read(), 44_100)).tofile(tmp_path / "sound")
    samples, rate, _ = recorded(tmp_path, RECORD.format(2))
    assert np.array_equal(samples, voice[: 2 * rate])
    assert len(samples) == 2 * 44_100


@needs_alsa
def test_enter_ends_the_recording_unless_it_was_pressed_beforehand(tmp_path):
    keyboard, terminal = os.openpty()
    os.mkfifo(tmp_path / "sound")
    os.write(keyboard, b"\n")

    def speak():
        # Opened for reading too, so that the pipe outlasts PortAudio's probing of the device.
        with suppress(OSError), (tmp_path / "sound").open("r+b", buffering=0) as sound:
            for block in range(3000):
                sound.write(np.full(1024, 0.1, np.float32).tobytes())
                time.sleep(0.01)
                if block == 100:
                    os.write(keyboard, b"\n")

    threading.Thread(target=speak, daemon=True).start()
    samples, rate, _ = recorded(tmp_path, RECORD.format(50), stdin=terminal)
    assert 1.5 < len(samples) / rate < 40


@needs_alsa
def test_a_muted_microphone_is_named(tmp_path):
    np.zeros(44_100, np.float32).tofile(tmp_path / "sound")
    assert "AudioError: the microphone heard only silence" in recorded(tmp_path, RECORD.format(0.5))[2]


@needs_alsa
def test_without_an_input_device_it_is_unavailable(tmp_path):
    assert "UnavailableError: no microphone" in recorded(tmp_path, RECORD.format(1), device=False)[2]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, sounddevice brings its own PortAudio")
def test_without_portaudio_it_says_what_to_install(tmp_path):
    code = "import ctypes.util; ctypes.util.find_library = lambda name: None" + RECORD.format(1)
    assert "UnavailableError: recording needs the PortAudio library" in recorded(tmp_path, code)[2]


@pytest.mark.parametrize("limit", [0, 10_000, float("nan")])
def test_the_time_limit_must_be_one_that_can_be_decoded(limit):
    with pytest.raises(InputError):
        record(limit)
