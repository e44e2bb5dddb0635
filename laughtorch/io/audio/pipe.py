"""Audio from a pipe, as it arrives: raw samples, or anything that FFmpeg recognises."""

import errno
import math
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase, BytesIO
from itertools import chain
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from laughtorch.errors import InputError
from laughtorch.io.audio.decoding import TrackReader
from laughtorch.io.audio.reader import Decoding
from laughtorch.io.audio.wav import STRAY, Wav, is_more_audio, read_header
from laughtorch.io.container import (
    BROADCAST,
    SELF_CONTAINED,
    packets_of,
    refuse_playlist,
    streams_of,
)
from laughtorch.io.source import check_track, reading
from laughtorch.timeline import Seconds

NAME = "stdin"
HEAD = 8192  # bytes that settle what the input is: 0.26 s of the usual raw samples
CHUNK = 1 << 16  # bytes read at most at once
BUFFER = 1 << 12  # bytes that FFmpeg reads ahead
# Codecs that need no header, so that a broadcast can be joined anywhere. Only decoding tells them.
HEADERLESS = {"aac", "ac3", "dts", "eac3", "loas", "mp3"}
# FFmpeg takes steady raw samples for these, and they decode anything. Real AMR files are "amr".
LOOKALIKES = {"amrnb", "amrwb"}
# Files that start so are not raw, even if FFmpeg cannot see past a long tag or a broken header.
SIGNATURES = tuple(b"ID3 RIFF RIFX RF64 FORM fLaC OggS .snd caff NIST_1A \x1aE\xdf\xa3".split())
SILENT_END: Seconds = 3.0  # of a broadcast's bytes, after which its sound is taken to be lost
UNDECODABLE = f"{NAME}: an audio or video file that cannot be decoded from a pipe; use `detect`"


class PipedAudio(NamedTuple):
    rate: int  # Hz
    channels: int
    pieces: Iterator[np.ndarray]  # (channels, samples); raises `InputError` after damaged input


def open_pipe(source: BufferedIOBase, rate: int, channels: int, sample: str) -> PipedAudio:
    """Open the audio in `source`. Raw audio has this `rate`, `channels` and `sample` type."""
    head = source.read(HEAD)
    refuse_playlist(NAME, head)
    rest = iter(lambda: source.read1(CHUNK), b"")
    if header := read_header(BytesIO(head)):
        check_track(NAME, header.channels, header.rate)
        data = _wav_data(chain([head[header.start :]], rest), header)
        if header.sample:  # FFmpeg would wait for 64 kB before it gave the first sample
            pieces = _samples(data, header.channels, header.sample)
            return PipedAudio(header.rate, header.channels, pieces)
        return _decoded(chain([head[: header.start]], data), "wav", ignore_length="1")
    chunks, certain = chain([head], rest), _is_certain(head)
    guess, decodes = _guess(head, certain)
    if guess in HEADERLESS and decodes:
        return _decoded(chunks, guess)
    if head.startswith(SIGNATURES) or (guess not in HEADERLESS | LOOKALIKES and certain):
        return _decoded(chunks, None)
    return PipedAudio(rate, channels, _samples(chunks, channels, sample))


class _Pipe:
    """`chunks` as a file for FFmpeg. What they raise would be lost there, so it ends the file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks, self.held, self.position = filter(None, chunks), b"", 0
        self.ended = False
        self.error: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            self.held = self.held or (b"" if self.error else next(self.chunks, b""))
        except (Exception, KeyboardInterrupt) as error:
            self.error = error
        given, self.held = self.held[:size], self.held[size:]
        self.position, self.ended = self.position + len(given), not given
        return given


def _open(file: Any, name: str | None = None, **options: str) -> InputContainer:
    options = SELF_CONTAINED | {"protocol_whitelist": "none", "max_probe_packets": "1"} | options
    return av.open(file, "r", name, container_options=options, buffer_size=BUFFER)


def _guess(head: bytes, certain: bool) -> tuple[str | None, bool]:
    """Return FFmpeg's best guess at the format of `head`, and whether half of it decodes."""
    guess, decoded = None, []
    with suppress(av.FFmpegError), _open(_Pipe(iter([head]))) as container:
        guess = container.format.name
        streams = [*container.streams.audio]
        for packet in packets_of(container, streams) if guess in HEADERLESS else ():
            # Quiet 32-bit samples are full of these bytes, which also start MPEG Layer I frames.
            if not certain and bytes(packet).startswith((b"\xff\xff", b"\xff\xfe")):
                continue
            with suppress(av.FFmpegError):
                decoded += [packet.size] if packet.decode() else []
    return guess, len(decoded) > 1 and 2 * sum(decoded) >= len(head)


def _is_certain(head: bytes) -> bool:
    """Tell whether FFmpeg is sure of the format from `head` alone, without reading on."""
    pipe = _Pipe(iter([head.ljust(HEAD, b"\0")]))
    try:
        _open(pipe, format_whitelist="none")
    except av.FFmpegError as error:
        return error.errno == errno.EINVAL and not pipe.ended  # recognised, and not on the list
    return True


def _decoded(chunks: Iterator[bytes], name: str | None, **options: str) -> PipedAudio:
    """Decode `chunks` with FFmpeg, in the format `name` or whichever it finds."""
    pipe = _Pipe(chunks)
    with reading(NAME):
        try:
            container = _open(pipe, name, analyzeduration="1000000", **options)  # microseconds
        except av.FFmpegError as error:
            raise pipe.error or InputError(UNDECODABLE) from error
        if len(streams := streams_of(NAME, container)) > 1:
            raise InputError(f"{NAME}: has {len(streams)} audio tracks; send one, or use `detect`")
    decoding = Decoding(NAME, streams[0].codec_context.sample_rate, batch=1)
    reader = TrackReader(container, streams, decoding)

    def pieces() -> Iterator[np.ndarray]:
        with reading(NAME), container:
            heard = 0  # bytes; at the very end FFmpeg gives up packets that it has held back
            for piece in reader.pieces():
                heard = heard if pipe.ended else pipe.position
                yield piece
            if pipe.error:
                raise pipe.error
        if not reader.clock:  # as with an MP4 whose index is at its end
            raise InputError(UNDECODABLE)
        if decoding.faults:
            raise InputError(f"{NAME}: {decoding.faults[0].cause}")
        unheard = (pipe.position - heard - BUFFER) / max(heard, 1) * reader.clock
        if reader.format in BROADCAST and heard and unheard > SILENT_END:
            raise InputError(f"{NAME}: its sound stops or changes stream at {reader.clock:.0f} s")

    return PipedAudio(decoding.rate, reader.channels, pieces())


def _wav_data(chunks: Iterator[bytes], header: Wav) -> Iterator[bytes]:
    """Yield the samples among the `chunks` after a `header`, even those that it does not count."""
    left, following = header.size, b""
    for chunk in chunks:
        count = int(min(left, len(chunk)))
        yield chunk[:count]
        left, following = left - count, following + chunk[count:]
        if len(following) >= STRAY:
            break
    if 0 < left < math.inf:
        raise InputError(f"{NAME}: ends early, {left} bytes short of what its header states")
    if is_more_audio(following):
        yield following
        yield from chunks


def _samples(chunks: Iterator[bytes], channels: int, sample: str) -> Iterator[np.ndarray]:
    """Yield `chunks` of interleaved samples of the NumPy type `sample`, as (channels, samples)."""
    pending, width = b"", np.dtype(sample).itemsize
    for chunk in chunks:
        pending += chunk
        count = len(pending) // (width * channels) * channels
        yield np.frombuffer(pending, sample, count).reshape(-1, channels).T
        pending = pending[count * width :]
    if pending:
        raise InputError(
            f"{NAME}: ends in the middle of a sample; check `samples=` and `channels=`"
        )
