"""A recording as an editor's program counts it: in frames, from its first picture."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from laughtorch.formats.editors import one_line
from laughtorch.io.audio import probe
from laughtorch.io.audio.container import channels_of, open_file, stated_end, tracks_of
from laughtorch.io.audio.info import reading
from laughtorch.io.video import Picture, first_frame, picture_of
from laughtorch.io.video.timecode import NTSC, SMPTE_RATES, Timebase
from laughtorch.timeline import Interval, Seconds

SOUND_RATE = Fraction(24)  # for a recording without a picture: that of a new project in Resolve
SLACK = 0.01  # frames: a time so near an edge is on it
OVERHANG: Seconds = 1.0  # sound that outlasts the picture by less is only padding


@dataclass(frozen=True)
class Footage:
    path: Path  # absolute
    picture: Picture | None
    timebase: Timebase
    first: int  # its start timecode, in frames from midnight
    length: int  # in frames
    tracks: tuple[int, ...]  # the channels of each audio track
    sample_rate: int  # Hz

    @property
    def name(self) -> str:
        return one_line(self.path.name)

    def title(self, subject: str) -> str:
        return one_line(f"{self.path.stem} {subject}")

    def frames(self, interval: Interval) -> range:
        """The frames that show during `interval`; outside the footage, the nearest one."""
        origin = self.picture.start if self.picture else 0.0
        start, end = ((time - origin) * float(self.timebase.rate) for time in interval)
        first = min(max(math.floor(start + SLACK), 0), self.length - 1)
        return range(first, max(math.ceil(min(end - SLACK, self.length)), first + 1))

    def shown_size(self) -> tuple[int, int, Fraction]:
        """The picture's width and height once it is upright, and a pixel's width to height."""
        if self.picture is None:
            return 1920, 1080, Fraction(1)
        width, height, pixel = self.picture.width, self.picture.height, self.picture.pixel
        frame = first_frame(self.path, self.picture.index)  # only a frame has the rotation
        turned = frame is not None and round(frame.rotation / 90) % 2 == 1
        return (height, width, 1 / pixel) if turned else (width, height, pixel)


def footage_of(source: str | Path, duration: Seconds = math.nan, standard: bool = False) -> Footage:
    """The recording at `source`; if `standard`, counted at a rate that has an SMPTE timecode.

    The `duration` of its sound, if known, saves decoding a file that does not state it.
    """
    picture = picture_of(source)
    with reading(source), open_file(source) as container:
        tracks = tracks_of(source, container)
        channels, hertz = tuple(map(channels_of, tracks)), tracks[0][0].codec_context.sample_rate
        end = stated_end(container, container.streams[picture.index]) if picture else math.nan
        samples = container.metadata.get("time_reference", "")  # a Broadcast Wave's, from midnight
    duration = probe(source).duration if math.isnan(duration) else duration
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
        first = int(samples) * rate // hertz
    length = max(round((end - (picture.start if picture else 0.0)) * rate), 1)
    path = Path(source).absolute().parent.resolve() / Path(source).name
    return Footage(path, picture, timebase, first, length, channels, hertz)
