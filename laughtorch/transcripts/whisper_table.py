"""Whisper's TSV and whisper.cpp's CSV: tables in milliseconds that do not say so."""

import re
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.numbers import optional_time
from laughtorch.formats.tables import read_text
from laughtorch.transcripts.entries import UNSPACED, Entry

_HEADER = re.compile(r"start([\t,])end\1(speaker\1)?text[\t,]*")
_QUOTED = re.compile(r'"((?:[^"\\]|""|\\.)*)"')
_OPENING = re.compile(f'"[ {UNSPACED}]')


def read_whisper_table(path: str | Path, encoding: str | None = None) -> list[Entry] | None:
    """The rows at `path`, in `encoding`, or None if neither tool could have written them.

    Whisper quotes nothing, so a quotation mark in its text opens no cell. whisper.cpp quotes
    every text, with the space before it. Both write whole numbers; other times are seconds.
    """
    header, rows = None, {}
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if found := _HEADER.fullmatch(re.sub('[" ]', "", line).lower()):
            header = found
        elif header and line.strip('\t," ') and not line.startswith("#"):
            width = 4 if header[2] else 3
            cells = line.split(header[1], width - 1)
            rows[number] = [cell.strip() for cell in cells] + [""] * (width - len(cells))
    if not header:
        return None
    times = " ".join(cell for row in rows.values() for cell in row[:2])
    unit = 1 if re.search(r"\d[.,:]\d|\d ?[hms]", times) else 1000
    if header[1] == ",":
        texts = [row[-1] for row in rows.values()]
        quoted = all(text[:1] == '"' for text in texts) and any(map(_OPENING.match, texts))
        if unit == 1 or not quoted:
            return None
    grouped = [cell for cell in times.split() if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]
    others = set(times.split()) - set(grouped)
    if grouped and others and all(map(str.isdecimal, others)):
        advice = "drop the thousands separators, or give every time decimals"
        raise InputError(f"{path}: {grouped[0]} may be seconds or milliseconds; {advice}")
    entries = []
    for number, (*cells, text) in rows.items():
        try:
            start, end = (t and t / unit for t in (optional_time(c.strip('"')) for c in cells[:2]))
        except ValueError as error:
            raise InputError(f"{path}: line {number}: {error}") from error
        # Doubled quotation marks in a TSV show that a spreadsheet has saved it again.
        if (inner := _QUOTED.fullmatch(text)) and (header[1] == "," or '""' in text):
            text = re.sub(r'["\\]"', '"', inner[1])
        entries.append(Entry(text, start, end, "".join(cells[2:]), is_phrase=True))
    return entries
