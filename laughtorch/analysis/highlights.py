"""A recording's best moments: its biggest laughs, each with its lead-in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from laughtorch.analysis.lead_in import (
    CONTEXT,
    LINE_AGE,
    RUN_ON,
    Sentences,
    lead_in_start,
    reach_of,
)
from laughtorch.analysis.level import HOP
from laughtorch.analysis.reactions import Reaction, reactions_of, with_whole_laughs
from laughtorch.io.media import Media
from laughtorch.recording import Detection
from laughtorch.timeline import Interval, Seconds, crop, overlaps, to_seconds, union
from laughtorch.transcripts import Transcript

COLUMNS = ("file", "rank", "start", "end", "laugh_start", "laugh_end", "size", "line")
SHORTEST_CUT: Seconds = 0.5  # leaving out less between two moments would look like a glitch


@dataclass(frozen=True)
class Moment:
    """One or more laughs with their lead-ins. It is ranked by its biggest, `laugh`."""

    file: str
    rank: int  # from 1
    start: Seconds
    end: Seconds
    laugh: Reaction
    opening: Reaction  # the one whose lead-in it starts with
    line: str = ""  # that got `laugh`

    @property
    def interval(self) -> Interval:
        return self.start, self.end

    @property
    def laugh_start(self) -> Seconds:
        return self.laugh.start

    @property
    def laugh_end(self) -> Seconds:
        return self.laugh.end

    @property
    def size(self) -> float:
        return self.laugh.size

    def to_dict(self) -> dict[str, Any]:
        """Return its row of the list, with numbers rounded. Without a line, that is None."""
        numbers = {name: round(float(getattr(self, name)), 3) for name in COLUMNS[2:-1]}
        return {"file": self.file, "rank": self.rank, **numbers, "line": self.line or None}


@dataclass(frozen=True)
class Show:
    """The chosen `moments` of a `detection`, and all its `reactions`, both in order of time."""

    detection: Detection
    reactions: Sequence[Reaction]
    moments: Sequence[Moment]
    power: np.ndarray  # (frames,), of all channels together
    before: Seconds  # the lead-in that was asked for
    lines: Mapping[Seconds, str] = field(default_factory=dict)  # of the moments' laughs, by start

    @staticmethod
    def of(
        detection: Detection, powers: np.ndarray, top: int, before: Seconds, after: Seconds
    ) -> "Show":
        """Choose the `top` laughs, each from about `before` its start to `after` its end.

        `powers` are the `frame_powers`. Moments that overlap are joined. If that leaves too few,
        the next biggest laughs are added that touch no other moment and follow no bigger laugh.
        """
        detection, power = with_whole_laughs(detection), powers.sum(axis=0)
        if detection.problems:  # labels may go on past the end of a truncated file
            end = min(detection.duration, to_seconds((len(power) + 1) * HOP))
            heard = replace(detection.recording, duration=end)
            kept = crop(detection.segments, 0.0, end)
            detection = replace(detection, recording=heard, segments=kept)
        reactions = reactions_of(detection, power)
        laughs = [reaction[:2] for reaction in reactions]

        def around(laugh: Reaction) -> Interval:
            start = lead_in_start(laugh.start, before, power, laughs)
            return start, min(laugh.end + after, detection.duration)

        by_size = sorted(reactions, key=lambda reaction: -reaction.size)
        chosen = {laugh: around(laugh) for laugh in by_size[:top]}
        joined = union(chosen.values(), SHORTEST_CUT)
        for laugh in by_size[top:]:
            if len(joined) >= top:
                break
            more = union([*joined, own := around(laugh)], SHORTEST_CUT)
            biggest = max(reactions[index].size for _, index in overlaps([own], laughs))
            if len(more) > len(joined) and laugh.size >= biggest:
                chosen[laugh], joined = own, more
        members: dict[int, list[Reaction]] = {}  # the biggest comes first, as does its moment
        for laugh, own in chosen.items():
            ((_, place),) = overlaps([own], joined)
            members.setdefault(place, []).append(laugh)
        ranks = {place: rank for rank, place in enumerate(members, 1)}
        moments = [
            Moment(detection.file, ranks[place], *interval, members[place][0], min(members[place]))
            for place, interval in enumerate(joined)
        ]
        return Show(detection, reactions, moments, power, before)

    @property
    def media(self) -> Media:
        return self.detection.recording.media or Media(self.detection.file)

    @property
    def ranked(self) -> list[Moment]:
        return sorted(self.moments, key=lambda moment: moment.rank)

    def lead_ins(self) -> list[Interval]:
        """Return the time whose words `with_words` needs."""
        longest = self.before + reach_of(self.before) + CONTEXT
        spans = [
            (max(laugh.start - back, 0.0), min(laugh.start + RUN_ON, self.detection.duration))
            for moment in self.moments
            for laugh, back in (
                (moment.opening, longest),
                *((laugh, 2 * LINE_AGE) for laugh in self.laughs_in(moment)),
            )
        ]
        return union(spans, CONTEXT)

    def with_words(self, words: Transcript) -> "Show":
        """Give the moments' laughs their lines, and start each moment with a sentence if it can."""
        sentences, laughs = Sentences(words), [reaction[:2] for reaction in self.reactions]
        moments, free = [], 0.0
        for moment in self.moments:
            laugh = moment.opening.start
            start = lead_in_start(laugh, self.before, self.power, laughs, sentences, free)
            line = sentences.line_before(moment.laugh.start)
            moments.append(replace(moment, start=start, line=line))
            free = moment.end
        starts = (laugh.start for moment in moments for laugh in self.laughs_in(moment))
        return replace(self, moments=moments, lines={t: sentences.line_before(t) for t in starts})

    def laughs_in(self, moment: Moment) -> list[Reaction]:
        """List the reactions that begin in a `moment`, chosen or not, cut off at its end."""
        inside = (laugh for laugh in self.reactions if moment.start <= laugh.start < moment.end)
        return [laugh._replace(end=min(laugh.end, moment.end)) for laugh in inside]
