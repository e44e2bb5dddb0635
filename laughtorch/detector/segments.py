"""A channel's scored segments, held as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import overload

import numpy as np

from laughtorch.timeline import SAMPLE_RATE, Segment


@dataclass(frozen=True, eq=False, repr=False)
class Segments(Sequence[Segment]):
    """Reads as a list of `Segment`, and has each field as a (segments,) array too.

    A `Segment` is made only when asked for: making them all takes longer than a GPU needs to find
    them.
    """

    channel: int
    start: np.ndarray
    end: np.ndarray
    label: np.ndarray
    score: np.ndarray
    llr: np.ndarray

    def __len__(self) -> int:
        return len(self.start)

    def __iter__(self) -> Iterator[Segment]:
        return self._rows(slice(None))

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Segment]: ...
    def __getitem__(self, index: int | slice) -> Segment | list[Segment]:
        return list(self._rows(index)) if isinstance(index, slice) else next(self._rows([index]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def _rows(self, chosen: slice | list[int]) -> Iterator[Segment]:
        columns = (self.start, self.end, self.label, self.score, self.llr)
        return map(Segment, *(column[chosen].tolist() for column in columns), repeat(self.channel))


def by_channel(
    bounds: np.ndarray, label: np.ndarray, score: np.ndarray, llr: np.ndarray, channels: int
) -> list[Segments]:
    """Sort segments into `channels`, from `bounds` of a `Segmentation` and (segments,) fields."""
    order = bounds[:, 0].argsort(kind="stable")
    channel, start, end = bounds[order].T
    columns = (start / SAMPLE_RATE, end / SAMPLE_RATE, label[order], score[order], llr[order])
    edges = pairwise(channel.searchsorted(range(channels + 1)).tolist())
    return [
        Segments(number, *(column[first:last] for column in columns))
        for number, (first, last) in enumerate(edges)
    ]
