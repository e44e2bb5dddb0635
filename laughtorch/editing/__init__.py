"""Edit lists: what a reel, a clip, a cut or an editor's timeline holds of its recordings."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple, TypeAlias

from laughtorch.errors import InputError
from laughtorch.io.media import Media
from laughtorch.timeline import Interval, Seconds

Markers: TypeAlias = Sequence[tuple[Interval, str]]  # each with its text


class Shot(NamedTuple):
    """A stretch of a recording. Its name and markers are for an editor's timeline."""

    start: Seconds
    end: Seconds  # infinite for the end of the sound
    name: str = ""
    markers: Markers = ()
    captions: Markers = ()
    media: Media | None = None  # its own, in an excerpt of several recordings

    @property
    def interval(self) -> Interval:
        return self.start, self.end


class Finish(NamedTuple):
    """How an excerpt is made ready to post."""

    captions: bool = False  # burnt into the picture
    aspect: Fraction | None = None  # the picture's width to its height
    loudness: float | None = None  # LUFS, of each shot

    @staticmethod
    def of(captions: bool, aspect: str | None, loudness: float | None) -> "Finish":
        """Check the keywords of `highlights`."""
        sides = re.fullmatch(r"(\d+\.?\d*)[:x/](0*[1-9]\d*\.?\d*)", str(aspect))
        ratio = Fraction(sides[1]) / Fraction(sides[2]) if sides else None
        if aspect is not None and not (ratio and 1 / 4 <= ratio <= 4):
            raise InputError(
                f"`aspect=`: {aspect} is no width:height from 1:4 to 4:1, such as 9:16"
            )
        if loudness is not None and not -60 <= loudness <= -5:
            raise InputError(f"`loudness=`: {loudness:g} is not from -60 to -5 LUFS, as -14 is")
        return Finish(captions, ratio, loudness)

    @property
    def needs_picture(self) -> bool:
        return bool(self.captions or self.aspect)


@dataclass(frozen=True)
class EditList:
    """`shots` of `media` end to end. Those of one recording are sorted, disjoint and in its times.

    A `whole` edit stands for the recording itself. Its shots are crossfaded, and it keeps the
    harmless tags, the subtitles, the chapters and the cover. Any other is an excerpt for sharing,
    whose shots fade in and out, and which gets none of those.
    """

    media: Media
    shots: Sequence[Shot] | None  # None for all of it, with the picture copied as it is
    whole: bool = False
    lowered: Sequence[Interval] = ()  # where the sound is multiplied by `gain`
    gain: float = 0.0
    finish: Finish = Finish()

    @property
    def intervals(self) -> list[Interval]:
        return [(0.0, math.inf)] if self.shots is None else [shot.interval for shot in self.shots]

    @property
    def runs(self) -> list["EditList"]:
        """This edit as one or more in a row, each of a single recording."""
        groups = groupby(self.shots or (), lambda shot: shot.media or self.media)
        return [replace(self, media=media, shots=list(shots)) for media, shots in groups] or [self]

    @property
    def has_picture(self) -> bool:
        return self.finish.needs_picture or any(run.media.picture for run in self.runs)

    def captions(self) -> Iterator[tuple[Interval, str]]:
        """Yield the captions of every shot, in the times of the edit."""
        elapsed = 0.0
        for shot in self.shots or ():
            shift, elapsed = elapsed - shot.start, elapsed + shot.end - shot.start
            yield from (
                ((start + shift, end + shift), text) for (start, end), text in shot.captions
            )
