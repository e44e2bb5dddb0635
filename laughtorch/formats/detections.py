"""Detections out, in every label format. Each library is imported only for its own format.

A recording that has a `speaker` is one of a meeting's microphones, which share a file. Its tier or
RTTM speaker gets that name, and its times are already those of the first microphone.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laughtorch.formats.editors import check_extra
from laughtorch.formats.subtitles import Cue, Subtitles
from laughtorch.formats.tables import csv_text, json_text
from laughtorch.timeline import LAUGHTER, Segment

if TYPE_CHECKING:
    from laughtorch.recording import Detection

CSV_HEADER = ("file", "channel", "start", "end", "label", "score", "llr")
STATES = "states"  # the name of the tier or field that holds the decoder's path

Intervals = list[tuple[int, int, str]]  # a tier's, in order, with times in milliseconds


@dataclass(frozen=True)
class Format:
    """How detections become a file: `render` yields the text of what `keep` took from each."""

    suffix: str
    render: Callable[[Sequence[Any], Path], Iterable[str]]  # also given the file's folder
    many: bool = True  # whether one file can hold several recordings
    header: Sequence[str] = ()  # of a CSV table, whose rows are rendered a detection at a time
    keep: Callable[["Detection"], Any] = lambda detection: detection
    name: str | None = None  # in a folder, of the one file; without it each recording has a file
    tiered: bool = False  # whether it holds states beside the segments
    # Each recording gets a line at once, even an unreadable one: as a detection of no channels.
    by_line: bool = False
    one_clock: bool = False  # whether it gives a meeting in the times of its first recording
    suffixes: Mapping[str, str] = field(default_factory=dict)  # of recordings that have their own
    check: Callable[[], None] = lambda: None  # refuses, before detection, if a library is missing


def format_of(path: str | Path) -> str | None:
    """The name of the format that the extension of `path` stands for."""
    file = Path(path).name.lower()
    fitting = (name for name, form in FORMATS.items() if file.endswith(form.suffix.lower()))
    return max(fitting, key=lambda name: len(FORMATS[name].suffix), default=None)


def _parts(result: "Detection", name: str) -> Iterator[tuple[str, Sequence[Segment]]]:
    """The segments under this `name`, and the states if they were asked for."""
    yield name, result.segments
    if result.states is not None:
        yield STATES, result.states


def records_of(result: "Detection", segments: Iterable[Segment]) -> list[dict[str, Any]]:
    """Plain data for `segments`, which are the laughs of `result` if it has described them."""
    if result.descriptions is None:
        return [segment.to_dict() for segment in segments]
    return [s.to_dict() | dict(row) for s, row in zip(segments, result.descriptions, strict=True)]


def _csv(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    for result in results:
        rows = (record.values() for record in records_of(result, result.segments))
        yield csv_text((result.file, n, f"{a:.3f}", f"{b:.3f}", *rest) for n, a, b, *rest in rows)


def _json(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    def record(result: "Detection") -> dict[str, Any]:
        lists = {name: records_of(result, part) for name, part in _parts(result, "segments")}
        return {"file": result.file, "duration": round(result.duration, 3), **lists}

    yield json_text(list(map(record, results)))


def _rttm(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    firsts = {r.recording.meeting: r.file for r in reversed(results) if r.recording.speaker}
    files = [firsts[r.recording.meeting] if r.recording.speaker else r.file for r in results]
    stems = [Path(result.file).stem for result in results]
    distinct = len(set(stems)) == len(stems)
    for result, file in zip(results, files, strict=True):
        name = re.sub(r"\s", "_", Path(file).stem if distinct else file)
        speaker = re.sub(r"\s", "_", result.recording.speaker)
        for s in result.segments:
            start, score = round(s.start, 3), "<NA>" if math.isnan(s.score) else f"{s.score:.4f}"
            times = f"{start:.3f} {round(s.end, 3) - start:.3f}"
            label = re.sub(r"\s", "_", s.label)
            what = f"{label} <NA> {speaker}" if speaker else f"<NA> <NA> {label}"
            yield f"SPEAKER {name} {s.channel + 1} {times} {what} {score} <NA>\n"


def on_channel(result: "Detection", text: str, channel: int) -> str:
    """`text`, with the `channel` if `result` has several timelines."""
    return text if result.channels == 1 else f"{text}, channel {channel}"


def _by_time(result: "Detection") -> list[Segment]:
    return sorted(result.segments, key=lambda segment: (segment.start, segment.channel))


def _audacity(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    (result,) = results
    for s in _by_time(result):
        yield f"{s.start:.6f}\t{s.end:.6f}\t{on_channel(result, s.label, s.channel)}\n"


def tiers_of(results: Sequence["Detection"]) -> dict[str, Intervals]:
    """A tier for each timeline of `results`, and below it one for any states."""
    tiers: dict[str, Intervals] = {}
    for result in results:
        speaker = result.recording.speaker
        names = {
            LAUGHTER: speaker or LAUGHTER,
            STATES: f"{STATES}, {speaker}" if speaker else STATES,
        }
        parts = {names[part]: segments for part, segments in _parts(result, LAUGHTER)}
        tiers |= {on_channel(result, name, n): [] for n in range(result.channels) for name in parts}
        for name, segments in parts.items():
            for s in sorted(segments, key=lambda segment: segment.start):
                start, end = round(s.start * 1000), round(s.end * 1000)
                if end > start:
                    tiers[on_channel(result, name, s.channel)].append((start, end, s.label))
    return tiers


def _textgrid(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    tiers = tiers_of(results)
    ends = [entries[-1][1] / 1000 for entries in tiers.values() if entries]
    ends += [r.duration + (r.offset if r.recording.speaker else 0) for r in results]
    extent = {"xmin": 0, "xmax": max(0.001, *ends)}
    described = [
        {
            "class": "IntervalTier",
            "name": name,
            "entries": [(start / 1000, end / 1000, label) for start, end, label in entries],
            **extent,
        }
        for name, entries in tiers.items()
    ]
    yield getTextgridAsStr({**extent, "tiers": described}, "long_textgrid", True)


def _eaf(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    from mimetypes import guess_type
    from xml.etree import ElementTree

    from pympi.Elan import Eaf, to_adocument

    document = Eaf(author="laughtorch")
    # pympi's own date is invalid in a time zone of half hours.
    document.adocument["DATE"] = datetime.now().astimezone().isoformat(timespec="seconds")
    document.remove_tier("default")
    for result in results:
        media = Path(result.file).absolute()
        # ELAN finds the recording by the relative link once the folder has moved.
        beside = media.drive == folder.absolute().drive
        relative = f"./{Path(os.path.relpath(media, folder)).as_posix()}" if beside else None
        if relative and not relative.isprintable():
            relative = None
        origin = round(-1000 * result.offset) if result.recording.speaker else 0
        kind = guess_type(media)[0] or "unknown"
        document.add_linked_file(media.as_uri(), relative, kind, origin or None)
    for name, entries in tiers_of(results).items():
        document.add_tier(name)
        for entry in entries:
            document.add_annotation(name, *entry)
    body = ElementTree.tostring(to_adocument(document), encoding="unicode")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _subtitles(vtt: bool, results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    (result,) = results
    cues = [
        Cue(*s.interval, f"[{on_channel(result, s.label, s.channel)}]") for s in _by_time(result)
    ]
    yield Subtitles([cue._replace(name=str(n)) for n, cue in enumerate(cues, 1)], vtt).text()


def _markers(editor: str, results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    from laughtorch.formats.editors import markers

    (result,) = results
    marks = [(s.interval, on_channel(result, s.label, s.channel)) for s in _by_time(result)]
    yield getattr(markers, editor)(result.file, result.duration, marks)


FORMATS = {
    "csv": Format(".csv", _csv, header=CSV_HEADER),
    "json": Format(".json", _json, tiered=True),
    "textgrid": Format(".TextGrid", _textgrid, many=False, tiered=True),
    "eaf": Format(".eaf", _eaf, many=False, tiered=True),
    "audacity": Format(".txt", _audacity, many=False),
    "rttm": Format(".rttm", _rttm),
    "srt": Format(".srt", partial(_subtitles, False), many=False),
    "vtt": Format(".vtt", partial(_subtitles, True), many=False),
    "resolve": Format(".edl", partial(_markers, "resolve"), many=False),
    "premiere": Format(
        ".xml", partial(_markers, "premiere"), many=False, check=partial(check_extra, "premiere")
    ),
    "reaper": Format(".reaper.csv", partial(_markers, "reaper"), many=False),
}
