"""The latency of a whole protected verification on the separate network, beside one unprotected embedding."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.crowd import Crowd
from benchmarks.figure import Figure
from benchmarks.peers.ecapa import load_ecapa
from testkit import spoken_digits
from testkit.cluster import cluster_rig
from voxseal_biometrics import audio
from voxseal_node.holder.terms import Terms
from voxseal_node.protocol.signin import ChallengeRequest
from voxseal_node.transport import endpoints

ROUNDS = 60
_SETTLE_SECONDS = 0.05
"""For the two keepers that a verdict does not wait for, so that they do not slow the peer."""


def beside(peer, sign_ins):
    """The median milliseconds of each, taking turns on the same clips. Only accepted sign-ins count."""
    ours, theirs = [], []
    for clip, (milliseconds, verdict) in sign_ins:
        time.sleep(_SETTLE_SECONDS)
        samples, started = audio.load(clip), time.perf_counter()
        peer(samples)
        if verdict:
            ours.append(milliseconds)
            theirs.append(1000 * (time.perf_counter() - started))
    assert len(ours) > ROUNDS / 2
    return statistics.median(ours), statistics.median(theirs)


def free_speech(crowd):
    for _ in range(ROUNDS):
        holder, clip = crowd.unused.get_nowait()
        yield clip, crowd.sign_in(holder, clip)


def with_phrase(crowd, holders):
    verifier = crowd.driver.client.verifiers[crowd.driver.key.address]
    for turn in range(ROUNDS):
        speaker, holder = holders[turn % len(holders)]
        challenge = verifier.call(endpoints.CHALLENGE, ChallengeRequest(enrollment=holder[1]))
        clip = spoken_digits.say(speaker, challenge.phrase.replace(" ", ""), take=turn // len(holders))
        yield clip, crowd.sign_in(holder, clip, challenge)


def run() -> list[Figure]:
    peer, figures = load_ecapa(), []
    with tempfile.TemporaryDirectory() as folder, cluster_rig(Path(folder), anchor_seconds=3600) as rig:
        crowd = Crowd(rig)
        crowd.enroll(48)
        templates = {
            speaker: crowd.model.template(spoken_digits.enrollment_clips(speaker))
            for speaker in spoken_digits.SPEAKERS
        }
        reciters = [(name, crowd.driver.enroll(vector, Terms())) for name, vector in [*templates.items()] * 4]
        beside(peer, free_speech(crowd))  # Warms every process and connection.
        for blocks in (1, 12):
            rig.anvil.mine_every(blocks)
            usual, theirs = beside(peer, free_speech(crowd))
            figures.append(
                Figure(f"3 s of free speech, {blocks} s blocks (ms)", usual, theirs, at_most=theirs / 2)
            )
            ours, theirs = beside(peer, with_phrase(crowd, reciters[:8] if blocks == 1 else reciters[8:]))
            figures.append(Figure(f"six spoken digits, {blocks} s blocks (ms)", ours, theirs, at_most=theirs))
        with rig.keepers[2].process.paused():
            hung, _ = beside(peer, free_speech(crowd))
        figures.append(
            Figure("free speech, one keeper hung (ms; peer: none hung)", hung, usual, at_most=1.5 * usual)
        )
    return figures
