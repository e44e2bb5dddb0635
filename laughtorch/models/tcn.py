"""A small convolutional network over log-mel frames, as an emission model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from laughtorch.links import valid
from laughtorch.models.network import Block, Network, masked
from laughtorch.timeline import frame_count


class TCN(Network):
    """(batch, frames, planes × bands) features to (batch, frames / 2, states) log-posteriors.

    Three 2-D convolutions find patterns wherever they lie in pitch; dilated blocks, each given as
    (dilation, taps ahead), then take in the rhythm of some seconds.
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
        self.stem = nn.ModuleList(
            [
                nn.Conv2d(planes, first, (4, 5), stride=2, padding=(1, 2)),
                nn.Conv2d(first, second, 3, stride=(1, 2), padding=1),
                nn.Conv2d(second, third, 3, stride=(1, 2), padding=1),
            ]
        )
        for name, weight in self.stem.named_parameters():
            if name.endswith("weight"):
                nn.init.kaiming_normal_(weight)
        self.project = nn.Linear(third * frame_count(bands, 8), width)
        layers = [Block(width, dilation, ahead, dropout) for dilation, ahead in blocks]
        self.blocks = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, states)
        self.lookback = self.stride * (3 + sum(block.before for block in layers))
        self.lookahead = self.stride * (3 + sum(block.after for block in layers))

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The last hidden layer, (batch, frames / 2, width), with its lengths."""
        frames, inside = features.shape[1], None
        if frames == 0:
            return features.new_zeros(len(features), 0, self.classify.in_features), lengths
        if features.is_cuda or bool((lengths < frames).any()):
            features = masked(features, valid(lengths, frames))
            inside = valid(frame_count(lengths, 2), frame_count(frames, 2))
        features = functional.pad(features, (0, 0, 0, frames % 2))
        image = features.unflatten(2, (self.planes, -1)).transpose(1, 2)
        image = image.contiguous(memory_format=torch.channels_last)
        for convolution in self.stem:
            image = convolution(image).relu_()
            if inside is not None:
                image = image * inside[:, None, :, None]
        hidden = self.project(image.permute(0, 2, 3, 1).flatten(2))
        for block in self.blocks:
            hidden = block(hidden, inside)
        return self.norm(hidden), frame_count(lengths, 2)
