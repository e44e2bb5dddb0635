"""`evaluate`: models, or another tool's labels, measured against reference labels."""

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, overload

from laughtorch.errors import InputError
from laughtorch.evaluation.conditions import evaluate_detections
from laughtorch.evaluation.measuring import detect_references, rejudged, timelines_of
from laughtorch.evaluation.pairing import are_copies, read_estimates, read_references
from laughtorch.evaluation.runs import RUN_FILE, Run, Settings
from laughtorch.formats.labels import LONGEST
from laughtorch.inference.devices import open_detector
from laughtorch.inference.options import Options
from laughtorch.metrics.evaluation import TOLERANCE, Evaluation
from laughtorch.progress import Log
from laughtorch.recording import Detection
from laughtorch.tasks.compare import RESULTS, claim_comparison, compare
from laughtorch.tasks.finder import Device, Model, label_reader
from laughtorch.tasks.outputs import Name, Plan, name_of
from laughtorch.timeline import Seconds, Segment

SETTINGS = ("threshold", "min_gap", "min_duration", "pad", "meeting", "tolerance")


@dataclass(frozen=True)
class Measurement(Evaluation):
    """An `Evaluation` of files, with what was found in each timeline and what to bear in mind."""

    detections: list[Detection] = field(repr=False)
    notes: list[str]
    run: Run = field(repr=False)  # what `compare` needs of it

    @property
    def name(self) -> str:
        """The model's or the labels', as a table heads it."""
        return Path(self.run.source).name or "labels"


@overload
def evaluate(reference: Name, model: "Model | None" = None, **options: Any) -> Measurement: ...
@overload
def evaluate(
    reference: Name, model: list[Any] | tuple[Model, ...], **options: Any
) -> list[Measurement]: ...
def evaluate(  # type: ignore[misc]
    reference: Name,
    model: "Model | list[Any] | tuple[Model, ...] | None" = None,
    *,
    output: Name | None = None,
    overwrite: bool = False,
    labels: Name | None = None,
    device: Device = None,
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
    log: Log | None = None,
) -> Measurement | list[Measurement]:
    """Measure a `model`, by default `tcn`, or another tool's `labels`, against a `reference`.

    The reference is a recording or a folder of them with a label file beside each, or for `labels`
    the label files alone. A list of models gives a list of results. The other keywords are the
    options of `laughtorch evaluate`; `verbose` shows progress, and what was taken as laughter.
    """
    options = Options(threshold, min_gap, min_duration, pad, meeting=meeting)
    log = log or Log(partial(print, file=sys.stderr) if verbose else None, verbose)
    name_of(reference, "reference")
    _check_choices(options, model, labels, tolerance, duration)
    models: Sequence[Any] = model if isinstance(model, list | tuple) else [model or labels or "tcn"]
    plan, folders = Plan([reference, labels], overwrite, log), []
    if output:  # several models get a folder each, like a sweep's jobs
        folders = [Path(output, str(n) * (len(models) > 1)) for n in range(len(models))]
        if models[1:]:
            claim_comparison(Path(output), plan)
        for path in (folder / name for folder in folders for name in (*RESULTS, RUN_FILE)):
            plan.claim(path)

    source, ours = Path(reference), label_reader(laugh, label_column, encoding)
    references = read_references(source, ours, duration)
    account = ours.account(source)
    if labels:
        theirs = label_reader(laugh, label_column, encoding)
        read = read_estimates(Path(labels), references, theirs)
        account += f". {theirs.account(labels)}"
    log.note(account)
    if not labels and (absent := [r.name for r in references if r.path is None]):
        raise InputError(f"{absent[0]}: has no audio beside it for a model to listen to")
    # All are opened first, so that a misspelt name does not show only after the others have run.
    detectors = [None if labels else open_detector(each, device, references) for each in models]

    results: list[Measurement] = []
    for subject, detector in zip(models, detectors, strict=True):
        found = detect_references(detector, references, options, log) if detector else []
        estimates: list[Sequence[Segment]] = [own.segments for own in found]
        estimates = estimates or [rejudged(own, threshold, Path(labels or "")) for own in read]
        if are_copies(references, estimates) and (ours.took_guesses or not labels):
            cause = "its labels are the very output that is being measured"
            raise InputError(f"{source}: {cause}; correct them first, as with `review`")
        timelines, notes = timelines_of(references, estimates, bool(labels))
        notes[:0] = [own.note for own in found if own.note]
        if ours.took_guesses:
            notes.append("The reference began as a model's output, which flatters that model.")
        figures = evaluate_detections(timelines, tolerance)
        if labels and figures.figures["laughs"] and math.isnan(figures.figures["eer"]):
            notes.append("An EER needs scores for all of the time, as a list of all segments has.")
        name = str(subject) if isinstance(subject, Name) else f"detector {len(results)}"
        settings = _settings({"labels" if labels else "model": name}, options, tolerance)
        heard = [own.recording for own in timelines] if output and not labels else []
        run = Run.of(name, str(source), settings, {"meetings": figures}, heard)
        results.append(Measurement(**vars(figures), detections=timelines, notes=notes, run=run))
    for result, folder in zip(results, folders, strict=False):
        _save(result, folder, plan)
    if output and results[1:]:
        compare(results).write(Path(output), plan)
    return results if models is model else results[0]


def _check_choices(
    options: Options, model: object, labels: object, tolerance: Seconds, duration: Seconds | None
) -> None:
    for name, value in (("tolerance", tolerance), ("duration", duration or 0)):
        if not 0 <= value <= LONGEST:
            raise InputError(f"`{name}=`: {value} is not 0 or more seconds, up to {LONGEST:,.0f}")
    if labels and model is not None:
        raise InputError("`labels=`: are measured in place of a model; leave out `model=`")
    if labels and options != Options(options.threshold):
        raise InputError("`labels=`: are measured as they are; only `threshold=` applies to them")


def _settings(subject: dict[str, str], options: Options, tolerance: Seconds) -> Settings:
    """Spell what was measured and how, for the report and for `compare`."""
    used = vars(options) | {"tolerance": tolerance}
    usual = vars(Options()) | {"tolerance": TOLERANCE}
    values = {key: "default" if used[key] is None else str(used[key]) for key in SETTINGS}
    return Settings(subject | values, [key for key in SETTINGS if used[key] != usual[key]])


def _save(result: Measurement, folder: Path, plan: Plan) -> None:
    from laughtorch.report.results import write_report

    description = " ".join([f"Measured against {result.run.data}.", *result.notes])
    page = folder, result.run.source, description, {result.name: result}
    write_report(
        *page, channels=result.detections, overwrite=plan.overwrite, settings=result.run.settings
    )
    plan.write(folder / "metrics.json", [json.dumps(result.as_json(), indent=2), "\n"])
    result.run.save(folder, plan.overwrite)
