"""Edit lists: what a reel, a clip, a cut or an editor's timeline holds of a recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from laughtorch.io.media import Media
from laughtorch.timeline import Interval, Seconds

Markers: TypeAlias = Sequence[tuple[Interval, str]]  # each with its note


class Shot(NamedTuple):
    """A stretch of a recording. Its name and markers are for an editor's timeline."""

    start: Seconds
    end: Seconds  # infinite for the end of the sound
    name: str = ""
    markers: Markers = ()

    @property
    def interval(self) -> Interval:
        return self.start, self.end


@dataclass(frozen=True)
class EditList:
    """Sorted, disjoint `shots` of `media`, end to end. All times are the recording's.

    A `whole` edit stands for the recording itself. Its shots are crossfaded, and it keeps the
    harmless tags, the subtitles, the chapters and the cover. Any other is an excerpt for sharing,
    whose shots fade in and out, and which gets none of those.
    """

    media: Media
    shots: Sequence[Shot] | None  # None for all of it, with the picture copied as it is
    whole: bool = False
    lowered: Sequence[Interval] = ()  # where the sound is multiplied by `gain`
    gain: float = 0.0

    @property
    def intervals(self) -> list[Interval]:
        return [(0.0, math.inf)] if self.shots is None else [shot.interval for shot in self.shots]
