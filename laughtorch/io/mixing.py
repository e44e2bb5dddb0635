"""Several channels or recordings as one channel. Sound comes as (channels, samples) blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from laughtorch.blocks import in_blocks, joined
from laughtorch.io.audio import downmix
from laughtorch.io.audio.reader import AudioReader, Decoding, OnDamage
from laughtorch.io.media import Media
from laughtorch.placement import Placement
from laughtorch.timeline import Seconds

if TYPE_CHECKING:
    from laughtorch.io.probing import Header

MIXED_AT_ONCE: Seconds = 120.0  # so that nearly every shot is mixed with one set of gains and lags


def in_mono(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Mix `blocks` at `rate` Hz, keeping their peak: a plain mean would make 5.1's speech faint."""
    for block in in_blocks(blocks, lambda _: round(MIXED_AT_ONCE * rate)):
        mix = downmix(block)[None]
        yield mix * (np.abs(block).max(initial=0) / (np.abs(mix).max(initial=0) or 1))


class Mixdown(Media):
    """The sum of `parts` in mono. Each is a file, and where it lies in the sum.

    It has the first one's name. The one that begins first leads its `parts`, and gives its tags.
    """

    def __init__(self, parts: Sequence[tuple[Media, Placement]]) -> None:
        super().__init__(parts[0][0].source)
        self._parts = sorted(parts, key=lambda part: part[1].offset > 0)

    @property
    def parts(self) -> Sequence[tuple[Media, Placement]]:
        return self._parts

    def header(self, thorough: bool = False) -> "Header":
        headers = [media.header(thorough) for media, _ in self.parts]
        sound = replace(headers[0], tracks=[own.sound for own in headers]).sound
        steady = all(own.steady for own in headers)
        return replace(headers[0], tracks=[replace(sound, channels=1, layout=None)], steady=steady)

    def reader(self, seconds: Seconds = 30.0, **settings: Any) -> AudioReader:
        reader = _MixReader(Decoding(self.source, **settings), seconds)
        reader.parts = [(media.reader(seconds, **settings), at) for media, at in self.parts]
        return reader

    def _measure(self) -> tuple[int, Seconds]:
        return 1, max(placement(media.duration) for media, placement in self.parts)


class _MixReader(AudioReader):
    parts: list[tuple[AudioReader, Placement]]

    def read(self, start: int, end: float, on_damage: OnDamage = None) -> Iterator[np.ndarray]:
        rate = self.decoding.rate
        for first in count(start, step := round(MIXED_AT_ONCE * rate)):
            last = int(max(min(first + step, end), first))
            mix, filled = np.zeros((1, last - first), self.decoding.dtype), first
            for reader, placement in self.parts:
                for stretch, lag in placement.stretches(first / rate, last / rate):
                    since, until = (round(max(time, lag) * rate) for time in stretch)
                    shift = round(lag * rate)
                    blocks = reader.read(since - shift, until - shift, on_damage)
                    if size := (sound := joined(list(in_mono(blocks, rate)))).shape[1]:
                        mix[:, since - first : since - first + size] += sound
                        filled = max(filled, since + size)
            yield mix[:, : filled - first] / np.abs(mix).max(initial=1)  # lower only if it clips
            if filled < last or last >= end:
                return
