"""A small convolutional network over log-mel frames, as an emission model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from laughtorch.links import LayerCache, valid
from laughtorch.models.network import Block, Network, Pointwise, masked
from laughtorch.timeline import frame_count


class TCN(Network):
    """(batch, frames, `planes` × `bands`) to (batch, frames / 2, `states`) log-posteriors.

    Three 2-D convolutions, of `stem` channels, find patterns at any pitch. Residual `blocks` of
    `width` channels, each given as (dilation, taps ahead), then add some seconds of context.
    """

    stride = 2

    def __init__(
        self,
        states: int,
        bands: int,
        planes: int,
        stem: Sequence[int],
        width: int,
        blocks: Sequence[Sequence[int]],
        dropout: float = 0.0,
    ) -> None:
        super().__init__(
            states=states,
            bands=bands,
            planes=planes,
            stem=stem,
            width=width,
            blocks=blocks,
            dropout=dropout,
        )
        self.planes = planes
        first, second, third = stem
        stem_layers = [
            nn.Conv2d(planes, first, (4, 5), stride=2, padding=(0, 2)),
            nn.Conv2d(first, second, 3, stride=(1, 2), padding=(0, 1)),
            nn.Conv2d(second, third, 3, stride=(1, 2), padding=(0, 1)),
        ]
        for layer in stem_layers:
            nn.init.kaiming_normal_(layer.weight)
        self.stem: Any = nn.ModuleList(stem_layers)
        self.stem.to(memory_format=torch.channels_last)  # as the image is, which saves a reorder
        self.project = Pointwise(third * frame_count(bands, 8), width)
        layers = [Block(width, dilation, ahead, dropout) for dilation, ahead in blocks]
        self.blocks = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, states)
        self.lookback = self.stride * (3 + sum(block.before for block in layers))
        self.lookahead = self.stride * (3 + sum(block.after for block in layers))

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, inside = features.shape[1], None
        if features.is_cuda or is_compiling() or bool((lengths < frames).any()):
            features = masked(features, valid(lengths, frames))
            inside = valid(frame_count(lengths, 2), frame_count(frames, 2))
        return self._layers(features, inside, LayerCache()), frame_count(lengths, 2)

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        """As `FrameLink.step`, but each layer keeps its context, so nothing is computed twice."""
        if block is None and not (carry and last):
            return None, carry
        cache = LayerCache(carry or (), last)
        block = carry[0][:, :0].mT.flatten(2) if block is None else block
        return self.log_posteriors(self._layers(block, None, cache)), cache.kept

    def _layers(self, features: Tensor, inside: Tensor | None, cache: LayerCache) -> Tensor:
        image = features.unflatten(2, (self.planes, -1)).mT.contiguous()  # channels last
        for layer in self.stem:
            image, count = cache.pad(image, 1, layer.kernel_size[0] - 2, layer.stride[0])
            image = layer(image.permute(0, 3, 1, 2)).relu_().permute(0, 2, 3, 1)[:, :count]
            if inside is not None:
                image = image * inside[..., None, None]
        hidden = self.project(image.flatten(2))
        for block in self.blocks:
            hidden = block(hidden, inside, cache)
        return self.norm(hidden)
