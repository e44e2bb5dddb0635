"""What neural emission models share."""

from torch import Tensor, nn
from torch.nn import functional

from laughtorch.links import FrameLink

TAPS = 5


class Network(FrameLink):
    """An emission model that `fit_network` can train: `embed`, and then the layer `classify`.

    It gives (batch, frames, states) log-posteriors. Its features are `planes` sets of bands.
    """

    classify: nn.Linear
    planes: int = 1

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The last hidden layer, (batch, frames, width), with its lengths."""
        raise NotImplementedError

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden, lengths = self.embed(features, lengths)
        return self.classify(hidden).float().log_softmax(dim=2), lengths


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
