"""Crosstalk: among one meeting's microphones, a laugh goes to the person who laughed."""

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.links import FrameLink, Link, valid
from laughtorch.timeline import frame_count, to_frames

SILENT_DB = -150.0


class FrameEnergy(FrameLink):
    """(batch, samples) to (batch, frames, 1): the variance of each hop, in dB of full scale."""

    def __init__(self, hop: int) -> None:
        super().__init__(hop=hop)
        self.stride = hop

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        samples = waveforms.shape[1]
        padded = functional.pad(waveforms * valid(lengths, samples), (0, -samples % self.stride))
        power = padded.unflatten(1, (-1, self.stride)).var(dim=2, keepdim=True)
        return (10 * power.log10()).clamp(min=SILENT_DB), frame_count(lengths, self.stride)


class Crosstalk(Link):
    """Lowers the laughter states of a channel where another microphone is far louder."""

    def __init__(self, margin: float = 12.0, smoothing: float = 0.5) -> None:
        super().__init__(margin=margin, smoothing=smoothing)
        self.margin, self.smoothing = margin, smoothing

    def forward(
        self, log_likelihood: Tensor, energy: Tensor, lengths: Tensor, laughing: Tensor, hop: int
    ) -> Tensor:
        """Revise (channels, frames, states), given (channels, frames) energies in dB.

        `laughing` is (states,) bool, and `hop` is in samples.
        """
        reach = to_frames(self.smoothing / 2, hop)
        energy = torch.where(valid(lengths, energy.shape[1]), energy, SILENT_DB)
        level = functional.max_pool1d(energy, 2 * reach + 1, 1, reach)
        shortfall = (level.amax(dim=0) - level - self.margin).clamp(min=0)
        return log_likelihood - shortfall[..., None] * laughing
