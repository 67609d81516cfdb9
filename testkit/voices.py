"""Real speakers, each with recordings to enroll with and others to sign in with."""

from typing import NamedTuple

from testkit.environment import SPEECH


class Voice(NamedTuple):
    enrollment: list
    probes: list


def voice(speaker):
    clips = sorted((SPEECH / "read" / speaker).iterdir())
    return Voice(clips[:3], clips[3:])
