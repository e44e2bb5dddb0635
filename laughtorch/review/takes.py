"""One recording under review: its label file, where its review starts, and its lanes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, check_channels
from laughtorch.formats.labels.files import (
    find_labels,
    is_blank,
    is_own_work,
    reviewed_files,
    with_scores,
)
from laughtorch.formats.labels.sources import Labelling, Unlabelled, labels_of
from laughtorch.formats.matching import REVIEWED
from laughtorch.formats.tables import OtherKindOfFile
from laughtorch.inference.channels import distinct
from laughtorch.inference.options import Options
from laughtorch.io.audio import probe, read_blocks
from laughtorch.io.audio.info import AudioInfo, check_length
from laughtorch.io.paths import existing, recordings_like, twins_of
from laughtorch.io.video import picture_of
from laughtorch.recording import Detection, Recording
from laughtorch.review.decisions import Decisions, decided_rows, load_decisions, starting_rows
from laughtorch.timeline import LAUGHTER, Seconds, Segment, crop

LOWEST_SCORE = 0.02  # how far down the slider goes


@dataclass(eq=False)
class Take:
    """A recording, with what has been found out about it so far."""

    recording: Recording
    given: Labelling | None = None  # its file of `--labels`, and its labels there
    twins: list[Path] = field(default_factory=list)  # the same recording in other formats
    # `open` sets these.
    file: Path = Path()
    info: AudioInfo | None = None
    decisions: Decisions | None = None
    lanes: int = 1
    video: Path | None = None
    resumed: bool = False  # it starts from saved decisions
    needs_file: bool = False  # without one of ours, training would refuse it or be misled
    # What may be laughter, by the model or by `--labels`.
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
        self.info = info = probe(self.path)
        check_length(self.path, info.duration)
        self.recording = replace(self.recording, duration=info.duration, channels=info.channels)
        self.video = next(filter(picture_of, [self.path, *self.twins]), None)
        self.file = decisions_file(self.path)
        start = saved = load_decisions(self.file)
        self.resumed = bool(saved and not is_blank(self.file, info))
        if not self.resumed:
            start = self._start(options, reader)._replace(version=saved.version if saved else "")
        assert start
        self.needs_file &= not saved or start.text() != saved.text()
        self.lanes = info.channels if start.apart else 1
        if any(s.channel >= self.lanes for s in start.rows):
            raise InputError(f"{self.file}: has labels on a channel that {self.path.name} lacks")
        self.decisions = start

    def propose(self, detection: Detection) -> None:
        """Keep the segments of `detection` that the slider can reach, unless `--labels` had any."""
        self.problems += detection.problems
        self.offset = detection.offset
        self.note = "\n".join(filter(None, [self.note, detection.note]))
        if self.candidates is None:
            lowest = min(LOWEST_SCORE, detection.threshold)
            self.candidates = [s for s in detection.segments if s.score >= lowest]

    def to_json(self) -> dict[str, Any]:
        """What the page shows of it. The candidates of channels that share a lane may overlap."""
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
            return self.given[0], reader.take(with_scores(*self.given), self.recording), False
        source, labels, theirs = None, [], False
        try:
            if source := find_labels(self.path, reader, reviewed=False):
                marks = reader.select(source, self.recording)
                labels = reader.take(with_scores(source, marks), self.recording)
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
        blocks = read_blocks(self.path, on_damage=lambda message: None)
        return next((len(distinct([], block)) > 1 for block in blocks if block.any()), False)


def takes_of(recordings: Sequence[Recording]) -> list[Take]:
    """A take for each of `recordings`; `talk.wav` and its `talk.mp4` are one, heard in the wav."""
    twins = twins_of(r.name for r in recordings)
    return [Take(r, twins=list(map(Path, twins[r.name]))) for r in recordings if r.name in twins]


def assign_labels(takes: list[Take], source: Path, reader: LabelReader) -> str:
    """Give `takes` their labels from `source`, a folder of label files or one file for all.

    Those that it leaves out start as they would without it. Returns the `reader`'s account.
    """
    labellings = labels_of([take.recording for take in takes], source, reader)
    shared = takes[1:] and not existing(source).is_dir()
    for take, found in zip(takes, labellings, strict=True):
        if not isinstance(found, InputError):
            take.given = found if found[1] or not shared else None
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
    return short if short.exists() or len(twins_of(map(str, recordings_like(audio)))) < 2 else full
