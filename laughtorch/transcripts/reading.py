"""Timed words from the files that recognisers, aligners and subtitle editors write."""

import html
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import read_textgrid
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.subtitles import read_subtitles
from laughtorch.formats.tables import DURATION, END, START, read_table, read_text
from laughtorch.timeline import Seconds
from laughtorch.transcripts import Transcript, term_of
from laughtorch.transcripts.captions import UNSAID, said_in
from laughtorch.transcripts.entries import Entry, check_pace
from laughtorch.transcripts.timing import timed_words, with_pieces_joined
from laughtorch.transcripts.whisper_json import read_whisper_json
from laughtorch.transcripts.whisper_table import read_whisper_table

MAX_WORDS = 1_000_000  # about a hundred hours
MAX_TIME: Seconds = 1e7
WORD_SUFFIXES = (".json", ".ctm", ".textgrid", ".csv", ".tsv", ".srt", ".vtt")

_ALIGNERS_SILENCE = frozenset(["sil", "sp", "spn", "!sil", "_", "@"])


def read_transcript(
    path: str | Path, encoding: str | None = None, recording: str | None = None
) -> Transcript:
    """Read the transcript at `path` by its suffix. `recording` selects one of a CTM file's."""
    too_long = InputError(f"{path}: more than {MAX_WORDS:,} words or rows; split it")
    if (records := _records(path, encoding)) > MAX_WORDS:
        raise too_long
    match Path(path).suffix.lower():
        case ".json":
            entries = list(_json_entries(path, encoding)) if records >= 0 else []
        case ".ctm":
            entries = _ctm_entries(path, encoding, recording)
            check_pace(path, entries, of_words=True)
        case ".textgrid":
            entries = _textgrid_entries(path, encoding)
        case ".csv" | ".tsv":
            entries = _table_entries(path, encoding)
        case ".srt" | ".vtt":
            entries = _subtitle_entries(path, encoding)
        case _:
            raise InputError(f"{path}: a transcript's name ends in {', '.join(WORD_SUFFIXES)}")
    if sum(len(entry.text.split()) for entry in entries) > MAX_WORDS:
        raise too_long
    times = [time for entry in entries for time in entry[1:3] if isinstance(time, float)]
    if not times and any(entry.text.strip() for entry in entries):
        raise InputError(f"{path}: none of its words has a time; transcribe with timestamps")
    if wrong := [time for time in times if not 0 <= time <= MAX_TIME]:
        raise InputError(f"{path}: the time {wrong[0]:g} s is not between 0 and {MAX_TIME:,.0f} s")
    words = list(islice(timed_words(with_pieces_joined(entries)), MAX_WORDS + 1))
    if len(words) > MAX_WORDS:
        raise too_long
    return Transcript.of(words)


def _records(path: str | Path, encoding: str | None) -> int:
    """A quick count of a file's words, cues or rows, without parsing it; -1 if it is blank."""
    match Path(path).suffix.lower():
        case ".json":
            text = read_text(path, encoding)
            copies = 2 if '"word_segments"' in text else 1  # WhisperX lists each word twice
            listed = max(text.count('"word"') // copies, text.count('"text"') - 1)
            return listed if text.strip() else -1
        case ".srt" | ".vtt":
            return read_text(path, encoding).count("-->")
        case ".ctm" | ".csv" | ".tsv":
            return sum(map(bool, read_text(path, encoding).split("\n"))) - 1
    return 0


def _json_entries(path: str | Path, encoding: str | None) -> Iterator[Entry]:
    """A phrase's words if they have times, and otherwise the phrase."""
    for whole in max(read_whisper_json(path, encoding).lists.values(), key=bool):
        words = list(whole.words)
        if not any(word.start is not None or word.end is not None for word in words):
            spelt_out = whole._replace(text=" ".join(word.text for word in words))
            yield whole if whole.text.strip() else spelt_out
            continue
        if words[0].start is None and words[0].end is None:
            words[0] = words[0]._replace(start=whole.start)
        yield from words


def _ctm_entries(path: str | Path, encoding: str | None, recording: str | None) -> list[Entry]:
    """A channel is a speaker. Of alternative words, the first are taken."""
    recordings: dict[str, list[Entry]] = {}
    alternative = False
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        cells = line.split()
        if not cells or cells[0].startswith((";;", "#")):
            continue
        if len(cells) < 5:
            cause = "expected file, channel, start, duration, word"
            raise InputError(f"{path}: line {number}: {cause}")
        name, channel, start, duration, word = cells[:5]
        if word.upper() in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            alternative = word.upper() == "<ALT>"
        elif not alternative and word.lower() not in _ALIGNERS_SILENCE:
            try:
                begins, lasts = (None if t == "*" else parse_time(t) for t in (start, duration))
            except ValueError as error:
                raise InputError(f"{path}: line {number}: {error}") from error
            ends = None if begins is None or lasts is None else round(begins + lasts, 9)
            recordings.setdefault(name, []).append(Entry(word, begins, ends, channel))
    if recording is None and len(recordings) <= 1:
        return next(iter(recordings.values()), [])
    if recording not in recordings:
        names = ", ".join(list(recordings)[:5]) + (", ..." if len(recordings) > 5 else "")
        advice = "choose one with --recording, or split it"
        raise InputError(f"{path}: holds the recordings {names}; {advice}")
    return recordings[recording]


def _textgrid_entries(path: str | Path, encoding: str | None) -> list[Entry]:
    """Each tier of words is a speaker; failing those, each tier that is not of phones."""
    tiers = read_textgrid(path, encoding)
    words = [tier for tier in tiers if re.search("word|wrd|token|^ort", tier.name, re.IGNORECASE)]
    spoken = words or [t for t in tiers if not re.search("phon|syll", t.name, re.IGNORECASE)]
    if not spoken:
        raise InputError(f"{path}: has no tier of words, only {', '.join(t.name for t in tiers)}")
    return [
        Entry(text, start, end, str(number), not words)
        for number, tier in enumerate(spoken)
        for start, end, text in tier.entries
        if text.lower() not in _ALIGNERS_SILENCE
    ]


def _table_entries(path: str | Path, encoding: str | None) -> list[Entry]:
    if (entries := read_whisper_table(path, encoding)) is not None:
        check_pace(path, entries)
        return entries
    columns = {
        "word": ("words", "token", "text", "label", "transcript"),
        "start": (*START, "time"),
        "end": END,
        "duration": DURATION,
        "speaker": ("speaker id", "spk", "talker", "channel"),
    }
    entries = []
    for row in read_table(path, columns, ["word", "start"], encoding, ("start", "end", "word")):
        start, end = row.time("start"), row.time("end")
        if start is not None and end is None and row.has("duration"):
            duration = row.time("duration")
            end = None if duration is None else round(start + duration, 9)
        if start is not None and end is not None and end < start:
            raise row.error(f"ends at {end:g} s, before it starts at {start:g} s")
        if re.search(r"\n.*\d[\t,;|]\d", row.text("word")):
            raise row.error("a quotation mark joins it to the next row; quote the whole cell")
        entries.append(Entry(row.text("word"), start, end, term_of(row.text("speaker"))))
    heading = re.search(r'(?im)(^|[\t,;|])"?word"?([\t,;|]|$)', read_text(path, encoding)[:200])
    check_pace(path, entries, of_words=bool(heading))
    return entries


def _subtitle_entries(path: str | Path, encoding: str | None) -> list[Entry]:
    entries = []
    for said in said_in(read_subtitles(path, encoding).cues):
        for part in said.words or [said]:
            text = html.unescape(part.text.replace(UNSAID, ""))
            if text.strip():  # a timed part is whole words, whatever spaces it has
                entries.append(part._replace(text=text.strip() if said.words else text))
    return entries
