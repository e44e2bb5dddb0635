"""Segments, the frame grid, and all interval algebra.

Audio is 16 kHz. With a hop of `h` samples, frame `t` stands for samples [t h, (t + 1) h) and its
analysis window is centred on them, so `n` samples make ceil(n / h) frames. A time goes to the
nearest sample or frame edge. Intervals are half-open. A *timeline* is sorted, disjoint segments,
except that the laughs of two named speakers may overlap.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

SAMPLE_RATE = 16_000

LAUGHTER = "laughter"
SPEECH = "speech"
SILENCE = "silence"
OTHER = "other"
UNSURE = "unsure"  # in label files only: time that is neither trained on nor scored

ROUNDING = 1e-9  # seconds: times that differ by less are the same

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
    speaker: str = ""  # who laughed, if that is known

    def __eq__(self, other: object) -> bool:
        # As lists, since from Python 3.13 a dataclass finds its default NaN unequal to itself.
        if type(other) is not type(self):
            return NotImplemented
        names = self.__dataclass_fields__
        return [getattr(self, name) for name in names] == [getattr(other, name) for name in names]

    @property
    def duration(self) -> Seconds:
        return self.end - self.start

    @property
    def interval(self) -> Interval:
        return self.start, self.end

    def to_dict(self) -> dict[str, Any]:
        """Return its fields as our files give them. There is a `speaker` only if it has one."""
        score, llr = (round(x, 6) if math.isfinite(x) else None for x in (self.score, self.llr))
        times = {"start": round(self.start, 3), "end": round(self.end, 3)}
        fields = {"channel": self.channel, **times, "label": self.label, "score": score, "llr": llr}
        return fields | {"speaker": self.speaker} if self.speaker else fields


def to_samples(time: Seconds) -> int:
    return round(time * SAMPLE_RATE)


def to_seconds(samples: int) -> Seconds:
    return samples / SAMPLE_RATE


def to_frames(time: Seconds, hop: int) -> int:
    """The frame edge nearest to a time, with `hop` in samples."""
    return (to_samples(time) + hop // 2) // hop


def clock(time: Seconds, decimals: int = 0) -> str:
    """`time` as a media player shows it, rounded down: 1:05, or 1:02:05.5 with one decimal."""
    minutes, seconds = divmod(math.floor(time * 10**decimals + 1e-6) / 10**decimals, 60)
    hours, minutes = divmod(int(minutes), 60)
    larger = f"{hours}:{minutes:02}" if hours else minutes
    return f"{larger}:{seconds:0{2 + decimals + bool(decimals)}.{decimals}f}"


def frame_count(steps: Count, hop: int) -> Count:
    """How many frames of `hop` cover `steps` samples (or finer frames)."""
    return (steps + hop - 1) // hop


def union(intervals: Iterable[Interval], gap: Seconds = 0.0) -> list[Interval]:
    """Sorted, disjoint intervals; those at most `gap` apart are joined and empty ones dropped."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if end <= start:
            continue
        if joined and start - joined[-1][1] <= gap + ROUNDING:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def difference(kept: Iterable[Interval], removed: Iterable[Interval]) -> list[Interval]:
    """The time in `kept` that is not in `removed`, as sorted, disjoint intervals."""
    holes = union(removed)
    return [part for interval in union(kept) for part in _uncovered(interval, holes)]


def overlaps(first: Sequence[Interval], second: Sequence[Interval]) -> Iterator[tuple[int, int]]:
    """The indices of each pair of `first` and sorted, disjoint `second` that shares some time."""
    for index, (start, end) in enumerate(first):
        other = bisect_right(second, start + ROUNDING, key=itemgetter(1))
        while other < len(second) and second[other][0] < end - ROUNDING:
            yield index, other
            other += 1


def coverage(segments: Iterable[Segment], intervals: Sequence[Interval]) -> list[Seconds]:
    """How many seconds of each segment lie in sorted, disjoint `intervals`."""
    return [s.duration - sum(b - a for a, b in _uncovered(s.interval, intervals)) for s in segments]


def laughter_in(segments: Iterable[Segment]) -> list[Interval]:
    """The time that `segments` label laughter, as sorted, disjoint intervals."""
    return union(s.interval for s in segments if s.label == LAUGHTER)


def join(segments: Iterable[Segment], gap: Seconds = 0.0) -> list[Segment]:
    """Join each speaker's `segments` within `gap`, and score each as its part of highest `llr`."""
    parts = sorted(segments, key=lambda s: s.start)
    if len(speakers := sorted({s.speaker for s in parts})) > 1:
        each = (join((s for s in parts if s.speaker == name), gap) for name in speakers)
        return sorted(chain(*each), key=lambda s: s.start)
    whole, best = union((s.interval for s in parts), gap), dict[int, Segment]()
    for part, index in overlaps([s.interval for s in parts], whole):
        if index not in best or parts[part].llr > best[index].llr:
            best[index] = parts[part]
    return [_moved(segment, whole[index]) for index, segment in best.items()]


def overlay(top: Sequence[Segment], bottom: Iterable[Segment]) -> list[Segment]:
    """The segments of `top`, and whatever of `bottom` they leave uncovered, in order of time."""
    holes = union(s.interval for s in top)
    parts = (_moved(s, part) for s in bottom for part in _uncovered(s.interval, holes))
    return sorted([*top, *parts], key=lambda s: s.start)


def crop(segments: Iterable[Segment], start: Seconds, end: Seconds) -> list[Segment]:
    """What lies of `segments` between `start` and `end`, with times counted from `start`."""
    parts = (_moved(s, (max(s.start, start) - start, min(s.end, end) - start)) for s in segments)
    return [part for part in parts if part.duration > ROUNDING]


def _moved(segment: Segment, interval: Interval) -> Segment:
    same = interval == segment.interval
    return segment if same else replace(segment, start=interval[0], end=interval[1])


def _uncovered(interval: Interval, holes: Sequence[Interval]) -> Iterator[Interval]:
    start, end = interval
    for _, hole in overlaps([interval], holes):
        if holes[hole][0] - start > ROUNDING:
            yield start, holes[hole][0]
        start = holes[hole][1]
    if end - start > ROUNDING:
        yield start, end
