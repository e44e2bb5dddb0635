"""One recording under review: its label file, where its review starts, and its lanes."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import Any

from laughtorch.errors import InputError
from laughtorch.inference.channels import distinct
from laughtorch.inference.options import Options
from laughtorch.io.atomic import identity
from laughtorch.io.audio import probe, read_blocks
from laughtorch.io.audio.info import AudioInfo, check_length
from laughtorch.io.labels import LabelReader
from laughtorch.io.labels.files import find_labels, label_files, reviewed_files
from laughtorch.io.labels.formats import Mark
from laughtorch.io.ledger import recipe_of
from laughtorch.io.matching import REVIEWED, match_names
from laughtorch.io.paths import AUDIO_SUFFIXES, existing
from laughtorch.io.tables import OtherKindOfFile
from laughtorch.recording import Detection, Recording
from laughtorch.review.decisions import Decisions, decided_rows, load_decisions, starting_rows
from laughtorch.review.media import has_picture
from laughtorch.timeline import LAUGHTER, Seconds, Segment, crop

LOWEST_SCORE = 0.02  # how far down the slider goes
SAME_LENGTH: Seconds = 0.5  # between a video and the sound file that was made from it


@dataclass(eq=False)
class Take:
    """A recording, with what has been found out about it so far."""

    recording: Recording
    given: tuple[Path, list[Mark]] | None = None  # its file of `--labels`, and its labels there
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
        self.video = next(filter(has_picture, [self.path, *self.twins]), None)
        self.file = decisions_file(self.path)
        start = saved = load_decisions(self.file)
        self.resumed = bool(saved and not saved.blank)
        if not self.resumed:
            start = self._start(options, reader)._replace(version=saved.version if saved else "")
        assert start
        self.needs_file = start.text() != saved.text() if saved else self.needs_file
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
        source, labels = self._earlier(reader)
        if source and source.name.endswith(REVIEWED):  # even as a spreadsheet saved it again
            self.needs_file, rows = True, decided_rows(labels)
            return Decisions(rows, any(s.channel for s in rows))
        with suppress(InputError):  # such as what a single page saved
            own = load_decisions(source) if source and labels else None
            if own and any(s.label != LAUGHTER for s in own.rows):
                self.needs_file = bool(self.given)
                return own
        laughs = [s for s in labels if s.label == LAUGHTER]
        guesses = [s for s in laughs if not math.isnan(s.score)]
        laughs = [s for s in laughs if math.isnan(s.score)]
        if self.given and guesses:
            self.candidates = crop(guesses, 0.0, self.recording.duration)
        # A person's own laughs beside the recording stay in force until a decision is made on it.
        theirs = source and not guesses and (laughs or not (labels or recipe_of(source)))
        self.needs_file = bool(self.given) or not theirs
        channels = self.recording.channels
        if any(s.channel >= channels > 1 for s in laughs):
            raise InputError(f"{source}: has labels on a channel that {self.path.name} lacks")
        apart = channels > 1 and (any(s.channel for s in laughs) or self._apart(options))
        laughs = [replace(s, channel=s.channel * apart) for s in laughs]
        rows = starting_rows(laughs, self.recording.duration, channels if apart else 1)
        return Decisions(rows, apart)

    def _earlier(self, reader: LabelReader) -> tuple[Path | None, list[Segment]]:
        if self.given:
            return self.given[0], reader.take(_scored(*self.given), self.recording)
        source, labels = None, []
        try:
            if source := find_labels(self.path, reader, reviewed=False):
                marks = reader.select(source, self.recording)
                labels = reader.take(_scored(source, marks), self.recording)
                self.note = reader.account(source.name)
        except InputError as error:
            if isinstance(error, OtherKindOfFile) and source and source.suffix.lower() != ".csv":
                return None, []  # a recogniser's transcript
            self.note = f"The review starts without the labels beside it. {error}"
            source = source or self.path
        return source, labels

    def _apart(self, options: Options) -> bool:
        """As in detection, a meeting's channels are kept apart unless they are copies."""
        if options.channels or not options.meeting:
            return options.channels == "each"
        blocks = read_blocks(self.path, on_damage=lambda message: None)
        return next((len(distinct([], block)) > 1 for block in blocks if block.any()), False)


def takes_of(recordings: Iterable[Recording]) -> list[Take]:
    """A take for each of `recordings`; `talk.wav` and its `talk.mp4` are one, heard in the wav."""
    by_stem: dict[Path, list[Recording]] = {}
    for recording in recordings:
        by_stem.setdefault(Path(recording.name).with_suffix(""), []).append(recording)
    takes = []
    for group in by_stem.values():
        if group[1:] and _one_recording([Path(r.name) for r in group]):
            first, *others = sorted(group, key=lambda r: not r.name.lower().endswith(".wav"))
            takes.append(Take(first, twins=[Path(r.name) for r in others]))
        else:
            takes += map(Take, group)
    return takes


def assign_labels(takes: list[Take], source: Path, reader: LabelReader) -> str:
    """Give `takes` their labels from `source`, a folder of label files or one file for all.

    Returns the `reader`'s account of them.
    """
    recordings = [take.recording for take in takes]
    if (source := existing(source)).is_dir():
        files = {path.relative_to(source).as_posix(): path for path in label_files(source, reader)}
        for take, name in zip(takes, match_names(recordings, files, source), strict=True):
            take.given = (files[name], reader.select(files[name], take.recording)) if name else None
    else:
        alone = None if takes[1:] else recordings[0]
        # Labels that name no recording are of the only one, or of the one that they are named for.
        found = reader.by_file(source, alone) or {"": []}
        found = {name or (alone or source).name: marks for name, marks in found.items()}
        for take, name in zip(takes, match_names(recordings, found, source), strict=True):
            take.given = (source, found[name]) if name else None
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
    alike = (audio.with_suffix(s) for suffix in AUDIO_SUFFIXES for s in (suffix, suffix.upper()))
    paths = list({identity(path): path for path in alike if path.is_file()}.values())
    return short if len(paths) < 2 or short.exists() or _one_recording(paths) else full


def _scored(path: Path, marks: list[Mark]) -> list[Mark]:
    """`marks`, with a score for any that `detect` wrote at `path` and nobody has changed."""
    untouched = recipe_of(path) is not None
    return [
        replace(m, scores=(1.0, math.nan))
        if math.isnan(m.scores[0]) and (m.ours if m.tier else untouched)
        else m
        for m in marks
    ]


def _one_recording(paths: list[Path]) -> bool:
    try:
        durations = [probe(path).duration for path in paths]
    except InputError:
        return False
    return max(durations) - min(durations) <= SAME_LENGTH
