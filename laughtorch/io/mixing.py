"""Several channels or recordings as one channel. Sound comes as (channels, samples) blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from laughtorch.blocks import in_blocks
from laughtorch.io.audio import downmix
from laughtorch.io.audio.reader import AudioReader, Decoding, OnDamage
from laughtorch.io.media import Media
from laughtorch.timeline import Seconds

if TYPE_CHECKING:
    from laughtorch.io.probing import Header

MIXED_AT_ONCE: Seconds = 120.0  # so that nearly every shot is mixed with one set of gains


def in_mono(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Mix `blocks` at `rate` Hz, keeping their peak: a plain mean would make 5.1's speech faint."""
    for block in in_blocks(blocks, lambda _: round(MIXED_AT_ONCE * rate)):
        mix = downmix(block)[None]
        yield mix * (np.abs(block).max(initial=0) / (np.abs(mix).max(initial=0) or 1))


class Mixdown(Media):
    """The sum of `parts` in mono. Each is a file, and when it begins in the sum.

    It has the first one's name. The one that begins first leads its `parts`, and gives its tags.
    """

    def __init__(self, parts: Sequence[tuple[Media, Seconds]]) -> None:
        super().__init__(parts[0][0].source)
        self._parts = sorted(parts, key=lambda part: part[1] > 0)

    @property
    def parts(self) -> Sequence[tuple[Media, Seconds]]:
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
        return 1, max(offset + media.duration for media, offset in self.parts)


class _MixReader(AudioReader):
    parts: list[tuple[AudioReader, Seconds]]

    def read(self, start: int, end: float, on_damage: OnDamage = None) -> Iterator[np.ndarray]:
        rate, tracks = self.decoding.rate, []
        for reader, offset in self.parts:
            first, last = start - round(offset * rate), end - round(offset * rate)
            blocks = reader.read(max(first, 0), max(last, 0), on_damage)
            head = next(blocks)
            silence = np.zeros((len(head), int(max(min(last, 0) - first, 0))), head.dtype)
            tracks.append(in_mono(chain([silence, head], blocks), rate))
        for together in zip_longest(*tracks, fillvalue=np.zeros((1, 0), np.float32)):
            size = max(block.shape[1] for block in together)
            mix = np.sum([np.pad(b, ((0, 0), (0, size - b.shape[1]))) for b in together], axis=0)
            yield mix / np.abs(mix).max(initial=1)  # turned down only if it would clip
