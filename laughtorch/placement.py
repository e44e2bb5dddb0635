"""Where a recording lies on a clock that it shares with others."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from laughtorch.timeline import Interval, Seconds, Segment, crop, difference, to_seconds

SLIP: Seconds = 0.064  # echoes and rounding move a lag this far, so a smaller jump is no pause


@dataclass(frozen=True)
class Placement:
    """Maps a recording's times to the clock of its group, those that it shares sound with.

    The lag between the clocks changes slowly as they drift, and jumps where a recorder was paused.
    """

    group: int = 0  # the index of the group's first recording, at whose start the clock is 0
    times: Sequence[Seconds] = (0.0,)  # by its own clock,
    lags: Sequence[Seconds] = (0.0,)  # and how far ahead the group's clock is at each
    assumed: bool = False  # it matched nothing, but was too short to
    stranger: bool = False  # its group is not the meeting
    note: str = ""  # a line for the user, unless it simply began with the first

    @staticmethod
    def at(offset: Seconds) -> "Placement":
        """Place a recording that begins at `offset`, and keeps in step."""
        return Placement(lags=(offset,))

    def lag(self, time: Any) -> Any:
        """Return the lag, to a millisecond, at its own `time`, a number or an array."""
        return np.interp(time, self.times, self.lags).round(3).tolist()

    def __call__(self, time: Any) -> Any:
        """Return its own `time`, a number or an array, by the group's clock."""
        return time + self.lag(time)

    @property
    def offset(self) -> Seconds:
        return self(0.0)

    @property
    def skips(self) -> list[tuple[Seconds, Seconds]]:
        """Where it lacks sound that others have, by its own clock, and how much."""
        jumps = zip(self.times[1:], np.diff(self.times), np.diff(self.lags).tolist(), strict=True)
        return [(at, by) for at, took, by in jumps if by > max(took, SLIP)]

    @property
    def inverse(self) -> "Placement":
        return Placement(0, np.add(self.times, self.lags).tolist(), [-lag for lag in self.lags])

    def then(self, other: "Placement") -> "Placement":
        """Follow this placement by an `other`, which places this one's clock on a further one."""
        inverse = np.interp(other.times, np.add(self.times, self.lags), self.lags)
        times = np.union1d(self.times, other.times - inverse)
        lags = np.interp(times, self.times, self.lags)
        lags += np.interp(times + lags, other.times, other.lags)
        return Placement(other.group, times.tolist(), lags.tolist())

    def on(self, other: "Placement") -> "Placement":
        """Place this recording on the own clock of an `other` of its group."""
        return self.then(other.inverse)

    def positions(self, frames: int, hop: int) -> np.ndarray:
        """Map its `frames` of `hop` samples to the group's frames, as (frames,) int64."""
        own, step = np.arange(frames), to_seconds(hop)
        return own + np.rint(np.interp(own * step, self.times, self.lags) / step).astype(np.int64)

    def interval(self, start: Seconds, end: Seconds) -> Interval:
        """Map an interval. It comes out empty if the other clock stood still meanwhile."""
        first, last = self(start), self(end)
        return first, last if last - first > min((end - start) / 2, SLIP) else first

    def moved(self, segments: Iterable[Segment]) -> list[Segment]:
        """Map `segments`, and drop what then lies before 0 or has no length."""
        mapped = ((s, *self.interval(s.start, s.end)) for s in segments)
        return crop((replace(s, start=start, end=end) for s, start, end in mapped), 0.0, math.inf)

    def stretches(self, start: Seconds, end: Seconds) -> Iterator[tuple[Interval, Seconds]]:
        """Yield the parts of this time of the group's that it does not skip, each with its lag."""
        gaps = [(self(at) - by, self(at)) for at, by in self.skips]
        for first, last in difference([(start, end)], gaps):
            yield (first, last), -self.inverse.lag((first + last) / 2)
