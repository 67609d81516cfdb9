"""A few real speakers and tiny networks. As a program, it is the process that tests kill or start with torchrun."""

import math
import os
import signal
import sys
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from testkit.environment import SPEECH
from voxseal_biometrics.audio import RATE, load
from voxseal_biometrics.encoders.network import Features
from voxseal_biometrics.features import kaldi_bank
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.neural import METHODS
from voxseal_biometrics.training.trainer import checkpoint, distributed
from voxseal_biometrics.training.trainer.loop import optimise
from voxseal_biometrics.training.trainer.validation import TrialList

BANDS = 20
PLAIN = {"noise": 0, "room": 0, "phone": 0, "speed": 0}
_features = Features(kaldi_bank(BANDS))


@cache
def few_speakers():
    """The louder half of each reader's recording, cut into four. The texts are made up."""
    pieces = []
    for folder in sorted(SPEECH.glob("cohort/*"))[:9]:
        blocks = load(next(folder.iterdir()))[: 4 * RATE].reshape(-1, RATE // 20)
        samples = blocks[blocks.std(1) > np.median(blocks.std(1))].flatten()
        pieces += [
            Utterance(piece, folder.name, "ab"[i % 2]) for i, piece in enumerate(np.array_split(samples, 4))
        ]
    return Corpus(pieces[:20], pieces[20:28], [piece.samples for piece in pieces[28:]])


def tiny(name="x-vector", **options):
    """A network, and its feature extractor."""
    torch.manual_seed(0)
    method = METHODS[name]
    waveform = getattr(method, "takes_waveform", True)
    options = {"channels": 16, "width": 16, "batch": 16, "seconds": 0.25, "steps": 6} | options
    network = method(1 if waveform else BANDS, **options).eval()
    return network, (lambda waves: waves[..., None]) if waveform else lambda waves: _features.to(
        waves.device
    )(waves)


def trained(name="x-vector", run=RunConfig(), corpus=None, **options):  # noqa: B008 (it is frozen)
    network, extract = tiny(name, **options)
    network.fit(corpus or few_speakers(), extract, run)
    return network, extract


def error(network, extract):
    """Among the training speakers, whom a network that works must come to tell apart."""

    @torch.no_grad()
    def embed(waves):
        return network(extract(waves[:, : RATE // 2].reshape(-1, RATE // 4))).view(len(waves), 2, -1).mean(1)

    return TrialList(few_speakers().training, np.random.default_rng(0)).eer(embed)


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def _die_while_training(folder):
    checkpoint.MIN_INTERVAL_SECONDS, checkpoint._MAX_TIME_SHARE = 0, math.inf
    network, extract = tiny()
    batches = count()

    def extract_or_die(waves):
        if network.training and next(batches) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return extract(waves)

    network.fit(few_speakers(), extract_or_die, RunConfig(folder=folder))


def _train_together(folder):
    rank, device = distributed.rank(), sys.argv[3]
    run = RunConfig(folder=folder / f"machine-{rank}", device=device)
    save_file(trained(run=run)[0].state_dict(), folder / f"first-{rank}")
    network, _ = tiny()
    network.fit(few_speakers(), None, run)
    save_file(network.state_dict(), folder / f"resumed-{rank}")
    point = torch.nn.ParameterList([torch.tensor(3.0 * rank)])
    optimise(
        point,
        lambda _: (point[0] - rank).square(),
        RunConfig(device=device),
        name="point",
        steps=100,
        rate=0.1,
    )
    save_file(point.state_dict(), folder / f"point-{rank}")


if __name__ == "__main__":
    checkpoint.write_curves = lambda *_: None  # Drawing them would take longer than the training.
    {"die": _die_while_training, "together": _train_together}[sys.argv[1]](Path(sys.argv[2]))
