"""Where a batch's detections come from: a model or labels, and then perhaps descriptions."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from laughtorch.analysis.company import Turns
from laughtorch.analysis.description import describe
from laughtorch.errors import InputError
from laughtorch.inference.options import Options
from laughtorch.io.paths import size_of
from laughtorch.recording import Detection, Recording, by_meeting

Progress = Callable[[float], object]
Outcomes = Generator[Detection | InputError, None, None]
# Gives the outcome of each recording, in order. A meeting's recordings come side by side.
Finder = Callable[[Sequence[Recording], Progress], Outcomes]


def by_model(
    model: str, device: str | None, first: Sequence[Recording], options: Options
) -> Finder:
    """Detection by `model` on `device`, which by default suits the `first` recordings."""
    from laughtorch.inference import engine
    from laughtorch.inference.devices import open_detector

    detector = open_detector(model, device, first)
    return lambda recordings, done: engine.detect_recordings(detector, recordings, options, done)


def by_labels(given: Mapping[str, Detection | InputError], aligned: bool) -> Finder:
    """The outcomes `given` for each name. Meetings get offsets if they are to be `aligned`."""

    def find(recordings: Sequence[Recording], done: Progress) -> Outcomes:
        for meeting in by_meeting(recordings) if aligned else ([r] for r in recordings):
            outcomes = [given[recording.name] for recording in meeting]
            yield from _amended(outcomes, _aligned) if meeting[1:] else outcomes
            done(sum(map(size_of, meeting)))

    return find


def with_descriptions(find: Finder, meeting: bool, turns: Mapping[str, Turns]) -> Finder:
    """`find`, with each laugh described; in a `meeting`, beside those of the other microphones."""

    def described(recordings: Sequence[Recording], done: Progress) -> Outcomes:
        with closing(find(recordings, done)) as outcomes:
            for count in map(len, by_meeting(recordings)) if meeting else [1] * len(recordings):
                unit = list(islice(outcomes, count))
                yield from _amended(unit, lambda found: describe(found, meeting, turns))

    return described


def _aligned(meeting: list[Detection]) -> list[Detection]:
    from laughtorch.inference.alignment import align_recordings

    placements = align_recordings([found.recording for found in meeting])
    return [
        replace(found, offset=placed.offset, stranger=placed.stranger, note=placed.note)
        for found, placed in zip(meeting, placements, strict=True)
    ]


def _amended(
    outcomes: Sequence[Detection | InputError], amend: Callable[[list[Detection]], list[Detection]]
) -> list[Detection | InputError]:
    """`outcomes`, with the detections among them put through `amend`, which reads their audio."""
    try:
        amended = iter(amend([found for found in outcomes if isinstance(found, Detection)]))
    except InputError as error:
        return [found if isinstance(found, InputError) else error for found in outcomes]
    return [found if isinstance(found, InputError) else next(amended) for found in outcomes]
