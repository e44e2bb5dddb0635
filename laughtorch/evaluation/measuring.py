"""Measuring what a model or another tool found against reference labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.evaluation.pairing import paired
from laughtorch.inference.engine import detect_recordings
from laughtorch.inference.options import Options
from laughtorch.io.paths import size_of
from laughtorch.progress import Log
from laughtorch.recording import Detection, Recording, undamaged
from laughtorch.timeline import LAUGHTER, OTHER, Segment


def timelines_of(
    references: Sequence[Recording], estimates: Sequence[Sequence[Segment]], labelled: bool
) -> tuple[list[Detection], list[str]]:
    """Pair each reference's timelines with its `estimates`, and note what may mislead.

    The estimates are a model's, unless they are `labelled`.
    """
    notes = []
    if any(math.isnan(r.duration) for r in references):
        notes.append("Without audio or a duration, a recording is taken to end at its last label.")
    empty = [r.name for r, found in zip(references, estimates, strict=True) if not found]
    if labelled and empty:
        count = f"{len(empty)} of {len(references)} recordings, such as {empty[0]}"
        notes.append(f"The labels have no rows for {count}: that counts as finding no laughs.")
    apart = not labelled or any(s.channel for segments in estimates for s in segments)
    if not apart and any(r.channels > 1 for r in references):
        notes.append("The labels tell no channels apart, so the reference's are taken together.")
    pairs = zip(references, estimates, strict=True)
    return [channel for pair in pairs for channel in paired(*pair, apart)], notes


def detect_references(
    detector: Detector, references: Sequence[Recording], options: Options, log: Log
) -> list[Detection]:
    """Find every segment, just as `detect` does. Refuse damage, which would skew the figures."""
    # A file whose labels name channels is a meeting by itself.
    recordings = [
        replace(r, meeting=None if r.channels > 1 else str(Path(r.name).parent)) for r in references
    ]
    options = replace(
        options, channels="each" if any(r.channels > 1 for r in references) else "mix"
    )
    with log.bar("Listening", sum(map(size_of, recordings))) as advance:
        outcomes = map(undamaged, detect_recordings(detector, recordings, options, advance))
        found = {detection.file: detection for detection in outcomes}
    return [found[reference.name] for reference in references]


def rejudged(segments: list[Segment], threshold: float | None, source: Path) -> list[Segment]:
    """Label `segments` from `source` anew by their scores, if there is a `threshold`."""
    if threshold is None:
        return segments
    if any(math.isnan(s.score) for s in segments if s.label == LAUGHTER):
        raise InputError(f"{source}: has no scores for `threshold=` to apply to")
    # Only our own segments, which have an `llr`, give the probability of laughter for any label.
    judged = (s.label == LAUGHTER or not math.isnan(s.llr) for s in segments)
    return [
        replace(s, label=LAUGHTER if s.score >= threshold else OTHER) if judge else s
        for s, judge in zip(segments, judged, strict=True)
    ]
