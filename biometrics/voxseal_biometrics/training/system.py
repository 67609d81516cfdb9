"""A recipe, built: recordings in, scores out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from numpy.random import RandomState
from safetensors.torch import load
from torch import Tensor, nn
from tqdm import tqdm

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.examples import choose, middle, with_copies
from voxseal_biometrics.training.learning import processes
from voxseal_biometrics.training.methods import build
from voxseal_biometrics.training.parts import BackEnd, Encoder, FrontEnd, Part, Scores
from voxseal_biometrics.training.recipe import Recipe
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import InnerProduct
from voxseal_biometrics.training.states import read_state, state_bytes, write_state
from voxseal_errors import InputError


class Recogniser(nn.Module, ABC):
    """One system, or a fusion of several."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    @property
    @abstractmethod
    def unservable(self) -> str | None:
        """Why no pack can hold it."""

    @abstractmethod
    def fit(self, corpus: Corpus, run: Run) -> None: ...

    @abstractmethod
    def encode(self, samples: Samples) -> Any: ...

    @abstractmethod
    def enroll(self, encodings: Sequence[Any]) -> Any: ...

    @abstractmethod
    def score(self, templates: Sequence[Any], probes: Sequence[Any]) -> Scores: ...


class System(Recogniser):
    """Its untrained weights follow from the seed."""

    def __init__(self, recipe: Recipe, seed: int = 0) -> None:
        super().__init__(recipe)
        self.front_end, width = nn.Sequential(), 1
        with torch.random.fork_rng([]):  # Loading a system must not seed its caller's program.
            torch.default_generator.manual_seed(seed)
            for step in recipe.front_end:
                self.front_end.append(stage := build(step, FrontEnd, width))  # type: ignore[type-abstract]
                width = stage.width
            self.encoder = build(recipe.encoder, Encoder, width)  # type: ignore[type-abstract]
            self.back_end = build(recipe.back_end, BackEnd, self.encoder.width)  # type: ignore[type-abstract]
        self.eval()

    @property
    def unservable(self) -> str | None:
        steps = (*self.recipe.front_end, self.recipe.encoder, self.recipe.back_end)
        for step, part in zip(steps, (*self.front_end, self.encoder, self.back_end), strict=True):
            if part.unservable:
                return f"{step.name} {part.unservable}"
        if not isinstance(self.back_end, InnerProduct):
            return f"{self.recipe.back_end.name} does not score by an inner product"
        return "it compares sayings of one fixed phrase" if self.recipe.text_dependent else None

    def forward(self, waveforms: Tensor) -> Tensor:
        """What a pack holds: (batch, samples) to the vectors that an inner-product back end compares."""
        vectors: Tensor = self.back_end(self.encoder(self.hear(waveforms)))
        return vectors

    def hear(self, waveforms: Tensor, stages: int | None = None) -> Tensor:
        """The front end, or its first stages, on the device that the waveforms are on."""
        signal = waveforms[..., None]
        for stage in list(self.front_end)[:stages]:
            signal = stage(signal)
        return signal

    def fit(self, corpus: Corpus, run: Run) -> None:
        self.fit_front_end(corpus, run)
        self._once("encoder", self.encoder, run, partial(self.encoder.fit, corpus, self._hearing(None)))
        self.fit_back_end(corpus, run)

    def fit_front_end(self, corpus: Corpus, run: Run) -> None:
        if isinstance(run.source, Embedder) and run.source.system.recipe.front_end == self.recipe.front_end:
            # An encoder that starts from another's weights must hear what that one heard.
            self.front_end.load_state_dict(run.source.system.front_end.state_dict())
            return
        for index, stage in enumerate(self.front_end):
            assert isinstance(stage, FrontEnd)
            self._once(f"front-end-{index + 1}", stage, run, partial(stage.fit, corpus, self._hearing(index)))

    def fit_back_end(self, corpus: Corpus, run: Run) -> None:
        def fit(run: Run) -> None:
            chosen = choose(corpus.training, self.recipe, self.recipe.clips or self.back_end.clips)
            shown = tqdm(chosen, "Encoding", unit="clip", delay=1, disable=not run.progress)
            random, copies = RandomState(run.seed), self.back_end.copies
            encodings = [
                self.encode(samples, run.device)
                for utterance in shown
                for samples in with_copies(middle(utterance.samples), copies, random)
            ]
            self.back_end.fit(encodings, [each.speaker for each in chosen for _ in range(1 + copies)], run)

        if type(self.back_end).fit is not BackEnd.fit:
            self.to(run.device).back_end.cpu()
            self._once("back-end", self.back_end, run, fit)
        self.cpu()

    @torch.no_grad()
    def encode(self, samples: Samples, device: str = "cpu") -> Tensor:
        encoding: Tensor = self.encoder(self.hear(torch.tensor(samples, device=device)[None]))[0].cpu()
        if not encoding.isfinite().all():
            raise InputError(
                f"{self.recipe.name} gives numbers that are not finite; check its options, and train it again"
            )
        return encoding

    @torch.no_grad()
    def enroll(self, encodings: Sequence[Tensor]) -> Any:
        return self.back_end.enroll(encodings)

    @torch.no_grad()
    def score(self, templates: Sequence[Any], probes: Sequence[Tensor]) -> Scores:
        return self.back_end.score(templates, probes)

    def _hearing(self, stages: int | None) -> Callable[[Tensor], Tensor]:
        @torch.no_grad()
        def hear(waveforms: Tensor) -> Tensor:
            # Some parts learn on the run's device, and some in NumPy.
            self.front_end[:stages].to(waveforms.device)
            return self.hear(waveforms, stages)

        return hear

    @staticmethod
    def _once(name: str, part: Part, run: Run, fit: Callable[[Run], None]) -> None:
        """Fit a part, unless an earlier run got that far."""
        kept = run.folder / f"{name}.safetensors" if run.folder and processes.leads() else None
        processes.join(run.device)
        if processes.from_leader(b"1" if kept and kept.exists() else b"0") == b"0":
            torch.manual_seed(run.seed)
            fit(replace(run, folder=run.folder / name if run.folder else None))
            part.cpu().eval()
            if kept and part.state_dict():
                write_state(part, kept)
        elif kept:
            read_state(part, kept)
        if processes.count() > 1:
            # Machines may round differently, and what follows must be the same on all.
            part.load_state_dict(load(processes.from_leader(state_bytes(part))))


class Embedder(nn.Module):
    """A trained system without its back end, as the source of another."""

    def __init__(self, system: System) -> None:
        super().__init__()
        self.system = system
        self.eval()

    def forward(self, waveforms: Tensor) -> Tensor:
        vectors: Tensor = self.system.encoder(self.system.hear(waveforms))
        return vectors
