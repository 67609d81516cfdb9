"""Decoding audio as every command and call does: to float32 samples at 16 kHz, from one channel."""

from voxseal_biometrics.audio import RATE, Audio, Samples, load

__all__ = ["RATE", "Audio", "Samples", "load"]
