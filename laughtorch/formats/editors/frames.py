"""A recording as an editor's program counts it: in frames, from its first picture."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from laughtorch.editing import EditList, Markers, Shot
from laughtorch.formats.editors import NOT_TEXT, one_line
from laughtorch.io.media import Media
from laughtorch.io.video.timecode import NTSC, SMPTE_RATES, Timebase
from laughtorch.placement import Placement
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
    def address(self) -> str:
        """Its path, unless that is not text: Resolve finds no media by a file:// address."""
        return self.path.as_uri() if NOT_TEXT.search(str(self.path)) else str(self.path)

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

    def marked(self, marks: Markers, within: range) -> Iterator[tuple[range, str]]:
        """Yield the frames and the note of as much of `marks` as lies `within` these frames."""
        for interval, note in marks:
            frames = self.frames(interval)
            if shown := range(max(frames.start, within.start), min(frames.stop, within.stop)):
                yield shown, one_line(note)

    def counted_as(self, timebase: Timebase) -> "FrameGrid":
        """Number the same time at another rate, and from 0."""
        length = max(round(self.length * timebase.rate / self.timebase.rate), 1)
        return replace(self, timebase=timebase, first=0, length=length)


class Montage(NamedTuple):
    """A timeline: `shots` end to end, each with the files that play in it and where those lie."""

    title: str
    grid: FrameGrid  # of the file whose size and rate it has
    shots: list[tuple[Shot, list[tuple[FrameGrid, Placement]]]]


def montage_of(edit: EditList, durations: Mapping[Media, Seconds], subject: str) -> Montage:
    """Count the files of `edit`. The timeline is like the first that has a picture."""
    shots, grids = [], []
    for run in edit.runs:
        files = [(grid_of(m, durations.get(m) or m.duration), at) for m, at in run.media.parts]
        shots += [(shot, files) for shot in run.shots or ()]
        grids.append(files[0][0])
    grid = next((grid for grid in grids if grid.media.picture), grids[0])
    return Montage(subject if grids[1:] else grid.title(subject), grid, shots)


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
