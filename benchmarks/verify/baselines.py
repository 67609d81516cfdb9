"""The same recording checked with no protection: a call in this process, against a plaintext template."""

import io
from collections.abc import Callable

import soundfile

from benchmarks.sherpa import Sherpa
from testkit.spoken_digits import SPEAKERS, enrollment_clips
from voxseal_biometrics.audio import RATE, load
from voxseal_biometrics.liveness.phrase import load_phrase_check
from voxseal_biometrics.model import Model

Baseline = Callable[[str, bytes, str], object]
"""Takes the speaker, their recording, and the digits that it says."""


def baselines(model: Model) -> dict[str, Baseline]:
    phrases, sherpa = load_phrase_check(), Sherpa()
    clips = {speaker: enrollment_clips(speaker) for speaker in SPEAKERS}
    templates = {speaker: model.template(own) for speaker, own in clips.items()}
    sherpas = {speaker: sherpa.template(map(io.BytesIO, own)) for speaker, own in clips.items()}

    def voice_only(speaker: str, clip: bytes, _: str) -> object:
        return templates[speaker] @ model.embed(clip)

    def with_phrase(speaker: str, clip: bytes, digits: str) -> object:
        samples = load(clip)
        return phrases.says(samples, digits), templates[speaker] @ model.embed((samples, RATE))

    def by_sherpa(speaker: str, clip: bytes, _: str) -> object:
        return sherpas[speaker] @ sherpa.detect_and_embed(
            soundfile.read(io.BytesIO(clip), dtype="float32")[0]
        )

    return {"voice only": voice_only, "with phrase": with_phrase, "sherpa": by_sherpa}
