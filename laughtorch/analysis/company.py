"""Who laughed together in a meeting, and whose turn a laugh falls in or follows."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from laughtorch.formats.matching import microphone_names
from laughtorch.recording import Detection
from laughtorch.timeline import LAUGHTER, ROUNDING, Interval, Seconds, Segment, union

PAUSE: Seconds = 0.3  # a speaker's turn goes on through a silence this long
FOLLOWS: Seconds = 3.0  # a laugh that starts later than this after a turn does not follow it


class Sharing(NamedTuple):
    """A laugh's part in a *shared laugh*: those of several people, in a chain of overlaps."""

    others: list[str]  # in order of joining; none if it is a solo laugh
    first: str  # who began it; empty if it is a solo laugh, or if two began at the same moment


class Turns:
    """Who spoke when, from `spoken` segments whose labels are the speakers' names."""

    def __init__(self, spoken: Iterable[Segment]) -> None:
        by_speaker = defaultdict(list)
        for segment in spoken:
            by_speaker[segment.label].append(segment.interval)
        self.turns = {name: union(intervals, PAUSE) for name, intervals in by_speaker.items()}

    def at(self, time: Seconds) -> tuple[str, str]:
        """Whose turn a laugh that starts at `time` is "during" or "after", or two empty strings.

        Of overlapping turns, the one that began first holds the floor. A turn that begins with the
        laugh is not counted, since a diariser or recogniser may have made it of the laugh itself.
        """
        latest = [
            (*turns[begun - 1], name)
            for name, turns in self.turns.items()
            if (begun := bisect_right(turns, time - PAUSE / 3, key=itemgetter(0)))
        ]
        if during := [turn for turn in latest if turn[1] > time + ROUNDING]:
            return min(during)[2], "during"
        before = max(latest, key=itemgetter(1), default=None)
        return (before[2], "after") if before and time - before[1] <= FOLLOWS else ("", "")


def onsets_of(laughs: Iterable[Interval]) -> list[Seconds]:
    """Return when each chain of overlapping `laughs` begins. Those that only touch stay apart."""
    return [start for start, _ in union(laughs, -2 * ROUNDING)]


def shared_laughs(laughs: Mapping[str, Sequence[Interval]]) -> dict[str, list[Sharing]]:
    """The `Sharing` of each person's `laughs`, which are timed by one clock."""
    everyone = sorted((*laugh, name, n) for name in laughs for n, laugh in enumerate(laughs[name]))
    onsets, groups = onsets_of(laugh[:2] for laugh in everyone), defaultdict(list)
    for laugh in everyone:
        groups[bisect_right(onsets, laugh[0])].append(laugh)
    sharing = {name: [Sharing([], "")] * len(own) for name, own in laughs.items()}
    for members in groups.values():
        names = list(dict.fromkeys(name for *_, name, _ in members))
        if names[1:]:
            first = names[0] if members[1][0] - members[0][0] > ROUNDING else ""
            for *_, name, n in members:
                sharing[name][n] = Sharing([other for other in names if other != name], first)
    return sharing


def as_meeting(detections: Sequence[Detection], files: Sequence[str]) -> list[Detection]:
    """Tell the aligned `detections` of a meeting's `files` who laughed, and with whom.

    A laugh that has no speaker yet gets its microphone's name, if there are several files.
    """
    names = dict(zip(files, microphone_names(files), strict=True)) if files[1:] else {}
    laughs = ((s.start + d.offset, s.end + d.offset) for d in detections for s in d.laughs)
    onsets, placed = onsets_of(laughs), []
    for found in detections:
        name, first = names.get(found.file, ""), detections[0].file
        segments = [
            replace(s, speaker=s.speaker or name) if s.label == LAUGHTER else s
            for s in found.segments
        ]
        placed.append(
            replace(found, segments=segments, meeting=first, onsets=onsets, microphone=name)
        )
    return placed
