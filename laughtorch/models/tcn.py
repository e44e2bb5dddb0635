"""A small convolutional network over log-mel frames, as an emission model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from laughtorch.links import FrameLink, valid
from laughtorch.timeline import frame_count

TAPS = 5


class Block(nn.Module):
    """A dilated filter in time for each channel, then a small network across channels.

    `ahead` of its taps lie in the future. Input and output are (batch, frames, width).
    """

    def __init__(self, width: int, dilation: int, ahead: int, dropout: float) -> None:
        super().__init__()
        self.after, self.before = ahead * dilation, (TAPS - 1 - ahead) * dilation
        self.in_time = nn.Conv2d(width, width, (TAPS, 1), dilation=(dilation, 1), groups=width)
        self.across = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, hidden: Tensor, inside: Tensor | None) -> Tensor:
        padded = functional.pad(masked(hidden, inside), (0, 0, self.before, self.after))
        # As a channels-last image one column wide, the convolution needs no transposed copy.
        filtered = self.in_time(padded[:, :, None].permute(0, 3, 1, 2))
        return hidden + self.across(filtered.permute(0, 2, 3, 1)[:, :, 0])


def masked(frames: Tensor, inside: Tensor | None) -> Tensor:
    """(batch, frames, size) with zeros where (batch, frames) `inside`, if given, is false."""
    return frames if inside is None else frames * inside[..., None]


class TCN(FrameLink):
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
        self.planes, self.width = planes, width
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

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden, lengths = self.embed(features, lengths)
        return self.classify(hidden).float().log_softmax(dim=2), lengths

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The last hidden layer, (batch, frames / 2, width), with its lengths."""
        frames, inside = features.shape[1], None
        if frames == 0:
            return features.new_zeros(len(features), 0, self.width), lengths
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
