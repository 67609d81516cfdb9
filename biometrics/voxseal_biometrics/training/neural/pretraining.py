"""What networks share whose layers first learn without labels, for which unlabelled speech is as good as any."""

from collections import OrderedDict
from collections.abc import Callable

import torch
from numpy.random import Generator
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning.augmentation import Augmentation, excerpts
from voxseal_biometrics.training.learning.loop import optimise, seeded
from voxseal_biometrics.training.neural.layers import Context, MeanAndDeviation, Standardise, embedding
from voxseal_biometrics.training.neural.network import Network
from voxseal_biometrics.training.parts import Hear
from voxseal_biometrics.training.run import Run

CONTEXT = 5
_RATE = 0.002


def coded_statistics(inputs: int, coder: nn.Sequential, code: int, width: int) -> nn.Sequential:
    """`coder` turns each frame, in its context, into a code, whose mean and deviation give the vector."""
    window = nn.Sequential(Standardise(inputs), Context(CONTEXT, stride=3))
    pooling = nn.Sequential(MeanAndDeviation(), *embedding(2 * code, width))
    return nn.Sequential(OrderedDict(window=window, coder=coder, pooling=pooling))


def pretrain(
    network: Network,
    learning: nn.Module,
    loss: Callable[..., Tensor],
    corpus: Corpus,
    hear: Hear,
    run: Run,
    *,
    name: str,
    paired: bool = False,
) -> None:
    """Minimise `loss` of windows (rows, inputs); if `paired`, of clean windows and the same ones degraded."""
    recordings = [*(utterance.samples for utterance in corpus.training), *corpus.unlabelled]
    with seeded(run, f"before {name}") as random:
        degrade = (
            Augmentation(corpus, network.plan.model_copy(update={"noise": 1.0}), random) if paired else None
        )

    def drawn(random: Generator) -> Tensor:
        chosen = [recordings[i] for i in random.integers(len(recordings), size=network.plan.batch // 2)]
        waves = excerpts(chosen, round(network.plan.seconds * RATE), random).to(run.device)
        with torch.no_grad():
            frames = hear(torch.cat([waves, degrade(waves, random)]) if degrade else waves).to(run.device)
        windows = network.layers.get_submodule("window")(frames).flatten(0, 1)
        return loss(*windows.chunk(1 + paired))

    everything = nn.ModuleList([network, learning])
    optimise(everything, drawn, run, name=name, steps=network.plan.pretraining, rate=_RATE)
