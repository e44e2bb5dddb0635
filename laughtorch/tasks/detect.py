"""`detect` and `detect_files`: laughs as Python values."""

import math
import os
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Literal, TextIO

from laughtorch.detector.batching import peek
from laughtorch.errors import InputError
from laughtorch.inference.devices import GPU_FROM_BYTES, open_detector
from laughtorch.inference.engine import detect_recordings
from laughtorch.inference.inputs import Bytes, Waveform, as_recording, is_one_input
from laughtorch.inference.options import Options
from laughtorch.io.paths import Inputs, size_of
from laughtorch.progress import Log
from laughtorch.recording import Detection, Recording, by_meeting, undamaged, warn_of_stranger
from laughtorch.tasks.destination import Destination
from laughtorch.tasks.finder import (
    Device,
    Finder,
    Labels,
    Model,
    Outcome,
    label_reader,
    recordings_in,
)
from laughtorch.tasks.outputs import UNFINISHED, Name, Plan, check_same_folder
from laughtorch.tasks.transcripts import with_transcripts
from laughtorch.tasks.views import View
from laughtorch.timeline import Seconds, Segment

File = Name | Bytes | IO[bytes]
Audio = File | Recording | Waveform | tuple[Waveform, float] | Mapping[str, Any]


@dataclass(frozen=True)
class Result(Detection):
    """A `Detection` that can save itself."""

    view: View = field(default_factory=View, repr=False, compare=False)  # what was asked for
    sources: Sequence[Name] = field(default=(), repr=False, compare=False)  # labels, model, texts
    root: str = field(default="", repr=False, compare=False)  # the folder that holds all inputs
    home: Path = field(default_factory=Path.cwd, repr=False, compare=False)  # of relative names

    def save(
        self,
        output: Name | TextIO,
        *,
        format: str | None = None,
        overwrite: bool = False,
        all_segments: bool = False,
        summary: bool = False,
    ) -> Path | None:
        """Write what `laughtorch detect` writes for this recording, and return that file.

        `output` is a file, a folder or a stream of text. The keywords are the command's options.
        """
        view = replace(self.view, all_segments=all_segments, summary=summary)
        return next(iter(save_results([replace(self, view=view)], output, format, overwrite)), None)


def save_results(
    results: Sequence[Result], output: Name | TextIO, form: str | None, overwrite: bool
) -> list[Path]:
    """Write each of one job's `results` on its own, in the format `form`, and return the files."""
    first = results[0]
    files = [*first.sources, *(own.file for own in results if own.recording.path)]
    check_same_folder(first.home, files)
    folders = {first.root, *(str(Path(own.file).parent) for own in results)} - {""}
    inputs = Inputs([own.recording for own in results], folders)
    destination, plan = Destination(first.view, output, form, inputs), Plan(files, overwrite, Log())
    destination.by_microphone = False  # alone, each keeps its own times
    targets = [destination.shared or destination.targets[own.file] for own in results]
    for path in (target for target in targets if isinstance(target, Path)):
        plan.claim(path, UNFINISHED, tiers=destination.merges)
    for target, found in zip(targets, results, strict=True):
        destination.write(plan, target, [found])
    return [target for target in targets if isinstance(target, Path)]


def detect(
    audio: Audio,
    sample_rate: float | None = None,
    *,
    model: Model = "tcn",
    device: Device = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    channels: Literal["mix", "each"] | None = None,
    meeting: bool = False,
    all_segments: bool = False,
) -> list[Segment]:
    """Find the laughs in an audio or video file, or in a waveform with its `sample_rate` in Hz.

    A file is a path, its bytes or an open file. A waveform is (samples,), (channels, samples) or
    (samples, channels): floats in ±1, or integer PCM. Any audio value of Hugging Face's `datasets`
    will do too. The keywords are the options of `laughtorch detect`. A file that is unreadable or
    damaged raises `InputError`; `detect_files` gives what can be read of a damaged one.
    """
    options = Options(threshold, min_gap, min_duration, pad, channels, meeting)
    recordings = [as_recording(audio, sample_rate)]
    (outcome,) = detect_recordings(open_detector(model, device, recordings), recordings, options)
    found = undamaged(outcome)
    return list(found.segments) if all_segments else found.laughs


def detect_files(
    paths: Audio | Iterable[Audio],
    options: Options | None = None,
    *,
    sample_rate: float | None = None,
    probabilities: bool = False,
    states: bool = False,
    describe: bool = False,
    transcript: Name | None = None,
    tag: str | None = None,
    meeting: bool = False,
    channels: Literal["mix", "each"] | None = None,
    model: Model = "tcn",
    device: Device = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    labels: Labels = None,
    laugh: str | Sequence[str] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    log: Log | None = None,
) -> Generator[Result | InputError, None, None]:
    """Analyse any number of inputs, in batches and on every core, taking them as they are needed.

    `paths` holds folders, patterns and whatever `detect` takes; `sample_rate` is in Hz, for the
    waveforms that are not paired with theirs. The other keywords are the command's options, and
    overrule the same in `options`. Yields, in order, each recording's `Result` or the `InputError`
    that says why it has none.
    """
    if not isinstance(options, Options | None):
        raise InputError(f"options: {options!r:.40} is no `Options`; give a rate as sample_rate")
    given = Options(threshold, min_gap, min_duration, pad, channels, meeting, probabilities, states)
    changed = {
        name: value for name, value in vars(given).items() if value != getattr(Options, name)
    }
    options, raised = replace(options or given, **changed), list[Exception]()
    asked = options.probabilities, options.states, describe, options.meeting, bool(labels)
    view = View(False, False, *asked, transcript=bool(transcript), tag=tag)
    items: Iterable[Any] = [paths] if is_one_input(paths) else paths  # type: ignore[assignment]
    root = root_of(items) if isinstance(items, list | tuple) else ""
    enough = math.inf if labels or transcript else GPU_FROM_BYTES  # matching files needs them all
    first, recordings = peek(_recordings(items, sample_rate, raised), size_of, enough)
    view, texts = with_transcripts(view, transcript, first, encoding)
    reader = label_reader(laugh, label_column, encoding)
    finder = Finder(options, model, device, labels, reader, log or Log(), describe, view.turns)
    finder.aligned = finder.named = True
    finder.prepare(first)
    if not labels:
        finder.detector(first)
    del first  # so that their audio goes once it has been analysed
    facts = {"view": view, "sources": [*finder.files, *texts], "root": root, "home": Path.cwd()}
    with closing(
        _in_meetings(finder, recordings) if options.meeting else finder.outcomes(recordings)
    ) as outcomes:
        for found in outcomes:
            yield found if isinstance(found, InputError) else as_result(found, facts)
    if raised:
        raise raised[0]


def root_of(items: Iterable[object]) -> str:
    """Return the deepest folder that holds the named `items`, or "" if there is none."""
    names = [os.path.abspath(item) for item in items if isinstance(item, Name)]  # noqa: PTH100
    with suppress(ValueError):  # no names, or they are on several drives
        shared = Path(os.path.commonpath(names))
        return str(next(folder for folder in [shared, *shared.parents] if folder.is_dir()))
    return ""


def _recordings(
    items: Iterable[Any], rate: float | None, raised: list[Exception]
) -> Iterator[Recording]:
    """Yield what `items` stand for. If they raise, that waits in `raised` for earlier results."""
    copy = not isinstance(items, list | tuple)  # a generator may fill the same array again
    try:
        for place, item in enumerate(items):
            if not isinstance(item, Name):
                yield as_recording(item, rate, place, copy)
                continue
            inputs = recordings_in([name := os.fsdecode(item)])
            for note in inputs.notes:
                warnings.warn(note, stacklevel=2)
            yield from (Recording.unusable(name, problem) for problem in inputs.problems)
            yield from inputs.recordings
    except Exception as error:
        raised.append(error)


def _in_meetings(finder: Finder, recordings: Iterable[Recording]) -> Generator[Outcome, None, None]:
    """Yield the outcomes in the order given, although a meeting's microphones may lie apart."""
    listed = [replace(recording) for recording in recordings]  # a repeat gets its own identity
    order = [id(recording) for meeting in by_meeting(listed) for recording in meeting]
    ready: dict[int, Outcome] = {}
    with closing(finder.outcomes(listed)) as outcomes:
        coming = zip(order, outcomes, strict=True)
        for recording in listed:
            while id(recording) not in ready:
                ready.update([next(coming)])
            yield warn_of_stranger(ready.pop(id(recording)))


def as_result(found: Detection, facts: Mapping[str, Any]) -> Result:
    """Leave out audio in memory, or a list of a data set's results would hold all its samples."""
    recording = found.recording
    kept = recording if recording.path else replace(recording, blocks=tuple, media=None)
    return Result(**vars(replace(found, recording=kept)), **facts)
