"""Whisper's frozen encoder as a source of features, as in the `whisper` files of version 0.2.0."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.errors import InputError
from laughtorch.features.logmel import LogMel
from laughtorch.links import FrameLink
from laughtorch.models.whisper_hub import OFFLINE, from_hub, load_whisper, offline_or
from laughtorch.models.whisper_passes import MEL_HOP, MEL_WINDOW, LinearMap, encoder_layers, linear
from laughtorch.timeline import frame_count

CORE, MARGIN = 800, 96  # 10 ms frames: a window outputs its core; the margins are context
WINDOWS_AT_ONCE = {"cpu": 1, "cuda": 256}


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
    encoder: Any, mels: Tensor, lengths: Tensor, apply: LinearMap = linear
) -> Iterator[Tensor]:
    """Yield the output of each of `encoder_layers`, normalised."""
    for hidden in encoder_layers(encoder, mels, lengths, apply):
        yield functional.layer_norm(hidden, hidden.shape[2:])


def frozen_encoder(source: str, revision: str) -> Any:
    """Load and freeze the encoder `source` at `revision`, or LAUGHTORCH_WHISPER if that is set."""
    source = offline_or(source)
    with from_hub("whisper", source, OFFLINE) as transformers:
        whole = load_whisper(transformers.WhisperModel, source, revision, part="encoder")
    # As unsaved buffers the weights follow `.to()`, but reach no optimiser or model file.
    for module in whole.encoder.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, weight.data, persistent=False)
    return whole.encoder
