"""What `detect` can give instead of labels: a summary, probabilities, a transcript or rows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.io.export import FORMATS, STATES, Format
from laughtorch.io.tables import csv_text, json_text
from laughtorch.recording import Detection
from laughtorch.timeline import Segment

SUMMARY_HEADER = (
    "file",
    "channel",
    "duration",
    "count",
    "seconds",
    "laughs_per_minute",
    "best_score",
    "problem",
)
FRAMES_AT_ONCE = 1 << 16

Rows = list[tuple[object, ...]]


def laughs(form: str) -> Format:
    """The label format `form`, of laughs only."""
    return replace(FORMATS[form], keep=lambda found: replace(found, segments=found.laughs))


def states(form: str) -> Format:
    """The label format `form`, which has one timeline, of the decoded states."""
    return replace(FORMATS[form], keep=lambda found: replace(found, segments=found.states or []))


def manifest_rows(name: str, all_segments: bool) -> Format:
    """Each row of a manifest with its result added. In a folder, the file has this `name`."""

    def line(found: Detection) -> str:
        offset, _ = found.recording.excerpt or (0.0, 0.0)

        def listed(segments: Sequence[Segment]) -> list[dict[str, object]]:
            moved = (replace(s, start=s.start + offset, end=s.end + offset) for s in segments)
            return [segment.to_dict() for segment in moved]

        added: dict[str, object] = {}
        if found.channels:
            added["laughs"] = listed(found.laughs)
            if all_segments:
                added["segments"] = listed(found.segments)
            if found.states is not None:
                added[STATES] = listed(found.states)
        if found.problems:
            added["error"] = "; ".join(found.problems)
        # Joined as text, since parsing and printing the row would respell its numbers.
        opening = found.recording.row[:-1].rstrip()
        return f"{opening}{', ' * (opening != '{')}{json.dumps(added)[1:]}\n"

    return Format(".jsonl", lambda lines, folder: lines, keep=line, name=name, by_line=True)


def summary(form: str) -> Format:
    """A row for each timeline, as the `form` csv or json."""

    def render(rows: Sequence[Rows], folder: Path) -> Iterator[str]:
        records = (dict(zip(SUMMARY_HEADER, row, strict=True)) for row in chain(*rows))
        yield csv_text(chain(*rows)) if form == "csv" else json_text(list(records))

    if form not in ("csv", "json"):
        raise InputError(f"--summary: is written as csv or json, not as {form}")
    header = SUMMARY_HEADER if form == "csv" else ()
    return Format(
        f".{form}",
        render,
        True,
        header,
        lambda found: list(_summary_rows(found)),
        f"summary.{form}",
    )


def probabilities(form: str) -> Format:
    """A row for each frame; `form` must be csv."""
    if form != "csv":
        raise InputError(f"--probabilities: are written as csv, not as {form}")
    return Format(".probabilities.csv", _frames, header=("file", "channel", "time", "probability"))


def transcript(path: str, encoding: str | None) -> Format:
    """The transcript at `path` with the laughs put in. A bad one is refused before detection."""
    from laughtorch.io.transcript import read_transcript

    with_laughter = read_transcript(path, encoding)

    def render(detections: Sequence[Detection], folder: Path) -> Iterator[str]:
        longest = max(detections, key=lambda found: found.duration)
        laughs = (laugh for found in detections for laugh in found.laughs)
        yield with_laughter(laughs, longest.file, longest.duration)

    return Format(Path(path).suffix, render, name=Path(path).name)


def _summary_rows(detection: Detection) -> Iterator[tuple[object, ...]]:
    """`best_score` is over all segments, so that files without laughs can be ranked too."""
    laughs, minutes = detection.laughs, detection.duration / 60
    for channel in range(detection.channels):
        durations = [s.duration for s in laughs if s.channel == channel]
        yield (
            detection.file,
            channel,
            round(detection.duration, 3),
            len(durations),
            round(float(sum(durations)), 3),
            round(len(durations) / minutes, 3) if minutes else 0.0,
            round(max((s.score for s in detection.segments if s.channel == channel), default=0), 6),
            "; ".join(line.removeprefix(f"{detection.file}: ") for line in detection.problems),
        )


def _frames(detections: Sequence[Detection], folder: Path) -> Iterator[str]:
    for found in detections:
        assert found.probabilities is not None
        for channel, curve in enumerate(found.probabilities):
            for first in range(0, len(curve), FRAMES_AT_ONCE):
                values = enumerate(curve[first : first + FRAMES_AT_ONCE].tolist(), first)
                yield csv_text(
                    (found.file, channel, round(n * found.hop, 3), round(p, 4)) for n, p in values
                )
