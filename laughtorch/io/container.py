"""Opening a file with FFmpeg, and finding its audio tracks, packets and stated times."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any

import av
from av.container import InputContainer

from laughtorch.errors import InputError
from laughtorch.io.source import MemoryFile, Source, check_track, open_bytes
from laughtorch.timeline import Seconds

Streams = list[av.AudioStream]  # of one track: several if they take turns in a broadcast

SHORTFALL: Seconds = 0.1  # stated lengths may count an encoder's padding
TURN: Seconds = 1.5  # streams that play together are interleaved more finely than this

# Formats that name other files or addresses for FFmpeg to open.
INDIRECT = {"avisynth", "concat", "dash", "hls", "image2", "imf", "lavfi", "mlv", "rtp", "rtsp"}
INDIRECT |= {"sap", "sdp", "vapoursynth", "vobsub", "webm_dash_manifest"}
PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat |\[playlist\]|(<\?xml[^>]*>\s*)?<MPD)")
# Bare runs of packets, whose timestamps FFmpeg makes up.
UNSTAMPED = {"aac", "ac3", "amr", "dts", "eac3", "loas", "mp3", "shn"}
# In these, a stream may begin anywhere.
BROADCAST = {"mpeg", "mpegts"}
# For these FFmpeg gives a track a length that is a guess, or is that of the whole file.
UNMEASURED = (UNSTAMPED - {"mp3"}) | BROADCAST | {"asf", "avi", "flv"}
# After a seek in these, a packet's timestamp says exactly where it sounds.
SEEKABLE = {"flac", "mov,mp4,m4a,3gp,3g2,mj2", "mp3"}
SEEKABLE_AS_PCM = {"aiff", "au", "caf", "nistsphere", "w64", "wav"}
# And in these, to within its rounding, as long as the clock never restarts.
ROUGHLY_SEEKABLE = BROADCAST | {"asf", "avi", "flv", "matroska,webm", "mxf"}

SELF_CONTAINED = {
    "format_whitelist": ",".join(sorted(av.formats_available - INDIRECT)),
    "protocol_whitelist": "file",
}
# Look for streams in the whole file, keeping no packets. PyAV drops those of a stream found later.
SEARCHING = {"probesize": str(2**62), "analyzeduration": str(2**55), "fflags": "+nobuffer"}


def open_file(
    path: Source, options: dict[str, str] | None = None, search: bool = True
) -> InputContainer:
    """Open the file at `path` with these `options` of FFmpeg's. It may open no other file.

    With `search`, a broadcast is first read through to find all its streams.
    """
    options = SELF_CONTAINED | (options or {})
    if Path(str(path)).suffix.lower() == ".wav":
        options["max_probe_packets"] = "1"  # or 30 ms go on searching its samples for a codec
    try:
        container = av.open(_for_ffmpeg(path), "r", container_options=options)
        if search and (name := container.format.name) in BROADCAST:
            container.close()
            options |= SEARCHING | ({"scan_all_pmts": "1"} if name == "mpegts" else {})
            container = av.open(_for_ffmpeg(path), "r", container_options=options)
    except av.FFmpegError as error:
        with open_bytes(path) as file:
            refuse_playlist(path, file.read(512))
        raise InputError(f"{path}: not audio or video, or too damaged to open") from error
    return container


class _NamedBytes(BytesIO):
    """Bytes that FFmpeg takes for a file of this `name`."""

    def __init__(self, content: bytes, name: str) -> None:
        super().__init__(content)
        self.name = name


def _for_ffmpeg(source: Source) -> str | BytesIO:
    url = f"file:{source}"  # or a name with a colon would be taken for an address
    return _NamedBytes(source.content, url) if isinstance(source, MemoryFile) else url


def can_seek(path: Source, container: InputContainer, stream: av.AudioStream) -> bool:
    """Tell whether a seek in `stream` of the file at `path` keeps every sample's time."""
    name, codec = container.format.name, stream.codec_context.name
    if name == "ogg" and codec == "opus":
        with open_bytes(path) as file:
            head = file.read(18)
            file.seek(max(file.seek(0, 2) - (1 << 16), 0))
            # In joined files the clock restarts, and the last page has another serial number.
            return file.read().rpartition(b"OggS\0")[2][9:13] == head[14:]
    return name in SEEKABLE or (name in SEEKABLE_AS_PCM and codec.startswith("pcm_"))


def refuse_playlist(name: Source, head: bytes) -> None:
    """Refuse the file `name` if its first bytes, `head`, show that it only lists other files."""
    if PLAYLIST.match(head):
        raise InputError(f"{name}: a playlist, not a recording; give the files that it lists")


def streams_of(name: Source, container: InputContainer) -> list[av.AudioStream]:
    """Return the audio streams that can be decoded. Refuse the file `name` if it has none."""
    if not (audio := container.streams.audio):
        raise InputError(f"{name}: has no audio track")
    streams = [
        s for s in audio if (codec := s.codec_context) and codec.channels and codec.sample_rate
    ]
    if not streams and container.format.name == "nistsphere":
        raise InputError(f"{name}: this SPHERE coding cannot be decoded; convert it with sph2pipe")
    if not streams:
        raise InputError(f"{name}: not audio, or in a coding that cannot be decoded")
    for stream in streams:
        check_track(name, stream.codec_context.channels, stream.codec_context.sample_rate)
    return streams


def tracks_of(path: Source, container: InputContainer, search: bool = True) -> list[Streams]:
    """Group the audio streams of `container`, the file at `path`, into tracks that play together.

    With `search`, a broadcast is read through to find the streams that take turns.
    """
    streams = streams_of(path, container)
    if len(streams) == 1 or not (search and container.format.name in BROADCAST):
        return [[stream] for stream in streams]
    with open_file(path) as again:
        packets = packets_of(again, [again.streams[stream.index] for stream in streams])
        runs = [
            (i, sum(map(packet_seconds, run)))
            for i, run in groupby(packets, lambda p: p.stream_index)
        ]

    def take_turns(*pair: int) -> bool:
        turns = groupby((run for run in runs if run[0] in pair), lambda run: run[0])
        return median([sum(length for _, length in turn) for _, turn in turns] or [0]) >= TURN

    tracks: list[Streams] = []
    for stream in streams:
        free = (t for t in tracks if all(take_turns(stream.index, other.index) for other in t))
        if track := next(free, None):
            track.append(stream)
        else:
            tracks.append([stream])
    return tracks


def channels_of(track: Streams) -> int:
    return max(stream.codec_context.channels for stream in track)


def packets_of(container: InputContainer, streams: list[Any]) -> Iterator[av.Packet]:
    """Yield the packets of some `streams`, without the empty ones that would flush a decoder."""
    for stream in container.streams:
        stream.discard = av.stream.Discard.default if stream in streams else av.stream.Discard.all
    with suppress(IndexError):  # PyAV's, after the last packet, if a stream has appeared on the way
        for packet in container.demux(streams):
            if packet.size:
                yield packet


def origin_of(container: InputContainer) -> Seconds:
    """Return the timestamp at which a media player shows 0."""
    return (container.start_time or 0) / av.time_base


def stated_end(container: InputContainer, stream: av.stream.Stream) -> Seconds:
    """Return the time at which the header says that `stream` ends; NaN if it does not say."""
    name, origin = container.format.name, origin_of(container)
    if "matroska" in name:
        if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - origin
        alone = len(container.streams) == 1 and not stream.duration
        return (
            container.duration / av.time_base - origin if alone and container.duration else math.nan
        )
    if name in UNMEASURED or not stream.duration or not stream.time_base:
        return math.nan
    return float((stream.duration + (stream.start_time or 0)) * stream.time_base) - origin


def allowance(stream: av.AudioStream) -> Seconds:
    """Return by how much a whole `stream` may differ from its stated length."""
    return SHORTFALL + 2048 / stream.codec_context.sample_rate


def last_time(path: Source, sound: Seconds = math.inf) -> Seconds:
    """Read every packet of `path` to find how far its sound, picture or subtitles reach.

    A wild timestamp is not believed past both the file's stated length and that of its `sound`.
    """
    reached = 0.0
    with open_file(path) as container:
        with suppress(av.FFmpegError):
            for packet in packets_of(container, list(container.streams)):
                time = float((packet.pts or 0) * packet.time_base)
                reached = max(reached, time + packet_seconds(packet))
        stated = (container.duration or math.inf) / av.time_base
        return min(reached - origin_of(container), max(sound, stated))


def packet_seconds(packet: av.Packet) -> Seconds:
    base = packet.time_base
    return (packet.duration or 0) * base.numerator / base.denominator
