"""Whisper's TSV and whisper.cpp's CSV: tables in milliseconds that do not say so."""

import re
from collections.abc import Callable
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.numbers import optional_time
from laughtorch.formats.subtitles import Cue
from laughtorch.formats.tables import HEADER_WITHIN, find_layout, rows_below
from laughtorch.transcripts.cues import UNSPACED

RowOf = Callable[[Cue], str]  # writes a cue as a line of its file

_HEADERS = (["start", "end", "text"], ["start", "end", "speaker", "text"])
_QUOTED = re.compile(r'"((?:[^"\\]|""|\\.)*)"')
_OPENING = re.compile(f'"[ {UNSPACED}]')


def read_whisper_table(path: str | Path, lines: list[str]) -> tuple[list[Cue], RowOf] | None:
    """Read the `lines` of the file `path`, or return None if neither tool could have written them.

    Whisper quotes nothing, so a quotation mark in its text opens no cell. whisper.cpp quotes
    every text, with the space before it. Both write whole numbers; other times are seconds.
    """
    table = find_layout(
        path, lines[: HEADER_WITHIN + 1], dict.fromkeys(_HEADERS[0], ()), _HEADERS[0]
    )
    header = [heading.lower() for heading in table.headings if heading] if table else []
    if not table or header not in _HEADERS or (mark := table.separator) not in "\t,":
        return None

    def split(line: str) -> list[str]:
        cells = line.split(mark, len(header) - 1) if line.strip('\t," ') else []
        return cells + [""] * (len(header) - len(cells))

    found = rows_below(table, lines, split)
    rows = {row.line: row.cells for row in found if row.text("start").strip('"').lower() != "start"}
    times = " ".join(cell for row in rows.values() for cell in row[:2])
    unit = 1 if re.search(r"\d[.,:]\d|\d ?[hms]", times) else 1000
    if mark == ",":
        texts = [row[-1] for row in rows.values()]
        quoted = all(text[:1] == '"' for text in texts) and any(map(_OPENING.match, texts))
        if unit == 1 or not quoted:
            return None
    grouped = [cell for cell in times.split() if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]
    others = set(times.split()) - set(grouped)
    if grouped and others and all(map(str.isdecimal, others)):
        advice = "drop the thousands separators, or give every time decimals"
        raise InputError(f"{path}: {grouped[0]} may be seconds or milliseconds; {advice}")
    cues = []
    for number, (*cells, text) in rows.items():
        try:
            start, end = (optional_time(cell.strip('"')) / unit for cell in cells[:2])
        except ValueError as error:
            raise InputError(f"{path}: line {number}: {error}") from error
        # Doubled quotation marks in a TSV show that a spreadsheet has saved it again.
        if (inner := _QUOTED.fullmatch(text)) and (mark == "," or '""' in text):
            text = re.sub(r'["\\]"', '"', inner[1])
        cues.append(Cue(text, start, end, "".join(cells[2:]), is_phrase=True, line=number))

    def row_of(cue: Cue) -> str:
        times = (f"{round(round(time, 3) * unit, 3):.12g}" for time in (cue.start, cue.end))
        text = '" ' + cue.text.replace('"', '""') + '"' if mark == "," else cue.text
        return mark.join([*times, *[""] * (len(header) - 3), text])

    return cues, row_of
