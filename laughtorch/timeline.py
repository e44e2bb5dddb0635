"""Segments and the frame grid: the one place where seconds, samples and frames convert.

Audio is 16 kHz. With a hop of `h` samples, frame `t` stands for samples [t h, (t + 1) h) and its
analysis window is centred on them, so `n` samples make ceil(n / h) frames. A time goes to the
nearest sample or frame edge. Intervals are half-open.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

SAMPLE_RATE = 16_000

LAUGHTER = "laughter"
SPEECH = "speech"
SILENCE = "silence"
OTHER = "other"

Seconds: TypeAlias = float
Interval: TypeAlias = tuple[Seconds, Seconds]
Count = TypeVar("Count", int, "Tensor")


@dataclass(frozen=True, slots=True)
class Segment:
    """A labelled stretch of one channel. Reference labels have no `score` or `llr`."""

    start: Seconds
    end: Seconds
    label: str
    score: float = math.nan  # probability of laughter
    llr: float = math.nan  # log-likelihood ratio of laughter to the best other class, nats a frame
    channel: int = 0

    @property
    def duration(self) -> Seconds:
        return self.end - self.start


def to_samples(time: Seconds) -> int:
    return round(time * SAMPLE_RATE)


def to_seconds(samples: int) -> Seconds:
    return samples / SAMPLE_RATE


def to_frames(time: Seconds, hop: int) -> int:
    """The frame edge nearest to a time, with `hop` in samples."""
    return (to_samples(time) + hop // 2) // hop


def frame_count(steps: Count, hop: int) -> Count:
    """How many frames cover `steps` samples (or finer frames)."""
    return (steps + hop - 1) // hop


def union(intervals: Iterable[Interval], gap: Seconds = 0.0) -> list[Interval]:
    """Sorted, disjoint intervals; those at most `gap` apart are joined and empty ones dropped."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if end <= start:
            continue
        if joined and start - joined[-1][1] <= gap:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def laughter_in(segments: Iterable[Segment]) -> list[Interval]:
    """The time labelled laughter, as sorted, disjoint intervals."""
    return union((s.start, s.end) for s in segments if s.label == LAUGHTER)


def difference(kept: Iterable[Interval], removed: Iterable[Interval]) -> list[Interval]:
    """The time in `kept` that is not in `removed`, as sorted, disjoint intervals."""
    holes, first, left = union(removed), 0, []
    for start, end in union(kept):
        while first < len(holes) and holes[first][0] < end:
            hole_start, hole_end = holes[first]
            if hole_start > start:
                left.append((start, hole_start))
            start = max(start, hole_end)
            if hole_end > end:
                break
            first += 1
        if start < end:
            left.append((start, end))
    return left
