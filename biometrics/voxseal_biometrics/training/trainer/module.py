"""An encoder together with what only training needs: its sampler, augmentation, classifier heads and teacher."""

from copy import deepcopy
from typing import Self

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize
from torch.optim.swa_utils import update_bn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.components import Encoder, FeatureExtractor, RunConfig
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.trainer.augmentation import Augmentation
from voxseal_biometrics.training.trainer.config import TrainingConfig
from voxseal_biometrics.training.trainer.objectives import OBJECTIVES, Softmax
from voxseal_biometrics.training.trainer.sampler import NO_TEXT, BatchSampler

_BATCH_NORM_BATCHES = 8
_TEACHER_WEIGHT = 10
"""Scales the distillation loss, a cosine distance, to about the size of a cross-entropy."""


class TrainableEncoder(Encoder):
    """An encoder that a `TrainingModule` can train, as its `config` says."""

    def __init__(self, inputs: int, config: TrainingConfig) -> None:
        super().__init__(inputs)
        self.config, self.width = config, config.width

    def training_embeddings(self, frames: Tensor) -> Tensor:
        """The input to the loss, (batch, n, width). n is 1, unless the encoder is trained frame by frame."""
        return self.forward(frames)[:, None]


class TrainingModule(nn.Module):
    """Calling it samples a batch and returns the loss. Its submodules' names are keys in checkpoints."""

    def __init__(
        self,
        network: TrainableEncoder,
        corpus: Corpus,
        extract: FeatureExtractor,
        run: RunConfig,
        rng: Generator,
        *,
        freeze_batch_norm: bool,
    ) -> None:
        super().__init__()
        config = network.config
        self.network, self._extract, self._device = network, extract, torch.device(run.device)
        self._freeze_batch_norm = freeze_batch_norm
        self.sampler, self._augment = BatchSampler(corpus, config, rng), Augmentation(corpus, config, rng)
        self.objective = OBJECTIVES[config.objective](network.width, self.sampler.classes)
        if config.margin is not None:
            self.objective.margin = config.margin
        if config.text:
            self.text = nn.Linear(network.width, len(self.sampler.texts))
        if config.distil and run.source:
            # Held as a function, so that its weights are neither trained nor written to checkpoints.
            self._teacher = deepcopy(run.source).eval().requires_grad_(False).to(self._device).forward
            width = self._teacher(torch.rand(1, RATE, device=self._device)).shape[1]
            self.as_teacher = nn.Identity() if width == network.width else nn.Linear(network.width, width)

    def forward(self, rng: Generator) -> Tensor:
        config = self.network.config
        batch = self.sampler.sample(self.objective.per_speaker, rng)
        waves = self._augment(batch.waves.to(self._device), rng)
        frames = self._frames(waves)
        with self._autocast():
            embeddings = self.network.training_embeddings(frames).float()
        # Metric-learning objectives take one embedding from each recording.
        grouped = embeddings.mean(1) if self.objective.per_speaker > 1 else embeddings
        loss: Tensor = self.objective(
            grouped.reshape(len(batch.labels), -1, self.network.width), batch.labels.to(self._device)
        )
        if config.text and (batch.texts != NO_TEXT).any():
            texts = batch.texts.to(self._device).repeat_interleave(embeddings.shape[1])
            loss = loss + config.text * cross_entropy(self.text(embeddings.flatten(0, 1)), texts)
        if config.distil:
            distance = 1 - cosine_similarity(self.as_teacher(embeddings.mean(1)), self._teacher(waves)).mean()
            loss = (1 - config.distil) * loss + config.distil * _TEACHER_WEIGHT * distance
        return loss

    def embed(self, waves: Tensor) -> Tensor:
        frames = self._frames(waves.to(self._device))
        with self._autocast():
            vectors: Tensor = self.network(frames)
        return vectors.float()

    def update_batch_norm(self, rng: Generator) -> None:
        """Re-estimate batch normalisation's statistics. After pruning, the old ones make all embeddings alike."""
        waves = (self.sampler.sample(1, rng).waves.to(self._device) for _ in range(_BATCH_NORM_BATCHES))
        update_bn(map(self._frames, waves), self.network.to(self._device))

    def imprint_classifier(self, rng: Generator) -> None:
        """Set each class's weights to an embedding of it. Random weights would disrupt a trained encoder."""
        if not isinstance(self.objective, Softmax):
            return
        self.to(self._device).eval()
        with torch.no_grad():
            for labels in torch.split(torch.arange(self.sampler.classes), self.network.config.batch):
                imprinted = self.embed(self.sampler.for_labels(labels.tolist(), 1, rng).waves)
                self.objective.centres[labels] = normalize(imprinted)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():
            if self._freeze_batch_norm and isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.eval()
        return self

    def _frames(self, waves: Tensor) -> Tensor:
        with torch.no_grad():
            return self._extract(waves).to(self._device)

    def _autocast(self) -> torch.autocast:
        """Use bfloat16 where the hardware has it. Its range is float32's, so the loss needs no scaling."""
        if self._device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return torch.autocast(self._device.type, torch.bfloat16, enabled=native)
