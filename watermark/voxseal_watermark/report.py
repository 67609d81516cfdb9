"""A verdict as one HTML page that runs no script and loads nothing."""

import base64
import io
from datetime import UTC, datetime

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image, ImageOps

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.features import kaldi_bank
from voxseal_watermark.audio import log_mel, to_wav
from voxseal_watermark.key_bits import PAIRS, SET_SIZE
from voxseal_watermark.significance import MAX_SOFT_BIT, SIGNIFICANCE_LEVEL
from voxseal_watermark.triggers import apply_triggers
from voxseal_watermark.verification import Verdict

_EXAMPLES = 3
_DYNAMIC_RANGE = 16
"""In natural logarithms of energy: 70 dB."""


def render(verdict: Verdict) -> str:
    """The page. It discloses some triggers, and the key bits of the owner or of a licensee who was found."""
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    extraction, key_bits = verdict.extraction, verdict.findings[0].key_bits
    carrier, soft_bits = extraction.first_carrier, extraction.soft_bits
    recordings = [carrier, *apply_triggers(carrier, verdict.triggers[:_EXAMPLES])]
    return templates.get_template("report.html").render(
        verdict=verdict,
        extraction=extraction,
        committed=verdict.commitment and datetime.fromtimestamp(verdict.commitment.time, UTC),
        level=SIGNIFICANCE_LEVEL,
        set_size=SET_SIZE,
        pairs=list(zip(*PAIRS, key_bits, soft_bits / MAX_SOFT_BIT, strict=True)),
        matching=int((soft_bits * key_bits > 0).sum()),
        extracted=np.count_nonzero(soft_bits),
        examples=[(_base64(_spectrogram(samples)), _base64(to_wav(samples))) for samples in recordings],
    )


def _spectrogram(samples: Samples) -> bytes:
    energy = log_mel(samples, kaldi_bank(80)).T[::-1]
    shades = np.clip(1 + (energy - energy.max()) / _DYNAMIC_RANGE, 0, 1)
    image = Image.fromarray((255 * shades).astype(np.uint8))
    ImageOps.colorize(image, "#000004", "#fcfdbf", "#b63679").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
