"""Timed words from the files that recognisers, aligners and subtitle editors write."""

import csv
import html
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from math import isnan, nan
from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.labels.readers import rttm_rows
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.subtitles import Cue, read_subtitles, stamp
from laughtorch.formats.tables import DURATION, END, START, Row, read_table, read_text
from laughtorch.timeline import Seconds, Segment
from laughtorch.transcripts import Transcript, marking, term_of
from laughtorch.transcripts.captions import UNSAID, said_in
from laughtorch.transcripts.cues import ALIGNERS_SILENCE, check_pace
from laughtorch.transcripts.textgrid import in_textgrid, textgrid_cues
from laughtorch.transcripts.timing import timed_words, with_pieces_joined
from laughtorch.transcripts.whisper_json import read_whisper_json
from laughtorch.transcripts.whisper_table import RowOf, read_whisper_table

MAX_WORDS = 1_000_000  # about a hundred hours
MAX_TIME: Seconds = 1e7
WORD_SUFFIXES = (".json", ".ctm", ".textgrid", ".csv", ".tsv", ".srt", ".vtt")
TABLES = (".ctm", ".csv", ".tsv")
TURN_SUFFIXES = (".rttm", ".json", ".srt", ".vtt")


def read_transcript(
    path: str | Path, encoding: str | None = None, recording: str | None = None, words: bool = True
) -> Transcript:
    """Read the transcript at `path` by its suffix. `recording` selects one of a CTM file's.

    Without `words` it has only cues, which are enough to put laughs in and take half the time.
    """
    too_long = InputError(f"{path}: more than {MAX_WORDS:,} words or rows; split it")
    if (suffix := Path(path).suffix.lower()) not in WORD_SUFFIXES:
        raise InputError(f"{path}: a transcript's name ends in {', '.join(WORD_SUFFIXES)}")
    text, rewrites = "" if suffix == ".textgrid" else read_text(path, encoding), dict[str, Any]()
    # A quick count, so that a file past the limit is never parsed. WhisperX lists each word twice.
    named = text.count('"word"') // (1 + ('"word_segments"' in text))
    listed = max(named, text.count('"text"') - 1)
    rows = sum(map(bool, text.split("\n"))) - 1 if suffix in TABLES else 0
    if max(listed, rows, text.count("-->")) > MAX_WORDS:
        raise too_long
    match suffix:
        case ".json" if text.strip():
            document, lists, milliseconds = read_whisper_json(path, encoding)
            cues = list(_finest(max(lists.values(), key=bool)))
            rewrites[suffix] = partial(marking.in_json, path, document, lists, milliseconds)
        case ".json":
            cues = []
        case ".srt" | ".vtt":
            shown, header = read_subtitles(path, encoding)
            said = said_in(shown)
            cues = _spoken(said)
            for form in (".srt", ".vtt"):
                as_vtt = header is not None if form == suffix else form == ".vtt"
                rewrites[form] = partial(marking.in_subtitles, shown, said, header, as_vtt)
        case ".ctm":
            name, cues = _ctm_cues(path, text, recording)
            rewrites[suffix] = partial(marking.in_lines, text, cues, partial(_ctm_line, name))
            check_pace(path, cues, of_words=True)
        case ".textgrid":
            cues = textgrid_cues(path, encoding)
            rewrites[suffix] = partial(in_textgrid, path, encoding)
        case _:
            cues, row = _table_cues(path, encoding, text)
            rewrites |= {suffix: partial(marking.in_lines, text, cues, row)} if row else {}
    if sum(len(cue.text.split()) for cue in cues) > MAX_WORDS:
        raise too_long
    times = [time for cue in cues for time in cue[1:3] if not isnan(time)]
    if not times and any(cue.text.strip() for cue in cues):
        raise InputError(f"{path}: none of its words has a time; transcribe with timestamps")
    if wrong := [time for time in times if not 0 <= time <= MAX_TIME]:
        raise InputError(f"{path}: the time {wrong[0]:g} s is not between 0 and {MAX_TIME:,.0f} s")
    timed = list(islice(timed_words(with_pieces_joined(cues)), MAX_WORDS + 1)) if words else []
    if len(timed) > MAX_WORDS:
        raise too_long
    return replace(Transcript.of(timed), path=path, cues=cues, rewrites=rewrites)


def read_turns(path: Path, encoding: str | None = None) -> dict[str, list[Segment]]:
    """Read who spoke when at `path`, as segments that are labelled with the speaker's name.

    They are under the name of their recording in RTTM, and otherwise under "".
    """
    found: dict[str, list[Segment]] = {}
    if (suffix := path.suffix.lower()) not in TURN_SUFFIXES:
        raise InputError(f"{path}: turns are read from RTTM, SRT, VTT or JSON")
    for row in rttm_rows(path, encoding) if suffix == ".rttm" else ():
        if row.text("type").upper() == "SPEAKER" and row.text("speaker"):
            start, duration = row.time("start"), row.time("duration")
            if start is None or duration is None or duration < 0:
                raise row.error("a turn needs a start and a duration")
            turn = Segment(start, start + duration, row.text("speaker"))
            found.setdefault(row.text("file"), []).append(turn)
    for cue in read_transcript(path, encoding, words=False).cues if suffix != ".rttm" else ():
        said = cue.text.strip()  # a mark such as [laughter] is nobody's turn
        if cue.speaker and said and said[0] + said[-1] not in ("[]", "()") and cue.start <= cue.end:
            turn = Segment(cue.start, cue.end, html.unescape(cue.speaker))
            found.setdefault("", []).append(turn)
    if not found:
        raise InputError(f"{path}: names no speakers, so cannot say whose turn a laugh follows")
    return found


def _finest(phrases: list[Cue]) -> Iterator[Cue]:
    """Yield a phrase's words if they have times, and otherwise the phrase."""
    for whole in phrases:
        words = list(whole.words)
        if all(isnan(word.start) and isnan(word.end) for word in words):
            spelt_out = whole._replace(text=" ".join(word.text for word in words))
            yield whole if whole.text.strip() else spelt_out
            continue
        if isnan(words[0].start) and isnan(words[0].end):
            words[0] = words[0]._replace(start=whole.start)
        yield from words


def _ctm_cues(path: str | Path, text: str, recording: str | None) -> tuple[str, list[Cue]]:
    """Return a recording's name and words. A channel is a speaker; of alternatives, the first."""
    recordings: dict[str, list[Cue]] = {}
    alternative = False
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split()
        if not cells or cells[0].startswith((";;", "#")):
            continue
        if len(cells) < 5:
            cause = "expected file, channel, start, duration, word"
            raise InputError(f"{path}: line {number}: {cause}")
        name, channel, start, duration, word = cells[:5]
        if word.upper() in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            alternative = word.upper() == "<ALT>"
        elif not alternative and word.lower() not in ALIGNERS_SILENCE:
            try:
                begins, lasts = (nan if t == "*" else parse_time(t) for t in (start, duration))
            except ValueError as error:
                raise InputError(f"{path}: line {number}: {error}") from error
            ends = round(begins + lasts, 9)
            recordings.setdefault(name, []).append(Cue(word, begins, ends, channel, line=number))
    if recording is None and len(recordings) <= 1:
        return next(iter(recordings.items()), (Path(path).stem, []))
    if recording not in recordings:
        names = ", ".join(list(recordings)[:5]) + (", ..." if len(recordings) > 5 else "")
        advice = "split it, or for `stories` choose one with `recording=`"
        raise InputError(f"{path}: holds the recordings {names}; {advice}")
    return recording, recordings[recording]


def _ctm_line(name: str, cue: Cue) -> str:
    tag = "_".join(cue.text.split())
    return f"{name} {cue.speaker or 1} {cue.start:.3f} {cue.end - cue.start:.3f} {tag}"


def _table_cues(
    path: str | Path, encoding: str | None, text: str
) -> tuple[list[Cue], RowOf | None]:
    """Read the table at `path`, and return what writes another row for it, if it has any."""
    if whispers := read_whisper_table(path, text.split("\n")):
        check_pace(path, whispers[0])
        return whispers
    columns = {
        "word": ("words", "token", "text", "label", "transcript"),
        "start": (*START, "time"),
        "end": END,
        "duration": DURATION,
        "speaker": ("speaker id", "spk", "talker", "channel"),
    }
    cues, names = [], dict[str, str]()
    rows = read_table(path, columns, ["word", "start"], encoding, ("start", "end", "word"))
    for row in rows:
        start, end = (nan if (t := row.time(name)) is None else t for name in ("start", "end"))
        if isnan(end) and (duration := row.time("duration")) is not None:
            end = round(start + duration, 9)
        if end < start:
            raise row.error(f"ends at {end:g} s, before it starts at {start:g} s")
        if re.search(r"\n.*\d[\t,;|]\d", row.text("word")):
            raise row.error("a quotation mark joins it to the next row; quote the whole cell")
        speaker = names.setdefault(term_of(row.text("speaker")), row.text("speaker"))
        cues.append(Cue(row.text("word"), start, end, speaker, line=row.line))
    heading = re.search(r'(?im)(^|[\t,;|])"?word"?([\t,;|]|$)', text[:200])
    check_pace(path, cues, of_words=bool(heading))
    return cues, partial(_table_line, rows[0]) if rows else None


def _table_line(sample: Row, cue: Cue) -> str:
    """Write `cue` like the `sample` row. It has no speaker, since anyone may have laughed."""
    table = sample.table
    comma = re.fullmatch(r"[\d:]+,\d+", sample.text("end") or sample.text("start"))
    cells = [""] * (len(table.headings) or len(table.index))
    cells[table.index["word"]] = cue.text
    for name, time in {"start": cue.start, "end": cue.end, "duration": cue.end - cue.start}.items():
        if name in table.index:
            unit = table.scale[name]
            text = f"{round(round(time, 3) / unit, 6):.12g}" if unit else stamp(time, vtt=True)
            cells[table.index[name]] = text.replace(".", ",") if comma else text
    csv.writer(line := io.StringIO(), delimiter=table.separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _spoken(entries: list[Cue]) -> list[Cue]:
    cues = []
    for said in entries:
        for part in said.words or [said]:
            text = html.unescape(part.text.replace(UNSAID, ""))
            if text.strip():  # a timed part is whole words, whatever spaces it has
                cues.append(part._replace(text=text.strip() if said.words else text))
    return cues
