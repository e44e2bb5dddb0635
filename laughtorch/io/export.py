"""Detections out, in every label format. Each library is imported only for its own format."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laughtorch.io.subtitles import Cue, Subtitles
from laughtorch.io.tables import csv_text, json_text
from laughtorch.timeline import LAUGHTER, Segment

if TYPE_CHECKING:
    from laughtorch.recording import Detection

CSV_HEADER = ("file", "channel", "start", "end", "label", "score", "llr")
STATES = "states"  # the name of the tier or field that holds the decoder's path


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


def format_of(path: str | Path) -> str | None:
    """The name of the format that the extension of `path` stands for."""
    suffix = Path(path).suffix.lower()
    return next((name for name, form in FORMATS.items() if form.suffix.lower() == suffix), None)


def _parts(result: "Detection", name: str) -> Iterator[tuple[str, Sequence[Segment]]]:
    """The segments under this `name`, and the states if they were asked for."""
    yield name, result.segments
    if result.states is not None:
        yield STATES, result.states


def _csv(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    for result in results:
        rows = (s.to_dict().values() for s in result.segments)
        yield csv_text((result.file, n, f"{a:.3f}", f"{b:.3f}", *rest) for n, a, b, *rest in rows)


def _json(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    def record(result: "Detection") -> dict[str, Any]:
        lists = {name: [s.to_dict() for s in part] for name, part in _parts(result, "segments")}
        return {"file": result.file, "duration": round(result.duration, 3), **lists}

    yield json_text(list(map(record, results)))


def _rttm(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    stems = [Path(result.file).stem for result in results]
    distinct = len(set(stems)) == len(stems)
    for result, stem in zip(results, stems, strict=True):
        name = re.sub(r"\s", "_", stem if distinct else result.file)
        for s in result.segments:
            start, score = round(s.start, 3), "<NA>" if math.isnan(s.score) else f"{s.score:.4f}"
            times = f"{start:.3f} {round(s.end, 3) - start:.3f}"
            label = re.sub(r"\s", "_", s.label)
            yield f"SPEAKER {name} {s.channel + 1} {times} <NA> <NA> {label} {score} <NA>\n"


def _named(result: "Detection", text: str, channel: int) -> str:
    return text if result.channels == 1 else f"{text}, channel {channel}"


def _by_time(result: "Detection") -> list[Segment]:
    return sorted(result.segments, key=lambda segment: (segment.start, segment.channel))


def _audacity(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    (result,) = results
    for s in _by_time(result):
        yield f"{s.start:.6f}\t{s.end:.6f}\t{_named(result, s.label, s.channel)}\n"


def _tiers(result: "Detection") -> dict[str, list[tuple[int, int, str]]]:
    """A tier for each timeline, and below it one for any states, with times in milliseconds."""
    parts = dict(_parts(result, LAUGHTER))
    names = (_named(result, name, channel) for channel in range(result.channels) for name in parts)
    tiers: dict[str, list[tuple[int, int, str]]] = {name: [] for name in names}
    for name, segments in parts.items():
        for s in sorted(segments, key=lambda segment: segment.start):
            start, end = round(s.start * 1000), round(s.end * 1000)
            if end > start:
                tiers[_named(result, name, s.channel)].append((start, end, s.label))
    return tiers


def _textgrid(results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    (result,) = results
    tiers = _tiers(result)
    ends = [entries[-1][1] / 1000 for entries in tiers.values() if entries]
    extent = {"xmin": 0, "xmax": max(result.duration, 0.001, *ends)}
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

    (result,) = results
    document = Eaf(author="laughtorch")
    # pympi's own date is invalid in a time zone of half hours.
    document.adocument["DATE"] = datetime.now().astimezone().isoformat(timespec="seconds")
    document.remove_tier("default")
    media = Path(result.file).absolute()
    # ELAN finds the recording by the relative link once the folder has moved.
    beside = media.drive == folder.absolute().drive
    relative = f"./{Path(os.path.relpath(media, folder)).as_posix()}" if beside else None
    if relative and not relative.isprintable():
        relative = None
    document.add_linked_file(media.as_uri(), relative, guess_type(media)[0] or "unknown")
    for name, entries in _tiers(result).items():
        document.add_tier(name)
        for entry in entries:
            document.add_annotation(name, *entry)
    body = ElementTree.tostring(to_adocument(document), encoding="unicode")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _subtitles(vtt: bool, results: Sequence["Detection"], folder: Path) -> Iterator[str]:
    (result,) = results
    cues = [Cue(*s.interval, f"[{_named(result, s.label, s.channel)}]") for s in _by_time(result)]
    yield Subtitles([cue._replace(name=str(n)) for n, cue in enumerate(cues, 1)], vtt).text()


FORMATS = {
    "csv": Format(".csv", _csv, header=CSV_HEADER),
    "json": Format(".json", _json, tiered=True),
    "textgrid": Format(".TextGrid", _textgrid, many=False, tiered=True),
    "eaf": Format(".eaf", _eaf, many=False, tiered=True),
    "audacity": Format(".txt", _audacity, many=False),
    "rttm": Format(".rttm", _rttm),
    "srt": Format(".srt", partial(_subtitles, False), many=False),
    "vtt": Format(".vtt", partial(_subtitles, True), many=False),
}
