"""Audio and video out, through PyAV. Sound comes as (channels, samples) blocks of floats."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.codec.context import ThreadType
from av.container import OutputContainer

from laughtorch.blocks import in_blocks
from laughtorch.io.atomic import atomic_write
from laughtorch.io.filters import sound_frames
from laughtorch.io.probing import Track
from laughtorch.io.source import MAX_CHANNELS
from laughtorch.io.video.shaping import LIMITED_RANGE, Shape
from laughtorch.timeline import Seconds

Packets = Iterator[av.Packet]

MATROSKA = ("matroska", "webm")
ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18"},
    "libx265": {"preset": "veryfast", "crf": "20", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "crf": "24", "b": "0", "row-mt": "1"},
    # At a constant bit rate, the encoder of PyAV 19.2 fails at the file's end.
    "libmp3lame": {"abr": "1"},
}
MUXER_OPTIONS = {"wav": {"rf64": "auto"}, "aiff": {"write_id3v2": "1"}}  # past 4 GiB; all tags
MUXER_OPTIONS |= dict.fromkeys(["mp4", "mov"], {"movflags": "+faststart"})  # plays as it loads
# The layouts that every decoder of AAC and Opus knows, with the name that their encoders want.
SURROUND = {"3.0": "3.0", "5.0": "5.0", "5.0(side)": "5.0", "5.1": "5.1", "5.1(side)": "5.1"}
SURROUND |= {"7.1": "7.1"}
# Below this, the FFmpeg of PyAV 19 misstates an mp3's delay, and the sound comes 529 samples late.
LOWEST_MP3_RATE = 32_000
LOSSY_BITS = 96_000  # a second, for each channel
PCM_PACKET = 2048  # samples, in a video: after a seek, a player is silent until the next packet


class Encoding(NamedTuple):
    """A kind of file to write. In a codec's name, {} stands for the type of a sample."""

    muxer: str
    sound: str | None
    most_channels: int = MAX_CHANNELS  # in one track
    picture: str | None = None
    hdr_picture: str | None = None  # few players show H.264 of 10 bits
    lossless_sound: str | None = None  # for a track that was lossless
    lines: float = math.inf  # a higher picture is scaled down, and a limited one is never HDR
    options: Mapping[str, dict[str, str]] = ENCODER_OPTIONS  # by codec

    def sound_codec(self, track: Track) -> str | None:
        """Choose the codec for `track`; None if this kind of file cannot hold its channels."""
        # Lossy codecs treat a channel by its place, and leave only the bass of one.
        by_place = self.sound in ("aac", "libopus") and track.channels > 2
        fits = track.channels <= self.most_channels and (not by_place or track.layout in SURROUND)
        if self.lossless_sound and (track.lossless or not fits):
            return self.lossless_sound
        return self.sound if fits else None


AUDIO_ENCODINGS = {
    ".wav": Encoding("wav", "pcm_{}le"),
    ".aiff": Encoding("aiff", "pcm_{}be"),
    ".flac": Encoding("flac", "flac", 8),
    ".mp3": Encoding("mp3", "libmp3lame", 2),
    ".m4a": Encoding("mp4", "aac"),
    ".ogg": Encoding("ogg", "libopus"),
    ".opus": Encoding("ogg", "libopus"),
    ".webm": Encoding("webm", "libopus"),
}
_MP4 = Encoding("mp4", "aac", picture="libx264", hdr_picture="libx265")
VIDEO_ENCODINGS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": _MP4._replace(muxer="mov", lossless_sound="pcm_{}le"),
    ".mkv": _MP4._replace(muxer="matroska", lossless_sound="pcm_{}le"),
    ".webm": Encoding("webm", "libopus", picture="libvpx-vp9"),
}


class Muxer:
    """A file in the making. Streams are added first, and nothing is encoded before `write`."""

    def __init__(self, container: OutputContainer, encoding: Encoding) -> None:
        self.container, self.encoding = container, encoding
        self.streams: list[Packets] = []

    def add_sound(self, track: Track, blocks: Iterable[np.ndarray]) -> None:
        """Add `blocks` as a track like `track`, at the next higher rate if the codec needs one."""
        name, muxer, depth = (
            self.encoding.sound_codec(track) or "",
            self.encoding.muxer,
            track.depth,
        )
        if name.startswith("pcm") and self.encoding.picture:
            blocks = in_blocks(blocks, lambda _: PCM_PACKET)
        if name.startswith("pcm") and depth == 8:
            name = "pcm_s8" if muxer == "aiff" else "pcm_u8"
        codec = av.Codec(name.format(f"{'f' if track.floating else 's'}{depth}"), "w")
        layout = {1: "mono", 2: "stereo"}.get(track.channels, f"{track.channels} channels")
        layout = SURROUND.get(track.layout or "", layout) if codec.lossy else track.layout or layout
        options = dict(self.encoding.options.get(name, {}))
        if name == "flac" and depth == 32 and not track.floating:
            options = {"bits_per_raw_sample": "32", "strict": "experimental"}
        rates = sorted(codec.audio_rates or [track.rate])
        lowest = max(track.rate, LOWEST_MP3_RATE) if muxer == "mp3" else track.rate
        rate = next((r for r in rates if r >= lowest), rates[-1])
        stream = self.container.add_stream(codec.name, rate, layout=layout, options=options)
        assert isinstance(stream, av.AudioStream)
        if name == "flac":
            stream.codec_context.format = "s16" if depth <= 16 else "s32"
        if codec.lossy:
            stream.codec_context.bit_rate = min(LOSSY_BITS, 4 * rate) * track.channels
        stream.metadata.update(track.tags)
        stream.disposition = av.stream.Disposition(track.disposition)
        frames = chain(sound_frames(blocks, track.rate, stream.codec_context.layout.name), [None])
        self.streams.append(chain.from_iterable(map(stream.encode, frames)))

    def add_picture(self, shape: Shape, rate: Fraction, frames: Iterable[av.VideoFrame]) -> None:
        """Add `frames` of this `shape`, which are stamped at a constant `rate`, as the picture."""
        name = (self.encoding.hdr_picture if shape.hdr else self.encoding.picture) or ""
        options = dict(self.encoding.options[name])
        if name == "libx264" and shape.width % 128:  # or with AVX-512, each run gives other bytes
            options["x264-params"] = "cpu-independent=1"
        stream = self.container.add_stream(name, rate, options, time_base=1 / rate)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = shape.width, shape.height, shape.format
        codec.colorspace, codec.color_primaries = shape.matrix, shape.primaries
        codec.color_trc, codec.color_range = shape.transfer, LIMITED_RANGE
        codec.sample_aspect_ratio, codec.thread_type = Fraction(1), ThreadType.AUTO
        if name == "libx265" and self.encoding.muxer != "matroska":
            codec.codec_tag = "hvc1"  # the only one that Apple's players take
        self.streams.append(chain.from_iterable(map(stream.encode, chain(frames, [None]))))

    def write(self, advance: Callable[[Seconds], object] = lambda seconds: None) -> None:
        """Write the streams' packets in order of time, telling `advance` of each further second."""

        def time(packet: av.Packet) -> Seconds:
            base, stamp = packet.time_base, packet.dts
            return -math.inf if stamp is None else stamp * base.numerator / base.denominator

        done = 0.0
        self.container.start_encoding()
        for packet in heapq.merge(*self.streams, key=time):
            if (step := time(packet) - done) >= 1:
                advance(step)
                done += step
            self.container.mux(packet)


@contextmanager
def muxing(file: Path | BinaryIO, encoding: Encoding, **options: str) -> Iterator[Muxer]:
    """Yield the `Muxer` of a new `file`, with FFmpeg's `options`. A failure raises `OSError`."""
    target = f"file:{file}" if isinstance(file, Path) else file
    options |= MUXER_OPTIONS.get(encoding.muxer, {}) if isinstance(file, Path) else {}
    if encoding == AUDIO_ENCODINGS[".m4a"]:  # PyAV gives FFmpeg's own muxer of these no cover
        options["brand"] = "M4A "
    if encoding.muxer in MATROSKA:  # which would get random ids, and so other bytes each time
        options["fflags"] = "+bitexact"
    try:
        container = av.open(target, "w", encoding.muxer, container_options=options)
        try:
            yield Muxer(container, encoding)
        except BaseException:
            with suppress(OSError, av.FFmpegError):
                if isinstance(file, Path):
                    file.unlink()  # or closing an MP4 would first move all that it holds
            with suppress(av.FFmpegError):
                container.close()
            raise
        container.close()
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error


def encode_audio(
    file: Path | BinaryIO,
    encoding: Encoding,
    blocks: Iterable[np.ndarray],
    rate: int,
    depth: int = 16,
) -> None:
    """Write `blocks` at `rate` Hz and `depth` bits to `file`. With 32 bits, samples are floats."""
    first = next(remaining := iter(blocks))
    with muxing(file, encoding) as muxer:
        muxer.add_sound(Track(len(first), rate, depth, depth >= 32), chain([first], remaining))
        muxer.write()


def write_audio(path: Path, blocks: Iterable[np.ndarray], rate: int, depth: int = 16) -> None:
    """As `encode_audio`, through `atomic_write` and in the format that the suffix names."""
    with atomic_write(path) as draft:
        encode_audio(draft, AUDIO_ENCODINGS[path.suffix.lower()], blocks, rate, depth)
