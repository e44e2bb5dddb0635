"""The encoder of a pretrained Whisper model, frozen, as a source of features."""

import logging
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from laughtorch.errors import InputError
from laughtorch.features.logmel import AUDIBLE, LogMel
from laughtorch.links import FrameLink, valid
from laughtorch.models.network import pointwise
from laughtorch.timeline import frame_count

MEL_WINDOW, MEL_HOP = 400, 160  # samples
CORE, MARGIN = 800, 96  # 10 ms frames: a window outputs its core; the margins are context
WINDOWS_AT_ONCE = {"cpu": 1, "cuda": 256}
LOUD_QUANTILE = 0.9
LINEAR_MAPS = (*(f"self_attn.{name}_proj" for name in ("k", "v", "q", "out")), "fc1", "fc2")

# What to add to a linear map's output, given the layer's index, the map's and its input.
Adapter = Callable[[int, int, Tensor], Tensor]


class FrozenWhisper(FrameLink):
    """(batch, samples) to (batch, frames, `layers` × the encoder's width), every `hop` samples.

    A frame is the normalised output of each of `layers`, counted from 1. `encoder` is a model hub
    id, at `revision`, or a folder; the variable LAUGHTORCH_WHISPER, naming a folder with the same
    weights, overrides it. Those weights stay frozen and out of our model file.
    """

    def __init__(
        self, encoder: str, layers: Sequence[int], revision: str = "main", hop: int = 512
    ) -> None:
        super().__init__(encoder=encoder, layers=layers, revision=revision, hop=hop)
        self.encoder = frozen_encoder(encoder, revision)
        depth = len(self.encoder.layers)
        if not layers or not set(layers) <= set(range(1, depth + 1)):
            raise InputError(f"{encoder}: has the layers 1 to {depth}, not {list(layers)}")
        if hop <= 0 or math.gcd(CORE, MARGIN) * MEL_HOP % hop:
            raise InputError(f"FrozenWhisper: a hop of {hop} does not divide 5,120 samples")
        del self.encoder.layers[max(layers) :]
        self.mel = LogMel(MEL_WINDOW, MEL_HOP, self.encoder.config.num_mel_bins)
        self.stride, self.chosen, self.width = hop, set(layers), self.encoder.config.d_model
        self.lookback = self.lookahead = MARGIN * MEL_HOP + self.mel.lookahead

    @property
    def period(self) -> int:
        return CORE * MEL_HOP

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        count = frame_count(waveforms.shape[1], self.stride)
        frames = waveforms.new_zeros(len(waveforms), count, len(self.chosen) * self.width)
        mels, steps = self.mel(waveforms, lengths)
        in_windows(self._encode, mels, steps, frames, self.stride, MARGIN)
        return frames, frame_count(lengths, self.stride)

    def _encode(self, mels: Tensor, lengths: Tensor) -> Tensor:
        outputs = enumerate(layer_outputs(self.encoder, mels, lengths), 1)
        encoded = torch.cat([output for layer, output in outputs if layer in self.chosen], dim=2)
        # Each of our frames lies between two of the encoder's, which are 20 ms apart.
        count = frame_count(mels.shape[1] * MEL_HOP, self.stride)
        samples = (torch.arange(count, device=mels.device) + 0.5) * self.stride
        centres = ((samples - MEL_HOP / 2) / (2 * MEL_HOP)).clamp(min=0)
        items = torch.arange(len(mels), device=mels.device)[:, None]
        last = frame_count(lengths, 2)[:, None] - 1
        before, after = (encoded[items, (centres.long() + n).minimum(last)] for n in (0, 1))
        return torch.lerp(before.float(), after.float(), centres.frac()[:, None])


def in_windows(
    encode: Callable[[Tensor, Tensor], Tensor],
    mels: Tensor,
    lengths: Tensor,
    frames: Tensor,
    hop: int,
    margin: int,
) -> None:
    """Fill (batch, frames, size) `frames`, `hop` samples apart, from (batch, steps, bands) `mels`.

    `encode` maps a padded batch of windows and their lengths to such frames. Each window has
    `margin` steps of context on either side.
    """
    mels = functional.pad(mels, (0, 0, 0, CORE + 2 * margin))
    windows = [
        (item, max(core - margin, 0), core, min(core + CORE + margin, length))
        for item, length in enumerate(lengths.tolist())
        for core in range(0, length, CORE)
    ]
    at_once = WINDOWS_AT_ONCE.get(mels.device.type, 1)
    for first in range(0, len(windows), at_once):
        group = windows[first : first + at_once]
        sizes = [end - start for _, start, _, end in group]
        windowed = torch.stack([mels[item, at : at + max(sizes)] for item, at, _, _ in group])
        outputs = encode(windowed, lengths.new_tensor(sizes))
        for output, (item, start, core, end) in zip(outputs, group, strict=True):
            count = frame_count(min(end - core, CORE) * MEL_HOP, hop)
            place = frames[item, core * MEL_HOP // hop :][:count]
            place.copy_(output[(core - start) * MEL_HOP // hop :][: len(place)])


def layer_outputs(
    encoder: Any, mels: Tensor, lengths: Tensor, adapter: Adapter | None = None
) -> Iterator[Tensor]:
    """Yield each layer's normalised (windows, steps / 2, width) output for padded log10 `mels`.

    transformers' own `forward` takes nothing but 30 s. The `encoder` is only read, so threads can
    share it.
    """

    def linear(depth: int, index: int, inputs: Tensor) -> Tensor:
        frozen = encoder.layers[depth].get_submodule(LINEAR_MAPS[index])
        outputs = pointwise(inputs, frozen.weight, frozen.bias)
        return outputs + adapter(depth, index, inputs) if adapter else outputs

    unpadded = valid(lengths, mels.shape[1])[:, None]
    inside = valid(frame_count(lengths, 2), frame_count(mels.shape[1], 2))
    mask = inside[:, None, None] if inside.is_cuda or not inside.all() else None
    hidden = whisper_scale(mels, unpadded[:, 0]).mT * unpadded
    hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(hidden)) * unpadded)).mT
    hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
    for depth, layer in enumerate(encoder.layers):
        normed, heads = layer.self_attn_layer_norm(hidden), (layer.self_attn.num_heads, -1)
        keys, values, queries = (
            linear(depth, index, normed).unflatten(2, heads).transpose(1, 2) for index in range(3)
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values, mask)
        hidden = hidden + linear(depth, 3, attended.transpose(1, 2).flatten(2))
        widened = layer.activation_fn(linear(depth, 4, layer.final_layer_norm(hidden)))
        hidden = hidden + linear(depth, 5, widened)
        yield functional.layer_norm(hidden, hidden.shape[2:])


def whisper_scale(features: Tensor, inside: Tensor) -> Tensor:
    """Scale to Whisper's input range, by a quantile of each window's levels and not its peak.

    So neither the gain nor one loud sound matters. `features` is (windows, frames, bands).
    """
    peaks = features.amax(dim=2)
    audible = torch.where(inside & (peaks > AUDIBLE), peaks, torch.nan)
    level = audible.nanquantile(LOUD_QUANTILE, dim=1).nan_to_num(0.0)[:, None, None]
    return ((features - level).clamp(-7, 3) + 4) / 4


def frozen_encoder(source: str, revision: str) -> Any:
    """Load and freeze the encoder `source` at `revision`, or LAUGHTORCH_WHISPER if that is set."""
    source = os.environ.get("LAUGHTORCH_WHISPER") or source
    advice = "without a network, set LAUGHTORCH_WHISPER to a folder holding it"
    with from_hub("whisper", source, advice) as transformers:
        whole = load_whisper(transformers.WhisperModel, source, revision, part="encoder")
    # As unsaved buffers the weights follow `.to()`, but reach no optimiser or model file.
    for module in whole.encoder.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, weight.data, persistent=False)
    return whole.encoder


@contextmanager
def from_hub(task: str, source: str, advice: str, otherwise: str = "") -> Iterator[Any]:
    """Yield the transformers package, to load `source` for a `task` without any log.

    A failure to load becomes one line with `advice`. Without the package, the line says how to get
    it, and what can be done `otherwise`.
    """
    try:
        import huggingface_hub
        import transformers
    except ImportError as error:
        cause = "needs a package: run `pip install transformers` to add the [whisper] extra"
        raise InputError(f"{task}: {cause}{otherwise}") from error
    levels = {log: log.level for log in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    try:
        with warnings.catch_warnings(action="ignore"):
            transformers.logging.disable_progress_bar()
            if sys.stderr.isatty():  # a person wants to see the download, and a log does not
                huggingface_hub.utils.enable_progress_bars()
            for log in levels:
                log.setLevel(logging.CRITICAL)
            yield transformers
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{source}: cannot be loaded; {advice}") from error
    finally:
        for log, level in levels.items():
            log.setLevel(level)


def load_whisper(
    kind: Any,
    source: str,
    revision: str = "main",
    dtype: torch.dtype = torch.float32,
    part: str = "model",
) -> Any:
    """Load `source` as transformers' class `kind`, and raise if its `part` lacks any weight."""
    whole, loading = kind.from_pretrained(
        source,
        revision=revision,
        dtype=dtype,
        # A model file may choose `source`, so nothing there may be code: no pickle, no kernel.
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="sdpa",
        output_loading_info=True,
    )
    # transformers fills whatever a checkpoint lacks with random weights.
    if missing := sorted(key for key in loading["missing_keys"] if key.startswith(f"{part}.")):
        raise InputError(f"{source}: lacks weights of Whisper's {part}, such as {missing[0]}")
    return whole
