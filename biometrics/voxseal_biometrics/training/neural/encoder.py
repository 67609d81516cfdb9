"""The base of every neural encoder: its options, and its training from scratch or from a source model."""

from abc import abstractmethod
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.components import FeatureExtractor, RunConfig
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.trainer import distributed
from voxseal_biometrics.training.trainer.config import TrainingConfig
from voxseal_biometrics.training.trainer.curriculum import pseudo_label
from voxseal_biometrics.training.trainer.loop import optimise, seeded
from voxseal_biometrics.training.trainer.module import TrainableEncoder, TrainingModule
from voxseal_biometrics.training.trainer.pruning import channel_groups
from voxseal_biometrics.training.trainer.validation import TrialList
from voxseal_errors import InputError

_FINE_TUNING_FACTOR = 0.1
"""Scales the default learning rate when training starts from a source model's weights, unpruned."""


class NeuralEncoder(TrainableEncoder):
    """A subclass needs a `name` and `build`. Its options are the fields of `TrainingConfig`."""

    name: ClassVar[str]
    defaults: ClassVar[dict[str, Any]] = {}
    rate: ClassVar[float] = 0.005
    """The peak learning rate for training from scratch, unless the recipe gives one."""
    takes_waveform: ClassVar[bool] = False

    def __init__(self, inputs: int, **options: Any) -> None:
        super().__init__(inputs, TrainingConfig.of(self.defaults | options))
        if self.takes_waveform and inputs != 1:
            raise InputError(f"{self.name} takes the raw waveform; remove the features from its front end")
        if not self.takes_waveform and inputs == 1:
            raise InputError(f"{self.name} needs frames of features; give it a front end such as log-mel")
        if self.config.pretraining and type(self).pretrain is NeuralEncoder.pretrain:
            raise InputError(f"{self.name} has no way to learn without labels; remove the option pretraining")
        self.layers = self.build(inputs, self.config.channels)
        if self.config.keep < 1:
            if not (groups := channel_groups(self.layers)):
                raise InputError(f"{self.name} has no channels that can be pruned; distil it instead")
            for group in groups:
                group.prune(max(1, round(group.size * self.config.keep)))

    @abstractmethod
    def build(self, inputs: int, channels: int) -> nn.Module:
        """The layers from frames to embeddings of `self.width`."""

    def forward(self, frames: Tensor) -> Tensor:
        embeddings: Tensor = self.layers(frames)
        return embeddings

    def pretrain(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        """Unsupervised pretraining, for the encoders that have it."""

    def matching_layers(self, source: nn.Module) -> list[nn.Module]:
        """The modules in a source model that have this encoder's architecture."""
        return [
            module.layers
            for module in source.modules()
            if isinstance(module, NeuralEncoder) and module.name == self.name
        ]

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        """Initialise or pretrain, train on the labelled speech, then run each stage of the curriculum."""
        config = self.config
        parent = self.initialise(run.source, unlabelled=len(corpus.unlabelled) > 0)
        distributed.initialise(run.device)
        if parent is None:
            self.pretrain(corpus, extract, run)
        fine_tuning = parent is not None and _shapes(parent) == _shapes(self.layers)
        pruned = parent is not None and not fine_tuning
        rate = config.rate or self.rate * (_FINE_TUNING_FACTOR if fine_tuning else 1)
        with seeded(run, "validation") as rng:
            trials = TrialList(corpus.validation, rng)

        stage_corpus = corpus
        for stage in range(config.curriculum + 1):
            name = f"{self.name}-curriculum-{stage}" if stage else self.name
            with seeded(run, f"before {name}") as rng:
                module = TrainingModule(self, stage_corpus, extract, run, rng, freeze_batch_norm=fine_tuning)
                if pruned and not stage:
                    module.update_batch_norm(rng)
                if stage or parent is not None:
                    module.imprint_classifier(rng)
            validate = partial(trials.eer, module.embed) if trials.usable else None
            optimise(module, module, run, name=name, steps=config.steps, rate=rate, validate=validate)
            if stage < config.curriculum:
                with seeded(run, f"after {name}") as rng:
                    share = (stage + 1) / config.curriculum
                    labelled = pseudo_label(corpus, module.to(run.device).embed, share, rng)
                stage_corpus = replace(corpus, training=[*corpus.training, *labelled])

    @torch.no_grad()
    def initialise(self, source: nn.Module | None, *, unlabelled: bool) -> nn.Module | None:
        """Check that the options have what they need, and load the source model's weights if they fit.

        Returns the source's module that the weights came from, or None.
        """
        if self.config.distil:
            if source is None:
                raise InputError("distillation needs a teacher", hint="name a trained model with --from")
            if source(torch.zeros(1, RATE)).ndim != 2:
                raise InputError(
                    "a teacher gives one vector for a recording, and this one gives frames; name another"
                )
        if self.config.curriculum and not unlabelled:
            raise InputError(
                "a curriculum needs unlabelled speech", hint="name a folder of it with --unlabelled"
            )
        return None if source is None else self._load_from(source)

    def _load_from(self, source: nn.Module) -> nn.Module | None:
        """Load the first matching module that has this encoder's shapes, or can be pruned to them."""
        sizes = [group.size for group in channel_groups(self.layers)]
        for parent in self.matching_layers(source):
            groups = channel_groups(copy := deepcopy(parent).cpu())
            if len(groups) != len(sizes) or any(g.size < size for g, size in zip(groups, sizes, strict=True)):
                continue
            for group, size in zip(groups, sizes, strict=True):
                group.prune(size)
            if _shapes(copy) == _shapes(self.layers):
                self.layers.load_state_dict(copy.state_dict())
                return parent
        if not self.config.distil:
            raise InputError(
                f"the model to start from holds no {self.name} network of this recipe's size; "
                "use the recipe that it was made with, or learn from it with the option distil"
            )
        return None


def _shapes(module: nn.Module) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
