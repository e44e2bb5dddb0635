"""Greedy decoding of a batch of windows, on the weights of transformers' Whisper.

Its own `generate` is not used: timing words there takes a slow kind of attention and keeps every
head's weights. Here one pass gives the language, the tokens, and where each token was heard.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.features.logmel import FLOOR, LogMel
from laughtorch.models.network import pointwise
from laughtorch.models.whisper import MEL_HOP, MEL_WINDOW, whisper_scale

LOOP_TOKENS, LOOP_REPEATS = 12, 4  # a loop has at least so many tokens, and says them so often
UNHEARD_LANGUAGE = 0.05  # the prior weight of a language, beside its share of the speech so far


class Hypothesis(NamedTuple):
    """What Whisper made of one window."""

    tokens: list[int]
    attention: np.ndarray  # (tokens + 1, frames): where each token was heard, and then the end
    log_probability: float  # the mean over tokens
    no_speech: float  # Whisper's own probability that nothing is said


def quickest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where `device` computes in it natively, which is several times quicker."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class GreedyDecoder:
    """Decodes with `whisper`, a `WhisperForConditionalGeneration`, which it only reads.

    `languages` are the tokens of those to choose from, and none for an English-only model.
    """

    def __init__(self, whisper: Any, languages: Sequence[int]) -> None:
        self.encoder, self.decoder = whisper.model.encoder, whisper.model.decoder
        self.output, self.settings = whisper.proj_out, whisper.generation_config
        self.languages, config = list(languages), whisper.config
        self.device, self.dtype = whisper.device, whisper.dtype
        self.mel = LogMel(MEL_WINDOW, MEL_HOP, config.num_mel_bins).to(self.device)
        self.frames, self.longest = config.max_source_positions, config.max_target_positions
        layers, heads = range(config.decoder_layers), range(config.decoder_attention_heads)
        aligning = getattr(self.settings, "alignment_heads", None) or []
        # A distilled model may list its teacher's, of which even those that exist mean nothing.
        if not aligning or not all(layer in layers and head in heads for layer, head in aligning):
            aligning = [(layer, head) for layer in layers[len(layers) // 2 :] for head in heads]
        self.aligning = [[head for at, head in aligning if at == layer] for layer in layers]

    def __call__(self, windows: Sequence[np.ndarray], heard: Tensor) -> list[Hypothesis]:
        """Decode `windows` of (samples,) at 16 kHz, each of at most 30 s.

        `heard` is (languages,), how much of each the recording has had, and is added to. It settles
        the language of a window that leaves Whisper in doubt.
        """
        settings, count, end = self.settings, len(windows), self.settings.eos_token_id
        cache = self._encoded(windows)
        tokens = torch.full([count], settings.decoder_start_token_id, device=self.device)
        logits, _ = self._step(tokens, 0, cache)
        no_speech = logits.softmax(dim=1)[:, settings.no_timestamps_token_id - 1]
        prompt = [torch.full_like(tokens, settings.no_timestamps_token_id)]
        if self.languages:
            likely = logits[:, self.languages].softmax(dim=1)
            heard += tokens.new_tensor([len(window) for window in windows]).float() @ likely
            chosen = (likely * (heard / heard.sum() + UNHEARD_LANGUAGE)).argmax(dim=1)
            task = torch.full_like(tokens, settings.task_to_id["transcribe"])
            prompt = [tokens.new_tensor(self.languages)[chosen], task, *prompt]
        for position, tokens in enumerate(prompt, 1):
            logits, attention = self._step(tokens, position, cache)

        said: list[list[int]] = [[] for _ in windows]
        attended: list[list[np.ndarray]] = [[] for _ in windows]
        totals, going = np.zeros(count), list(range(count))  # the window in each row of the cache
        banned = tokens.new_tensor([t for t in settings.suppress_tokens or () if t < end])
        for position in range(len(prompt) + 1, self.longest + 1):
            scores = logits[:, : end + 1].index_fill(1, banned, -torch.inf)
            best, tokens = scores.log_softmax(dim=1).max(dim=1)
            totals[going] += best.numpy(force=True)
            steps = enumerate(zip(going, tokens.tolist(), attention.numpy(force=True), strict=True))
            for row, (item, token, where) in reversed(list(steps)):
                attended[item].append(where.copy())
                if token != end and position < self.longest:
                    said[item].append(token)
                    if not (repeated := looping(said[item])):
                        continue
                    totals[item] *= 1 - repeated / len(said[item])
                    del said[item][-repeated:], attended[item][len(said[item]) + 1 :]
                # The last row takes the finished one's place, so that the batch shrinks.
                last = len(going) - 1
                going[row], tokens[row] = going[last], tokens[last]
                for tensor in (tensor for layer in cache for tensor in layer if row < last):
                    tensor[row] = tensor[last]
                going.pop()
            if not going:
                break
            logits, attention = self._step(tokens[: len(going)], position, cache)
        return [
            Hypothesis(text, np.stack(where), total / (len(text) + 1), silent)
            for text, where, total, silent in zip(
                said, attended, totals.tolist(), no_speech.tolist(), strict=True
            )
        ]

    def _encoded(self, windows: Sequence[np.ndarray]) -> list[list[Tensor]]:
        """For each decoder layer: room for the tokens' keys and values, then the audio's.

        Each is (windows, heads, tokens or frames, size).
        """
        first = self.decoder.layers[0].encoder_attn
        lengths = (self.longest, self.longest, self.frames, self.frames)
        shapes = [(len(windows), first.num_heads, length, first.head_dim) for length in lengths]
        cache = [[first.k_proj.weight.new_empty(s) for s in shapes] for _ in self.decoder.layers]
        for row, samples in enumerate(windows):
            encoded = self._encode(torch.tensor(samples, device=self.device)[None])
            for layer, (_, _, keys, values) in zip(self.decoder.layers, cache, strict=True):
                keys[row] = _heads(layer.encoder_attn, "k", encoded)[0]
                values[row] = _heads(layer.encoder_attn, "v", encoded)[0]
        return cache

    def _encode(self, samples: Tensor) -> Tensor:
        """(1, samples) to (1, frames, width), after padding to the 30 s that Whisper expects."""
        mels, _ = self.mel(samples, torch.tensor([samples.shape[1]], device=self.device))
        mels = functional.pad(mels, (0, 0, 0, 2 * self.frames - mels.shape[1]), value=FLOOR)
        hidden = whisper_scale(mels, torch.ones_like(mels[..., 0], dtype=torch.bool))
        hidden = functional.gelu(self.encoder.conv1(hidden.mT.to(self.dtype)))
        hidden = functional.gelu(self.encoder.conv2(hidden)).mT.contiguous()
        hidden += self.encoder.embed_positions.weight
        for layer in self.encoder.layers:
            normed = layer.self_attn_layer_norm(hidden)
            queries, keys, values = (_heads(layer.self_attn, part, normed) for part in "qkv")
            if self.dtype == torch.bfloat16:  # torch's fused kernel gains nothing from it on a CPU
                heads = zip(
                    *(part[0].contiguous() for part in (queries, keys, values)), strict=True
                )
                attended = torch.stack([(q @ k.mT).softmax(dim=1) @ v for q, k, v in heads])[None]
            else:
                attended = functional.scaled_dot_product_attention(queries, keys, values, scale=1.0)
            hidden = _feed_forward(layer, hidden + _merged(layer.self_attn, attended))
        return self.encoder.layer_norm(hidden)

    def _step(
        self, tokens: Tensor, position: int, cache: list[list[Tensor]]
    ) -> tuple[Tensor, Tensor]:
        """After (rows,) `tokens`: (rows, vocabulary) logits and (rows, frames) attention."""
        hidden = self.decoder.embed_tokens(tokens) + self.decoder.embed_positions.weight[position]
        hidden, aligned = hidden[:, None], []
        for layer, kept, aligning in zip(self.decoder.layers, cache, self.aligning, strict=True):
            keys, values, audio_keys, audio_values = (tensor[: len(tokens)] for tensor in kept)
            normed, seen = layer.self_attn_layer_norm(hidden), position + 1
            query, keys[:, :, position:seen], values[:, :, position:seen] = (
                _heads(layer.self_attn, part, normed) for part in "qkv"
            )
            attended = functional.scaled_dot_product_attention(
                query, keys[:, :, :seen], values[:, :, :seen], scale=1.0
            )
            hidden = hidden + _merged(layer.self_attn, attended)
            query = _heads(layer.encoder_attn, "q", layer.encoder_attn_layer_norm(hidden))
            weights = (query @ audio_keys.mT).softmax(dim=3)
            aligned.append(weights[:, aligning, 0])
            hidden = hidden + _merged(layer.encoder_attn, weights @ audio_values)
            hidden = _feed_forward(layer, hidden)
        logits = _linear(self.output, self.decoder.layer_norm(hidden))[:, 0].float()
        return logits, torch.cat(aligned, dim=1).float().mean(dim=1)


def looping(tokens: Sequence[int]) -> int:
    """How many of the last `tokens` only repeat a phrase, if they are too many for speech; or 0."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        repeated = period * (max(LOOP_REPEATS, -(-LOOP_TOKENS // period)) - 1)
        if tokens[-repeated:] == tokens[-repeated - period : -period]:
            return repeated
    return 0


def _linear(layer: Any, inputs: Tensor) -> Tensor:
    apply = pointwise if inputs.dtype == torch.float32 else functional.linear
    return apply(inputs, layer.weight, layer.bias)


def _heads(attention: Any, part: str, hidden: Tensor) -> Tensor:
    """The scaled queries (q), keys (k) or values (v) of `hidden`: (rows, heads, steps, size)."""
    projected = _linear(getattr(attention, f"{part}_proj"), hidden)
    projected = projected * attention.head_dim**-0.5 if part == "q" else projected
    return projected.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)


def _merged(attention: Any, attended: Tensor) -> Tensor:
    return _linear(attention.out_proj, attended.transpose(1, 2).flatten(2))


def _feed_forward(layer: Any, hidden: Tensor) -> Tensor:
    widened = layer.activation_fn(_linear(layer.fc1, layer.final_layer_norm(hidden)))
    return hidden + _linear(layer.fc2, widened)
