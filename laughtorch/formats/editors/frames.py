"""A recording as an editor's program counts it: in frames, from its first picture."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from laughtorch.formats.editors import one_line
from laughtorch.io.media import Media
from laughtorch.io.video.timecode import NTSC, SMPTE_RATES, Timebase
from laughtorch.timeline import Interval, Seconds

SOUND_RATE = Fraction(24)  # for a recording without a picture: that of a new project in Resolve
SLACK = 0.01  # frames: a time so near an edge is on it
OVERHANG: Seconds = 1.0  # sound that outlasts the picture by less is only padding


@dataclass(frozen=True)
class FrameGrid:
    """How an editor's program numbers the frames of `media`."""

    media: Media
    timebase: Timebase
    first: int  # its start timecode, in frames from midnight
    length: int  # in frames
    tracks: tuple[int, ...]  # the channels of each audio track

    @property
    def path(self) -> Path:
        """The recording's, with its folder resolved."""
        return Path(self.media.name).absolute().parent.resolve() / Path(self.media.name).name

    @property
    def name(self) -> str:
        return one_line(Path(self.media.name).name)

    def title(self, subject: str) -> str:
        return one_line(f"{self.path.stem} {subject}")

    def frames(self, interval: Interval) -> range:
        """Return the frames that show during `interval`; outside the recording, the nearest."""
        origin = self.media.picture.start if self.media.picture else 0.0
        start, end = ((time - origin) * float(self.timebase.rate) for time in interval)
        first = min(max(math.floor(start + SLACK), 0), self.length - 1)
        return range(first, max(math.ceil(min(end - SLACK, self.length)), first + 1))


def grid_of(media: Media, duration: Seconds, standard: bool = False) -> FrameGrid:
    """Count `media`, whose sound lasts `duration`; if `standard`, at a rate that has a timecode."""
    header = media.header()
    picture, samples = header.picture, header.tags.get("time_reference", "")  # a Broadcast Wave's
    end = picture.end if picture else math.nan
    if math.isnan(end) or duration > end + OVERHANG:
        end = duration
    rate, timecode = (picture.rate, picture.timecode) if picture else (SOUND_RATE, "")
    own = Timebase.of(rate, timecode)
    if standard or rate not in (own.nominal, own.nominal * NTSC):  # as 12.5, which XML cannot state
        rate = max((r for r in SMPTE_RATES if rate % r == 0), default=Fraction(30))
    timebase, first = Timebase.of(rate, timecode), 0
    if timecode:
        first = timebase.frame(timecode, own.nominal)
    elif samples.isdecimal() and not picture:
        first = int(samples) * rate // header.tracks[0].rate
    length = max(round((end - (picture.start if picture else 0.0)) * rate), 1)
    return FrameGrid(media, timebase, first, length, tuple(t.channels for t in header.tracks))
