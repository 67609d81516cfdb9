"""Fit biometrics/voxseal_biometrics/liveness/fitted.safetensors: `python -m scripts.fit_phrase_check`.

Needs espeak-ng, the `tokenizers` package and the speech corpus.
"""

from collections.abc import Sequence
from itertools import islice

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from scripts.phrase_decoder import Decoder
from scripts.phrase_examples import Examples
from testkit import environment
from voxseal_biometrics.liveness.phrase import LANGUAGES
from voxseal_biometrics.liveness.search import END, OTHER
from voxseal_biometrics.liveness.whisper import FITTED, WhisperEncoder

EXAMPLES, BATCH_SIZE, LEARNING_RATE = 4800, 12, 3e-3
"""Each example is seen once. A longer fit learns espeak-ng, and does worse on other voices."""
INPUT_NOISE = 0.1
"""The share of teacher-forced words that are replaced at random, so that one unclear digit does not derail it."""

Example = tuple[str, Tensor, list[int]]


def batch_loss(decoder: Decoder, batch: Sequence[Example]) -> Tensor:
    languages, encoded, words = zip(*batch, strict=True)
    targets = pad_sequence([torch.tensor([*said, END]) for said in words], True, -100)
    inputs = targets[:, :-1].clamp(0, OTHER)
    inputs = inputs.where(torch.rand(inputs.shape) > INPUT_NOISE, torch.randint_like(inputs, OTHER))
    frames = torch.tensor([len(frames) for frames in encoded])
    numbers = torch.tensor([LANGUAGES.index(language) for language in languages])
    return functional.nll_loss(
        decoder(pad_sequence(list(encoded), True).float(), frames, inputs, numbers).mT, targets
    )


def fit(examples: Sequence[Example]) -> Decoder:
    torch.manual_seed(0)
    decoder = Decoder()
    ordered = sorted(examples, key=lambda example: len(example[1]))
    batches = [ordered[start : start + BATCH_SIZE] for start in range(0, len(ordered), BATCH_SIZE)]
    optimiser = torch.optim.AdamW(decoder.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches), pct_start=0.1)
    for number in tqdm(torch.randperm(len(batches)), "fitting", disable=None):
        optimiser.zero_grad()
        torch.autograd.backward(batch_loss(decoder, batches[number]))
        torch.nn.utils.clip_grad_norm_(decoder.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return decoder


def main() -> None:
    environment.isolate()
    encoder = WhisperEncoder(threads=None)
    examples = [
        (language, torch.from_numpy(encoded[0]).half(), words)
        for language, (samples, words) in tqdm(
            islice(Examples(seed=0), EXAMPLES), "encoding", EXAMPLES, disable=None
        )
        if (encoded := encoder.encode(samples)) is not None
    ]
    save_file({name: value.detach().half() for name, value in fit(examples).fitted().items()}, FITTED)


if __name__ == "__main__":
    main()
