"""Label files in: CSV and other tables, Audacity, HTK, TextGrid, ELAN, RTTM and JSON.

A label that names a class is given that class; any other keeps its text, and is never laughter.
What a file means depends on its bytes alone, not on where it lies.
"""

import filecmp
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.labels.classes import Classes, ClassNames
from laughtorch.formats.labels.readers import Annotation, read_annotations
from laughtorch.formats.labels.tiers import linked_files
from laughtorch.formats.matching import LABEL_SUFFIXES, match_names, stem_of
from laughtorch.io.media import Media
from laughtorch.io.paths import recordings_like
from laughtorch.recording import Recording
from laughtorch.timeline import LAUGHTER, OTHER, SPEECH, UNSURE, Seconds, Segment

AROUND_POINT: Seconds = 1.0
OVERHANG: Seconds = 0.5  # how far past the audio's end a label may start, through rounding
OVERRUN: Seconds = 5.0  # and how far past it one may end
LONGEST: Seconds = 100 * 3600.0  # of a recording whose audio is absent
_REST, _UNKNOWN = "not laughter", "ignored as unknown"


class LabelReader:
    """Reads the label files of one source, and accounts for what it took as laughter.

    `classes` adds label names to each class. Text is UTF-8 unless `encoding` says otherwise.
    `column` is the heading of a table's labels, or "none" if a table without any lists laughs.
    """

    def __init__(
        self, classes: ClassNames | None = None, encoding: str | None = None, column: object = None
    ) -> None:
        self.names, self.encoding = Classes(classes), encoding
        self.column = None if column is None else str(column)  # YAML may have made it a number
        self.tally: dict[str, Counter[str]] = defaultdict(Counter)
        self.saw_laughter = False
        self.took_guesses = False  # some laugh that was taken is said to be a model's
        self.unread_tiers: list[str] = []  # a model's, beside a person's of the same name
        self.other_microphones: set[str] = set()
        self.passed_over: list[Path] = []  # label files of recordings that are yet to be reviewed

    def read(self, path: str | Path, recording: Recording | None = None) -> list[Segment]:
        """Read the labels at `path`. If it names several recordings, `recording` chooses."""
        return self.take(self.select(path, recording), recording)

    def select(self, path: str | Path, recording: Recording | None = None) -> list[Annotation]:
        """As `read`, but the labels are neither checked against a duration nor accounted for."""
        by_file = self.by_file(path, recording)
        # A recording that is known only by its label file's name could be any.
        unknown = not recording or Path(recording.name).suffix.lower() in LABEL_SUFFIXES
        if set(by_file) <= {""} or (len(by_file) == 1 and unknown):
            check_owner(path, "", recording)
            return next(iter(by_file.values()), [])
        recording = recording or Recording(stem_of(path).name)
        if (name := match_names([recording], by_file, path)[0]) is None:
            named = next(iter(by_file)) + f" and {len(by_file) - 1} more" * (len(by_file) > 1)
            cause = f"labels {named}, not {recording.path or recording.name}"
            raise InputError(f"{path}: {cause}; a recording's path must end with its rows' `file`")
        check_owner(path, name, recording)
        self.pass_over(by_file, [name])
        return by_file[name]

    def pass_over(self, by_file: dict[str, list[Annotation]], used: Sequence[str | None]) -> None:
        """Note for the account the microphones in a meeting's file that are not `used`."""
        microphones = {name for name, own in by_file.items() if own and own[0].clock}
        self.other_microphones |= microphones.difference(used)

    def by_file(
        self, path: str | Path, medium: Recording | None = None
    ) -> dict[str, list[Annotation]]:
        """Read the labels of each recording that `path` names, or under "" if it names none."""
        name = str(medium.path or medium.name) if medium else str(path)
        by_file = read_annotations(path, name, self)
        if "" in by_file and len(by_file) > 1:
            raise InputError(f"{by_file[''][0].place}: names no recording, though other rows do")
        tiers = defaultdict(list)
        for annotation in (
            annotation for annotations in by_file.values() for annotation in annotations
        ):
            tiers[annotation.tier].append(annotation)
        for tier, annotations in tiers.items():
            kinds = self.names.on_tier(tier, [annotation.label for annotation in annotations])
            for annotation in annotations:
                self._classify(annotation, kinds[annotation.label])
        return by_file

    def take(
        self, annotations: list[Annotation], recording: Recording | None = None
    ) -> list[Segment]:
        """Account for `annotations`, and sort them by time. Refuse any outside `recording`."""
        limit, bound = LONGEST, f"no recording is taken to last over {LONGEST / 3600:g} hours"
        if recording and recording.duration >= 0:
            limit, bound = recording.duration, f"{recording.name} lasts {recording.duration:.1f} s"
        for m in annotations:
            if m.end == math.inf:  # to the recording's end, if that is known
                m.end = limit if limit < LONGEST else m.start
            if m.clock and recording and not match_names([recording], m.clock[:1], m.path)[0]:
                advice = (
                    "give detect all its microphones, that one first, and a folder as `output=`"
                )
                raise InputError(f"{m.path}: a meeting's, with the times of {m.clock[0]}; {advice}")
            if m.start > limit + OVERHANG or m.end > limit + OVERRUN:
                edge = f"starts at {m.start:.10g}" if m.start > limit else f"ends at {m.end:.10g}"
                late = f"a {'laugh' if m.label == LAUGHTER else 'label'} {edge} s, but {bound}"
                advice = "times are seconds unless a heading gives a unit, as in start_ms"
                raise InputError(f"{m.path}: {late}; {advice}")
            self.tally[m.taken_as][m.shown] += 1
            self.took_guesses |= m.label == LAUGHTER and (m.guessed or not math.isnan(m.scores[1]))
        found = (
            Segment(max(m.start, 0.0), m.end, m.label, *m.scores, m.channel, m.speaker)
            for m in annotations
        )
        return sorted((s for s in found if s.duration), key=lambda s: (s.start, s.channel, s.end))

    def account(self, source: object) -> str:
        """Say in a line what was taken from `source`. Refuse unknown names with no laughter."""
        listed = {}
        for way in (LAUGHTER, UNSURE, _REST, _UNKNOWN):
            names = sorted(self.tally[way].most_common(), key=lambda n: "laugh" not in n[0].lower())
            more = f" and {len(names) - 8:,} more" * (len(names) > 8)
            listed[way] = ", ".join(f"{name} ({count:,})" for name, count in names[:8]) + more
        if listed[_UNKNOWN] and not self.saw_laughter:
            cause = f"no label is laughter, and some are unknown: {listed[_UNKNOWN]}"
            advice = "`laugh=NAME` adds a name for laughter"
            raise InputError(f"{source}: {cause}; {advice}")
        took = f"took as laughter {listed.pop(LAUGHTER) or 'nothing'}"
        if self.passed_over:
            first, *others = dict.fromkeys(self.passed_over)
            more = f" and {len(others):,} more" * bool(others)
            listed["passed over until reviewed"] = f"{first.name}{more}"
        listed["passed over as other microphones'"] = ", ".join(sorted(self.other_microphones))
        listed["passed over for yours"] = ", ".join(
            f"tier {n!r}" for n in sorted(set(self.unread_tiers))
        )
        return "; ".join([f"{source}: {took}", *(f"{w}: {n}" for w, n in listed.items() if n)])

    def _classify(self, m: Annotation, kind: str | None) -> None:
        if m.end < max(m.start, 0):
            before = f"it starts at {m.start:g} s" if m.end < m.start else "the recording starts"
            raise InputError(f"{m.place}: the label ends at {m.end:g} s, before {before}")
        m.shown = repr(m.label[:40]) if m.label else "unnamed"
        if m.tier and kind == SPEECH and "laugh" not in m.label.lower():
            m.shown = f"speech on tier {m.tier!r}"  # and not every word of a transcript
        elif m.tier and (not m.label or kind != self.names.find(m.label)):
            m.shown += f" on tier {m.tier!r}"
        m.label = kind or m.default or m.label or OTHER
        self.saw_laughter |= m.label == LAUGHTER
        if m.label in (LAUGHTER, UNSURE) and m.start == m.end:
            m.start, m.end = round(m.start - AROUND_POINT, 9), round(m.end + AROUND_POINT, 9)
            m.label, m.shown = UNSURE, f"{m.shown} as a point"
        elif m.label == LAUGHTER and not m.timed:
            m.label, m.shown = UNSURE, f"{m.shown} without times of its own"
        m.speaker = " ".join(m.speaker.split()) * (m.label == LAUGHTER)
        m.taken_as = m.label if m.label in (LAUGHTER, UNSURE) else _REST if kind else _UNKNOWN


def check_owner(path: str | Path, name: str, recording: Recording | None) -> None:
    """Refuse the labels at `path` if they lead to a namesake of `recording` in another folder.

    They lead to the file `name` as seen from their own folder, or to those that an ELAN file links.
    """
    if not (recording and (audio := recording.path) and audio.is_file()):
        return
    path, stem = Path(path), stem_of(audio).name
    links = linked_files(path) if path.suffix.lower() == ".eaf" else [name] * bool(name)
    places = [path.parent / link for link in links if stem_of(link).name == stem]
    if any(place.parent.resolve() == audio.absolute().parent.resolve() for place in places):
        return
    others = [file for place in places for file in recordings_like(place.parent / audio.name)]
    if others and not any(filecmp.cmp(other, audio, shallow=False) for other in others):
        advice = "if they fit it too, copy them beside it"
        raise InputError(f"{path}: labels {others[0]}, not {audio}; {advice}")


def check_channels(path: Path, labels: Sequence[Segment], recording: Recording) -> None:
    """Refuse the `labels` from `path` if one is on a channel that `recording` lacks."""
    # A single microphone's labels may carry the number that it had among others.
    if (highest := max((s.channel for s in labels), default=0)) >= recording.channels > 1:
        have = f"{recording.name} has channels 0 to {recording.channels - 1}"
        raise InputError(f"{path}: a label is on channel {highest}, but {have}")


def read_labels(path: str | Path, recording: str | None = None, **settings: Any) -> list[Segment]:
    """Read the labels of the audio file `recording` at `path`. `settings` go to `LabelReader`."""
    reader = LabelReader(**settings)
    segments = reader.read(path, Media(recording).recording() if recording else None)
    reader.account(path)
    return segments
