"""Whisper's decoder in torch, frozen, with the LoRA adapters and prompts that are trained to recognise digits.

`voxseal_biometrics/liveness/whisper_graph.py` writes the same computation for serving.
"""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from voxseal_biometrics.downloads import fetch
from voxseal_biometrics.liveness.phrase import DIGIT_WORDS
from voxseal_biometrics.liveness.search import OTHER
from voxseal_biometrics.liveness.whisper import TAIL, WHISPER
from voxseal_biometrics.liveness.whisper_graph import COMMON_TOKENS, HEADS, LAYERS, WIDTH

RANK = 4
_ADAPTED = ("encoder_attn.q_proj", "encoder_attn.k_proj", "encoder_attn.out_proj", "self_attn.q_proj", "fc2")


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        checkpoint = load_file(fetch(WHISPER))
        self.frozen = {name.removeprefix("model.decoder."): value for name, value in checkpoint.items()}
        self.initial = self._initial_parameters()
        for name in (f"layers.{layer}.{part}" for layer in range(LAYERS) for part in _ADAPTED):
            outputs, inputs = self.frozen[f"{name}.weight"].shape
            self.initial[f"{name}.down"] = torch.randn(RANK, inputs) / inputs**0.5
            self.initial[f"{name}.up"] = torch.zeros(outputs, RANK)
        self.deltas = nn.ParameterList(torch.zeros_like(value) for value in self.initial.values())

    def fitted(self) -> dict[str, Tensor]:
        # Word embeddings are far smaller than activations, so they must take smaller steps.
        step_scales = {"prompts": 0.3, "words": 0.2, "answers": 0.02, "tail": 10.0, "other_bias": 0.0}
        pairs = zip(self.initial.items(), self.deltas, strict=True)
        return {name: initial + delta * step_scales.get(name, 1.0) for (name, initial), delta in pairs}

    def forward(self, encoded: Tensor, frames: Tensor, words: Tensor, languages: Tensor) -> Tensor:
        """Log-probabilities (batch, words + 1, classes), for recordings of `frames` frames each."""
        weights = self.frozen | self.fitted()

        def dense(x: Tensor, name: str) -> Tensor:
            y = functional.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))
            return (
                y + x @ weights[f"{name}.down"].T @ weights[f"{name}.up"].T if f"{name}.up" in weights else y
            )

        def normalise(x: Tensor, name: str) -> Tensor:
            return functional.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"])

        def attend(x: Tensor, name: str, memory: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
            normal = normalise(x, f"{name}_layer_norm")
            source = normal if memory is None else memory
            parts = [dense(normal if part == "q" else source, f"{name}.{part}_proj") for part in "qkv"]
            query, key, value = (torch.unflatten(part, -1, (HEADS, -1)).transpose(1, 2) for part in parts)
            mixed = functional.scaled_dot_product_attention(query, key, value, mask, is_causal=memory is None)
            return x + dense(mixed.transpose(1, 2).flatten(2), f"{name}.out_proj")

        left = frames[:, None] - torch.arange(encoded.shape[1])
        encoded = encoded + (left <= TAIL)[..., None] * weights["tail"]
        x = torch.cat([weights["prompts"][languages], weights["words"][languages[:, None], words]], dim=1)
        x = x + weights["embed_positions.weight"][: x.shape[1]]
        for layer in (f"layers.{number}" for number in range(LAYERS)):
            x = attend(
                attend(x, f"{layer}.self_attn"), f"{layer}.encoder_attn", encoded, left[:, None, None] > 0
            )
            hidden = dense(normalise(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
            x = x + dense(functional.gelu(hidden), f"{layer}.fc2")
        x = normalise(x[:, -words.shape[1] - 1 :], "layer_norm")
        answers = x @ weights["answers"][languages].mT
        common = x @ weights["embed_tokens.weight"][:COMMON_TOKENS].T + weights["other_bias"][languages, None]
        scores = [answers[..., :OTHER], common.logsumexp(-1, keepdim=True), answers[..., OTHER:]]
        return torch.cat(scores, dim=-1).log_softmax(-1)

    def _initial_parameters(self) -> dict[str, Tensor]:
        """Start as Whisper transcribing each language, after a transcript that held only digits."""
        tokenizer = Tokenizer.from_file(hf_hub_download("openai/whisper-tiny", "tokenizer.json"))
        embeddings = self.frozen["embed_tokens.weight"]

        def tokens(text: str) -> list[int]:
            return list(tokenizer.encode(text, add_special_tokens=False).ids)

        prompts, words, answers, biases = [], [], [], []
        for language, names in DIGIT_WORDS.items():
            spelled = [tokens(f" {name}") for name in (*names, "um")]
            words.append(torch.stack([embeddings[word].mean(0) for word in spelled]))
            answers.append(embeddings[[word[0] for word in spelled[:OTHER]] + tokens(".")])
            task = tokens(f"<|startofprev|><|startoftranscript|><|{language}|><|transcribe|><|notimestamps|>")
            prompts.append(
                torch.cat([embeddings[task[:1]], words[-1][[8, 2, 0, 5, 1]], embeddings[task[1:]]])
            )
            # Punctuation, and a digit in another spelling, are not other words.
            texts = [tokenizer.decode([token]).strip().lower() for token in range(COMMON_TOKENS)]
            bias = torch.tensor([0.0 if text.isalpha() and text not in names else -100.0 for text in texts])
            bias[[word[0] for word in spelled[:OTHER] if word[0] < COMMON_TOKENS]] = -100.0
            biases.append(bias)
        tables = {"prompts": prompts, "words": words, "answers": answers, "other_bias": biases}
        return {name: torch.stack(rows) for name, rows in tables.items()} | {"tail": torch.zeros(WIDTH)}
