"""Audio in: any file that FFmpeg decodes, as (channels, samples) float32 in ±1.

Times are seconds from the start of the file, as a media player shows them, and every audio track
adds its channels. A damaged file (truncated, partly undecodable, or holding NaN) raises
`InputError`; if `on_damage` is given, it gets the message once, and what is readable is returned.
"""

import math
import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from laughtorch.blocks import in_blocks, joined
from laughtorch.errors import InputError
from laughtorch.io.audio.info import (
    LOWEST_RATE,
    MAX_HOURS,
    AudioInfo,
    Decoding,
    Fault,
    check_track,
    reading,
)
from laughtorch.io.audio.source import MemoryFile, Source
from laughtorch.io.audio.wav import WavFile, inspect, wav_blocks
from laughtorch.recording import Recording
from laughtorch.timeline import SAMPLE_RATE, Seconds

OnDamage = Callable[[str], object] | None


def open_recording(path: Source, **fields: Any) -> Recording:
    """The file at `path` as a `Recording` with any further `fields`. It is read only when used.

    Damage that reading finds is added to its `problems`.
    """
    problems: list[str] = []
    blocks = partial(read_blocks, path, on_damage=problems.append)
    if isinstance(path, MemoryFile):
        size = max(len(path.content), 1)  # 0 would say that it has not been counted
        return Recording(path.name, blocks, problems=problems, size=size, **fields)
    return Recording(os.fspath(path), blocks, path=Path(path), problems=problems, **fields)


def probe(path: str | Path, decode: bool = True, details: bool = False) -> AudioInfo:
    """The channels, rate, duration and bit depth of the file at `path`, from its header.

    A file that states no true length is decoded to measure it, or without `decode` lasts NaN.
    The layout and the tags are sure to be there only with `details`.
    """
    with reading(path):
        wav = _examine(path)
        if wav and _is_plain(wav) and not details:
            channels = wav.header.channels
            return AudioInfo(channels, SAMPLE_RATE, wav.size // (2 * channels) / SAMPLE_RATE)
        from laughtorch.io.audio.container import describe

        info = describe(path, checked=decode)
    if wav and wav.size > wav.header.size:
        info = replace(info, duration=math.nan)
    if math.isnan(info.duration) and decode:
        blocks = read_blocks(path, on_damage=lambda message: None, rate=info.rate)
        info = replace(info, duration=sum(block.shape[1] for block in blocks) / info.rate)
    return info


def read_audio(path: str | Path, on_damage: OnDamage = None) -> np.ndarray:
    """All of `path` as (channels, samples) float32 at 16 kHz; see the module for `on_damage`."""
    return joined(list(read_blocks(path, on_damage=on_damage)))


def read_blocks(
    path: Source,
    seconds: Seconds = 30.0,
    on_damage: OnDamage = None,
    rate: int = SAMPLE_RATE,
    dtype: type[np.floating] = np.float32,
    max_gaps: Seconds = MAX_HOURS * 3600,
) -> Iterator[np.ndarray]:
    """`path` as one or more (channels, samples) blocks of `dtype` at `rate` Hz.

    All but the last are `seconds` long, or shorter with more than two channels, to bound memory.
    A track is refused once the gaps in its timestamps come to more than `max_gaps`.
    """
    decoding = Decoding(path, rate, dtype, max_gaps)
    with closing(decode_blocks(decoding, seconds)) as blocks:
        yield from takewhile(lambda _: on_damage or not decoding.faults, blocks)
    if decoding.faults:
        if on_damage is None:
            raise InputError(f"{path}: {decoding.faults[0].cause}")
        on_damage(f"{path}: {decoding.faults[0].cause}")


def decode_blocks(decoding: Decoding, seconds: Seconds) -> Generator[np.ndarray, None, None]:
    """As `read_blocks`, but damage is only added to the faults of `decoding`."""
    path, rate = decoding.source, decoding.rate

    def size(channels: int) -> int:
        return max(round(seconds * rate * 2 / max(channels, 2)), 1)

    samples = round(decoding.start * rate)
    with reading(path), ExitStack() as opened:
        wav = _examine(path)
        if wav and _is_plain(wav) and (rate, decoding.dtype) == (SAMPLE_RATE, np.float32):
            blocks = wav_blocks(path, wav, size(wav.header.channels), samples)
        else:
            from laughtorch.io.audio import ffmpeg

            unsized = wav and (wav.size > wav.header.size or math.isinf(wav.header.size))
            options = {"ignore_length": "1"} if unsized else {}
            channels, tracks = ffmpeg.decode(decoding, opened, options)
            blocks = _side_by_side([in_blocks(track, lambda _: size(channels)) for track in tracks])
        for block in blocks:
            samples += block.shape[1]
            yield block
        if wav and wav.size < wav.header.size < math.inf:
            end = samples / rate
            decoding.faults.insert(0, Fault(end, f"ends early, after {end:.1f} s"))


def resample(audio: np.ndarray, rate: float, name: str = "waveform") -> np.ndarray:
    """(samples,) or (channels, samples) `audio` at `rate` Hz to 2-D float32 at 16 kHz.

    Integers are PCM at their type's full scale, which is at most 32 bits: Python's own integers
    arrive as 64. The result is what a file of them would give. Errors start with `name`.
    """
    audio = np.atleast_2d(audio)
    if audio.ndim != 2 or audio.dtype.kind not in "fiu":
        raise InputError(f"{name}: {audio.dtype} {audio.shape} is not (channels, samples) audio")
    if not LOWEST_RATE <= rate <= 1_000_000:
        raise InputError(f"{name}: {rate} is not a sample rate in Hz")
    scaled = audio.astype(np.float32, copy=False)
    if audio.dtype.kind != "f":
        scaled = scaled / 2 ** (8 * min(audio.itemsize, 4) - 1) - (audio.dtype.kind == "u")
    if not np.isfinite(scaled).all():
        raise InputError(f"{name}: holds NaN or infinite samples")
    if round(rate) == SAMPLE_RATE or not scaled.size:
        return scaled
    from laughtorch.io.audio.ffmpeg import Resampler

    resampler = Resampler(round(rate), len(scaled))
    return joined([resampler.push(scaled), resampler.flush()])


def downmix(audio: np.ndarray) -> np.ndarray:
    """(channels, samples) `audio` to (samples,): the polarity-aligned mean of live channels."""
    if len(audio) == 1 or not audio.shape[1]:
        return audio[0]
    means = audio.mean(axis=1)
    covariance = audio @ audio.T / audio.shape[1] - np.outer(means, means)
    power = covariance.diagonal()
    weights = np.where(covariance[power.argmax()] < 0, -1, 1) * (power > 1e-4 * power.max())
    return (weights / max(np.abs(weights).sum(), 1)).astype(np.float32) @ audio


def _examine(path: Source) -> WavFile | None:
    """Refuse a `path` that is no file with something in it. If it is a wav, say what it holds."""
    if not (len(path.content) if isinstance(path, MemoryFile) else _regular_size(path)):
        raise InputError(f"{path}: the file is empty")
    if wav := inspect(path):
        check_track(path, wav.header.channels, wav.header.rate)
    return wav


def _regular_size(path: str | Path) -> int:
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path}: no such file") from None
    if stat.S_ISDIR(status.st_mode):
        raise InputError(f"{path}: a folder, not a recording")
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: not a regular file")
    return status.st_size


def _is_plain(wav: WavFile) -> bool:
    """Whether it needs no decoder and no resampler."""
    return (wav.header.rate, wav.header.sample) == (SAMPLE_RATE, "<i2")


def _side_by_side(tracks: list[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """The tracks' blocks stacked as channels. A track that has ended is silent."""
    if len(tracks) == 1:
        yield from tracks[0]
        return
    blocks = [next(track) for track in tracks]
    while True:
        size = max(block.shape[1] for block in blocks)
        yield np.concatenate([np.pad(b, ((0, 0), (0, size - b.shape[1]))) for b in blocks])
        blocks = [next(track, b[:, :0]) for track, b in zip(tracks, blocks, strict=True)]
        if not any(block.size for block in blocks):
            return
