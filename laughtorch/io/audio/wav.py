"""Wav headers, for pipes, for files that need no decoder, and for sizes that FFmpeg hides.

The `wave` module reads no floats, nor, before Python 3.12, more than two channels.
"""

import math
import re
import struct
from collections.abc import Iterator
from io import BufferedIOBase
from typing import NamedTuple

import numpy as np

from laughtorch.io.source import Source, check_track, open_bytes
from laughtorch.timeline import SAMPLE_RATE, Seconds

UNKNOWN_SIZE = 0x7F00_0000  # writers that cannot seek state about 2 or 4 GiB
EXTENSIBLE = 0xFFFE  # a coding that says: the real one follows
SAMPLE_TYPES = {(1, 8): "u1", (1, 16): "<i2", (1, 32): "<i4", (3, 32): "<f4"}  # by coding and bits
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # which taggers append to any kind of file
STRAY = 512  # fewer bytes than this after the samples are not worth hearing
_CHUNK = re.compile(rb"\0?(?!RIFF)[\w ]{4}...[\0-\3]", re.DOTALL)  # a name, and a size under 64 MiB


class Wav(NamedTuple):
    rate: int  # Hz
    channels: int
    sample: str | None  # a NumPy type, if there is one for this coding
    byte_rate: int  # bytes a second
    start: int  # the offset of the samples
    size: float  # their bytes, as stated; infinite if the writer did not know
    held: int = 0  # in a file, the bytes of samples that are there, which may be more or fewer

    @property
    def is_plain(self) -> bool:
        """Whether it needs no decoder and no resampler."""
        return (self.rate, self.sample) == (SAMPLE_RATE, "<i2")

    @property
    def duration(self) -> Seconds:
        if self.is_plain:
            return self.held // (2 * self.channels) / SAMPLE_RATE
        return self.held / max(self.byte_rate, 1)


def read_header(file: BufferedIOBase) -> Wav | None:
    """Read a wav or RF64 `file` from its start up to its samples; None if it is neither."""
    opening = file.read(12)
    if opening[:4] not in (b"RIFF", b"RF64", b"BW64") or opening[8:] != b"WAVE":
        return None
    chunks = {}
    try:
        while (chunk := struct.unpack("<4sI", file.read(8)))[0] not in (b"data", bytes(4)):
            name, size = chunk
            following = file.tell() + size + size % 2
            if name in (b"fmt ", b"ds64"):
                chunks[name] = file.read(min(size, 40))
            file.seek(following)
        name, size = chunk
        if opening[:4] != b"RIFF":
            (size,) = struct.unpack_from("<8xQ", chunks[b"ds64"])
        elif size % 2**31 >= UNKNOWN_SIZE or size == 2**31:
            size = math.inf
        coding, channels, rate, byte_rate, bits = struct.unpack_from("<HHII2xH", chunks[b"fmt "])
        if coding == EXTENSIBLE:
            (coding,) = struct.unpack_from("<24xH", chunks[b"fmt "])
    except (struct.error, KeyError):
        return None
    header = Wav(rate, channels, SAMPLE_TYPES.get((coding, bits)), byte_rate, file.tell(), size)
    return header if name == b"data" and channels else None


def is_more_audio(following: bytes) -> bool:
    """Tell whether the `STRAY` bytes `following` the stated samples are more of them."""
    described = _CHUNK.match(following) or following.removeprefix(b"\0").startswith(TAGS)
    return len(following) >= STRAY and not described


def inspect_wav(source: Source) -> Wav | None:
    """Return what the file at `source` states and holds, or None if it is no wav."""
    with open_bytes(source) as file:
        if not (wav := read_header(file)):
            return None
        check_track(source, wav.channels, wav.rate)
        held = file.seek(0, 2) - wav.start
        if held > wav.size:
            file.seek(wav.start + int(wav.size))
            held = held if is_more_audio(file.read(STRAY)) else int(wav.size)
    return wav._replace(held=held)


def wav_blocks(source: Source, wav: Wav, size: int, first: int) -> Iterator[np.ndarray]:
    """Yield a plain `wav` from sample `first` on, as one or more (channels, `size`) float32."""
    channels = wav.channels
    frames = max(wav.held // (2 * channels) - first, 0)
    buffer = np.empty((min(size, frames), channels), "<i2")
    with open_bytes(source) as file:
        file.seek(wav.start + 2 * channels * first)
        for start in range(0, max(frames, 1), size):
            count = file.readinto(buffer[: frames - start].ravel().data) // (2 * channels)
            yield np.multiply(buffer[:count].T, np.float32(2**-15), order="C")
