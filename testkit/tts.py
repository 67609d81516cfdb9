"""Synthetic speech, from the espeak-ng program and from the `piper-tts` package. The product uses neither."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from voxseal_biometrics.audio import Samples, load
from voxseal_biometrics.graphs.runtime import open_session
from voxseal_biometrics.liveness.phrase import DIGIT_WORDS

FITTED_VOICES = (
    *("m1", "m2", "m4", "m5", "m7", "f1", "f2", "f4", "f5", "klatt", "klatt2", "klatt4", "adam", "Annie"),
    *("Andy", "aunty", "belinda", "boris", "david", "edward", "Gene", "grandma", "john", "linda", "max"),
    *("Michael", "paul", "steph", "travis", "zac"),
)
"""The voices that the phrase check is fitted to."""
OTHER_VOICES = ("m3", "m6", "f3", "klatt3", "Alicia", "benjamin", "robert", "shelby")

ACCENTS = {
    "en": ("en-us", "en", "en-029", "en-gb-scotland"),
    "es": ("es", "es-419"),
    "fr": ("fr", "fr-be"),
    "de": ("de",),
    "it": ("it",),
    "pt": ("pt-br", "pt"),
}


def espeak(text: str, accent: str, voice: str, *, speed: int = 150, pitch: int = 50) -> Samples:
    command = [
        "espeak-ng",
        "-v",
        f"{accent}+{voice}",
        "-s",
        str(speed),
        "-p",
        str(pitch),
        "--stdout",
        "--stdin",
    ]
    return load(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)


class Piper:
    """A lifelike English voice whose training data is in the public domain: `ljspeech` or `john`.

    It varies each time that it speaks, and reads other languages with a strong accent.
    """

    def __init__(self, name: str) -> None:
        from piper import PiperConfig, PiperVoice

        file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        graph, settings = (Path(hf_hub_download("rhasspy/piper-voices", file + end)) for end in ("", ".json"))
        onnxruntime.set_seed(0)
        self._voice = PiperVoice(
            open_session(graph, 1), PiperConfig.from_dict(json.loads(settings.read_text()))
        )

    def say(self, text: str, language: str = "en") -> Samples:
        config = replace(self._voice.config, espeak_voice=ACCENTS[language][0])
        sentences = [
            chunk.audio_float_array for chunk in replace(self._voice, config=config).synthesize(text)
        ]
        return load((np.concatenate(sentences) * 0.7, config.sample_rate))


def spelled(digits: str, language: str = "en") -> str:
    return ", ".join(DIGIT_WORDS[language][int(digit)] for digit in digits) + "."
