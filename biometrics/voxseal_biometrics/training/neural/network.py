"""What all neural encoders share: their options, and the one trainer."""

from abc import abstractmethod
from typing import Any, ClassVar

from torch import Tensor, nn

from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning.plan import Plan
from voxseal_biometrics.training.learning.pruning import links
from voxseal_biometrics.training.learning.trainer import train
from voxseal_biometrics.training.parts import Encoder, Hear
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError


class Network(Encoder):
    """A new one needs a `name` and `build`. Its options are those of `Plan`."""

    name: ClassVar[str]
    defaults: ClassVar[dict[str, Any]] = {}
    rate: ClassVar[float] = 0.005
    """For training from scratch, unless the recipe gives one."""
    takes_waveform: ClassVar[bool] = False

    def __init__(self, inputs: int, **options: Any) -> None:
        super().__init__(inputs)
        self.plan = Plan.of(self.defaults | options)
        if self.takes_waveform and inputs != 1:
            raise InputError(f"{self.name} listens to the waveform; take the features out of its front end")
        if not self.takes_waveform and inputs == 1:
            raise InputError(f"{self.name} needs frames of features; give it a front end such as log-mel")
        if self.plan.pretraining and type(self).pretrain is Network.pretrain:
            raise InputError(f"{self.name} has no way to learn without labels; remove the option pretraining")
        self.width = self.plan.width
        self.layers = self.build(inputs, self.plan.channels)
        if self.plan.keep < 1:
            if not (prunable := links(self.layers)):
                raise InputError(f"{self.name} has no channels that can be pruned; distil it instead")
            for link in prunable:
                link.narrow(max(1, round(link.size * self.plan.keep)))

    @abstractmethod
    def build(self, inputs: int, channels: int) -> nn.Module:
        """The layers from frames to vectors of `self.width`."""

    def forward(self, frames: Tensor) -> Tensor:
        vectors: Tensor = self.layers(frames)
        return vectors

    def views(self, frames: Tensor) -> Tensor:
        """(batch, views, width): what the objective judges. A network that is trained frame by frame has many."""
        return self.forward(frames)[:, None]

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        train(self, corpus, hear, run)

    def pretrain(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        """Learn without labels first. Most networks have no way to."""

    def relatives(self, source: nn.Module) -> list[nn.Module]:
        """The layers in a trained model that this network might start from."""
        return [
            part.layers for part in source.modules() if isinstance(part, Network) and part.name == self.name
        ]
