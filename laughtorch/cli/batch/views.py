"""What `detect` can give instead of labels: a summary, probabilities, a transcript or rows."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from laughtorch.analysis import description
from laughtorch.analysis.company import Turns
from laughtorch.analysis.reactions import sure_time
from laughtorch.cli import complain
from laughtorch.errors import InputError
from laughtorch.formats.detections import CSV_HEADER, FORMATS, STATES, Format, records_of
from laughtorch.formats.matching import microphone_names
from laughtorch.formats.tables import csv_text, json_text
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.timeline import UNSURE, Segment, crop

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

Rows = list[dict[str, Any]]


def laughs(form: str) -> Format:
    """The label format `form`, of laughs only."""
    return replace(FORMATS[form], keep=lambda found: replace(found, segments=found.laughs))


def described(form: str, meeting: bool, turns: bool) -> Format:
    """The laughs with their descriptions, as the `form` csv or json."""
    if form not in ("csv", "json"):
        raise InputError(f"--describe: is written as csv or json, not as {form}")
    columns = description.ACOUSTIC + description.SHARED * meeting + description.TURN * turns
    return replace(laughs(form), header=CSV_HEADER + columns if form == "csv" else ())


def by_microphone(view: Format, recordings: Sequence[Recording]) -> Format:
    """`view` for one file of whole meetings, each in the times of the first of its `recordings`."""
    meetings, names = by_meeting(recordings), dict[str, str]()
    for files in ([r.name for r in meeting] for meeting in meetings if meeting[1:]):
        names.update(zip(files, microphone_names(files), strict=True))
    if meetings[1:] and not view.many:
        advice = "give one of them, or name a folder with -o"
        raise InputError(f"a {view.suffix} file holds one meeting, not {len(meetings)}; {advice}")

    def keep(found: Detection) -> Detection:
        found, offset = view.keep(found), round(found.offset, 3)
        if early := sum(laugh.start + offset < 0 for laugh in found.laughs):
            cause = f"laughs from before the meeting's first recording began are cut off ({early})"
            complain(f"{found.file}: {cause}; to keep them, name this one first")
        return replace(
            found,
            recording=replace(found.recording, speaker=names.get(found.file, "")),
            segments=_moved(found.segments, offset),
            states=found.states and _moved(found.states, offset),
        )

    return replace(view, keep=keep, many=True, one_clock=True)


def states(form: str) -> Format:
    """The label format `form`, which has one timeline, of the decoded states."""
    return replace(FORMATS[form], keep=lambda found: replace(found, segments=found.states or []))


def manifest_rows(name: str, all_segments: bool) -> Format:
    """Each row of a manifest with its result added. In a folder, the file has this `name`."""

    def line(found: Detection) -> str:
        offset, _ = found.recording.excerpt or (0.0, 0.0)

        def listed(segments: Sequence[Segment]) -> list[dict[str, object]]:
            return records_of(found, _moved(segments, offset))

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


def summary(
    form: str, labelled: bool, sums: bool, meeting: bool, turns: Mapping[str, Turns]
) -> Format:
    """A row for each timeline, as the `form` csv or json, perhaps with the descriptions' `sums`.

    Where laughs are `labelled`, some time may be unsure. With `turns`, a timeline's laughs are
    divided among a row for each speaker, and one for those at nobody's turn.
    """
    if form not in ("csv", "json"):
        raise InputError(f"--summary: is written as csv or json, not as {form}")
    header = SUMMARY_HEADER + (UNSURE,) * labelled
    if sums:
        header += description.ACOUSTIC_SUMS + description.SHARED_SUMS * meeting
        header += description.TURN_SUMS * bool(turns)

    def keep(found: Detection) -> Rows:
        speakers = [*turns[found.file].turns, None] if turns else [None]
        return [{name: row[name] for name in header} for row in _summary_rows(found, speakers)]

    def render(rows: Sequence[Rows], folder: Path) -> Iterator[str]:
        records = list(chain(*rows))
        yield csv_text(row.values() for row in records) if form == "csv" else json_text(records)

    return Format(
        f".{form}", render, True, header if form == "csv" else (), keep, f"summary.{form}"
    )


def probabilities(form: str) -> Format:
    """A row for each frame; `form` must be csv."""
    if form != "csv":
        raise InputError(f"--probabilities: are written as csv, not as {form}")
    return Format(".probabilities.csv", _frames, header=("file", "channel", "time", "probability"))


def transcript(path: Path, encoding: str | None) -> Format:
    """The transcript at `path` with the laughs put in. A bad one is refused before detection.

    It has the times of a meeting's first recording.
    """
    from laughtorch.transcripts.marking import read_markable

    with_laughter = read_markable(path, encoding)

    def render(detections: Sequence[Detection], folder: Path) -> Iterator[str]:
        last = max(detections, key=lambda found: found.offset + found.duration)
        laughs = chain(*(_moved(found.laughs, found.offset) for found in detections))
        yield with_laughter(laughs, last.file, last.offset + last.duration)

    return Format(path.suffix, render, name=path.name, one_clock=True)


def transcripts(paths: Mapping[str, Path], encoding: str | None) -> Format:
    """As `transcript`, but each recording has its own in `paths`, and keeps its own times."""
    each = {file: transcript(path, encoding) for file, path in paths.items()}

    def render(detections: Sequence[Detection], folder: Path) -> Iterator[str]:
        (found,) = detections
        yield from each[found.file].render([replace(found, offset=0.0)], folder)

    suffixes = {file: path.suffix for file, path in paths.items()}
    return Format(next(iter(suffixes.values())), render, many=False, suffixes=suffixes)


def _moved(segments: Sequence[Segment], offset: float) -> list[Segment]:
    """`segments` so much later, less what then lies before 0."""
    return crop(segments, -offset, math.inf)


def _summary_rows(found: Detection, speakers: Sequence[str | None]) -> Iterator[dict[str, Any]]:
    """`best_score` is over all segments, so that files without laughs can be ranked too."""
    laughs = found.laughs
    described = list(zip(laughs, found.descriptions or [{}] * len(laughs), strict=True))
    problem = "; ".join(
        line.removeprefix(f"{found.file}: ") for line in dict.fromkeys(found.problems)
    )
    for channel in range(found.channels):
        timeline = [s for s in found.segments if s.channel == channel]
        unsure = math.fsum(s.duration for s in timeline if s.label == UNSURE)
        minutes = sure_time(timeline, found.duration) / 60
        no_rate = None if unsure else 0.0
        best = max((s.score for s in timeline if not math.isnan(s.score)), default=None)
        for speaker in speakers:
            own = [
                (s, d) for s, d in described if (s.channel, d.get("turn_of")) == (channel, speaker)
            ]
            yield {
                "file": found.file,
                "channel": channel,
                "duration": round(found.duration, 3),
                "count": len(own),
                "seconds": round(math.fsum(s.duration for s, _ in own), 3),
                "laughs_per_minute": round(len(own) / minutes, 3) if minutes else no_rate,
                "best_score": round(best or 0, 6) if best or found.hop > 0 else None,
                "problem": problem,
                UNSURE: round(unsure, 3),
                "turn_of": speaker,
                **description.add_up([row for _, row in own if row]),
            }


def _frames(detections: Sequence[Detection], folder: Path) -> Iterator[str]:
    for found in detections:
        assert found.probabilities is not None
        for channel, curve in enumerate(found.probabilities):
            for first in range(0, len(curve), FRAMES_AT_ONCE):
                values = enumerate(curve[first : first + FRAMES_AT_ONCE].tolist(), first)
                yield csv_text(
                    (found.file, channel, round(n * found.hop, 3), round(p, 4)) for n, p in values
                )
