"""Holders on a running network, each with recordings that they have not used yet."""

import csv
import queue
import time
from concurrent.futures import ThreadPoolExecutor

from testkit import environment
from testkit.corpus import voice
from testkit.driver import ProtocolDriver
from voxseal_biometrics import audio
from voxseal_biometrics.model import load_model
from voxseal_errors import AudioError
from voxseal_node.protocol.signin import VerificationRequest

SECONDS = 3


def speakers(model):
    """Each one's template, and their 3 s clips that it accepts, so that no benchmark runs into the lockout."""
    with (environment.SPEECH / "manifest.csv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["path"].startswith("read/ls") and row["split"] == "calibrate"
        ]
    found = []
    for name in sorted({row["speaker"] for row in rows}):
        clips = voice(name)
        if len(clips.probes) >= 10 and len(found) < 8:
            template, length = model.template(clips.enrollment), SECONDS * audio.RATE
            cuts = [
                whole[at : at + length]
                for whole in map(audio.load, clips.probes)
                for at in range(0, len(whole) - length, length)
            ]
            found.append((template, [wav(cut) for cut in cuts if accepts(model, template, cut)]))
    return found


def accepts(model, template, samples):
    try:
        return template @ model.embed((samples, audio.RATE)) > model.threshold + 0.02
    except AudioError:
        return False


def wav(samples):
    return audio.to_bytes((samples, audio.RATE))


class Crowd:
    def __init__(self, rig):
        self.model = load_model("campplus", environment.WEIGHTS["campplus"], device="cpu", threads=1)
        self.driver = ProtocolDriver(rig.network, rig.verifiers[0].settings.key)
        self.speakers = speakers(self.model)
        self.unused = queue.SimpleQueue()

    def enroll(self, count):
        """Real enrollments: dealt to the keepers, pinned in Kubo and anchored on chain."""
        chosen = [self.speakers[index % len(self.speakers)] for index in range(count)]
        with ThreadPoolExecutor(48) as pool:
            holders = list(pool.map(self.driver.enroll, [template for template, _ in chosen]))
        # Holders take turns, so that no holder is busy twice at once and nothing is warm for the next.
        for turn in range(max(len(clips) for _, clips in chosen)):
            for holder, (_, clips) in zip(holders, chosen, strict=True):
                if turn < len(clips):
                    self.unused.put((holder, clips[turn]))

    def request(self, holder, clip, challenge=None):
        heard = self.driver.checked_attempt(
            *holder, expiry=int(time.time()) + 600, **{"nonce": challenge.id} if challenge else {}
        )
        return VerificationRequest(
            attempt=heard.attempt,
            holder_signature=heard.holder_signature,
            challenged=bool(challenge),
            audio=clip,
        )

    def sign_in(self, holder, clip, challenge=None):
        """Milliseconds from signing the attempt to having checked the keepers' signatures, and the verdict."""
        started = time.perf_counter()
        verdict = self.driver.client.verify(self.request(holder, clip, challenge))
        return 1000 * (time.perf_counter() - started), verdict
