"""A recording's best moments: its biggest laughs, each with its lead-in."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from laughtorch.analysis.lead_in import (
    CONTEXT,
    FURTHEST,
    LINE_AGE,
    REACTION_TIME,
    RUN_ON,
    Sentences,
    lead_in_start,
    reach_of,
)
from laughtorch.analysis.level import HOP
from laughtorch.analysis.reactions import Reaction, reactions_of, with_whole_laughs
from laughtorch.errors import InputError
from laughtorch.io.media import Media
from laughtorch.recording import Detection
from laughtorch.timeline import Interval, Seconds, crop, overlaps, to_seconds, union
from laughtorch.transcripts import Transcript

COLUMNS = ("file", "rank", "start", "end", "laugh_start", "laugh_end", "size", "line")
SHORTEST_CUT: Seconds = 0.5  # leaving out less between two moments would look like a glitch


class Choice(NamedTuple):
    """Which laughs become moments, and how much goes with each."""

    top: int | None = 10  # None for every laugh, each by itself
    before: Seconds = 15.0
    after: Seconds = 1.0
    max_length: Seconds = math.inf

    def checked(self) -> "Choice":
        if self.top is not None and self.top < 1:
            raise InputError(f"`top=`: {self.top} is not 1 or more")
        for name, value in (("before", self.before), ("after", self.after)):
            if not 0 <= value < math.inf:
                raise InputError(f"`{name}=`: {value:g} is not 0 or more seconds")
        if not self.max_length >= 1:
            raise InputError(f"`max_length=`: {self.max_length:g} is not 1 or more seconds")
        return self


@dataclass(frozen=True)
class Moment:
    """One or more laughs with their lead-ins. It is ranked by its biggest, `laugh`."""

    file: str
    rank: int  # from 1
    start: Seconds
    end: Seconds
    laugh: Reaction
    opening: Reaction  # the one whose lead-in it starts with
    earliest: Seconds  # that it may start, because of the moment before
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
    power: np.ndarray  # (frames,), of all channels together
    choice: Choice = Choice()
    moments: Sequence[Moment] = ()
    lines: Mapping[Seconds, str] = field(default_factory=dict)  # of the moments' laughs, by start
    sentences: Sentences | None = None  # if they cover the moments, and not only the lead-ins
    microphones: Sequence[Detection] = ()  # of a meeting, each placed on the show's clock

    @staticmethod
    def of(detection: Detection, powers: np.ndarray, crowd: bool = True) -> "Show":
        """Measure the laughs of a `detection` of one timeline, which has these `frame_powers`."""
        detection, power = with_whole_laughs(detection), powers.sum(axis=0)
        if detection.problems:  # labels may go on past the end of a truncated file
            end = min(detection.duration, to_seconds((len(power) + 1) * HOP))
            heard = replace(detection.recording, duration=end)
            kept = crop(detection.segments, 0.0, end)
            detection = replace(detection, recording=heard, segments=kept)
        return Show(detection, reactions_of(detection, power, crowd), power)

    def choose(self, choice: Choice) -> "Show":
        """Make moments of the biggest laughs.

        Moments that overlap are joined. If that leaves too few, the next biggest laughs are added
        that touch no other moment and follow no bigger laugh.
        """
        show, laughs = replace(self, choice=choice), [reaction[:2] for reaction in self.reactions]

        def around(laugh: Reaction) -> Interval:
            # A laugh that is too long loses its end, so that there is still room for its line.
            room = choice.max_length - min(choice.before, choice.max_length / 3, FURTHEST)
            end = min(laugh.end + choice.after, laugh.start + room, self.detection.duration)
            return show._start(laugh, end, 0.0, laughs), end

        by_size = sorted(self.reactions, key=lambda reaction: -reaction.size)
        chosen = {laugh: around(laugh) for laugh in by_size[: choice.top]}
        groups = _groups(chosen, choice.max_length if choice.top else 0.0)
        for laugh in by_size[len(chosen) :]:
            if len(groups) == choice.top:
                break
            taken, own = union(chosen.values(), SHORTEST_CUT), around(laugh)
            biggest = max(self.reactions[index].size for _, index in overlaps([own], laughs))
            if len(union([*taken, own], SHORTEST_CUT)) > len(taken) and laugh.size >= biggest:
                chosen[laugh] = own
                groups.append([laugh])
        return replace(show, moments=show._moments(groups, chosen))

    def _moments(
        self, groups: Sequence[Sequence[Reaction]], chosen: Mapping[Reaction, Interval]
    ) -> list[Moment]:
        """Make a moment of each group of `chosen` laughs, ranked by its biggest."""
        laughs, moments = [reaction[:2] for reaction in self.reactions], list[Moment]()
        biggest = [max(group, key=lambda laugh: laugh.size) for group in groups]
        order = sorted(biggest, key=lambda laugh: (-laugh.size, laugh.start))
        ranks, laughed, earliest = {laugh: n for n, laugh in enumerate(order, 1)}, 0.0, 0.0
        for best, group in sorted(zip(biggest, groups, strict=True), key=lambda pair: pair[1][0]):
            (start, end), opening, file = _span(group, chosen), group[0], self.detection.file
            if start < earliest:  # they are parted, and share at most the time between their laughs
                earliest, start = laughed, self._start(opening, end, laughed, laughs)
                moments[-1] = replace(moments[-1], end=min(moments[-1].end, opening.start))
            moments.append(Moment(file, ranks[best], start, end, best, opening, earliest))
            laughed, earliest = min(group[-1].end, end), end
        return moments

    def _start(
        self,
        laugh: Reaction,
        end: Seconds,
        earliest: Seconds,
        laughs: Sequence[Interval],
        sentences: Sentences | None = None,
    ) -> Seconds:
        """Start the lead-in of `laugh`, from `earliest` on and so that all up to `end` fits."""
        before, fitting = self.choice.before, end - self.choice.max_length
        if fitting > max(laugh.start - before, earliest):
            gaps = sentences.gaps(fitting, laugh.start - REACTION_TIME) if sentences else ()
            before = laugh.start - next((gap[1] for gap, opens in gaps if opens), fitting)
        earliest = max(earliest, fitting)
        return lead_in_start(laugh.start, before, self.power, laughs, sentences, earliest)

    @property
    def media(self) -> Media:
        return self.detection.recording.media or Media(self.detection.file)

    @property
    def ranked(self) -> list[Moment]:
        return sorted(self.moments, key=lambda moment: moment.rank)

    def lead_ins(self, whole: bool = False) -> list[Interval]:
        """Return the time whose words `with_words` needs, and if `whole` the moments too."""
        longest = self.choice.before + reach_of(self.choice.before) + CONTEXT
        spans = [
            (max(laugh.start - back, 0.0), min(laugh.start + RUN_ON, self.detection.duration))
            for moment in self.moments
            for laugh, back in (
                (moment.opening, longest),
                *((laugh, 2 * LINE_AGE) for laugh in self.laughs_in(moment)),
            )
        ]
        ends = ((m.start, min(m.end + RUN_ON, self.detection.duration)) for m in self.moments)
        return union([*spans, *ends] if whole else spans, CONTEXT)

    def with_words(self, words: Transcript, whole: bool = True) -> "Show":
        """Give the moments' laughs their lines, and start each moment with a sentence if it can.

        The `words` are kept for captions if they cover the `whole` of each moment.
        """
        sentences, laughs = Sentences(words), [reaction[:2] for reaction in self.reactions]
        moments = [
            replace(
                moment,
                start=self._start(moment.opening, moment.end, moment.earliest, laughs, sentences),
                line=sentences.line_before(moment.laugh.start),
            )
            for moment in self.moments
        ]
        starts = (laugh.start for moment in moments for laugh in self.laughs_in(moment))
        lines = {start: sentences.line_before(start) for start in starts}
        return replace(self, moments=moments, lines=lines, sentences=sentences if whole else None)

    def only(self, ranks: Collection[int]) -> "Show":
        return replace(self, moments=[moment for moment in self.moments if moment.rank in ranks])

    def laughs_in(self, moment: Moment) -> list[Reaction]:
        """List the reactions that begin in a `moment`, chosen or not, cut off at its end."""
        inside = (laugh for laugh in self.reactions if moment.start <= laugh.start < moment.end)
        return [laugh._replace(end=min(laugh.end, moment.end)) for laugh in inside]


def best_of(shows: Sequence[Show]) -> list[Show]:
    """Rank the moments of all `shows` together, and keep as many as one show was to have.

    Rooms differ, so a laugh counts by its size over that of its own show's median laugh.
    """
    usual = [median([laugh.size for laugh in show.reactions] or [1.0]) for show in shows]
    order = sorted(
        (-moment.size / usual[number], number, moment.rank, moment)
        for number, show in enumerate(shows)
        for moment in show.moments
    )
    kept, top = [list[Moment]() for _ in shows], shows[0].choice.top if shows else 0
    for rank, (_, number, _, moment) in enumerate(order[:top], 1):
        kept[number].append(replace(moment, rank=rank))
    return [
        replace(show, moments=sorted(own, key=lambda moment: moment.opening))
        for show, own in zip(shows, kept, strict=True)
    ]


def _groups(chosen: Mapping[Reaction, Interval], longest: Seconds) -> list[list[Reaction]]:
    """Join the `chosen` laughs whose time overlaps, and part those that are then over `longest`.

    They part where laughs are furthest apart, since a new joke most likely begins there.
    """
    laughs, joined = sorted(chosen), union(chosen.values(), SHORTEST_CUT)
    waiting, groups = [list[Reaction]() for _ in joined], []
    for index, place in overlaps([chosen[laugh] for laugh in laughs], joined):
        waiting[place].append(laughs[index])
    while waiting:
        start, end = _span(group := waiting.pop(), chosen)
        if end - start <= longest or not group[1:]:
            groups.append(group)
        else:
            cut = 1 + int(np.argmax([b.start - a.end for a, b in pairwise(group)]))
            waiting += [group[:cut], group[cut:]]
    return groups


def _span(group: Sequence[Reaction], chosen: Mapping[Reaction, Interval]) -> Interval:
    return min(chosen[laugh][0] for laugh in group), chosen[group[-1]][1]
