"""One recording under review: its label file, where its review starts, and its lanes."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, check_channels
from laughtorch.formats.labels.finding import (
    Labelling,
    Unlabelled,
    find_labels,
    is_blank,
    is_own_work,
    labels_of,
    reviewed_files,
)
from laughtorch.formats.labels.readers import Annotation
from laughtorch.formats.matching import REVIEWED
from laughtorch.formats.tables import OtherKindOfFile
from laughtorch.inference.channels import distinct
from laughtorch.inference.options import Options
from laughtorch.io.atomic import Fingerprint, fingerprint
from laughtorch.io.media import Media
from laughtorch.io.paths import Inputs, existing, recordings_like, twins_of
from laughtorch.io.source import check_length
from laughtorch.recording import Detection, Recording
from laughtorch.review.decisions import Decisions, decided_rows, load_decisions, starting_rows
from laughtorch.timeline import LAUGHTER, Seconds, Segment, crop

LOWEST_SCORE = 0.02  # how far down the slider goes


@dataclass(eq=False)
class Take:
    """A recording, with what has been found out about it so far."""

    recording: Recording
    media: Media
    given: Labelling | None = None  # its file among the given labels, and its labels there
    twins: list[Media] = field(default_factory=list)  # the same recording in other formats
    # `open` sets these.
    file: Path = Path()
    decisions: Decisions | None = None
    seen: Fingerprint = ()  # of the file, when it was last read
    obstacle: str = ""  # why the file, as it is now, takes no decisions
    lanes: int = 1
    video: Media | None = None
    resumed: bool = False  # it starts from saved decisions
    needs_file: bool = False  # without one of ours, training would refuse it or be misled
    # What may be laughter, by the model or by the given labels.
    candidates: list[Segment] | None = None
    offset: Seconds = 0.0  # when it began, by the clock of its meeting's first file
    note: str = ""  # on the labels beside it, and on how it was aligned
    problems: list[str] = field(default_factory=list)
    usable: bool = True
    lock: RLock = field(default_factory=RLock)

    @property
    def path(self) -> Path:
        return Path(self.recording.name)

    def open(self, options: Options, reader: LabelReader) -> None:
        """Read its header, and the saved decisions or else, with a new `reader`, other labels."""
        media = self.media
        check_length(self.path, media.duration)
        self.recording = replace(self.recording, duration=media.duration, channels=media.channels)
        self.video = next((file for file in [media, *self.twins] if file.picture), None)
        self.file = decisions_file(self.path)
        self.seen = fingerprint(self.file)
        start = saved = load_decisions(self.file)
        self.resumed = bool(saved and not is_blank(self.file, media))
        if not self.resumed:
            start = self._start(options, reader)._replace(version=saved.version if saved else "")
        assert start
        self.needs_file &= not saved or start.text() != saved.text()
        self.lanes = media.channels if start.apart else 1
        if any(s.channel >= self.lanes for s in start.rows):
            raise InputError(f"{self.file}: has labels on a channel that {self.path.name} lacks")
        self.decisions = start

    def reload(self, options: Options, reader: LabelReader) -> None:
        """Follow the file, which anyone may have saved or edited. If it is gone, start again."""
        assert self.decisions
        self.seen, self.obstacle, self.needs_file = fingerprint(self.file), "", False
        try:
            found = load_decisions(self.file) or self._start(options, reader)
            if found.apart != self.decisions.apart:
                raise InputError(f"{self.path}: its labels' channels have changed; restart review")
            self.decisions = found
        except InputError as error:
            self.obstacle = str(error)

    def propose(self, detection: Detection) -> None:
        """Keep the segments of `detection` that the slider can reach, unless its labels had any."""
        self.problems += detection.problems
        self.offset = detection.offset
        self.note = "\n".join(filter(None, [self.note, detection.note]))
        if self.candidates is None:
            lowest = min(LOWEST_SCORE, detection.threshold)
            self.candidates = [s for s in detection.segments if s.score >= lowest]

    def to_json(self) -> dict[str, Any]:
        """Return what the page shows. The candidates of channels that share a lane may overlap."""
        apart = self.lanes > 1
        candidates = {
            (round(s.start, 3), round(s.end, 3), s.score, s.channel * apart)
            for s in self.candidates or ()
        }
        return {
            "name": self.path.name,
            "file": self.file.name,
            "duration": self.recording.duration if self.decisions else 0,
            "lanes": self.lanes if self.decisions else 0,
            "video": bool(self.video),
            "offset": self.offset,
            "note": self.note,
            "problems": self.problems,
            "obstacle": self.obstacle,
            "candidates": sorted(candidates),
            "saved": self.decisions and self.decisions.to_json(),
        }

    def _start(self, options: Options, reader: LabelReader) -> Decisions:
        """A person's earlier laughs as accepted. Nothing says how much else they listened to."""
        source, labels, theirs = self._earlier(reader)
        if source and source.name.endswith(REVIEWED):  # even as a spreadsheet saved it again
            self.needs_file, rows = True, decided_rows(labels)
            return Decisions(rows, any(s.channel for s in rows))
        with suppress(InputError):  # such as what a single page saved
            own = load_decisions(source) if source and labels else None
            if own and any(s.label != LAUGHTER for s in own.rows):
                self.needs_file = not theirs
                return own
        laughs = [s for s in labels if s.label == LAUGHTER]
        guesses = [s for s in laughs if not math.isnan(s.score)]
        laughs = [s for s in laughs if math.isnan(s.score)]
        if self.given and guesses:
            self.candidates = crop(guesses, 0.0, self.recording.duration)
        # A person's own laughs beside the recording stay in force until a decision is made on it.
        self.needs_file = not theirs
        channels = self.recording.channels
        check_channels(source or self.path, laughs, self.recording)
        apart = channels > 1 and (any(s.channel for s in laughs) or self._apart(options))
        laughs = [replace(s, channel=s.channel * apart) for s in laughs]
        rows = starting_rows(laughs, self.recording.duration, channels if apart else 1)
        return Decisions(rows, apart)

    def _earlier(self, reader: LabelReader) -> tuple[Path | None, list[Segment], bool]:
        """The file to start from, its labels, and whether it is their own, beside the audio."""
        if self.given:
            return self.given[0], reader.take(_scored(self.given[1]), self.recording), False
        source, labels, theirs = None, [], False
        try:
            if source := find_labels(self.path, reader, reviewed=False):
                marks = reader.select(source, self.recording)
                labels = reader.take(_scored(marks), self.recording)
                theirs = is_own_work(source, marks)
                self.note = reader.account(source.name)
        except InputError as error:
            if isinstance(error, OtherKindOfFile) and source and source.suffix.lower() != ".csv":
                return None, [], False  # a recogniser's transcript
            self.note = f"The review starts without the labels beside it. {error}"
        return source, labels, theirs

    def _apart(self, options: Options) -> bool:
        """As in detection, a meeting's channels are kept apart unless they are copies."""
        if options.channels or not options.meeting:
            return options.channels == "each"
        blocks = self.media.blocks(on_damage=lambda message: None)
        return next((len(distinct([], block)) > 1 for block in blocks if block.any()), False)


def takes_of(inputs: Inputs) -> list[Take]:
    """Make a take of each of `inputs`. `talk.wav` and its `talk.mp4` are one, heard in the wav."""
    twins, pairs = twins_of(inputs.media), zip(inputs.recordings, inputs.media, strict=True)
    return [Take(r, media, twins=twins[r.name]) for r, media in pairs if r.name in twins]


def _scored(labels: list[Annotation]) -> list[Annotation]:
    """Give a model's laughs a score if their file has no place for one."""
    return [replace(a, scores=(1.0, math.nan)) if a.guessed else a for a in labels]


def assign_labels(takes: list[Take], source: Path, reader: LabelReader) -> str:
    """Give `takes` their labels from `source`, a folder of label files or one file for all.

    Those that it leaves out start as they would without it. Returns the `reader`'s account.
    """
    labellings = labels_of([take.recording for take in takes], source, reader)
    shared = takes[1:] and not existing(source).is_dir()
    for take, found in zip(takes, labellings, strict=True):
        if not isinstance(found, InputError):
            listed = any(row.end < math.inf for row in found[1])  # or it is only said to be unsure
            take.given = found if listed or not shared else None
        elif not isinstance(found, Unlabelled):
            raise found
    if not any(take.given for take in takes):
        advice = "name label files after their recordings, or give a table a `file` column"
        raise InputError(f"{source}: labels none of these recordings; {advice}")
    reader.take([mark for take in takes if take.given for mark in take.given[1]])
    return reader.account(source)


def decisions_file(audio: Path) -> Path:
    """`talk.reviewed.csv`, or `talk.wav.reviewed.csv` beside a `talk.mp3` of another length."""
    full, short = reviewed_files(audio)
    if full.exists():
        return full
    return (
        short if short.exists() or len(twins_of(map(Media, recordings_like(audio)))) < 2 else full
    )
