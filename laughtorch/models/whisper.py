"""A pretrained Whisper encoder, with low-rank adapters and a head of ours, as an emission model."""

import os
import sys
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from laughtorch.errors import InputError
from laughtorch.features.logmel import AUDIBLE
from laughtorch.links import valid
from laughtorch.models.network import Block, Network
from laughtorch.timeline import frame_count

CORE, MARGIN = 800, 100  # 10 ms frames: each window answers for its core and hears the margins
WINDOWS_AT_ONCE = {"cpu": 1, "cuda": 256}
LOUD_QUANTILE = 0.9


class WhisperEmissions(Network):
    """(batch, frames, 80) log10 mel powers at 10 ms to (batch, frames / 2, states) log-posteriors.

    `encoder` is a model hub id or a folder; the variable LAUGHTORCH_WHISPER, naming a folder with
    the same weights, overrides it. Those weights stay frozen and out of our model file.
    """

    stride = 2
    lookback = lookahead = MARGIN

    def __init__(
        self,
        states: int,
        encoder: str,
        revision: str = "main",
        rank: int = 8,
        width: int = 128,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(
            states=states,
            encoder=encoder,
            revision=revision,
            rank=rank,
            width=width,
            dropout=dropout,
        )
        self.encoder = _frozen_encoder(os.environ.get("LAUGHTORCH_WHISPER") or encoder, revision)
        self.adapters = nn.ModuleList(_Adapter(layer, rank) for layer in self.encoder.layers)
        size = self.encoder.config.d_model
        self.layer_weights = nn.Parameter(torch.zeros(len(self.adapters), size))
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(size, width))
        self.blocks = nn.ModuleList(Block(width, dilation, 2, dropout) for dilation in (2, 6))
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, states)

    @property
    def period(self) -> int:
        return CORE

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        batch, frames, _ = features.shape
        features = functional.pad(features, (0, 0, 0, CORE + 2 * MARGIN))
        windows = [
            (item, max(core - MARGIN, 0), core, min(core + CORE + MARGIN, length))
            for item, length in enumerate(lengths.tolist())
            for core in range(0, length, CORE)
        ]
        logits = features.new_zeros(batch, frame_count(frames, 2), self.classify.out_features)
        weights = self._adapted()
        at_once = WINDOWS_AT_ONCE.get(features.device.type, 1)
        for first in range(0, len(windows), at_once):
            group = windows[first : first + at_once]
            sizes = [end - start for _, start, _, end in group]
            heard = torch.stack([features[i, at : at + max(sizes)] for i, at, _, _ in group])
            answers = self.classify(self._encode(heard, lengths.new_tensor(sizes), weights)[0])
            for answer, (item, start, core, end) in zip(answers, group, strict=True):
                count = frame_count(min(end - core, CORE), 2)
                logits[item, core // 2 :][:count] = answer[(core - start) // 2 :][:count]
        return logits.log_softmax(dim=2), frame_count(lengths, 2)

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """For items of one window: the last layer, (batch, frames / 2, width), and lengths."""
        return self._encode(features, lengths, self._adapted())[0], frame_count(lengths, 2)

    def teach(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """For items of one window: logits, and the encoder's frames for a student to predict."""
        hidden, encoded = self._encode(features, lengths, self._adapted())
        return self.classify(hidden), encoded

    def _adapted(self) -> list[dict[str, Tensor]]:
        pairs = zip(self.adapters, self.encoder.layers, strict=True)
        return [adapter(layer) for adapter, layer in pairs]

    def _encode(
        self, features: Tensor, lengths: Tensor, weights: list[dict[str, Tensor]]
    ) -> tuple[Tensor, Tensor]:
        encoder, frames = self.encoder, features.shape[1]
        heard = valid(lengths, frames)[:, None]
        inside = valid(frame_count(lengths, 2), frame_count(frames, 2))
        hidden = _whisper_scale(features, heard[:, 0]).transpose(1, 2) * heard
        hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(hidden)) * heard))
        hidden = hidden.transpose(1, 2) + encoder.embed_positions.weight[: hidden.shape[2]]
        mask = inside[:, None, None] if inside.is_cuda or not inside.all() else None
        encoded = torch.zeros_like(hidden)
        shares = self.layer_weights.softmax(dim=0)
        for layer, adapted, share in zip(encoder.layers, weights, shares, strict=True):
            hidden = torch.func.functional_call(layer, adapted, (hidden, mask))
            encoded = torch.addcmul(encoded, share, functional.layer_norm(hidden, share.shape))
        hidden = self.project(encoded)
        for block in self.blocks:
            hidden = block(hidden, inside)
        return self.norm(hidden), encoded


class _Adapter(nn.Module):
    """Low-rank changes to each linear map of one encoder layer (Hu et al. 2021)."""

    def __init__(self, layer: nn.Module, rank: int) -> None:
        super().__init__()
        maps = {name: part for name, part in layer.named_modules() if isinstance(part, nn.Linear)}
        self.names = [f"{name}.weight" for name in maps]
        self.down = nn.ParameterList(
            torch.randn(rank, part.in_features) / part.in_features**0.5 for part in maps.values()
        )
        self.up = nn.ParameterList(torch.zeros(part.out_features, rank) for part in maps.values())

    def forward(self, layer: nn.Module) -> dict[str, Tensor]:
        changes = zip(self.names, self.up, self.down, strict=True)
        return {name: layer.get_buffer(name) + up @ down for name, up, down in changes}


def _whisper_scale(features: Tensor, inside: Tensor) -> Tensor:
    """Whisper's range of input, set by a quantile of each window's levels and not by its peak.

    So neither the gain nor one loud sound matters. `features` is (windows, frames, bands).
    """
    peaks = features.amax(dim=2)
    sounding = torch.where(inside & (peaks > AUDIBLE), peaks, torch.nan)
    level = sounding.nanquantile(LOUD_QUANTILE, dim=1).nan_to_num(0.0)[:, None, None]
    return ((features - level).clamp(-7, 3) + 4) / 4


def _frozen_encoder(source: str, revision: str) -> Any:
    try:
        from transformers import WhisperModel
        from transformers.utils import logging
    except ImportError as error:
        cause = "needs the transformers package: install laughtorch with the [whisper] extra"
        raise InputError(f"whisper: {cause}") from error
    if not sys.stderr.isatty():  # a person wants to see the download, and a log does not
        logging.disable_progress_bar()
    try:
        whole = WhisperModel.from_pretrained(
            source,
            revision=revision,
            dtype=torch.float32,
            # A model file chooses `source`, so nothing there may be code: no pickle, no kernel.
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="sdpa",
        )
    except (OSError, ValueError) as error:
        cause = "cannot be loaded; without a network, set LAUGHTORCH_WHISPER to a folder holding it"
        raise InputError(f"{source}: {cause}") from error
    # As unsaved buffers the weights follow `.to()`, but reach no optimiser or model file.
    for module in whole.encoder.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, weight.data, persistent=False)
    return whole.encoder
