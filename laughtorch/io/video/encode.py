"""Video out, through PyAV: a picture, tracks of sound, and whatever else goes with them."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.codec.context import ThreadType
from av.container import OutputContainer

from laughtorch.errors import InputError
from laughtorch.io.audio.encode import add_sound, holds, sound_packets, tags_to_keep
from laughtorch.io.audio.tracks import Soundtrack
from laughtorch.io.video.shaping import LIMITED_RANGE, Shape
from laughtorch.timeline import Seconds

Packets = Iterator[av.Packet]


class VideoFormat(NamedTuple):
    muxer: str
    picture: str = "libx264"
    hdr_picture: str | None = "libx265"  # few players show H.264 of 10 bits
    sound: str = "aac"
    lossless_sound: str | None = None  # for a track that was lossless


FORMATS = {
    ".mp4": VideoFormat("mp4"),
    ".m4v": VideoFormat("mp4"),
    ".mov": VideoFormat("mov", lossless_sound="pcm_{}le"),
    ".mkv": VideoFormat("matroska", lossless_sound="pcm_{}le"),
    ".webm": VideoFormat("webm", "libvpx-vp9", None, "libopus"),
}
ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18"},
    "libx265": {"preset": "veryfast", "crf": "20", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "crf": "24", "b": "0", "row-mt": "1"},
}


def sound_codec(path: Path, sound: Soundtrack) -> str:
    """The codec for `sound` in the video at `path`, which is refused if none holds its channels."""
    form, info = FORMATS[path.suffix.lower()], sound.info
    fits = holds(form.sound, info.channels, info.layout)
    if form.lossless_sound and (sound.lossless or not fits):
        return form.lossless_sound
    if not fits:
        raise InputError(f"{path}: cannot hold {info.channels} channels; write a .mov or .mkv file")
    return form.sound


def picture_codec(path: Path, shape: Shape) -> str:
    """As `sound_codec`, for a picture of this `shape`."""
    form = FORMATS[path.suffix.lower()]
    if (codec := form.hdr_picture if shape.hdr else form.picture) is None:
        raise InputError(f"{path}: cannot be given an HDR picture; write a .mp4, .mov or .mkv file")
    return codec


def stream_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """A stream's `tags_to_keep`. FFmpeg reads an MP4 track's title under another key."""
    return tags_to_keep({"title" if key == "name" else key: value for key, value in tags.items()})


def add_track(
    container: OutputContainer, path: Path, sound: Soundtrack, blocks: Iterable[np.ndarray]
) -> Packets:
    """Give the `container` of `path` a track like `sound`, and code `blocks` for it."""
    stream = add_sound(container, sound_codec(path, sound), sound.info)
    stream.metadata.update(stream_tags(sound.info.tags))
    stream.disposition = av.stream.Disposition(sound.disposition)
    return sound_packets(stream, blocks, sound.info.rate)


def add_picture(
    container: OutputContainer,
    path: Path,
    shape: Shape,
    rate: Fraction,
    frames: Iterable[av.VideoFrame],
    options: Mapping[str, str] | None = None,
) -> Packets:
    """Give the `container` of `path` a picture of this `shape`, and code `frames` at `rate`.

    `options` replace the encoder's usual ones.
    """
    name = picture_codec(path, shape)
    settings = dict(options or ENCODER_OPTIONS[name])
    stream = container.add_stream(name, rate, settings, time_base=1 / rate)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt = shape.width, shape.height, shape.format
    codec.colorspace, codec.color_primaries = shape.matrix, shape.primaries
    codec.color_trc, codec.color_range = shape.transfer, LIMITED_RANGE
    codec.sample_aspect_ratio, codec.thread_type = Fraction(1), ThreadType.AUTO
    if name == "libx265" and container.format.name != "matroska":
        codec.codec_tag = "hvc1"  # the only one that Apple's players take

    def packets() -> Packets:
        tick = 1 / rate
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.duration = number, tick, 1
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()


def interleave(
    container: OutputContainer, streams: Sequence[Packets], advance: Callable[[Seconds], None]
) -> None:
    """Write the packets of `streams` in order of time, telling `advance` of each further second."""

    def time(packet: av.Packet) -> Seconds:
        base = packet.time_base
        return -math.inf if packet.dts is None else packet.dts * base.numerator / base.denominator

    done = 0.0
    container.start_encoding()
    for packet in heapq.merge(*streams, key=time):
        if (step := time(packet) - done) >= 1:
            advance(step)
            done += step
        container.mux(packet)
