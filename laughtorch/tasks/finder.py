"""Where a task's recordings and their laughs come from: a model, or label files in its place."""

import gc
import sys
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib import import_module
from io import IOBase
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from laughtorch.analysis.company import Turns, as_meeting
from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader
from laughtorch.formats.labels.finding import labels_of
from laughtorch.formats.model_file import locate_model
from laughtorch.inference.labelled import detections_from
from laughtorch.inference.options import Options
from laughtorch.io.paths import Inputs, find_inputs, size_of, twins_of
from laughtorch.progress import Log, count_of, first_of
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.tasks.ledger import ours_among
from laughtorch.tasks.outputs import Name, name_of
from laughtorch.timeline import LAUGHTER

if TYPE_CHECKING:
    import torch

    from laughtorch.detector import Detector

Model: TypeAlias = "str | Path | Detector"
Device: TypeAlias = "str | torch.device | None"
Labels: TypeAlias = Name | bool | None  # a file or a folder, or True for the file beside each
Outcome = Detection | InputError


def recordings_in(names: Iterable[str], named_too: bool = False) -> Inputs:
    """As `find_inputs`, less the clips, reels and cuts that we made, unless there is nothing else.

    A file that is given by its own name stays, but not a clip or a reel if those go `named_too`.
    """
    inputs = find_inputs(names := list(names))
    named = set(names)
    ours = ours_among(file for file in inputs.files if file not in named)
    ours += ours_among(filter(named.__contains__, inputs.files), edits=False) if named_too else []
    if 0 < len(made := set(ours)) < len(inputs.files):
        inputs.recordings = [r for r in inputs.recordings if r.name not in made]
        cause = "passed over, since laughtorch made it; to have such a file read, give it alone"
        inputs.notes.append(f"{first_of(ours)}: {cause}")
    return inputs


def inputs_of(paths: Name | Iterable[Name], log: Log, named_too: bool = False) -> Inputs:
    """Find the `recordings_in` files, folders and patterns, and tell `log` what was not found."""
    one = isinstance(paths, Name | bytes | IOBase) or not isinstance(paths, Iterable)
    names: Iterable[object] = [paths] if one else paths  # type: ignore[assignment]
    inputs = recordings_in((name_of(name, "paths") for name in names), named_too)
    for problem in inputs.problems:
        log.problem(problem)
    for note in inputs.notes:
        log.note(note)
    return inputs


def drop_twins(inputs: Inputs, log: Log, video_first: bool = False) -> None:
    """Keep one of `inputs` for a video and its sound, which share a label file and a transcript."""
    own = twins_of(inputs.media, video_first)
    for twin in (r for r in inputs.recordings if r.name not in own and not r.meeting):
        log.note(f"{twin.name}: passed over for a file of the same name and length")
    inputs.recordings = [r for r in inputs.recordings if r.name in own]


def label_reader(
    laugh: str | Sequence[str], column: str | None, encoding: str | None
) -> LabelReader:
    """Make the reader that the keywords `laugh`, `label_column` and `encoding` ask for."""
    return LabelReader({LAUGHTER: [laugh] if isinstance(laugh, str) else laugh}, encoding, column)


def import_torch() -> None:
    """Import torch. If the program freezes objects, as the command does, that is a tenth faster.

    Collection has to go on afterwards: each of PyAV's resamplers is a cycle that holds 300 kB.
    """
    if "torch" not in sys.modules and gc.get_freeze_count():
        gc.disable()
        import_module("torch")
        gc.freeze()
        gc.enable()


@dataclass
class Finder:
    """Finds laughs as `options` say: by `model`, or in `labels` that `reader` reads.

    Call `prepare` first. With `describe`, each laugh is measured, and placed among any `turns`.
    """

    options: Options
    model: Model
    device: Device
    labels: Labels
    reader: LabelReader
    log: Log
    describe: bool = False
    turns: Mapping[str, Turns] = field(default_factory=dict)
    aligned: bool = False  # a meeting's labels are to get offsets, as a model's laughs do
    named: bool = False  # laughs get their speakers, so that two people's may overlap
    files: list[Path] = field(default_factory=list)  # the labels' or the model's
    given: dict[str, Outcome] = field(default_factory=dict)  # what the labels say of each name

    def prepare(self, recordings: Sequence[Recording], outputs: Collection[Path] = ()) -> None:
        """Read the labels of `recordings`, never from `outputs`, or else find the model."""
        if not isinstance(self.labels, bool | None):
            name_of(self.labels, "labels")
        if not self.labels:
            named = self.model if isinstance(self.model, str | Path) else None
            self.files = [] if named is None else [locate_model(named)]
            return
        source = None if self.labels is True else Path(self.labels)
        found = labels_of(recordings, source, self.reader, outputs)
        outcomes = detections_from(recordings, found, self.reader, self.options, self.named)
        self.given = {r.name: outcome for r, outcome in zip(recordings, outcomes, strict=True)}
        self.files = [labelling[0] for labelling in found if not isinstance(labelling, InputError)]
        if any(isinstance(outcome, Detection) for outcome in outcomes):
            self.log.note(self.reader.account(source or first_of(self.files)))

    def detector(self, recordings: Sequence[Recording]) -> "Detector":
        """Return the model. It is opened once, on a device that suits the first `recordings`."""
        import_torch()
        from laughtorch.inference.devices import open_detector

        self.model = open_detector(self.model, self.device, recordings)
        return self.model

    def find(
        self, recordings: Sequence[Recording], task: str = "", shown: bool = True
    ) -> Generator[Outcome, None, None]:
        """As `outcomes`, with a progress bar for the `task` if the log wants one."""
        task = f"Listening to {task or count_of(len(recordings), 'file')}"
        total = sum(map(size_of, recordings)) if shown and self.log.progress else 0
        if recordings and not self.labels:
            self.detector(recordings)
        with self.log.bar(task, total) as advance:
            yield from self.outcomes(recordings, advance) if recordings else ()

    def outcomes(
        self,
        recordings: Iterable[Recording],
        advance: Callable[[float], object] = lambda done: None,
    ) -> Generator[Outcome, None, None]:
        """Yield the detection of each recording, or why it has none, a meeting at a time."""
        meetings = by_meeting(recordings := list(recordings)) if self.options.meeting else []
        if self.labels:
            found = (
                self._labelled(recording, advance)
                for recording in (chain(*meetings) if meetings else recordings)
            )
        else:
            from laughtorch.inference import engine

            found = engine.detect_recordings(self.detector(()), recordings, self.options, advance)
        sizes = map(len, meetings)
        with closing(found):
            while unit := list(islice(found, next(sizes, 1))):
                yield from self._amended(unit)

    def _labelled(self, recording: Recording, advance: Callable[[float], object]) -> Outcome:
        advance(size_of(recording))
        return self.given[recording.name]

    def _amended(self, unit: list[Outcome]) -> list[Outcome]:
        """Add the wanted offsets, names and descriptions to one recording's or meeting's `unit`."""
        found = [outcome for outcome in unit if isinstance(outcome, Detection)]
        try:
            if self.labels and unit[1:] and (self.aligned or self.describe):
                from laughtorch.inference.alignment import align_recordings

                placements = align_recordings([own.recording for own in found])
                found = [replace(d, placement=p) for d, p in zip(found, placements, strict=True)]
            if self.options.meeting and (self.named or self.describe):
                found = as_meeting(found, [outcome.file or "" for outcome in unit])
            if self.describe:
                from laughtorch.analysis.description import describe

                found = describe(found, self.turns)
        except InputError as error:
            return [outcome if isinstance(outcome, InputError) else error for outcome in unit]
        amended = iter(found)
        return [outcome if isinstance(outcome, InputError) else next(amended) for outcome in unit]
