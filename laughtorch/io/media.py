"""`Media`: any audio or video file that FFmpeg decodes.

Times are seconds from the start of the file, as a media player shows them. Audio comes as
(channels, samples) floats in ±1, and every audio track adds its channels.
"""

import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from laughtorch.blocks import joined
from laughtorch.io.audio.reader import AudioReader, Decoding, OnDamage
from laughtorch.io.audio.wav import Wav, inspect_wav
from laughtorch.io.source import MemoryFile, Source, reading
from laughtorch.placement import Placement
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds

if TYPE_CHECKING:
    from laughtorch.io.probing import Header
    from laughtorch.io.video.picture import Picture


class Media:
    """The file at `source`. It is probed once, when a fact about it is first asked for.

    Reading needs no probe, and a plain wav's length needs no FFmpeg, so many clips open quickly.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.name = source, str(source)
        self._header: Header | None = None
        self._measured: tuple[int, Seconds] | None = None

    @property
    def path(self) -> Path | None:
        """Where it lies; None for a file in memory."""
        return None if isinstance(self.source, MemoryFile) else Path(self.source)

    @property
    def parts(self) -> "Sequence[tuple[Media, Placement]]":
        """The files that it is made of, each with where it lies in the whole."""
        return [(self, Placement())]

    @property
    def size(self) -> int:
        """Its bytes; 0 if it is missing, which reading will report."""
        if isinstance(self.source, MemoryFile):
            return len(self.source.content)
        try:
            return os.stat(self.source).st_size  # noqa: PTH116
        except (OSError, ValueError):
            return 0

    def header(self, thorough: bool = False) -> "Header":
        """Return its tracks, picture and tags. For `thorough`, see `probing.probe`."""
        if self._header is None or (thorough and not self._header.thorough):
            from laughtorch.io.probing import probe

            with reading(self.source):
                self._header = probe(self.source, thorough)
        return self._header

    @property
    def picture(self) -> "Picture | None":
        return self.header().picture

    @property
    def channels(self) -> int:
        """The channels of all its tracks."""
        return self._measure()[0]

    @property
    def duration(self) -> Seconds:
        """How long its sound lasts. A file that states no true length is decoded to find out."""
        return self._measure()[1]

    @property
    def stated_duration(self) -> Seconds:
        """As `duration`, but found at once: NaN if the header does not say."""
        return wav.duration if (wav := self._plain_wav()) else self.header().duration

    def blocks(
        self, seconds: Seconds = 30.0, on_damage: OnDamage = None, **settings: Any
    ) -> Iterator[np.ndarray]:
        """Yield all its audio as one or more blocks of `seconds`, by default float32 at 16 kHz.

        `settings` are those of a `Decoding`. For `on_damage`, see `AudioReader.read`.
        """
        return self.reader(seconds, **settings).read(0, math.inf, on_damage)

    def read(self, on_damage: OnDamage = None) -> np.ndarray:
        """Return all its `blocks` as one."""
        return joined(list(self.blocks(on_damage=on_damage)))

    def reader(self, seconds: Seconds = 30.0, **settings: Any) -> AudioReader:
        """Make a reader of its audio by time. The arguments are as for `blocks`."""
        return AudioReader(Decoding(self.source, **settings), seconds)

    def recording(self, **fields: Any) -> Recording:
        """Make a `Recording` of it, with further `fields`. Reading that notes any damage."""
        problems: list[str] = []
        blocks = partial(self.blocks, on_damage=problems.append)
        return Recording(self.name, blocks, media=self, problems=problems, **fields)

    def _plain_wav(self) -> Wav | None:
        with reading(self.source):
            wav = inspect_wav(self.source)
        return wav if wav and wav.is_plain else None

    def _measure(self) -> tuple[int, Seconds]:
        if self._measured is None and (wav := self._plain_wav()):
            self._measured = wav.channels, wav.duration
        if self._measured is None:
            header = self.header(thorough=True)
            sound, duration = header.sound, header.duration
            if math.isnan(duration):
                blocks = self.blocks(on_damage=lambda message: None, rate=sound.rate)
                duration = sum(block.shape[1] for block in blocks) / sound.rate
            self._measured = sound.channels, duration
        return self._measured
