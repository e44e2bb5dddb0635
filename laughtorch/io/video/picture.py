"""What a file says of its picture, before any of it is cut."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_low
from typing import Any

import av
from av.container import InputContainer

from laughtorch.io.container import open_file, origin_of, packets_of, stated_end
from laughtorch.io.source import SOUND_SUFFIXES, Source, reading
from laughtorch.io.video.shaping import HDR_TRANSFERS
from laughtorch.io.video.timecode import CAMERA_RATES, TIMECODE, Timebase
from laughtorch.timeline import Seconds

SAMPLED_FRAMES = 300  # from which a rate that varies is measured
TOO_FAST = 500  # frames a second: a stated rate above this is only the precision of the timestamps


@dataclass(frozen=True)
class Picture:
    """A file's first video stream that is not cover art."""

    index: int  # among all the file's streams
    width: int  # pixels as stored, before any rotation; 0 if it cannot be decoded
    height: int
    rate: Fraction  # frames a second; if that varies, the rate that the camera was set to
    timecode: str  # of the first frame and counted at `rate`, such as 01:00:00;00, or empty
    start: Seconds  # when a player shows the first frame
    end: Seconds  # as stated; NaN if it is not
    pixel: Fraction  # a pixel's width to its height
    hdr: bool
    spherical: bool  # it is a 360° video


def picture_of(source: Source, container: InputContainer) -> Picture | None:
    """Find the picture in `container`, which is `source` just opened. An audio name means none."""
    stream = next((s for s in container.streams.video if not is_cover(s)), None)
    if stream is None or Path(str(source)).suffix.lower() in SOUND_SUFFIXES:
        return None
    stated, average = _fraction(stream.guessed_rate), _fraction(stream.average_rate)
    steady = stated and average and abs(stated / average - 1) < 0.01 and stated < TOO_FAST
    times = _frame_times(container, stream, 1 if steady else SAMPLED_FRAMES)
    rate = _nominal_rate(stated or average or Fraction(30), average, times)
    # The stated start misses a very late picture, and a trimmed one keeps earlier packets.
    first = max([(stream.start_time or 0) * (stream.time_base or 0), *times[:1]])
    start = max(round(float(first) - origin_of(container), 5), 0.0)
    codec = stream.codec_context  # None if FFmpeg cannot decode it, as with some raw formats
    size = (codec.width, codec.height) if codec else (0, 0)
    if not size[0] and (frame := _first_frame(source, stream.index)):  # it starts seconds late
        size = frame.width, frame.height
    timecode, end = _timecode(container, stream, rate), stated_end(container, stream)
    pixel = _fraction(stream.sample_aspect_ratio) or Fraction(1)
    hdr = bool(codec and codec.color_trc in HDR_TRANSFERS)
    spherical = bool(codec and "spherical" in codec.coded_side_data)
    return Picture(stream.index, *size, rate, timecode, start, end, pixel, hdr, spherical)


def upright_size(source: Source, picture: Picture) -> tuple[int, int, Fraction]:
    """Return the width and height of the `picture` once it is upright, and a pixel's shape."""
    width, height, pixel = picture.width, picture.height, picture.pixel
    frame = _first_frame(source, picture.index)  # only a frame has the rotation
    turned = frame is not None and round(frame.rotation / 90) % 2 == 1
    return (height, width, 1 / pixel) if turned else (width, height, pixel)


def cover_of(source: Source) -> av.VideoFrame | None:
    """Decode the cover art of `source`, if it has any."""
    with reading(source), open_file(source, search=False) as container:
        covers = [stream.index for stream in container.streams if is_cover(stream)]
    return _first_frame(source, covers[0]) if covers else None


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def _first_frame(source: Source, index: int) -> av.VideoFrame | None:
    with reading(source), open_file(source, search=False) as container, suppress(av.FFmpegError):
        stream = next(s for s in container.streams.video if s.index == index)
        return next(container.decode(stream), None) if stream.codec_context else None
    return None


def _fraction(ratio: Any) -> Fraction:
    """Convert one of PyAV's ratios. One that is not stated gives 0."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def _frame_times(container: InputContainer, stream: av.VideoStream, count: int) -> list[Fraction]:
    """Return the timestamps of the first `count` frames, in seconds and in order."""
    times = set()
    with suppress(av.FFmpegError):
        for packet in islice(packets_of(container, [stream]), count):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                times.add(stamp * packet.time_base)
    return sorted(times)


def _nominal_rate(stated: Fraction, average: Fraction, times: list[Fraction]) -> Fraction:
    """Return the rate of most of the frames at `times`; if they are too few, the `stated` one.

    Within 2% of a camera's rate it is that one: headers round 30000/1001, and phones waver.
    """
    if gaps := [later - earlier for earlier, later in pairwise(times)]:
        return measured_rate(gaps)
    # An exact average comes first, since FFmpeg guesses 120 for 119.88.
    return _camera_rate(average or stated, 1e-4) or _camera_rate(stated, 0.02) or stated


def measured_rate(gaps: Sequence[Fraction]) -> Fraction:
    """Return the rate of most of the frames that have these `gaps`, in seconds, between them."""
    usual = median_low(gaps)
    regular = [gap for gap in gaps if abs(gap / usual - 1) < 0.4]
    measured = len(regular) / Fraction(sum(regular))
    return _camera_rate(measured, 0.02) or Fraction(max(round(2 * measured), 1), 2)


def _camera_rate(rate: Fraction, tolerance: float) -> Fraction | None:
    nearest = min(CAMERA_RATES, key=lambda usual: abs(usual - rate))
    return nearest if abs(rate / nearest - 1) < tolerance else None


def _timecode(container: InputContainer, stream: av.VideoStream, rate: Fraction) -> str:
    tags = [stream.metadata, container.metadata, *(s.metadata for s in container.streams)]
    stated = (value for each in tags for key, value in each.items() if key.lower() == "timecode")
    timecode = next(filter(TIMECODE.fullmatch, stated), "")
    timebase, count = Timebase.of(rate, timecode), _timecode_count(container, timecode)
    if not timecode:  # FFmpeg gives none for a track that claims to drop frames at 24 or 25
        return "" if count is None else timebase.timecode(count)
    # The track may count at half the picture's rate, and PyAV does not say so.
    ways = (Timebase.of(usual, timecode) for usual in CAMERA_RATES)
    fits = {way.nominal for way in ways if way.frame(timecode) == count}
    return timebase.timecode(timebase.frame(timecode, fits.pop() if len(fits) == 1 else None))


def _timecode_count(container: InputContainer, timecode: str) -> int | None:
    """Read the one sample of the QuickTime track that states `timecode`: frames from midnight."""
    tracks = [s for s in container.streams.data if s.metadata.get("timecode", "") == timecode]
    for track in (track for track in tracks if timecode or track.frames == 1):
        with suppress(av.FFmpegError):
            container.seek(0, stream=track)
            for packet in islice(packets_of(container, [track]), 1):
                if packet.size == 4:
                    return int.from_bytes(bytes(packet))
    return None
