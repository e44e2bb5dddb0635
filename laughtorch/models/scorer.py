"""Scorers turn a segment into `llr` and a calibrated probability of laughter."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from laughtorch.links import Link

# Given indices of the segments being scored, ascending, yields each one's (samples,) at 16 kHz.
Excerpts = Callable[[Sequence[int]], Iterable[np.ndarray]]


class RatioScorer(Link):
    """`llr` is the paper's ratio, and `score` is sigmoid(slope llr + offset).

    A segment is laughter when its score reaches `threshold`. Untrained, that is `llr >= 0`.
    """

    slope: Tensor
    offset: Tensor
    threshold: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("slope", torch.tensor(1.0))
        self.register_buffer("offset", torch.tensor(0.0))
        self.register_buffer("threshold", torch.tensor(0.5))

    def forward(self, ratio: Tensor, durations: Tensor, excerpts: Excerpts) -> Tensor:
        """(segments,) `llr`, from the emissions' ratio in nats a frame and durations in seconds.

        A subclass may listen to the segments too. Without an emission model `ratio` is zero.
        """
        return ratio

    def probability(self, llr: Tensor) -> Tensor:
        """The float64 probability of laughter, in the shape of `llr`."""
        return torch.sigmoid(self.slope * llr.double() + self.offset)
