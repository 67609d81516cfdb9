"""A network together with all that its loss needs, which is dropped after training."""

from copy import deepcopy
from typing import TYPE_CHECKING, Self

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize
from torch.optim.swa_utils import update_bn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning.augmentation import Augmentation
from voxseal_biometrics.training.learning.batches import NO_TEXT, Batches
from voxseal_biometrics.training.learning.objectives import OBJECTIVES, Softmax
from voxseal_biometrics.training.parts import Hear
from voxseal_biometrics.training.run import Run

if TYPE_CHECKING:
    from voxseal_biometrics.training.neural.network import Network

_MEASURED_BATCHES = 8
_TEACHER_WEIGHT = 10
"""Brings a cosine distance to the size of a cross-entropy."""


class Lesson(nn.Module):
    def __init__(self, network: "Network", corpus: Corpus, hear: Hear, run: Run, random: Generator) -> None:
        super().__init__()
        plan = network.plan
        self.network, self._hear, self._device = network, hear, torch.device(run.device)
        self.keeps_statistics = False
        """Whether batch normalisation stays with what it learned before."""
        self.batches, self._augment = Batches(corpus, plan, random), Augmentation(corpus, plan, random)
        self.objective = OBJECTIVES[plan.objective](network.width, self.batches.classes)
        if plan.margin is not None:
            self.objective.margin = plan.margin
        if plan.text:
            self.text = nn.Linear(network.width, len(self.batches.texts))
        if plan.distil and run.source:
            # Held as a function, so that its weights are neither trained nor written to checkpoints.
            self._teach = deepcopy(run.source).eval().requires_grad_(False).to(self._device).forward
            width = self._teach(torch.rand(1, RATE, device=self._device)).shape[1]
            self.as_teacher = nn.Identity() if width == network.width else nn.Linear(network.width, width)

    def forward(self, random: Generator) -> Tensor:
        plan = self.network.plan
        batch = self.batches.draw(self.objective.members, random)
        waves = self._augment(batch.waves.to(self._device), random)
        frames = self._frames(waves)
        with self._quickly():
            views = self.network.views(frames).float()
        # Objectives that compare recordings with each other take one vector from each.
        judged = views.mean(1) if self.objective.members > 1 else views
        loss: Tensor = self.objective(
            judged.reshape(len(batch.labels), -1, self.network.width), batch.labels.to(self._device)
        )
        if plan.text and (batch.texts != NO_TEXT).any():
            texts = batch.texts.to(self._device).repeat_interleave(views.shape[1])
            loss = loss + plan.text * cross_entropy(self.text(views.flatten(0, 1)), texts)
        if plan.distil:
            distance = 1 - cosine_similarity(self.as_teacher(views.mean(1)), self._teach(waves)).mean()
            loss = (1 - plan.distil) * loss + plan.distil * _TEACHER_WEIGHT * distance
        return loss

    def embed(self, waves: Tensor) -> Tensor:
        frames = self._frames(waves.to(self._device))
        with self._quickly():
            vectors: Tensor = self.network(frames)
        return vectors.float()

    def measure_statistics(self, random: Generator) -> None:
        """After pruning, those of batch normalisation are of channels that are gone, and all voices sound alike."""
        waves = (self.batches.draw(1, random).waves.to(self._device) for _ in range(_MEASURED_BATCHES))
        update_bn(map(self._frames, waves), self.network.to(self._device))

    def imprint(self, random: Generator) -> None:
        """Put each class where a trained network hears it. Random classes would pull that network apart."""
        if not isinstance(self.objective, Softmax):
            return
        self.to(self._device).eval()
        with torch.no_grad():
            for labels in torch.split(torch.arange(self.batches.classes), self.network.plan.batch):
                heard = self.embed(self.batches.of(labels.tolist(), 1, random).waves)
                self.objective.centres[labels] = normalize(heard)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():
            if self.keeps_statistics and isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.eval()
        return self

    def _frames(self, waves: Tensor) -> Tensor:
        with torch.no_grad():
            return self._hear(waves).to(self._device)

    def _quickly(self) -> torch.autocast:
        """In bfloat16, where the hardware has it. Its range is float32's, so no loss needs scaling."""
        if self._device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return torch.autocast(self._device.type, torch.bfloat16, enabled=native)
