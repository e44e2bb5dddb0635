"""Audio out, through PyAV, from (channels, samples) blocks of floats."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import OutputContainer

from laughtorch.errors import InputError
from laughtorch.io.atomic import atomic_write
from laughtorch.io.audio.info import MAX_CHANNELS, AudioInfo

# For each suffix: the container, the codec, and the most channels that they hold.
CODINGS = {
    ".wav": ("wav", "pcm_{}le", MAX_CHANNELS),
    ".aiff": ("aiff", "pcm_{}be", MAX_CHANNELS),
    ".flac": ("flac", "flac", 8),
    ".mp3": ("mp3", "libmp3lame", 2),
    ".m4a": ("ipod", "aac", 8),
    ".ogg": ("ogg", "libopus", 8),
    ".opus": ("ogg", "libopus", 8),
    ".webm": ("webm", "libopus", 8),
}
MUXER_OPTIONS = {"wav": {"rf64": "auto"}, "aiff": {"write_id3v2": "1"}}  # past 4 GiB; all tags
MUXER_OPTIONS |= dict.fromkeys(["mp4", "mov"], {"movflags": "+faststart"})  # plays as it loads
# The layouts that every decoder of AAC and Opus knows, with the name that their encoders want.
SURROUND = {"3.0": "3.0", "5.0": "5.0", "5.0(side)": "5.0", "5.1": "5.1", "5.1(side)": "5.1"}
SURROUND |= {"7.1": "7.1"}
# Tags that say what a work is. Any other may be private, such as the place where it was filmed.
HARMLESS_TAGS = frozenset(
    "title artist album album_artist composer performer genre date track disc copyright publisher "  # noqa: SIM905
    "language show episode_id season_number network filename mimetype".split()
)
# Below this, the FFmpeg of PyAV 19 misstates an mp3's delay, and the sound comes 529 samples late.
LOWEST_MP3_RATE = 32_000
LOSSY_BITS = 96_000  # a second, for each channel


def check_writable(path: Path, channels: int = 1, layout: str | None = None) -> None:
    """Refuse a `path` whose suffix names no format that holds `channels` in this `layout`."""
    suffix = path.suffix.lower()
    if suffix not in CODINGS:
        raise InputError(f"{path}: the name must end in one of {', '.join(CODINGS)}")
    if not can_hold(path, channels, layout):
        raise InputError(f"{path}: cannot hold {channels} channels; write a .wav file")


def can_hold(path: Path, channels: int, layout: str | None) -> bool:
    """Whether the audio format of `path` has room for `channels` in this `layout`."""
    _, codec, most = CODINGS[path.suffix.lower()]
    return channels <= most and holds(codec, channels, layout)


def holds(codec: str, channels: int, layout: str | None) -> bool:
    """Lossy codecs treat a channel by its place, and leave only the bass of one."""
    return codec not in ("aac", "libopus") or channels <= 2 or layout in SURROUND


def tags_to_keep(tags: Mapping[str, str]) -> dict[str, str]:
    """Return the harmless ones of a file's or a stream's `tags`."""
    return {key: value for key, value in tags.items() if key.lower() in HARMLESS_TAGS}


@contextmanager
def new_file(
    path: Path, muxer: str, overwrite: bool, recipe: str | None
) -> Iterator[OutputContainer]:
    """An empty container, which becomes the file at `path` through `atomic_write`."""
    with atomic_write(path, overwrite, recipe) as draft:
        try:
            url = f"file:{os.fspath(draft)}"
            container = av.open(url, "w", muxer, container_options=MUXER_OPTIONS.get(muxer))
            try:
                yield container
            except BaseException:
                with suppress(OSError):
                    draft.unlink()  # or closing an MP4 would first move all that it holds
                with suppress(av.FFmpegError):
                    container.close()
                raise
            container.close()
        except av.FFmpegError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def write_audio(
    path: Path,
    blocks: Iterable[np.ndarray],
    rate: int,
    depth: int = 16,
    overwrite: bool = True,
    recipe: str | None = None,
    like: AudioInfo | None = None,
) -> None:
    """Save `blocks` at `rate` Hz and `depth` bits through `atomic_write`, as the suffix says.

    `like` is the original, which gives the layout, the tags, and whether 32 bits are a float.
    """
    muxer, codec, _ = CODINGS[path.suffix.lower()]
    with new_file(path, muxer, overwrite, recipe) as container:
        _fill(container, codec, blocks, rate, depth, like=like)


def encode(
    target: BinaryIO, suffix: str, blocks: Iterable[np.ndarray], rate: int, options: dict[str, str]
) -> None:
    """Write `blocks` at `rate` Hz to `target`, as for `suffix` but with the encoder's `options`."""
    muxer, codec, _ = CODINGS[suffix]
    with av.open(target, "w", muxer) as container:
        _fill(container, codec, blocks, rate, options=options)


def add_sound(
    container: OutputContainer, name: str, like: AudioInfo, options: dict[str, str] | None = None
) -> av.AudioStream:
    """A new stream in the codec `name`, with the encoder's `options`, and the format of `like`.

    A rate that the codec lacks is raised to one that it has.
    """
    muxer, depth = container.format.name, like.depth
    if depth == 8 and name.startswith("pcm"):
        name = "pcm_s8" if muxer == "aiff" else "pcm_u8"
    codec = av.Codec(name.format(f"{'f' if like.floating else 's'}{depth}"), "w")
    layout = {1: "mono", 2: "stereo"}.get(like.channels, f"{like.channels} channels")
    layout = SURROUND.get(like.layout or "", layout) if codec.lossy else like.layout or layout
    if name == "flac" and depth == 32 and not like.floating:
        options = {"bits_per_raw_sample": "32", "strict": "experimental"}
    if muxer == "mp3":  # at a constant bit rate, the encoder of PyAV 19.2 fails at the file's end
        options = {"abr": "1"}
    rates = sorted(codec.audio_rates or [like.rate])
    lowest = max(like.rate, LOWEST_MP3_RATE) if muxer == "mp3" else like.rate
    stored = next((r for r in rates if r >= lowest), rates[-1])
    stream = container.add_stream(codec.name, stored, layout=layout, options=options or {})
    assert isinstance(stream, av.AudioStream)
    if codec.name == "flac":
        stream.codec_context.format = "s16" if depth <= 16 else "s32"
    if codec.lossy:
        stream.codec_context.bit_rate = min(LOSSY_BITS, 4 * stored) * like.channels
    return stream


def sound_packets(
    stream: av.AudioStream, blocks: Iterable[np.ndarray], rate: int
) -> Iterator[av.Packet]:
    """`blocks` at `rate` Hz, coded for `stream`."""
    written, layout = 0, stream.codec_context.layout.name
    for block in blocks:
        if block.size:
            sample, dtype = ("dbl", "f8") if block.dtype == np.float64 else ("flt", "f4")
            packed = np.ascontiguousarray(block.T, dtype).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(packed, format=sample, layout=layout)
            frame.sample_rate, frame.pts = rate, written
            written += block.shape[1]
            yield from stream.encode(frame)
    yield from stream.encode(None)


def _fill(
    container: OutputContainer,
    codec: str,
    blocks: Iterable[np.ndarray],
    rate: int,
    depth: int = 16,
    options: dict[str, str] | None = None,
    like: AudioInfo | None = None,
) -> None:
    remaining = iter(blocks)
    first = next(remaining)
    like = like or AudioInfo(len(first), rate, 0.0, depth, floating=depth >= 32)
    like = replace(like, channels=len(first), rate=rate, depth=depth)
    container.metadata.update(tags_to_keep(like.tags))
    stream = add_sound(container, codec, like, options)
    container.start_encoding()
    for packet in sound_packets(stream, chain([first], remaining), rate):
        container.mux(packet)
