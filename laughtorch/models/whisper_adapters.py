"""Whisper's encoder with low-rank adapters, as in the `whisper` model files of version 0.1.0."""

from typing import Any

import torch
from torch import Tensor, nn

from laughtorch.links import FrameLink, LayerCache, valid
from laughtorch.models import whisper
from laughtorch.models.network import Block
from laughtorch.models.whisper_passes import HOP, linear
from laughtorch.timeline import frame_count

LINEAR_MAPS = (*(f"self_attn.{name}_proj" for name in ("k", "v", "q", "out")), "fc1", "fc2")


class WhisperEmissions(FrameLink):
    """(batch, frames, 80) log10 mel powers at 10 ms to (batch, frames / 2, states) log-posteriors.

    `encoder` and `revision` are as for `FrozenWhisper`. Each of its linear maps has an adapter of
    `rank` (LoRA, Hu et al. 2021), and a head of `width` channels reads a blend of its layers.
    """

    stride = 2
    lookback = lookahead = 100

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
        self.encoder = whisper.frozen_encoder(encoder, revision)
        self.adapters: Any = nn.ModuleList(_Adapters(layer, rank) for layer in self.encoder.layers)
        size = self.encoder.config.d_model
        self.layer_weights = nn.Parameter(torch.zeros(len(self.adapters), size))
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(size, width))
        self.blocks = nn.ModuleList(Block(width, dilation, 2, dropout) for dilation in (2, 6))
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, states)

    @property
    def period(self) -> int:
        return whisper.CORE

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, hop = frame_count(features.shape[1], 2), HOP
        logits = features.new_zeros(len(features), frames, self.classify.out_features)
        whisper.in_windows(self._logits, features, lengths, logits, hop, self.lookahead)
        return logits.log_softmax(dim=2), frame_count(lengths, 2)

    def _logits(self, mels: Tensor, lengths: Tensor) -> Tensor:
        adapters = {
            layer.get_submodule(name): pair
            for layer, own in zip(self.encoder.layers, self.adapters, strict=True)
            for name, *pair in zip(LINEAR_MAPS, own.down, own.up, strict=True)
        }

        def adapted(layer: nn.Module, inputs: Tensor) -> Tensor:
            down, up = adapters[layer]
            return linear(layer, inputs) + inputs @ down.T @ up.T

        outputs = whisper.layer_outputs(self.encoder, mels, lengths, adapted)
        shares = zip(self.layer_weights.softmax(dim=0), outputs, strict=True)
        hidden = self.project(sum(share * output for share, output in shares))
        inside = valid(frame_count(lengths, 2), hidden.shape[1])
        for block in self.blocks:
            hidden = block(hidden, inside, LayerCache())
        return self.classify(self.norm(hidden))


class _Adapters(nn.Module):
    """The low-rank change to each linear map of one encoder `layer`."""

    def __init__(self, layer: nn.Module, rank: int) -> None:
        super().__init__()
        shapes = [layer.get_buffer(f"{name}.weight").shape for name in LINEAR_MAPS]
        self.down = nn.ParameterList(torch.randn(rank, size) / size**0.5 for _, size in shapes)
        self.up = nn.ParameterList(torch.zeros(size, rank) for size, _ in shapes)
