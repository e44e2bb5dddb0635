"""Frame rates, and SMPTE timecode: the label that an editor shows for a frame.

Timecode counts a whole number of frames a second, so at 29.97 it falls 3.6 s an hour behind the
clock. Drop-frame timecode, written with a semicolon, keeps up by skipping labels, never frames.
"""

import re
from dataclasses import dataclass
from fractions import Fraction

NTSC = Fraction(1000, 1001)
# The rates that have a standard timecode, from the lowest.
SMPTE_RATES = tuple(
    sorted([*map(Fraction, (24, 25, 30, 48, 50, 60)), *(n * NTSC for n in (24, 30, 48, 60))])
)
CAMERA_RATES = (*SMPTE_RATES, *map(Fraction, (90, 100, 120, 240)), 120 * NTSC, 240 * NTSC)
TIMECODE = re.compile(r"(\d\d?)[:;]([0-5]\d)[:;]([0-5]\d)([:;.,])(\d{1,3})")


@dataclass(frozen=True)
class Timebase:
    """A way to label the frames of a picture that has `rate` of them a second."""

    rate: Fraction
    drop: bool = False

    @staticmethod
    def of(rate: Fraction, timecode: str) -> "Timebase":
        """Drop-frame if `timecode` is written so, and `rate` is about 30 or a multiple of it."""
        parts = TIMECODE.fullmatch(timecode)
        can_drop = 0 in (rate % 30, rate % (30 * NTSC))
        return Timebase(rate, bool(parts and parts[4] != ":") and can_drop)

    @property
    def nominal(self) -> int:
        """The frames in a second of timecode."""
        return max(round(self.rate), 1)

    @property
    def skipped(self) -> int:
        """The labels left out at the start of each minute, except every tenth."""
        return self.nominal // 15 * self.drop

    def frame(self, timecode: str, counted_at: int | None = None) -> int:
        """Count the frames from midnight to `timecode`, which has `counted_at` a second."""
        hours, minutes, seconds, frames = map(int, re.findall(r"\d+", timecode))
        minutes += 60 * hours
        frames = min(frames * self.nominal // (counted_at or self.nominal), self.nominal - 1)
        labels = (60 * minutes + seconds) * self.nominal + frames
        return labels - self.skipped * (minutes - minutes // 10)

    def timecode(self, frame: int) -> str:
        """Return the label of `frame`, counted from midnight. It starts again after 24 hours."""
        minute = 60 * self.nominal - self.skipped
        tens, rest = divmod(frame, 10 * minute + self.skipped)
        labels = frame + self.skipped * (9 * tens + max(rest - self.skipped, 0) // minute)
        seconds, frames = divmod(labels, self.nominal)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drop else ':'}{frames:02}"


def rate_text(rate: Fraction) -> str:
    """Write `rate` as editors do, such as 25, 23.976 or 29.97."""
    return f"{float(rate):.5g}"
