"""Scorers turn a segment into `llr` and a calibrated probability of laughter."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from laughtorch.links import Link
from laughtorch.recording import Recording
from laughtorch.timeline import to_seconds


class RatioScorer(Link):
    """The default scorer: a segment's `llr` is the paper's ratio, in nats a frame.

        llr   = mean log p(frame | laughter) - max over other classes of mean log p(frame | class)
        score = sigmoid(slope llr + offset)

    A segment is laughter when its score reaches `threshold`. Untrained, that is `llr >= 0`.
    """

    live: bool = True  # quick enough for a stream
    slope: Tensor
    offset: Tensor
    threshold: Tensor

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.register_buffer("slope", torch.tensor(1.0))
        self.register_buffer("offset", torch.tensor(0.0))
        self.register_buffer("threshold", torch.tensor(0.5))

    def prepare(self) -> object:
        """Fetch whatever scoring will need, so that a failure comes before any work."""

    def forward(self, ratio: Tensor, bounds: np.ndarray, recordings: Sequence[Recording]) -> Tensor:
        """Return (segments,) `llr` from `ratio`, in nats a frame, which is 0 without emissions.

        A subclass may measure the audio too, which `segment_audio(bounds, recordings)` gives.
        """
        return ratio

    def probability(self, llr: Tensor) -> Tensor:
        """The calibrated float64 probability of laughter, in the shape of `llr`."""
        return torch.sigmoid(self.slope * llr.double() + self.offset)


def segment_audio(bounds: np.ndarray, recordings: Sequence[Recording]) -> Iterator[np.ndarray]:
    """Yield the audio of each row of `bounds`: (index into `recordings`, first and end sample)."""
    for item, rows in groupby(bounds.tolist(), lambda row: row[0]):
        yield from recordings[item].excerpts((to_seconds(a), to_seconds(b)) for _, a, b in rows)
