"""Refit the built-in packs: `python -m scripts.fit_packs [NAME...]`, about five minutes of one core each.

Everything is fitted to the corpus's `train` split, and thresholds are set on `calibrate`. A refitted pack is
another model, with which existing enrollments do not work.
"""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from testkit import environment
from voxseal_biometrics.calibration.conditions import varied_speech
from voxseal_biometrics.calibration.recalibrate import Speakers, by_speaker, recalibrate
from voxseal_biometrics.downloads import sha256_of
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.encoders.activations import measure
from voxseal_biometrics.encoders.devices import CpuEncoder
from voxseal_biometrics.evaluation.datasets import read_dataset
from voxseal_biometrics.pack import BUILT_IN, Description, Manifest, write_pack
from voxseal_biometrics.projection import EXTRA_COORDINATES, Projection

WIDTHS = {"campplus": 192, "ge2e": 256}
FALSE_ACCEPT_RATE = 0.001
CREDIT = "LibriSpeech (Panayotov et al., 2015) and speechocean762 (Zhang et al., 2021), both CC BY 4.0"


def speakers_of(split: str) -> Speakers:
    """Read speech, grouped so that impostors come from their victim's own corpus."""
    clips = []
    for clip in read_dataset(environment.SPEECH / "manifest.csv", split=split).clips:
        if clip.path.parts[-3] in ("read", "cohort"):
            corpus = "accented" if clip.speaker.startswith("so") else "audiobook"
            clips.append(replace(clip, groups=(corpus, f"{corpus} {clip.groups[0]}")))
    return by_speaker(clips)


def refit(name: str, scratch: Path) -> None:
    checkpoint, train = environment.WEIGHTS[name], speakers_of("train")
    quantised = name == "campplus"
    activations = measure(ENCODERS[name].network(checkpoint), varied_speech(train)) if quantised else {}
    description = Description.model_validate(
        {"encoder": name, "dimension": WIDTHS[name] + EXTRA_COORDINATES}
        | dict.fromkeys(
            ["checkpoint_sha256", "projection_sha256", "activations_sha256"], sha256_of(checkpoint)
        )
    )
    manifest = Manifest(
        name=name, description=description, thresholds=(0.5,), false_accept_rate=1, fitted_on=""
    )
    start = write_pack(
        scratch / f"{name}-start", manifest, Projection.neutral(WIDTHS[name]).tensors(), activations
    )
    pack = recalibrate(
        start,
        CpuEncoder(start, checkpoint, threads=1),
        train,
        speakers_of("calibrate"),
        rate=FALSE_ACCEPT_RATE,
        folder=scratch / name,
        credit=CREDIT,
        workers=os.cpu_count() or 1,
    ).pack
    shutil.copytree(pack.folder, BUILT_IN / name, dirs_exist_ok=True)
    print(f"{name}: thresholds {pack.thresholds}")


if __name__ == "__main__":
    environment.isolate()
    with TemporaryDirectory() as folder:
        for model in sys.argv[1:] or WIDTHS:
            refit(model, Path(folder))
