"""Made-up frames whose sounds and speakers are known, for checking what a model has learned."""

import numpy as np
import torch

from voxseal_biometrics.training.corpus import Corpus, Utterance

WIDTH = 6
LETTERS = "abcd"
FRAMES_PER_LETTER = 9


def spoken(speaker, text, take=0):
    """Each letter is a cloud of frames, which each speaker moves in a way of their own."""
    sounds = 6 * np.eye(len(LETTERS), WIDTH) + np.random.default_rng(speaker).normal(
        0, 0.8, (len(LETTERS), WIDTH)
    )
    frames = sounds[[LETTERS.index(letter) for letter in text]].repeat(FRAMES_PER_LETTER, axis=0)
    return torch.tensor(
        frames + np.random.default_rng([speaker, take, 1]).normal(0, 0.5, frames.shape)
    ).float()


def corpus(speakers=30, takes=2):
    """Its samples are the frames laid end to end, and `extract` folds them back."""
    rng = np.random.default_rng(0)
    said = [
        (speaker, "".join(LETTERS[step % len(LETTERS)] for step in rng.integers(1, 4, 10).cumsum()), take)
        for speaker in range(speakers)
        for take in range(takes)
    ]
    return Corpus([Utterance(spoken(*one).numpy().ravel(), str(one[0]), one[1].upper()) for one in said])


def extract(waveforms):
    return waveforms.reshape(len(waveforms), -1, WIDTH)
