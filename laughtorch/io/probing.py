"""What a file says of itself before any of it is decoded."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import av
from av.container import InputContainer

from laughtorch.io.audio.wav import inspect_wav
from laughtorch.io.container import (
    BROADCAST,
    Streams,
    allowance,
    can_seek,
    channels_of,
    open_file,
    packet_seconds,
    packets_of,
    stated_end,
    tracks_of,
)
from laughtorch.io.source import Source
from laughtorch.io.video.picture import Picture, picture_of
from laughtorch.timeline import Seconds

# These keep the length of the file that they were trimmed or joined from.
INHERITING = {"flac", "mp3", "ogg"}
PLACES = 100  # at which a broadcast's clock is read
INTERLEAVE: Seconds = 2.0  # how far apart in time a broadcast's neighbouring packets may be
LONGEST_STEP: Seconds = 3600.0  # between two of those places, on one clock


@dataclass(frozen=True)
class Track:
    """The format of one audio track, or of all of a file's tracks taken as channels."""

    channels: int
    rate: int  # Hz
    depth: int = 16  # bits a sample; 16 for lossy codecs
    floating: bool = False
    layout: str | None = None  # FFmpeg's name for the loudspeakers' places, such as 5.1
    lossless: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)  # its own, such as its language
    disposition: int = 0  # FFmpeg's flags, such as that for the track which is played by default
    number: int | None = None  # among the file's tracks, from 0; None for all of them


@dataclass(frozen=True)
class Header:
    tracks: list[Track]
    picture: Picture | None
    duration: Seconds  # of the sound; NaN if it is not stated, or cannot be believed
    tags: Mapping[str, str]
    seeks_exactly: bool  # decoding can begin anywhere, and every sample keeps its time
    restarts: bool  # its clock does, as in broadcasts that were joined
    steady: bool  # it has one clock, and the same audio streams throughout
    thorough: bool  # a thorough probe would find no more
    unread: int  # further audio tracks, which cannot be decoded

    @property
    def sound(self) -> Track:
        """All the tracks as the channels of one."""
        first, tracks = self.tracks[0], self.tracks
        return Track(
            sum(track.channels for track in tracks),
            max(track.rate for track in tracks),
            *max((track.depth, track.floating) for track in tracks),
            None if tracks[1:] else first.layout,
        )


def probe(source: Source, thorough: bool) -> Header:
    """Read the header of `source`.

    A `thorough` probe may read every packet: it checks a length that could be another file's, and
    finds the streams that join a broadcast late.
    """
    wav = inspect_wav(source)
    with open_file(source, search=False) as container:
        name, picture = container.format.name, picture_of(source, container)
        restarts, stops = _interruptions(container) if name in BROADCAST else (False, False)
        if name not in BROADCAST or not (thorough or restarts or stops):
            streams = tracks_of(source, container, search=False)
            header = _header(source, container, streams, picture, thorough)
            return replace(header, duration=math.nan) if wav and wav.held > wav.size else header
        early = len(container.streams.audio)
    with open_file(source) as container:
        header = _header(source, container, tracks_of(source, container), picture, True)
        steady = not (restarts or stops) and len(container.streams.audio) == early
        return replace(header, restarts=restarts, steady=steady)


def _header(
    source: Source,
    container: InputContainer,
    tracks: list[Streams],
    picture: Picture | None,
    thorough: bool,
) -> Header:
    streams = [stream for track in tracks for stream in track]
    first, name = streams[0], container.format.name
    ends = [stated_end(container, stream) for stream in streams]
    duration = math.nan if any(map(math.isnan, ends)) else max(ends)
    if thorough and name in INHERITING:
        try:
            counted = sum(map(packet_seconds, packets_of(container, [first])))
        except av.FFmpegError:
            counted = math.nan
        duration = duration if -0.01 < counted - duration < allowance(first) else math.nan
    elif name == "mp3" and not first.start_time:  # no encoder's header, so a guess
        duration = math.nan
    found, tags = [_track(*numbered) for numbered in enumerate(tracks)], container.metadata
    if name == "ogg":  # which keeps the file's tags in its stream
        tags, found[0] = tags | first.metadata, replace(found[0], tags={})
    exact = all(can_seek(source, container, stream) for stream in streams)
    complete = thorough or name not in INHERITING | BROADCAST
    unread = sum(not stream.codec_context for stream in container.streams.audio)
    return Header(found, picture, duration, tags, exact, False, True, complete, unread)


def _track(number: int, streams: Streams) -> Track:
    first, codec = streams[0], streams[0].codec_context
    unplaced = streams[1:] or codec.layout.name.endswith(" channels")
    return Track(
        channels_of(streams),
        max(stream.codec_context.sample_rate for stream in streams),
        *max(_depth(stream.codec_context) for stream in streams),
        None if unplaced else codec.layout.name,
        not codec.codec.lossy,
        first.metadata,
        int(first.disposition),
        number,
    )


def _depth(codec: av.AudioCodecContext) -> tuple[int, bool]:
    """Return the bits of a sample, and whether it is a float."""
    if pcm := re.match(r"pcm_([suf])(8|16|24|32|64)", codec.name):
        return int(pcm[2]), pcm[1] == "f" or pcm[2] == "64"
    decoded = codec.format.name if codec.format else ""
    if decoded.startswith("s32"):  # which holds 24 bits too; only FLAC's own header tells
        stated = int.from_bytes((codec.extradata or b"")[12:14]) >> 4 & 31
        return 32 if codec.name == "flac" and stated >= 24 else 24, False
    return (32, True) if codec.name == "wavpack" and decoded == "fltp" else (16, False)


def _interruptions(container: InputContainer) -> tuple[bool, bool]:
    """Tell whether a broadcast's clock restarts, and whether its first audio track ever stops.

    Only a few packets are read, at each of many places.
    """
    clock, stops, streams = [], False, [*container.streams.audio[:1], *container.streams.video]
    for place in range(PLACES):
        container.seek(place * (container.size or 0) // PLACES, unsupported_byte_offset=True)
        times = []
        for packet in packets_of(container, streams):
            if packet.dts is not None:
                times.append(float(packet.dts * packet.time_base))
                if isinstance(packet.stream, av.AudioStream):
                    break
                if times[-1] - times[0] > INTERLEAVE:
                    stops = True
                    break
        else:
            stops |= place <= 0.9 * PLACES
        clock += times[:1]
    return not all(-INTERLEAVE < b - a < LONGEST_STEP for a, b in pairwise(clock)), stops
