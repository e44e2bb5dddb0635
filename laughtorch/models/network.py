"""What neural emission models share."""

import operator
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.nn import functional

from laughtorch.links import FrameLink, LayerCache

TAPS = 5
FEW_FRAMES = 256  # in a batch; under this, summing a convolution's taps beats setting it up
ONE_DNN = torch.backends.mkldnn.is_available()


class Network(FrameLink):
    """An emission model that `fit_network` can train: `embed`, and then the layer `classify`.

    It gives (batch, frames, states) log-posteriors. Its features are `planes` sets of bands.
    """

    classify: nn.Linear
    planes: int = 1

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last hidden layer, (batch, frames, width), and its lengths in frames."""
        raise NotImplementedError

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden, lengths = self.embed(features, lengths)
        return self.log_posteriors(hidden), lengths

    def log_posteriors(self, hidden: Tensor) -> Tensor:
        return self.classify(hidden).float().log_softmax(dim=2)


class Block(nn.Module):
    """A residual block: a dilated depthwise convolution in time, then an MLP across channels.

    Input and output are (batch, frames, `width`). Its five taps are `dilation` frames apart, and
    `ahead` of them lie in the future. `inside` is as for `masked`.
    """

    def __init__(self, width: int, dilation: int, ahead: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation = operator.index(dilation)
        self.after, self.before = ahead * dilation, (TAPS - 1 - ahead) * dilation
        self.in_time: Any = nn.Conv2d(width, width, (TAPS, 1), dilation=(dilation, 1), groups=width)
        self.across: Any = nn.Sequential(
            nn.LayerNorm(width),
            Pointwise(width, 2 * width),
            nn.ReLU(inplace=True),
            Pointwise(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, hidden: Tensor, inside: Tensor | None, cache: LayerCache) -> Tensor:
        padded, count = cache.pad(masked(hidden, inside), self.before, self.after)
        conv, eager = self.in_time, not is_compiling()
        if eager and self.training:
            # oneDNN is slow at a dilated convolution's gradient, so frames are folded into columns.
            folded = functional.pad(padded, (0, 0, 0, -padded.shape[1] % self.dilation))
            folded = folded.unflatten(1, (-1, self.dilation)).permute(0, 3, 1, 2)
            folded = functional.conv2d(folded, conv.weight, conv.bias, groups=conv.groups)
            filtered = folded.permute(0, 2, 3, 1).flatten(1, 2)[:, :count]
        elif eager and len(padded) * count < FEW_FRAMES:
            (batch, _, width), (item, frame, channel) = padded.shape, padded.stride()
            strides = item, frame, self.dilation * frame, channel
            taps = padded.as_strided((batch, count, TAPS, width), strides)
            filtered = (taps * conv.weight.view(-1, TAPS).T.contiguous()).sum(2).add_(conv.bias)
        else:
            filtered = _as_frames(conv(_as_image(padded)))
        # Calling five modules would add a tenth to the time that a stream takes.
        norm, up, _, down, dropout = self.across
        change = down.forward(up.forward(norm.forward(filtered)).relu_())
        change = dropout(change) if self.training else change
        return padded[:, self.before : self.before + count] + change


class Pointwise(nn.Linear):
    """A linear layer over (batch, frames, size) that runs as `pointwise`."""

    def forward(self, frames: Tensor) -> Tensor:
        return pointwise(frames, self.weight, self.bias)


def pointwise(frames: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Apply a linear map to (batch, frames, size); a CPU infers it as a 1 × 1 convolution.

    That goes to oneDNN, which on AMD's cores is twice as quick as the BLAS behind `Linear`.
    """
    small = is_compiling() or frames.numel() < 1 << 15
    if small or frames.is_cuda or frames.requires_grad or not ONE_DNN:
        return functional.linear(frames, weight, bias)
    # Dilation does nothing to a single tap, but keeps torch from falling back on the BLAS.
    weight = weight[..., None, None]
    return _as_frames(functional.conv2d(_as_image(frames), weight, bias, dilation=2))


def _as_image(frames: Tensor) -> Tensor:
    """View `frames` as a channels-last image one column wide, which a convolution need not copy."""
    return frames[:, :, None].permute(0, 3, 1, 2)


def _as_frames(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1)[:, :, 0]


def masked(frames: Tensor, inside: Tensor | None) -> Tensor:
    """Zero (batch, frames, size) `frames` where (batch, frames) `inside`, if given, is false."""
    return frames if inside is None else frames * inside[..., None]
