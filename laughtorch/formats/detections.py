"""Detections out, in every label format. Each library is imported only for its own format.

A recording that has a `speaker` is one of a meeting's microphones, which share a file. Its tier or
RTTM speaker gets that name, and its times are already those of the first microphone.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import SIGNED, Tier
from laughtorch.formats.labels.timelines import STATES
from laughtorch.formats.merging.textgrid import textgrid_text
from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import csv_text, json_text
from laughtorch.io.media import Media
from laughtorch.recording import Detection
from laughtorch.timeline import LAUGHTER, Segment

CSV_HEADER = ("file", "channel", "start", "end", "label", "score", "llr")


class Format(NamedTuple):
    """A kind of file. `encode` yields its text as the detections come, given the file's folder."""

    suffix: str
    encode: Callable[[Iterable[Detection], Path], Iterable[str]]
    holds: Literal["recording", "meeting", "any"] = "recording"  # the most that one file can


def format_of(path: str | Path) -> str | None:
    """Return the name of the format that the extension of `path` stands for."""
    file = Path(path).name.lower()
    fitting = (name for name, form in LABEL_FORMATS.items() if file.endswith(form.suffix.lower()))
    return max(fitting, key=lambda name: len(LABEL_FORMATS[name].suffix), default=None)


def _parts(result: Detection, name: str) -> Iterator[tuple[str, Sequence[Segment]]]:
    """Yield the segments under this `name`, and the states if they were asked for."""
    yield name, result.segments
    if result.states is not None:
        yield STATES, result.states


def records_of(result: Detection, segments: Iterable[Segment]) -> list[dict[str, Any]]:
    """Return plain data for `segments`, which are the laughs of `result` if it describes them."""
    if result.descriptions is None:
        return [segment.to_dict() for segment in segments]
    return [s.to_dict() | dict(row) for s, row in zip(segments, result.descriptions, strict=True)]


def csv_rows(results: Iterable[Detection], folder: Path, more: Sequence[str] = ()) -> Iterator[str]:
    """Encode `results` as CSV. If their laughs are described, that has the columns `more`."""
    yield csv_text([[*CSV_HEADER, *more]])
    for result in results:
        rows = (record.values() for record in records_of(result, result.segments))
        yield csv_text((result.file, n, f"{a:.3f}", f"{b:.3f}", *rest) for n, a, b, *rest in rows)


def _json(results: Iterable[Detection], folder: Path) -> Iterator[str]:
    def record(result: Detection) -> dict[str, Any]:
        lists = {name: records_of(result, part) for name, part in _parts(result, "segments")}
        return {"file": result.file, "duration": round(result.duration, 3), **lists}

    yield json_text(list(map(record, results)))


def _rttm(results: Iterable[Detection], folder: Path) -> Iterator[str]:
    results = list(results)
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


def on_channel(result: Detection, text: str, channel: int) -> str:
    """Add the `channel` to `text`, if `result` has several timelines."""
    return text if result.channels == 1 else f"{text}, channel {channel}"


def _by_time(result: Detection) -> list[Segment]:
    return sorted(result.segments, key=lambda segment: (segment.start, segment.channel))


def _audacity(results: Iterable[Detection], folder: Path) -> Iterator[str]:
    (result,) = results
    # Audacity writes six decimals, so a seventh says that these are a model's.
    places, zeros = (3, "0000") if result.by_model else (6, "")
    for s in _by_time(result):
        label = on_channel(result, s.label, s.channel)
        yield f"{s.start:.{places}f}{zeros}\t{s.end:.{places}f}{zeros}\t{label}\n"


def tiers_of(results: Sequence[Detection]) -> list[Tier]:
    """Make a tier for each timeline of `results`, and below it one for any states."""
    tiers: dict[str, list[tuple[float, float, str]]] = {}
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
                start, end = round(s.start, 3), round(s.end, 3)
                if end > start:
                    tiers[on_channel(result, name, s.channel)].append((start, end, s.label))
    signed = any(result.by_model for result in results)
    return [Tier.of(name, entries, signed) for name, entries in tiers.items()]


def _textgrid(results: Iterable[Detection], folder: Path) -> Iterator[str]:
    results = list(results)
    ends = [r.duration + (r.offset if r.recording.speaker else 0) for r in results]
    yield textgrid_text(tiers_of(results), max(ends))


def _eaf(results: Iterable[Detection], folder: Path) -> Iterator[str]:
    from mimetypes import guess_type
    from xml.etree import ElementTree

    from pympi.Elan import Eaf, to_adocument

    results, document = list(results), Eaf(author="laughtorch")
    # Only the day, so that a second run gives the same bytes.
    document.adocument["DATE"] = datetime.combine(date.today(), time()).astimezone().isoformat()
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
    for tier in tiers_of(results):
        document.add_tier(tier.name, ann=tier.signature and SIGNED + tier.signature)
        for start, end, label in tier.entries:
            document.add_annotation(tier.name, round(1000 * start), round(1000 * end), label)
    body = ElementTree.tostring(to_adocument(document), encoding="unicode")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _subtitles(vtt: bool, results: Iterable[Detection], folder: Path) -> Iterator[str]:
    (result,) = results
    texts = [(f"[{on_channel(result, s.label, s.channel)}]", s) for s in _by_time(result)]
    cues = [Cue(text, *s.interval, name=str(n)) for n, (text, s) in enumerate(texts, 1)]
    yield subtitles_text(cues, "" if vtt else None)


def _markers(editor: str, results: Iterable[Detection], folder: Path) -> Iterator[str]:
    from laughtorch.formats.editors import markers

    (result,) = results
    marks = [(s.interval, on_channel(result, s.label, s.channel)) for s in _by_time(result)]
    if not (media := result.recording.media) and not Path(result.file).is_file():
        raise InputError(f"{result.file}: is in memory, but markers are for a recording's file")
    media = media or Media(result.file)
    yield getattr(markers, editor)(media, result.duration, marks)


LABEL_FORMATS = {
    "csv": Format(".csv", csv_rows, "any"),
    "json": Format(".json", _json, "any"),
    "textgrid": Format(".TextGrid", _textgrid, "meeting"),
    "eaf": Format(".eaf", _eaf, "meeting"),
    "audacity": Format(".txt", _audacity),
    "rttm": Format(".rttm", _rttm, "any"),
    "srt": Format(".srt", partial(_subtitles, False)),
    "vtt": Format(".vtt", partial(_subtitles, True)),
    "resolve": Format(".edl", partial(_markers, "resolve")),
    "premiere": Format(".xml", partial(_markers, "premiere")),
    "reaper": Format(".reaper.csv", partial(_markers, "reaper")),
}
