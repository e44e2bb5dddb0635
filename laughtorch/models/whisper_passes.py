"""Whisper's encoder and decoder, run on the weights of transformers' model.

Its own passes are not used: its encoder takes nothing but 30 s, and its decoder tells where a token
was heard only with a slow kind of attention that keeps every head's weights.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.features.logmel import AUDIBLE, FLOOR, LogMel
from laughtorch.links import valid
from laughtorch.models.network import pointwise
from laughtorch.timeline import frame_count

MEL_WINDOW, MEL_HOP = 400, 160  # samples
HOP = 2 * MEL_HOP  # between the encoder's frames
LOUD_QUANTILE = 0.9
STAND_INS = 40  # frames, for all the silence that follows a short window
ENCODED_AT_ONCE = {"cpu": 1500, "cuda": 24_000}  # frames

# For each decoder layer: room for the tokens' keys and values, then the audio's, each
# (rows, heads, tokens or frames, size); and the (rows, 1, 1, frames) log of each frame's span.
DecoderCache = list[list[Tensor]]
LinearMap = Callable[[Any, Tensor], Tensor]


class Whisper:
    """The passes of `model`, a `WhisperForConditionalGeneration`, with its `tokenizer`.

    The model is only read, so threads and copies share it.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.encoder, self.decoder = model.model.encoder, model.model.decoder
        self.output, self.settings, config = model.proj_out, model.generation_config, model.config
        self.tokenizer, self.device, self.dtype = tokenizer, model.device, model.dtype
        self.mel = LogMel(MEL_WINDOW, MEL_HOP, config.num_mel_bins).to(self.device)
        self.frames, self.longest = config.max_source_positions, config.max_target_positions
        layers, heads = range(config.decoder_layers), range(config.decoder_attention_heads)
        aligning = getattr(self.settings, "alignment_heads", None) or []
        # A distilled model may list its teacher's, of which even those that exist mean nothing.
        if not aligning or not all(layer in layers and head in heads for layer, head in aligning):
            aligning = [(layer, head) for layer in layers[len(layers) // 2 :] for head in heads]
        self.aligning = [[head for at, head in aligning if at == layer] for layer in layers]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Whisper":
        return self

    def hear(
        self, windows: Sequence[np.ndarray], frames: int, tokens: int, padded: int | None = None
    ) -> DecoderCache:
        """Encode `windows` of (samples,), each of at most so many `frames` of `HOP`.

        Whisper does badly on a window that ends with the sound. So silence follows, up to `padded`
        frames or else the 30 s that it was trained on, but only as `STAND_INS` frames that each
        count in attention for many. That gives nearly the same at a small part of the cost.
        The cache has room for so many `tokens`.
        """
        frames = min(frames + STAND_INS, self.frames)
        spans = _spans(frames, max(padded or self.frames, frames)).to(self.device)
        first = self.decoder.layers[0].encoder_attn
        lengths = (tokens, tokens, frames, frames)
        shapes = [(len(windows), first.num_heads, length, first.head_dim) for length in lengths]
        cache = [[first.k_proj.weight.new_empty(s) for s in shapes] for _ in self.decoder.layers]
        at_once = max(ENCODED_AT_ONCE.get(self.device.type, 1) // frames, 1)
        for rows in (slice(at, at + at_once) for at in range(0, len(windows), at_once)):
            mels = torch.cat([self._mels(window, frames) for window in windows[rows]])
            (hidden,) = deque(encoder_layers(self.encoder, mels, spans=spans), 1)
            encoded = self.encoder.layer_norm(hidden)
            for layer, (_, _, keys, values) in zip(self.decoder.layers, cache, strict=True):
                keys[rows], values[rows] = (_heads(layer.encoder_attn, p, encoded) for p in "kv")
        bias = spans.log().to(self.dtype).repeat(len(windows), 1, 1, 1)
        return [[*kept, bias] for kept in cache]

    def step(self, tokens: Tensor, position: int, cache: DecoderCache) -> tuple[Tensor, Tensor]:
        """Give the decoder (rows, steps) `tokens` from `position` on, for the cache's first rows.

        Returns its (rows, steps, width) states, and its (rows, steps, frames) attention to the
        audio, which is where the token that follows each was heard.
        """
        (rows, steps), aligned = tokens.shape, []
        own, seen = slice(position, position + steps), slice(position + steps)
        hidden = self.decoder.embed_tokens(tokens) + self.decoder.embed_positions.weight[own]
        causal = None
        if steps > 1:
            causal = tokens.new_ones(steps, position + steps, dtype=torch.bool).tril(position)
        for layer, kept, aligning in zip(self.decoder.layers, cache, self.aligning, strict=True):
            keys, values, audio_keys, audio_values, bias = (tensor[:rows] for tensor in kept)
            normed = layer.self_attn_layer_norm(hidden)
            query, keys[:, :, own], values[:, :, own] = (
                _heads(layer.self_attn, part, normed) for part in "qkv"
            )
            attended = functional.scaled_dot_product_attention(
                query, keys[:, :, seen], values[:, :, seen], causal, scale=1.0
            )
            hidden = hidden + _merged(layer.self_attn, attended)
            query = _heads(layer.encoder_attn, "q", layer.encoder_attn_layer_norm(hidden))
            weights = (query @ audio_keys.mT + bias).softmax(dim=3)
            aligned.append(weights[:, aligning])
            hidden = hidden + _merged(layer.encoder_attn, weights @ audio_values)
            hidden = _feed_forward(layer, hidden)
        return self.decoder.layer_norm(hidden), torch.cat(aligned, dim=1).float().mean(dim=1)

    def logits(self, states: Tensor) -> Tensor:
        """Return the (rows, vocabulary) logits that follow the last of `step`'s `states`."""
        return linear(self.output, states[:, -1:])[:, 0].float()

    def _mels(self, window: np.ndarray, frames: int) -> Tensor:
        samples = torch.tensor(window, device=self.device)[None]
        mels, _ = self.mel(samples, torch.tensor([len(window)], device=self.device))
        return functional.pad(mels, (0, 0, 0, 2 * frames - mels.shape[1]), value=FLOOR)


def linear(layer: Any, inputs: Tensor) -> Tensor:
    """Apply a linear `layer` to (rows, steps, size) in the way that is quickest for its type."""
    apply = pointwise if inputs.dtype == torch.float32 else functional.linear
    return apply(inputs, layer.weight, layer.bias)


def encoder_layers(
    encoder: Any,
    mels: Tensor,
    lengths: Tensor | None = None,
    apply: LinearMap = linear,
    spans: Tensor | None = None,
) -> Iterator[Tensor]:
    """Yield each layer's (rows, frames, width) output for (rows, 2 × frames, bands) log10 `mels`.

    With (rows,) `lengths`, the mels beyond them are not heard. With (frames,) `spans` instead, each
    frame stands for so many that are like it. `apply` runs each linear layer.
    """
    unpadded = torch.ones_like(mels[..., 0], dtype=torch.bool)
    frames = frame_count(mels.shape[1], 2)
    positions, mask = encoder.embed_positions.weight[:frames], None
    if lengths is not None:
        unpadded = valid(lengths, mels.shape[1])
        mask = valid(frame_count(lengths, 2), frames)[:, None, None]
    elif spans is not None and frames < len(encoder.embed_positions.weight):
        positions = encoder.embed_positions.weight[(spans.cumsum(0) - spans / 2).long()]
        mask = spans.log().to(positions.dtype)[None]
    hidden = whisper_scale(mels, unpadded).mT.to(positions.dtype) * unpadded[:, None]
    hidden = functional.gelu(encoder.conv1(hidden)) * unpadded[:, None]
    hidden = functional.gelu(encoder.conv2(hidden)).mT.contiguous()
    hidden = hidden + positions
    for layer in encoder.layers:
        normed = layer.self_attn_layer_norm(hidden)
        queries, keys, values = (_heads(layer.self_attn, part, normed, apply) for part in "qkv")
        if lengths is None and hidden.dtype == torch.bfloat16:
            # On a CPU torch's fused kernel gains nothing from this type.
            heads = zip(*(part.unbind(1) for part in (queries, keys, values)), strict=True)
            scores = ((q @ k.mT if mask is None else mask.baddbmm(q, k.mT), v) for q, k, v in heads)
            attended = torch.stack([score.softmax(dim=2) @ v for score, v in scores], dim=1)
        else:
            attended = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1)
        hidden = _feed_forward(layer, hidden + _merged(layer.self_attn, attended, apply), apply)
        yield hidden


def whisper_scale(features: Tensor, inside: Tensor) -> Tensor:
    """Scale to Whisper's input range, by a quantile of each window's levels and not its peak.

    So neither the gain nor one loud sound matters. `features` is (windows, frames, bands).
    """
    peaks = features.amax(dim=2)
    audible = torch.where(inside & (peaks > AUDIBLE), peaks, torch.nan)
    level = audible.nanquantile(LOUD_QUANTILE, dim=1).nan_to_num(0.0)[:, None, None]
    return ((features - level).clamp(-7, 3) + 4) / 4


def _spans(frames: int, padded: int) -> Tensor:
    """Return how many of `padded` frames each of so many `frames` stands for."""
    # Stand-ins lie densest just after the sound, where Whisper marks its end. The last frame stands
    # only for itself, since the convolutions see the window's edge there.
    shares = torch.arange(STAND_INS - 1) ** 3
    return 1 + functional.pad((padded - frames) * shares / shares.sum(), (frames - STAND_INS, 1))


def _heads(attention: Any, part: str, hidden: Tensor, apply: LinearMap = linear) -> Tensor:
    """Return the scaled queries (q), keys (k) or values (v): (rows, heads, steps, size)."""
    projected = apply(getattr(attention, f"{part}_proj"), hidden)
    projected = projected * attention.head_dim**-0.5 if part == "q" else projected
    return projected.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)


def _merged(attention: Any, attended: Tensor, apply: LinearMap = linear) -> Tensor:
    return apply(attention.out_proj, attended.transpose(1, 2).flatten(2))


def _feed_forward(layer: Any, hidden: Tensor, apply: LinearMap = linear) -> Tensor:
    widened = layer.activation_fn(apply(layer.fc1, layer.final_layer_norm(hidden)))
    return hidden + apply(layer.fc2, widened)
