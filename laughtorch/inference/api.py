"""Detection from Python."""

import os
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Literal

import torch

from laughtorch.detector import Detector
from laughtorch.detector.batching import peek
from laughtorch.errors import InputError
from laughtorch.inference.devices import GPU_FROM_BYTES, open_detector
from laughtorch.inference.engine import Outcome, detect_recordings, whole
from laughtorch.inference.inputs import Bytes, Waveform, as_recording, is_one_input
from laughtorch.inference.options import Options
from laughtorch.io.paths import find_inputs, size_of
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.timeline import Seconds, Segment

File = str | os.PathLike[str] | Bytes | IO[bytes]
Audio = File | Recording | Waveform | tuple[Waveform, float] | Mapping[str, Any]


def detect(
    audio: Audio,
    sample_rate: float | None = None,
    *,
    model: str | Path | Detector = "tcn",
    device: str | torch.device | None = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    channels: Literal["mix", "each"] | None = None,
    meeting: bool = False,
    all_segments: bool = False,
) -> list[Segment]:
    """The laughs in an audio or video file, or in a waveform with its `sample_rate` in Hz.

    A file is a path, its bytes or an open file. A waveform is (samples,), (channels, samples) or
    (samples, channels): floats in ±1, or integer PCM. Any audio value of Hugging Face's `datasets`
    will do too. The keywords are the options of `laughtorch detect`. A file that is unreadable or
    damaged raises `InputError`; `detect_files` gives what can be read of a damaged one.
    """
    options = Options(threshold, min_gap, min_duration, pad, channels, meeting)
    recordings = [as_recording(audio, sample_rate)]
    (outcome,) = detect_recordings(open_detector(model, device, recordings), recordings, options)
    return list(whole(outcome).segments) if all_segments else whole(outcome).laughs


def detect_files(
    paths: Audio | Iterable[Audio],
    options: Options | None = None,
    *,
    model: str | Path | Detector = "tcn",
    device: str | torch.device | None = None,
    sample_rate: float | None = None,
) -> Iterator[Detection | InputError]:
    """Analyse any number of inputs, in batches and on every core, taking them as they are needed.

    `paths` holds folders, patterns and whatever `detect` takes; `sample_rate` is in Hz, for the
    waveforms that are not paired with theirs. `options`, `model` and `device` are as for `detect`.
    Yields, in order, each recording's `Detection` or the `InputError` that says why it has none.
    """
    items: Iterable[Any] = [paths] if is_one_input(paths) else paths  # type: ignore[assignment]
    options, raised = options or Options(), list[Exception]()
    first, recordings = peek(_recordings(items, sample_rate, raised), size_of, GPU_FROM_BYTES)
    detector = open_detector(model, device, first)
    del first  # so that their audio goes once it has been analysed
    run = _in_meetings if options.meeting else detect_recordings
    with closing(run(detector, recordings, options)) as outcomes:
        yield from map(_without_audio, outcomes)
    if raised:
        raise raised[0]


def _recordings(
    items: Iterable[Any], rate: float | None, raised: list[Exception]
) -> Iterator[Recording]:
    """What `items` stand for. If they raise, that waits in `raised` for the results before it."""
    copy = not isinstance(items, list | tuple)  # a generator may fill the same array again
    try:
        for place, item in enumerate(items):
            if not isinstance(item, str | os.PathLike):
                yield as_recording(item, rate, place, copy)
                continue
            inputs = find_inputs([name := os.fsdecode(item)])
            for note in inputs.notes:
                warnings.warn(note, stacklevel=2)
            yield from (Recording.unusable(name, problem) for problem in inputs.problems)
            yield from inputs.recordings
    except Exception as error:
        raised.append(error)


def _in_meetings(
    detector: Detector, recordings: Iterable[Recording], options: Options
) -> Generator[Outcome, None, None]:
    """`detect_recordings`, in the order given although a meeting's microphones may lie apart."""
    listed = [replace(recording) for recording in recordings]  # a repeat gets its own identity
    order = [id(recording) for meeting in by_meeting(listed) for recording in meeting]
    ready: dict[int, Outcome] = {}
    with closing(detect_recordings(detector, listed, options)) as outcomes:
        coming = zip(order, outcomes, strict=True)
        for recording in listed:
            while id(recording) not in ready:
                ready.update([next(coming)])
            yield warn_of_stranger(ready.pop(id(recording)))


def warn_of_stranger(outcome: Outcome) -> Outcome:
    """Give `outcome` back, with a warning if it is not of the meeting that it was given with."""
    if isinstance(outcome, Detection) and outcome.stranger:
        warnings.warn(outcome.note, stacklevel=2)
    return outcome


def _without_audio(outcome: Outcome) -> Outcome:
    """Or a list of a data set's results would hold all its samples."""
    if isinstance(outcome, InputError) or outcome.recording.path:
        return outcome
    return replace(outcome, recording=replace(outcome.recording, blocks=tuple))
