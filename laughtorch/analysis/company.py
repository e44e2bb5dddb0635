"""Who laughed together in a meeting, and whose turn a laugh falls in or follows."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from laughtorch.formats.detections import on_channel
from laughtorch.formats.matching import microphone_names
from laughtorch.recording import Detection
from laughtorch.timeline import LAUGHTER, ROUNDING, Seconds, Segment, union

PAUSE: Seconds = 0.3  # a speaker's turn goes on through a silence this long
FOLLOWS: Seconds = 3.0  # a laugh that starts later than this after a turn does not follow it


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


def as_meeting(detections: Sequence[Detection], files: Sequence[str]) -> list[Detection]:
    """Tell the aligned `detections` of a meeting's `files` who laughed, and with whom.

    A laugh that has no speaker yet gets its microphone's name, if there are several files.
    """
    names = dict(zip(files, microphone_names(files), strict=True)) if files[1:] else {}
    laughs = (d.placement.interval(*s.interval) for d in detections for s in d.laughs)
    # Laughs that only touch stay apart.
    onsets, placed = [start for start, _ in union(laughs, -2 * ROUNDING)], []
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


def shared_laughs(detections: Sequence[Detection]) -> list[list[dict[str, Any]]]:
    """Say with whom each laugh was shared, and who began it, in what `as_meeting` returned.

    A *shared laugh* is a chain of overlapping laughs of several people. Outside a meeting, each
    laugh gets an empty dict.
    """

    def place(found: Detection, laugh: Segment) -> tuple[int, Seconds, str]:
        name, start = laugh.speaker or Path(found.file).stem, found.placement(laugh.start)
        if laugh.speaker == found.microphone:  # each channel is one person
            name = on_channel(found, name, laugh.channel)
        return bisect_right(found.onsets, start), start, name

    def sharing(chain: int, name: str) -> dict[str, Any]:
        (start, first), *rest = chains[chain]
        others = [other for other in dict.fromkeys(n for _, n in chains[chain]) if other != name]
        began = others and rest[0][0] - start > ROUNDING
        return {"shared_with": others, "begun_by": first if began else None}

    places, chains = [[place(d, s) for s in d.laughs] for d in detections], defaultdict(list)
    for chain, start, name in sorted(laugh for own in places for laugh in own):
        chains[chain].append((start, name))
    return [[sharing(chain, name) if chain else {} for chain, _, name in own] for own in places]
