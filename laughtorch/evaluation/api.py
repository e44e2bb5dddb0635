"""Evaluation from Python."""

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import torch

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.evaluation.conditions import evaluate_detections
from laughtorch.evaluation.pairing import are_copies, paired, read_estimates, read_references
from laughtorch.formats.labels import LONGEST, LabelReader
from laughtorch.inference.devices import open_detector
from laughtorch.inference.engine import detect_recordings, whole
from laughtorch.inference.options import Options
from laughtorch.io.ledger import recipe_of
from laughtorch.io.paths import size_of
from laughtorch.metrics.evaluation import TOLERANCE, Evaluation
from laughtorch.progress import progress_bar
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import LAUGHTER, OTHER, Seconds, Segment

File = str | os.PathLike[str]
Model = str | Path | Detector


@dataclass(frozen=True)
class Measurement(Evaluation):
    """An `Evaluation` of files, with what was found in each timeline and what to bear in mind."""

    detections: list[Detection] = field(repr=False)
    notes: list[str]


@overload
def evaluate(reference: File, model: Model | None = None, **options: Any) -> Measurement: ...
@overload
def evaluate(
    reference: File, model: list[Any] | tuple[Model, ...], **options: Any
) -> list[Measurement]: ...
def evaluate(  # type: ignore[misc]
    reference: File,
    model: Model | list[Any] | tuple[Model, ...] | None = None,
    *,
    labels: File | None = None,
    device: str | torch.device | None = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    meeting: bool = False,
    tolerance: Seconds = TOLERANCE,
    duration: Seconds | None = None,
    laugh: str | Sequence[str] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    verbose: bool = False,
) -> Measurement | list[Measurement]:
    """Measure a `model`, by default `tcn`, or another tool's `labels`, against a `reference`.

    The reference is a recording or a folder of them with a label file beside each, or for `labels`
    the label files alone. A list of models gives a list of results. The other keywords are the
    options of `laughtorch evaluate`; `verbose` shows progress, and what was taken as laughter.
    """
    options = Options(threshold, min_gap, min_duration, pad, meeting=meeting)
    for name, value in (("tolerance", tolerance), ("duration", duration or 0)):
        if not 0 <= value <= LONGEST:
            raise InputError(f"{name}: {value} is not 0 or more seconds, up to {LONGEST:,.0f}")
    if labels is not None and model is not None:
        raise InputError("--labels: are measured in place of a model; leave out --model")
    if labels is not None and options != Options(threshold):
        raise InputError("--labels: are measured as they are; only --threshold applies to them")
    source, names = Path(reference), {LAUGHTER: [laugh] if isinstance(laugh, str) else list(laugh)}

    reader = LabelReader(names, encoding, label_column)
    references = read_references(source, reader, duration)
    accounts = [reader.account(source)]
    if labels is not None:
        labels, reader = Path(labels), LabelReader(names, encoding, label_column)
        estimates = read_estimates(labels, references, reader)
        accounts.append(reader.account(labels))
    if verbose:
        print(". ".join(accounts), file=sys.stderr)
    if labels is not None:
        estimates = [_rejudged(segments, threshold, labels) for segments in estimates]
        return _measure(source, references, estimates, labels, tolerance)

    for recording in references:
        if recording.path is None:
            raise InputError(f"{recording.name}: has no audio beside it for a model to listen to")
    models = model if isinstance(model, list | tuple) else ["tcn" if model is None else model]
    # All are opened first, so that a misspelt name does not show only after the others have run.
    detectors = [open_detector(each, device, references) for each in models]
    results = []
    for detector in detectors:
        found = _detect(detector, references, options, verbose)
        result = _measure(source, references, [d.segments for d in found], None, tolerance)
        results.append(replace(result, notes=[d.note for d in found if d.note] + result.notes))
    return results if models is model else results[0]


def _measure(
    source: Path,
    references: Sequence[Recording],
    estimates: Sequence[Sequence[Segment]],
    labels: Path | None,
    tolerance: Seconds,
) -> Measurement:
    """Measure `estimates`, which are a model's unless they were read from `labels`."""
    notes = []
    from_model = any(not math.isnan(s.llr) for r in references for s in r.labels)
    if are_copies(references, estimates) and (from_model or _is_our_output(labels)):
        cause = "its labels are the very output that is being measured"
        raise InputError(f"{source}: {cause}; correct them first, as with `review`")
    if from_model:
        notes.append("The reference began as a model's output, which flatters that model.")
    if any(math.isnan(r.duration) for r in references):
        notes.append("Without audio or --duration, a recording is taken to end at its last label.")
    empty = [r.name for r, found in zip(references, estimates, strict=True) if not found]
    if labels and empty:
        count = f"{len(empty)} of {len(references)} recordings, such as {empty[0]}"
        notes.append(f"The labels have no rows for {count}: that counts as finding no laughs.")
    apart = not labels or any(s.channel for segments in estimates for s in segments)
    if not apart and any(r.channels > 1 for r in references):
        notes.append("The labels tell no channels apart, so the reference's are taken together.")
    pairs = zip(references, estimates, strict=True)
    channels = [channel for pair in pairs for channel in paired(*pair, apart)]
    result = evaluate_detections(channels, tolerance)
    if labels and result.figures["laughs"] and math.isnan(result.figures["eer"]):
        notes.append("An EER needs scores for all of the time, as from `detect --all-segments`.")
    return Measurement(**vars(result), detections=channels, notes=notes)


def _is_our_output(labels: Path | None) -> bool:
    """Whether a model is being measured, or `labels` that we wrote and nobody has changed."""
    files = labels.rglob("*") if labels and labels.is_dir() else [labels]
    return any(file is None or recipe_of(file) is not None for file in files)


def _detect(
    detector: Detector, references: Sequence[Recording], options: Options, shown: bool
) -> list[Detection]:
    """Every decoded segment, just as `detect` finds them. A damaged file would skew the figures."""
    # A file whose labels name channels is a meeting by itself.
    recordings = [
        replace(r, meeting=None if r.channels > 1 else str(Path(r.name).parent)) for r in references
    ]
    options = replace(
        options, channels="each" if any(r.channels > 1 for r in references) else "mix"
    )
    with progress_bar("Listening", sum(map(size_of, recordings)), shown=shown) as advance:
        outcomes = map(whole, detect_recordings(detector, recordings, options, advance))
        found = {detection.file: detection for detection in outcomes}
    return [found[reference.name] for reference in references]


def _rejudged(segments: list[Segment], threshold: float | None, source: Path) -> list[Segment]:
    """Laughs that score under a threshold are withdrawn."""
    if threshold is None:
        return segments
    if any(math.isnan(s.score) for s in segments if s.label == LAUGHTER):
        raise InputError(f"{source}: has no scores for --threshold to apply to")
    # Only our own segments, which have an `llr`, give the probability of laughter for any label.
    judged = (s.label == LAUGHTER or not math.isnan(s.llr) for s in segments)
    return [
        replace(s, label=LAUGHTER if s.score >= threshold else OTHER) if judge else s
        for s, judge in zip(segments, judged, strict=True)
    ]
