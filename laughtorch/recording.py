"""What goes into a detector, a `Recording`, and what comes out, a `Detection`."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from laughtorch.blocks import excerpts
from laughtorch.errors import InputError
from laughtorch.placement import Placement
from laughtorch.timeline import (
    LAUGHTER,
    SPEECH,
    Interval,
    Seconds,
    Segment,
    difference,
    join,
    to_samples,
    to_seconds,
)

if TYPE_CHECKING:
    from laughtorch.io.media import Media

# Gives the audio afresh each time, from any thread: (channels, samples) float32 blocks at 16 kHz.
AudioSource = Callable[[], Iterable[np.ndarray]]


@dataclass(frozen=True)
class Recording:
    """Audio, from a file or from memory, with whatever is known about it.

    In a corpus it has one channel, and its `labels` are a timeline of the four classes. Time that
    they leave out is not trained on, and is scored as non-laughter unless it is `unscored`.
    """

    name: str
    blocks: AudioSource = field(default=tuple, compare=False, repr=False)  # labels may have none
    duration: Seconds = math.nan  # NaN until the audio has been read
    labels: list[Segment] = field(default_factory=list)  # the reference
    speaker: str = ""  # recordings that share it stay on one side of any split
    meeting: str | None = None  # recordings that share it are microphones in one room at one time
    unscored: list[Interval] = field(default_factory=list)
    kind: str = ""  # a finer name for a clip's sound, such as cough; scenes favour rare kinds
    channels: int = 1
    media: "Media | None" = field(default=None, compare=False, repr=False)  # its file, if any
    problems: Sequence[str] = ()  # a line for each reason why the audio is not whole
    all_labels: Sequence[Segment] = ()  # the whole channel's timeline, if `labels` are a sample
    size: int = 0  # the bytes that hold its audio, if they have been counted
    has_unsure: bool = False  # its `unscored` time is labelled unsure, not just between excerpts

    @staticmethod
    def from_samples(name: str, samples: np.ndarray, **fields: Any) -> "Recording":
        """Make a recording of (samples,) float32 at 16 kHz, with any further `fields`."""
        return Recording(name, **fields).with_samples(samples)

    @staticmethod
    def unusable(name: str, problem: str, **fields: Any) -> "Recording":
        """Make the stand-in for an input that has no audio. Reading it raises its `problem`."""
        return Recording(name, partial(_refuse, problem), 0.0, **fields)

    def with_samples(self, samples: np.ndarray) -> "Recording":
        """Return this recording with (samples,) in memory as its audio."""
        return replace(self, blocks=lambda: [samples[None]], duration=to_seconds(len(samples)))

    @property
    def path(self) -> Path | None:
        return self.media.path if self.media else None

    @property
    def scored(self) -> list[Interval]:
        return difference([(0.0, self.duration)], self.unscored)

    @property
    def trials(self) -> list[Segment]:
        """The labels of laughter and speech, which the discrimination test tells apart."""
        return [segment for segment in self.labels if segment.label in (LAUGHTER, SPEECH)]

    def read(self, channel: int = 0, start: Seconds = 0.0, end: Seconds = 1e9) -> np.ndarray:
        """Return the (samples,) of a `channel` from `start` to `end`, by default all of it."""
        return next(self.excerpts([(start, end)], channel))

    def excerpts(self, intervals: Iterable[Interval], channel: int = 0) -> Iterator[np.ndarray]:
        """Yield the (samples,) of a `channel` in each of `intervals`, which are sorted by start."""
        bounds = ((to_samples(start), to_samples(end)) for start, end in intervals)
        return (audio[0] for audio in excerpts(self.channel(channel).blocks(), bounds))

    def channel(self, number: int) -> "Recording":
        """Return channel `number`, counted from 0, as a recording of its own."""
        return Recording(self.name, lambda: (block[number, None] for block in self.blocks()))


@dataclass(frozen=True)
class Detection:
    """What was found in one recording, by a model or by whoever wrote a label file."""

    recording: Recording
    segments: Sequence[Segment]  # of every class, by channel and then by time
    channels: int = 1  # timelines: 1 if the recording's channels were taken together
    threshold: float = math.nan  # the score from which a segment was labelled laughter
    hop: Seconds = math.nan  # between frames
    probabilities: np.ndarray | None = None  # (channels, frames) float32, if they were asked for
    trials: Sequence[Segment] = ()  # the recording's, scored, if they were asked for
    states: Sequence[Segment] | None = None  # the runs of the best path, if they were asked for
    descriptions: Sequence[Mapping[str, Any]] | None = None  # of each laugh, if they were asked for
    guessed: bool = False  # it is from a label file which says that a model wrote it
    placement: Placement = Placement()  # on its meeting's clock
    meeting: str = ""  # the meeting's first recording, if tables are to have that clock
    onsets: Sequence[Seconds] = ()  # by that clock, of each solo or shared laugh of the meeting
    microphone: str = ""  # its name, if the meeting has several files
    words: Sequence[tuple[str, Seconds, Seconds]] | None = None  # with their times, if heard

    @property
    def file(self) -> str:
        return self.recording.name

    @property
    def duration(self) -> Seconds:
        return self.recording.duration

    @property
    def problems(self) -> Sequence[str]:
        return self.recording.problems

    @property
    def offset(self) -> Seconds:
        return self.placement.offset

    @property
    def stranger(self) -> bool:
        return self.placement.stranger

    @property
    def note(self) -> str:
        return self.placement.note

    @property
    def by_model(self) -> bool:
        return self.hop > 0 or self.guessed

    @property
    def laughs(self) -> list[Segment]:
        """The segments of laughter; one person's that touch are one laugh."""
        laughing = (s for s in self.segments if s.label == LAUGHTER)
        return [s for _, channel in groupby(laughing, lambda s: s.channel) for s in join(channel)]

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON or a data frame, with the keys of `InputError.to_dict`."""
        return {
            "file": self.file,
            "duration": round(self.duration, 3),
            "laughs": [laugh.to_dict() for laugh in self.laughs],
            "error": "; ".join(self.problems) or None,
        }


def undamaged(outcome: Detection | InputError) -> Detection:
    """Return the detection in `outcome`. Raise for a recording that was unreadable or damaged."""
    if isinstance(outcome, InputError):
        raise outcome
    if outcome.problems:
        raise InputError(outcome.problems[0], outcome.file)
    return outcome


def warn_of_stranger(outcome: Detection | InputError) -> Detection | InputError:
    """Return `outcome`, with a warning if it is not of the meeting that it was given with."""
    if isinstance(outcome, Detection) and outcome.stranger:
        warnings.warn(outcome.note, stacklevel=2)
    return outcome


def by_meeting(recordings: Iterable[Recording]) -> list[list[Recording]]:
    """Group `recordings` by meeting, in order of first mention. One of no meeting stands alone."""
    meetings: dict[str | int, list[Recording]] = {}
    for index, recording in enumerate(recordings):
        key = index if recording.meeting is None else recording.meeting
        meetings.setdefault(key, []).append(recording)
    return list(meetings.values())


def classes_of(recordings: Iterable[Recording]) -> frozenset[str]:
    """Return the labels that occur in `recordings`."""
    return frozenset(segment.label for recording in recordings for segment in recording.labels)


def _refuse(problem: str) -> NoReturn:
    raise InputError(problem)
