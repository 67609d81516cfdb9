"""Teaches a network to tell speakers apart: from scratch or from a trained model, and then by a curriculum."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning import processes
from voxseal_biometrics.training.learning.lesson import Lesson
from voxseal_biometrics.training.learning.loop import optimise, seeded
from voxseal_biometrics.training.learning.pruning import links
from voxseal_biometrics.training.learning.validation import Trials
from voxseal_biometrics.training.parts import Hear
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal_biometrics.training.neural.network import Network

_FINE_TUNING = 0.1
"""The share of its usual rate at which a network goes on from trained weights."""


@torch.no_grad()
def prepare(network: "Network", source: nn.Module | None, *, unlabelled: bool) -> nn.Module | None:
    """Refuse what the plan cannot work with, and return the layers whose weights the network now has, if any."""
    if network.plan.distil:
        if source is None:
            raise InputError("distillation needs a teacher; name a trained model with --from")
        if source(torch.zeros(1, RATE)).ndim != 2:
            raise InputError(
                "a teacher gives one vector for a recording, and this one gives frames; name another"
            )
    if network.plan.curriculum and not unlabelled:
        raise InputError("a curriculum needs unlabelled speech; name a folder of it with --unlabelled")
    return _inherit(network, source)


def train(network: "Network", corpus: Corpus, hear: Hear, run: Run) -> None:
    plan, parent = network.plan, prepare(network, run.source, unlabelled=len(corpus.unlabelled) > 0)
    processes.join(run.device)
    if parent is None:
        network.pretrain(corpus, hear, run)
    tuning = parent is not None and _shapes(parent) == _shapes(network.layers)
    rate = plan.rate or network.rate * (_FINE_TUNING if tuning else 1)
    with seeded(run, "validation") as random:
        trials = Trials(corpus.validation, random)

    heard = corpus
    for stage in range(plan.curriculum + 1):
        name = f"{network.name}-curriculum-{stage}" if stage else network.name
        with seeded(run, f"before {name}") as random:
            lesson = Lesson(network, heard, hear, run, random)
            lesson.keeps_statistics = tuning
            if parent is not None and not tuning and not stage:
                lesson.measure_statistics(random)
            if stage or parent is not None:
                lesson.imprint(random)
        validate = partial(trials.error, lesson.embed) if trials.possible else None
        optimise(lesson, lesson, run, name=name, steps=plan.steps, rate=rate, validate=validate)
        if stage < plan.curriculum:
            # Only a curriculum needs scikit-learn, which is slow to import.
            from voxseal_biometrics.training.learning.curriculum import admitted

            with seeded(run, f"after {name}") as random:
                more = admitted(corpus, lesson.to(run.device).embed, (stage + 1) / plan.curriculum, random)
            heard = replace(corpus, training=[*corpus.training, *more])


def _inherit(network: "Network", source: nn.Module | None) -> nn.Module | None:
    """Load the weights of the layers in `source` that are, or can be pruned to, the network's own."""
    if source is None:
        return None
    wanted = [link.size for link in links(network.layers)]
    for parent in network.relatives(source):
        own = links(pruned := deepcopy(parent).cpu())
        if len(own) == len(wanted) and all(link.size >= size for link, size in zip(own, wanted, strict=True)):
            for link, size in zip(own, wanted, strict=True):
                link.narrow(size)
            if _shapes(pruned) == _shapes(network.layers):
                network.layers.load_state_dict(pruned.state_dict())
                return parent
    if not network.plan.distil:
        raise InputError(
            f"the model to start from holds no {network.name} network of this recipe's size; "
            "use the recipe that it was made with, or learn from it with the option distil"
        )
    return None


def _shapes(module: nn.Module) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
