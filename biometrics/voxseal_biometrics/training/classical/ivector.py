"""I-vectors, with frames aligned by a UBM or by a speech recogniser.

In the total-variability model, a recording's GMM means are the UBM's plus `loadings @ w`, with w ~ N(0, I). The
i-vector is the posterior mean of w. Statistics are in each component's standard deviations, as
`DiagonalGmm.statistics` gives them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from voxseal_biometrics.training.classical.ctc import BLANK, STRIDE, CtcRecogniser, Transcribed
from voxseal_biometrics.training.classical.gmm import DiagonalGmm, fit_ubm, frames_of
from voxseal_biometrics.training.components import (
    MAX_STEPS,
    Encoder,
    FeatureExtractor,
    RunConfig,
    check_range,
)
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_errors import InputError

_BLOCK = 256
_INITIAL_STD = 0.02
_NEWTON_STEPS = 18
"""Enough for any recording whose precision has no absolute row sum above 20,000, and in practice for far more."""

_VALIDATION_UTTERANCES = 32
_ALIGNED_UTTERANCES = 400


class TotalVariability(nn.Module):
    loadings: Tensor

    def __init__(self, components: int, inputs: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("loadings", _INITIAL_STD * torch.randn(components, inputs, rank))

    def forward(self, counts: Tensor, first_order: Tensor) -> Tensor:
        """The posterior mean of w, which is the i-vector: (recordings, rank)."""
        precisions, evidence = self.normal_equations(counts, first_order)
        return (newton_schulz_inverse(precisions) @ evidence)[..., 0]

    def normal_equations(self, counts: Tensor, first_order: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's precision (recordings, rank, rank), and that times its mean (recordings, rank, 1)."""
        rank = self.loadings.shape[2]
        products = (self.loadings.mT @ self.loadings).flatten(1)
        precisions = torch.eye(rank, device=counts.device) + (counts @ products).reshape(-1, rank, rank)
        return precisions, (first_order.flatten(1) @ self.loadings.flatten(0, 1))[..., None]

    def fit(self, counts: Tensor, first_order: Tensor, iterations: int, seed: int) -> Tensor:
        """Run EM from a random start. Returns the recordings' i-vectors."""
        self.loadings.normal_(std=_INITIAL_STD, generator=torch.Generator().manual_seed(seed))
        for _ in range(iterations):
            self.em_step(counts, first_order)
        blocks = zip(torch.split(counts, _BLOCK), torch.split(first_order, _BLOCK), strict=True)
        return torch.cat([torch.linalg.solve(*self.normal_equations(*block))[..., 0] for block in blocks])

    def em_step(self, counts: Tensor, first_order: Tensor) -> None:
        """One step of EM, with minimum-divergence rescaling."""
        components, inputs, rank = self.loadings.shape
        weighted = torch.zeros(components, rank * rank)
        crossed = torch.zeros(components * inputs, rank)
        prior = torch.zeros(rank, rank)
        for count, sums in zip(torch.split(counts, _BLOCK), torch.split(first_order, _BLOCK), strict=True):
            precisions, evidence = self.normal_equations(count, sums)
            covariances = torch.cholesky_inverse(torch.linalg.cholesky(precisions))
            means = covariances @ evidence
            moments = covariances + means @ means.mT
            weighted += count.T @ moments.flatten(1)
            crossed += sums.flatten(1).T @ means[..., 0]
            prior += moments.sum(0) / len(counts)
        # The small ridge gives an unused component zero loadings.
        system = weighted.reshape(components, rank, rank) + 1e-3 * torch.eye(rank)
        loadings = torch.linalg.solve(system, crossed.reshape(components, inputs, rank), left=False)
        self.loadings.copy_(loadings @ torch.linalg.cholesky(prior))


def newton_schulz_inverse(precisions: Tensor) -> Tensor:
    """Invert by Newton-Schulz iteration, because ONNX has no inverse. Each step squares the error.

    Dividing each row by its absolute sum puts every eigenvalue of a positive definite matrix in (0, 1], so the
    iteration always converges.
    """
    identity = torch.eye(precisions.shape[-1], device=precisions.device)
    estimate, twice = identity / precisions.abs().sum(-1, keepdim=True), 2 * identity
    for _ in range(_NEWTON_STEPS):
        estimate = estimate @ (twice - precisions @ estimate)
    return estimate


class IVector(Encoder):
    """An i-vector extractor. Its last layer centres and whitens, as length normalisation expects."""

    def __init__(self, inputs: int, *, components: int = 64, width: int = 100, iterations: int = 5) -> None:
        super().__init__(inputs)
        check_range("width", width, 2, 600)
        check_range("iterations", iterations, 1, 100)
        self.background = DiagonalGmm(inputs, components)
        if width > components * inputs:
            raise InputError(
                f"an i-vector of {components} components has a width of at most {components * inputs}"
            )
        self.variability = TotalVariability(components, inputs, width)
        self.whitening = nn.Linear(width, width)
        self.width, self.iterations = width, iterations

    def fit_alignment(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        fit_ubm(self.background, corpus, extract, run)

    def align(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The frames that are used, and each one's posteriors over the components."""
        return frames, self.background.posteriors(frames)

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        if len(corpus.training) <= self.width:
            raise InputError(
                f"an i-vector of width {self.width} needs more recordings than that; give more or lower the width"
            )
        self.fit_alignment(corpus, extract, run)
        with torch.no_grad():
            statistics = [self._statistics(frames[None]) for frames in frames_of(corpus.training, extract)]
            counts, first_order = map(torch.cat, zip(*statistics, strict=True))
            vectors = self.variability.fit(counts, first_order, self.iterations, run.seed)
            variances, axes = torch.linalg.eigh(vectors.T.cov())
            self.whitening.weight.copy_((axes / variances.clamp(min=1e-3).sqrt()).T)
            self.whitening.bias.copy_(-self.whitening.weight @ vectors.mean(0))

    def forward(self, frames: Tensor) -> Tensor:
        vectors: Tensor = self.whitening(self.variability(*self._statistics(frames)))
        return vectors

    def _statistics(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.background.statistics(*self.align(frames))


class DnnIVector(IVector):
    """Aligns frames by a speech recogniser, so that like sounds are compared with like.

    Each component is a letter. Letters stand in for the usual senones, which need a pronouncing dictionary.
    """

    def __init__(
        self,
        inputs: int,
        *,
        letters: int = 27,
        channels: int = 96,
        steps: int = 1000,
        width: int = 100,
        iterations: int = 5,
    ) -> None:
        check_range("letters", letters, 2, 4096)
        check_range("channels", channels, 1, 2048)
        check_range("steps", steps, 0, MAX_STEPS)
        super().__init__(inputs, components=letters, width=width, iterations=iterations)
        # The attribute's name is a key in stored systems.
        self.speller, self.steps = CtcRecogniser(inputs, letters, channels), steps

    def fit_alignment(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        training = _transcribed(corpus.training, extract)
        if not training:
            raise InputError(
                "dnn-ivector learns from transcripts and the data has none; add them, or use ivector"
            )
        validation = [utterance for utterance in corpus.validation if utterance.text][:_VALIDATION_UTTERANCES]
        self.speller.fit(training, _transcribed(validation, extract), self.steps, run)
        with torch.no_grad():
            subset = training[:: 1 + len(training) // _ALIGNED_UTTERANCES]
            aligned = [self.align(frames[None]) for frames, _ in subset]
        self.background.fit_aligned(*(torch.cat(tensors, 1)[0] for tensors in zip(*aligned, strict=True)))

    def align(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        # CTC labels most frames blank, so the blank is dropped and the letters' posteriors are renormalised.
        return frames[:, ::STRIDE], self.speller(frames)[..., BLANK + 1 :].softmax(-1)


def _transcribed(utterances: Sequence[Utterance], extract: FeatureExtractor) -> list[Transcribed]:
    return [
        (frames, utterance.text)
        for utterance in utterances
        if utterance.text
        for frames in frames_of([utterance], extract)
    ]
