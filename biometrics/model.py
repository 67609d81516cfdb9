"""A voice model: recordings in, and out two vectors whose inner product is the whole decision."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from biometrics.audio import Audio, load
from biometrics.checkpoints import Weights, checkpoint_for, hash_of
from biometrics.detection import VoiceDetector
from biometrics.encoders.batching import Encode
from biometrics.encoders.devices import choose_device, open_encoder
from biometrics.errors import InputError, UnavailableError
from biometrics.pack import Pack, load_pack
from biometrics.speech import find_speech

Vector = NDArray[np.float32]


class Model:
    def __init__(self, pack: Pack, encode: Encode) -> None:
        self.name, self.description_hash, self.dimension = pack.name, pack.description_hash, pack.dimension
        self.thresholds, self.threshold = pack.thresholds, pack.thresholds[0]
        self._encode, self._detector, self._centre = encode, VoiceDetector(), pack.projection()["centre"]

    def embed(self, audio: Audio, *, channel: int | None = None) -> Vector:
        return self.template([audio], channel=channel)

    def template(self, audios: Sequence[Audio], *, channel: int | None = None) -> Vector:
        clips = [find_speech(load(audio, channel=channel), self._detector).samples for audio in audios]
        vector = self._encode(clips).mean(0) - self._centre
        return np.asarray(vector * 0.999 / np.linalg.norm(vector), np.float32)


def load_model(
    name: str | os.PathLike[str], weights: Weights = None, device: str = "auto", threads: int | None = None
) -> Model:
    """The built-in model `name`, or the pack in that folder. It never gives another model instead."""
    if threads is not None and threads < 1:
        raise InputError(f"a model cannot run on {threads} threads; give at least 1")
    pack, device = load_pack(name), choose_device(device)
    return Model(pack, open_encoder(pack, checkpoint_for(pack, weights), device, threads or 1))


def best_available_model(weights: Weights = None) -> tuple[Model, str | None]:
    """campplus if it can be had, or else ge2e and a notice for the user. Given `weights` choose their model."""
    if weights is not None and hash_of(weights) == load_pack("ge2e").description.checkpoint_sha256:
        cause = "the weights that you named are those of ge2e"
    else:
        try:
            return load_model("campplus", weights), None
        except UnavailableError:
            if weights is not None:
                raise
        cause = "campplus could not be downloaded"
    return load_model("ge2e", weights), (
        f"Using the model ge2e, because {cause}. It makes several times the errors of campplus. To get that, "
        "download campplus_cn_en_common.pt from iic/speech_campplus_sv_zh_en_16k-common_advanced on "
        "ModelScope and name the file in VOXSEAL_WEIGHTS, or name a mirror in VOXSEAL_MODELSCOPE."
    )
