"""A verdict as one HTML page that runs no script and loads nothing."""

import base64
import io
from datetime import UTC, datetime

import numpy as np
import torch
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image, ImageOps

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.encoders.network import Features
from voxseal_biometrics.features import kaldi_bank
from voxseal_watermark import triggers
from voxseal_watermark.pairing import PAIRS, PANEL
from voxseal_watermark.questioning import wav
from voxseal_watermark.significance import MAX_LEAN
from voxseal_watermark.verdicts import LEVEL, Verdict

_EXAMPLES = 3
_RANGE = 16
"""Of natural logarithms of energy: 70 dB."""


def render(verdict: Verdict) -> str:
    """The page. It discloses some triggers, and the coins of the owner or of a licensee who was found."""
    pages = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    testimony, coins = verdict.testimony, verdict.findings[0].coins
    recordings = [testimony.example, *triggers.render(testimony.example, verdict.triggers[:_EXAMPLES])]
    return pages.get_template("report.html").render(
        verdict=verdict,
        testimony=testimony,
        committed=verdict.commitment and datetime.fromtimestamp(verdict.commitment.time, UTC),
        level=LEVEL,
        panel=PANEL,
        pairs=list(zip(*PAIRS, coins, testimony.leans / MAX_LEAN, strict=True)),
        agreeing=int((testimony.leans * coins > 0).sum()),
        leaning=np.count_nonzero(testimony.leans),
        examples=[(_text(_spectrogram(samples)), _text(wav(samples))) for samples in recordings],
    )


def _spectrogram(samples: Samples) -> bytes:
    energy = Features(kaldi_bank(80))(torch.tensor(samples)).numpy().T[::-1]
    shades = Image.fromarray((255 * np.clip(1 + (energy - energy.max()) / _RANGE, 0, 1)).astype(np.uint8))
    ImageOps.colorize(shades, "#000004", "#fcfdbf", "#b63679").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
