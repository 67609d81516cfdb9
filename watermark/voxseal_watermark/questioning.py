"""Plays a panel of triggers to a suspect, and sums up how alike it finds each two."""

import io
import wave
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Samples
from voxseal_errors import AudioError, InputError
from voxseal_watermark.answers import METHODS, REFUSED
from voxseal_watermark.carriers import Speech, read_carriers
from voxseal_watermark.significance import Leans, leans_of
from voxseal_watermark.suspects import Answers, Suspect
from voxseal_watermark.triggers import Triggers, render

QUERIES, MAX_QUERIES = 500, 20_000
_CARRIER_SAMPLES = 3 * RATE


@dataclass(frozen=True, repr=False)
class Testimony:
    suspect: str
    answers: Answers
    carriers: int
    queries: int
    refused: int
    leans: Leans
    example: Samples
    """The first carrier."""


def question(suspect: Suspect, triggers: Triggers, speech: Speech, queries: int = QUERIES) -> Testimony:
    """Every trigger rides on every carrier, so that whoever is speaking cancels out."""
    similarities, each = METHODS[suspect.answers]
    if not each <= queries <= MAX_QUERIES:
        raise InputError(
            f"a test by {suspect.answers} takes {each} to {MAX_QUERIES:,} queries; allow that many"
        )
    carriers = [samples[:_CARRIER_SAMPLES] for samples in read_carriers(speech, queries // each)]
    refusals: list[str] = []

    def ask(*given: object) -> Any:
        try:
            return suspect.ask(*given)
        except AudioError as refusal:
            refusals.append(str(refusal))
            return REFUSED

    in_turn = tqdm(carriers, "Questioning", unit="carrier", delay=1)
    leans = leans_of(similarities(ask, (list(map(wav, render(carrier, triggers))) for carrier in in_turn)))
    if len(refusals) == (asked := len(carriers) * each):
        raise InputError(f"the suspect refused every query ({refusals[0]}), so nothing was tested; check it")
    return Testimony(suspect.name, suspect.answers, len(carriers), asked, len(refusals), leans, carriers[0])


def wav(samples: Samples) -> bytes:
    """An ordinary file: 16 kHz, 16 bits, mono."""
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((samples * 32_000 / max(1, np.abs(samples).max())).round().astype("=i2").tobytes())
    return file.getvalue()
