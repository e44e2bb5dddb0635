"""Detections out, in every label format. Each library is imported only for its own format.

A recording that has a `speaker` is one of a meeting's microphones, which share a file. Its tier or
RTTM speaker gets that name, and its times are already those of the first microphone.
"""

import html
import math
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats.labels.classes import laugher_in
from laughtorch.formats.labels.tiers import SIGNED, Tier
from laughtorch.formats.labels.timelines import STATES
from laughtorch.formats.merging.textgrid import textgrid_text
from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import csv_text, json_text
from laughtorch.io.media import Media
from laughtorch.recording import Detection
from laughtorch.timeline import LAUGHTER, ROUNDING, Interval, Segment, crop, overlaps, union

CSV_HEADER = ("file", "channel", "start", "end", "label", "score", "llr")
MEETING_COLUMNS = ("meeting", "meeting_start", "meeting_end", "meeting_laugh")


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
    records = [s.to_dict() | _in_meeting(result, s) for s in segments]
    if result.descriptions is None:
        return records
    return [record | dict(row) for record, row in zip(records, result.descriptions, strict=True)]


def _in_meeting(result: Detection, segment: Segment) -> dict[str, Any]:
    """Return the `MEETING_COLUMNS` of a `segment` of `result`, if that is of a meeting."""
    if not result.meeting:
        return {}
    start, end = map(result.placement, segment.interval)
    is_laugh = segment.label == LAUGHTER and (result.states is None or segment.score >= 0)
    number = bisect_right(result.onsets, start + ROUNDING) if is_laugh else None
    values = result.meeting, round(start, 3), round(end, 3), number
    return dict(zip(MEETING_COLUMNS, values, strict=True))


def csv_rows(results: Iterable[Detection], folder: Path, more: Sequence[str] = ()) -> Iterator[str]:
    """Encode `results` as CSV, with the further columns `more`."""

    def cell(record: dict[str, Any], name: str) -> object:
        return f"{record[name]:.3f}" if name.endswith(("start", "end")) else record.get(name)

    columns = [*CSV_HEADER, *more]
    yield csv_text([columns])
    for result in results:
        records = records_of(result, result.segments)
        yield csv_text([result.file, *(cell(r, name) for name in columns[1:])] for r in records)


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
            label, who = (re.sub(r"\s", "_", text) for text in (s.label, _guest(result, s)))
            kind, what = (
                ("NON-LEX", f"<NA> laugh {who}") if who else ("SPEAKER", f"<NA> <NA> {label}")
            )
            if speaker:
                kind, what = "SPEAKER", f"{label} {who or '<NA>'} {speaker}"
            yield f"{kind} {name} {s.channel + 1} {times} {what} {score} <NA>\n"


def on_channel(result: Detection, text: str, channel: int) -> str:
    """Add the `channel` to `text`, if `result` has several timelines."""
    return text if result.channels == 1 else f"{text}, channel {channel}"


def _guest(result: Detection, segment: Segment) -> str:
    """Return the speaker of `segment`, unless the name of its microphone says that already."""
    return "" if segment.speaker == result.microphone else segment.speaker


def _label(result: Detection, segment: Segment) -> str:
    """Put all that is known of `segment` in one text, such as `laughter by Anna, channel 1`."""
    by = f" by {who}" if (who := _guest(result, segment)) else ""
    return on_channel(result, segment.label + by, segment.channel)


def _by_time(result: Detection) -> list[Segment]:
    return sorted(result.segments, key=lambda segment: (segment.start, segment.channel))


def _audacity(results: Iterable[Detection], folder: Path) -> Iterator[str]:
    (result,) = results
    # Audacity writes six decimals, so a seventh says that these are a model's.
    places, zeros = (3, "0000") if result.by_model else (6, "")
    for s in _by_time(result):
        yield f"{s.start:.{places}f}{zeros}\t{s.end:.{places}f}{zeros}\t{_label(result, s)}\n"


def tiers_of(results: Sequence[Detection]) -> list[Tier]:
    """Make a tier for each timeline of `results`, one for any states, and one for each speaker."""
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
                own = on_channel(result, name, s.channel)
                if who := _guest(result, s):
                    own = f"{speaker}, " * bool(speaker) + _label(result, s)
                    if not speaker and laugher_in(f"{who} laughs") == who:  # unlike "Ann Long"
                        own = on_channel(result, f"{who} laughs", s.channel)
                if end > start:
                    tiers.setdefault(own, []).append((start, end, s.label))
        if not speaker and result.segments and all(_guest(result, s) for s in result.segments):
            tiers = {name: entries for name, entries in tiers.items() if entries}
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


def _subtitles(
    vtt: bool, results: Iterable[Detection], folder: Path, tag: str = ""
) -> Iterator[str]:
    (result,) = results
    cues = []
    for number, s in enumerate(_by_time(result), 1):
        what = f"{who} laughs" if (who := _guest(result, s)) else s.label
        text = tag * (s.label == LAUGHTER) or f"[{on_channel(result, what, s.channel)}]"
        cues.append(Cue(html.escape(text, False) if vtt else text, *s.interval, name=str(number)))
    yield subtitles_text(cues, "" if vtt else None)


def _markers(editor: str, results: Iterable[Detection], folder: Path) -> Iterator[str]:
    """Mark the first of `results`. If they are a meeting's, each shared laugh is one marker."""
    from laughtorch.formats.editors import markers

    result, *others = results
    marks = [(s.interval, _label(result, s)) for s in _by_time(result)]
    if others:
        marks = _shared_marks([result, *others])
    if not (media := result.recording.media) and not Path(result.file).is_file():
        raise InputError(f"{result.file}: is in memory, but markers are for a recording's file")
    media = media or Media(result.file)
    yield getattr(markers, editor)(media, result.duration, marks)


def _shared_marks(results: Sequence[Detection]) -> list[tuple[Interval, str]]:
    """Name those who join in each laugh of `results`, within the first one's duration."""
    first = results[0]
    video = first.microphone if first.recording.media and first.recording.media.picture else ""
    laughs = crop((s for result in results for s in result.laughs), 0.0, first.duration)
    laughs.sort(key=lambda s: s.start)
    whole = union((s.interval for s in laughs), -2 * ROUNDING)
    people = [dict[str, None]() for _ in whole]
    for laugh, n in overlaps([s.interval for s in laughs], whole):
        people[n][laughs[laugh].speaker] = None
    names = (", ".join(name for name in own if name != video) for own in people)
    return [(at, LAUGHTER + f" by {by}" * bool(by)) for at, by in zip(whole, names, strict=True)]


LABEL_FORMATS = {
    "csv": Format(".csv", csv_rows, "any"),
    "json": Format(".json", _json, "any"),
    "textgrid": Format(".TextGrid", _textgrid, "meeting"),
    "eaf": Format(".eaf", _eaf, "meeting"),
    "audacity": Format(".txt", _audacity),
    "rttm": Format(".rttm", _rttm, "any"),
    "srt": Format(".srt", partial(_subtitles, False)),
    "vtt": Format(".vtt", partial(_subtitles, True)),
    "resolve": Format(".edl", partial(_markers, "resolve"), "meeting"),
    "premiere": Format(".xml", partial(_markers, "premiere"), "meeting"),
    "reaper": Format(".reaper.csv", partial(_markers, "reaper"), "meeting"),
}
