"""A default sign-in on the cluster, beside the same recording checked with no protection.

The sign-in is all that a wallet does once it is unlocked: it asks for a challenge, reads the consent from the
chain, signs the attempt, sends the recording, and checks the keepers' signatures. The verifier checks the
phrase, replays and a second speaker, and five keepers score the voice on shares and log it. Only the time
that a person takes to speak is left out.

Each baseline is a function call in this process, with a plaintext template and no HTTP or database.
"""

import io
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile

from benchmarks.figure import Figure, percent, timed
from benchmarks.sherpa import Sherpa
from benchmarks.trials import random_phrases
from testkit.cluster import cluster_rig
from testkit.environment import WEIGHTS
from testkit.spoken_digits import SPEAKERS, TAKES, enrollment_clips, say
from voxseal import Wallet
from voxseal_biometrics.audio import RATE, load
from voxseal_biometrics.liveness.phrase import load_phrase_check
from voxseal_biometrics.model import Model, load_model

Baseline = Callable[[str, bytes, str], object]
"""Takes the speaker, their recording, and the digits that it says."""

SIGN_IN = "sign-in"
_SETTLE_SECONDS = 0.2
"""For the two keepers that a verdict does not wait for, so that they do not slow what comes next."""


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


class Series:
    """Holders of their own, who each sign in once with every take of their digits, so that none is a replay."""

    def __init__(
        self, wallet: Wallet, name: str, *, holders_each: int = 1, free_speech: bool = False
    ) -> None:
        self._wallet, self._free_speech = wallet, free_speech
        self._holders = {f"{name}-{who}-{n}": who for n in range(holders_each) for who in SPEAKERS}
        for holder, speaker in self._holders.items():
            wallet.enroll(holder, enrollment_clips(speaker), free_speech=free_speech)
        self.milliseconds: dict[str, list[float]] = defaultdict(list)
        self.accepted: list[bool] = []
        self.seconds: list[float] = []

    def measure(self, beside: dict[str, Baseline], takes: int = TAKES) -> None:
        """After each sign-in, every baseline checks the same recording."""
        for take, (holder, speaker) in product(range(takes), self._holders.items()):
            asking, challenge = (0, None) if self._free_speech else timed(self._wallet.challenge, holder)
            digits = challenge.phrase.replace(" ", "") if challenge else random_phrases(1)[0]
            clip = say(speaker, digits, take=take)
            verifying, verdict = timed(self._wallet.verify, holder, clip, challenge=challenge)
            self.milliseconds[SIGN_IN].append(asking + verifying)
            self.accepted.append(verdict.accepted)
            self.seconds.append(len(load(clip)) / RATE)
            time.sleep(_SETTLE_SECONDS)
            for name, baseline in beside.items():
                self.milliseconds[name].append(timed(baseline, speaker, clip, digits)[0])

    def median(self, name: str = SIGN_IN) -> float:
        return statistics.median(self.milliseconds[name])

    def ninth_decile(self, name: str = SIGN_IN) -> float:
        return statistics.quantiles(self.milliseconds[name], n=10)[-1]


def run() -> list[Figure]:
    model = load_model("campplus", WEIGHTS["campplus"], "cpu")
    unprotected = baselines(model)
    with (
        TemporaryDirectory() as folder,
        cluster_rig(Path(folder), anchor_seconds=3600) as rig,
        Wallet(rig.home / "wallet", passphrase="benchmark", network=rig.network_file, model=model) as wallet,
    ):
        rig.anvil.mine_each_transaction()
        warm_up, slow_blocks, hung = (Series(wallet, name) for name in ("warm-up", "slow-blocks", "hung"))
        default, waived = (
            Series(wallet, "default", holders_each=2),
            Series(wallet, "waived", free_speech=True),
        )
        rig.anvil.mine_every(1)
        warm_up.measure(unprotected, takes=2)
        default.measure(unprotected)
        waived.measure({"voice only": unprotected["voice only"]})
        rig.anvil.mine_every(12)
        slow_blocks.measure({})
        rig.anvil.mine_every(1)
        with rig.keepers[2].process.paused():
            hung.measure({})

    ours = default.median()
    return [
        Figure("a default sign-in (ms; peer: unprotected, voice only)", ours, default.median("voice only")),
        Figure("  peer: unprotected, with the same phrase check", ours, default.median("with phrase")),
        Figure("  peer: sherpa-onnx + Silero, unprotected, voice only", ours, default.median("sherpa")),
        Figure(
            "  90th percentile (ms; peer: unprotected, with the phrase check)",
            default.ninth_decile(),
            default.ninth_decile("with phrase"),
        ),
        Figure("  a recording of six digits (s)", statistics.median(default.seconds)),
        percent("  accepted", default.accepted),
        Figure("with 12 s blocks (ms; peer: 1 s blocks)", slow_blocks.median(), ours),
        Figure("with one keeper hung (ms; peer: none hung)", hung.median(), ours, at_most=1.5 * ours),
        Figure(
            "with the phrase waived (ms; peer: unprotected, voice only)",
            waived.median(),
            waived.median("voice only"),
        ),
        percent("  accepted in those three", slow_blocks.accepted + hung.accepted + waived.accepted),
    ]
