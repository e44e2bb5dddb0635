"""Reading a file's audio by time: all of it, or many excerpts for the cost of one pass."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from laughtorch.blocks import in_blocks
from laughtorch.errors import InputError
from laughtorch.io.audio.wav import inspect_wav, wav_blocks
from laughtorch.io.source import MAX_HOURS, Source, reading
from laughtorch.timeline import SAMPLE_RATE, Seconds

OnDamage = Callable[[str], object] | None

BATCH = 1 << 16  # samples resampled at once: PyAV's cost is mostly per call
HELD = 1 << 22  # samples, of all channels, kept for a next excerpt that overlaps this one
NEAR: Seconds = 10.0  # decoding this much takes about as long as opening a file and seeking
FAULT_SPACING: Seconds = 0.25  # faults nearer to each other than this are one


class Fault(NamedTuple):
    time: Seconds
    cause: str


@dataclass
class Decoding:
    """How to decode `source` from `start` on. The last two fields say what decoding has found."""

    source: Source
    rate: int = SAMPLE_RATE  # Hz
    dtype: type[np.floating] = np.float32
    max_gaps: Seconds = MAX_HOURS * 3600  # of silence made up for a track, in all
    track: int | None = None  # the only one that is wanted, counted from 0
    rough: bool = False  # seek even by rounded timestamps, and take a broadcast to be unchanging
    batch: int = BATCH
    start: Seconds = 0.0
    faults: list[Fault] = field(default_factory=list)  # the one that matters most is first
    seek_cost: float = 0.0  # of reaching a `start`, as a share of decoding all that is before it


class AudioReader:
    """Reads as `decoding` says, in blocks of up to `seconds`, for one thread at a time.

    It goes on from where it is if it can, so excerpts are quickest in order of their starts.
    """

    def __init__(self, decoding: Decoding, seconds: Seconds) -> None:
        self.decoding, self.seconds = decoding, seconds
        self.blocks: Iterator[np.ndarray] | None = None
        self.held: deque[np.ndarray] = deque()
        self.first = self.end = 0  # the samples that are `held`

    def read(self, start: int, end: float, on_damage: OnDamage = None) -> Iterator[np.ndarray]:
        """Yield samples [start, end), or as many as there are, as one or more blocks.

        Damage among them (truncation, packets that do not decode, NaN) raises `InputError`. If
        `on_damage` is given it gets that message instead, and what can be read is yielded.
        """
        rate = self.decoding.rate
        far = start - self.end > NEAR * rate + self.decoding.seek_cost * start
        if self.blocks is None or start < self.first or far:
            self.decoding = replace(self.decoding, start=start / rate, faults=[])
            self.blocks = _decode(self.decoding, min((end - start) / rate + 1, self.seconds))
            self.first, self.end, self.held = start, start, deque()
        at, faults = self.first, self.decoding.faults
        for block in chain(list(self.held), self._further(self.blocks, start, end)):
            if faults and not on_damage:
                break
            wanted = block[:, max(start - at, 0) : int(min(end - at, block.shape[1]))]
            yield wanted if wanted.size else wanted.copy()  # an empty view would keep its block
            if (at := at + block.shape[1]) >= end:
                break
        since = start / rate - FAULT_SPACING if at > start else 0.0
        if fault := next(
            (f for f in faults if not on_damage or since <= f.time < end / rate), None
        ):
            if not on_damage:
                raise InputError(f"{self.decoding.source}: {fault.cause}")
            on_damage(f"{self.decoding.source}: {fault.cause}")

    def _further(
        self, blocks: Iterator[np.ndarray], start: int, end: float
    ) -> Iterator[np.ndarray]:
        """Yield the `blocks` after those held, and hold those of a short excerpt."""
        for block in blocks:
            self.held.append(block)
            self.end += block.shape[1]
            too_long = (end - start) * len(block) > HELD
            while len(self.held) > 1 and (too_long or self.first + self.held[0].shape[1] <= start):
                self.first += self.held.popleft().shape[1]
            yield block


def _decode(decoding: Decoding, seconds: Seconds) -> Generator[np.ndarray, None, None]:
    """Yield one or more blocks of `seconds`; with over two channels they are shorter."""
    source, rate = decoding.source, decoding.rate

    def size(channels: int) -> int:
        return max(round(seconds * rate * 2 / max(channels, 2)), 1)

    with reading(source), ExitStack() as opened:
        wav = inspect_wav(source)
        if wav and wav.is_plain and (rate, decoding.dtype) == (SAMPLE_RATE, np.float32):
            blocks = wav_blocks(source, wav, size(wav.channels), round(decoding.start * rate))
        else:
            from laughtorch.io.audio.decoding import open_tracks

            unsized = wav and (wav.held > wav.size or math.isinf(wav.size))
            tracks = open_tracks(decoding, opened, {"ignore_length": "1"} if unsized else {})
            samples = size(sum(track.channels for track in tracks))
            blocks = _side_by_side([in_blocks(t.pieces(), lambda _: samples) for t in tracks])
        yield from blocks
        if wav and wav.held < wav.size < math.inf:
            decoding.faults.insert(
                0, Fault(wav.duration, f"ends early, after {wav.duration:.1f} s")
            )


def _side_by_side(tracks: list[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """Yield the tracks' blocks stacked as channels. A track that has ended is silent."""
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
