"""A system is a recipe's front end, encoder and back end, chained: recordings in, scores out."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from numpy.random import RandomState
from safetensors.torch import load
from torch import Tensor, nn
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.calibration.conditions import PROBES
from voxseal_biometrics.speech import Speech
from voxseal_biometrics.training.components import (
    BackEnd,
    Component,
    Encoder,
    FeatureExtractor,
    FrontEnd,
    RunConfig,
    Scores,
)
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.recipe import Recipe
from voxseal_biometrics.training.registry import build_component
from voxseal_biometrics.training.scoring.inner_product import InnerProduct
from voxseal_biometrics.training.serialisation import load_state, save_state, state_bytes
from voxseal_biometrics.training.trainer import distributed
from voxseal_errors import InputError

_BACK_END_SECONDS = 3
"""About as long as a probe, so that a back end learns how much probes vary."""
_CLIPS_PER_SPEAKER = 8
_AUGMENTATIONS = ("phone", "noisy room", "other microphone", "noisy phone")


class Recogniser(nn.Module, ABC):
    """One system, or a fusion of several."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    @property
    @abstractmethod
    def unservable(self) -> str | None:
        """Why it cannot be exported to a pack, or None if it can."""

    @abstractmethod
    def fit(self, corpus: Corpus, run: RunConfig) -> None: ...

    @abstractmethod
    def encode(self, samples: Samples) -> Any: ...

    @abstractmethod
    def enroll(self, encodings: Sequence[Any]) -> Any: ...

    @abstractmethod
    def score(self, templates: Sequence[Any], probes: Sequence[Any]) -> Scores: ...


class System(Recogniser):
    """One front end, encoder and back end. The seed decides the initial weights."""

    def __init__(self, recipe: Recipe, seed: int = 0) -> None:
        super().__init__(recipe)
        self.front_end, width = nn.Sequential(), 1
        with torch.random.fork_rng([]):  # Loading a system must not seed its caller's program.
            torch.default_generator.manual_seed(seed)
            for step in recipe.front_end:
                self.front_end.append(stage := build_component(step, FrontEnd, width))  # type: ignore[type-abstract]
                width = stage.width
            self.encoder = build_component(recipe.encoder, Encoder, width)  # type: ignore[type-abstract]
            self.back_end = build_component(recipe.back_end, BackEnd, self.encoder.width)  # type: ignore[type-abstract]
        self.eval()

    @property
    def unservable(self) -> str | None:
        steps = (*self.recipe.front_end, self.recipe.encoder, self.recipe.back_end)
        for step, component in zip(steps, (*self.front_end, self.encoder, self.back_end), strict=True):
            if component.unservable:
                return f"{step.name} {component.unservable}"
        if not isinstance(self.back_end, InnerProduct):
            return f"{self.recipe.back_end.name} does not score by an inner product"
        return "it compares utterances of one fixed phrase" if self.recipe.text_dependent else None

    def forward(self, waveforms: Tensor) -> Tensor:
        """What a pack's graph computes: (batch, samples) to the vectors that an inner-product back end compares."""
        vectors: Tensor = self.back_end(self.encoder(self.features(waveforms)))
        return vectors

    def features(self, waveforms: Tensor, stages: int | None = None) -> Tensor:
        """Run the front end, or its first `stages`, on the device that the waveforms are on."""
        signal = waveforms[..., None]
        for stage in list(self.front_end)[:stages]:
            signal = stage(signal)
        return signal

    def fit(self, corpus: Corpus, run: RunConfig) -> None:
        self.fit_front_end(corpus, run)
        fit_encoder = partial(self.encoder.fit, corpus, self._extractor(None))
        self._fit_or_resume("encoder", self.encoder, run, fit_encoder)
        self.fit_back_end(corpus, run)

    def fit_front_end(self, corpus: Corpus, run: RunConfig) -> None:
        if isinstance(run.source, Embedder) and run.source.system.recipe.front_end == self.recipe.front_end:
            # An encoder that starts from another's weights needs the same features.
            self.front_end.load_state_dict(run.source.system.front_end.state_dict())
            return
        for index, stage in enumerate(self.front_end):
            assert isinstance(stage, FrontEnd)
            fit_stage = partial(stage.fit, corpus, self._extractor(index))
            self._fit_or_resume(f"front-end-{index + 1}", stage, run, fit_stage)

    def fit_back_end(self, corpus: Corpus, run: RunConfig) -> None:
        def fit(run: RunConfig) -> None:
            chosen = _select_utterances(
                corpus.training, self.recipe, self.recipe.clips or self.back_end.clips
            )
            progress = tqdm(chosen, "Encoding", unit="clip", delay=1, disable=not run.progress)
            rng, copies = RandomState(run.seed), self.back_end.copies
            encodings = [
                self.encode(samples, run.device)
                for utterance in progress
                for samples in _with_augmented_copies(_centre_crop(utterance.samples), copies, rng)
            ]
            speakers = [utterance.speaker for utterance in chosen for _ in range(1 + copies)]
            self.back_end.fit(encodings, speakers, run)

        if type(self.back_end).fit is not BackEnd.fit:
            self.to(run.device).back_end.cpu()
            self._fit_or_resume("back-end", self.back_end, run, fit)
        self.cpu()

    @torch.no_grad()
    def encode(self, samples: Samples, device: str = "cpu") -> Tensor:
        encoding: Tensor = self.encoder(self.features(torch.tensor(samples, device=device)[None]))[0].cpu()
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

    def _extractor(self, stages: int | None) -> FeatureExtractor:
        @torch.no_grad()
        def extract(waveforms: Tensor) -> Tensor:
            # Some components are fitted on the run's device, and some in NumPy.
            self.front_end[:stages].to(waveforms.device)
            return self.features(waveforms, stages)

        return extract

    @staticmethod
    def _fit_or_resume(
        name: str, component: Component, run: RunConfig, fit: Callable[[RunConfig], None]
    ) -> None:
        """Fit a component and save it, or load it if an interrupted run already did."""
        path = run.folder / f"{name}.safetensors" if run.folder and distributed.is_main_process() else None
        distributed.initialise(run.device)
        if distributed.broadcast_bytes(b"1" if path and path.exists() else b"0") == b"0":
            torch.manual_seed(run.seed)
            fit(replace(run, folder=run.folder / name if run.folder else None))
            component.cpu().eval()
            if path and component.state_dict():
                save_state(component, path)
        elif path:
            load_state(component, path)
        if distributed.world_size() > 1:
            # Machines may round differently, and what follows must be the same on all.
            component.load_state_dict(load(distributed.broadcast_bytes(state_bytes(component))))


class Embedder(nn.Module):
    """A trained system without its back end, as the source model of another."""

    def __init__(self, system: System) -> None:
        super().__init__()
        self.system = system
        self.eval()

    def forward(self, waveforms: Tensor) -> Tensor:
        vectors: Tensor = self.system.encoder(self.system.features(waveforms))
        return vectors


def _centre_crop(samples: Samples) -> Samples:
    start = max(0, (len(samples) - _BACK_END_SECONDS * RATE) // 2)
    return samples[start : start + _BACK_END_SECONDS * RATE]


def _with_augmented_copies(samples: Samples, copies: int, rng: RandomState) -> list[Samples]:
    degraded = (PROBES[name](samples, rng) for name in rng.permutation(_AUGMENTATIONS)[:copies])
    return [samples, *(Speech.of(copy, 0).samples for copy in degraded)]


def _select_utterances(utterances: Sequence[Utterance], recipe: Recipe, limit: int) -> list[Utterance]:
    """Up to `limit` for the back end: a few each from as many speakers as possible, then their other clips."""
    if recipe.text_dependent:
        text_counts = Counter(utterance.text for utterance in utterances)
        phrases = [each for each in utterances if each.text and text_counts[each.text] >= _CLIPS_PER_SPEAKER]
        utterances = phrases or utterances
    speakers = defaultdict(list)
    for utterance in utterances:
        speakers[utterance.speaker].append(utterance)
    rng = torch.Generator().manual_seed(0)
    ranked = [
        (position // _CLIPS_PER_SPEAKER, rank, group[index])
        for group, rank in zip(
            speakers.values(), torch.randperm(len(speakers), generator=rng).tolist(), strict=True
        )
        for position, index in enumerate(torch.randperm(len(group), generator=rng).tolist())
    ]
    return [utterance for *_, utterance in sorted(ranked, key=lambda entry: entry[:2])[:limit]]
