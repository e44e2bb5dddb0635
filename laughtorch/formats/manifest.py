"""Manifests: lists of recordings as JSON Lines, a table or plain paths, and of any length.

A fault in one row makes that row's recording unusable. A fault in the file as a whole is found
when it is opened.
"""

# pathlib would rewrite "./a.wav", and is slow over a million rows.
# ruff: noqa: PTH110, PTH111, PTH116, PTH117, PTH118, PTH120

import csv
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats import tables
from laughtorch.formats.tables import Row, TableLayout
from laughtorch.io.audio import open_recording
from laughtorch.io.audio.excerpts import Excerpts
from laughtorch.recording import Recording
from laughtorch.timeline import Interval, to_samples

PART = 10_000  # rows in memory at once
SAMPLE = 1_000  # rows that show where relative paths start from, and how large the job is
LONGEST_OFFSET = 1e7  # seconds
COLUMNS = {
    "audio_filepath": ("path", "audio path", "file path", "audio file", "wav", *tables.AUDIO_FILE),
    "offset": (),
    "duration": (),
    # These two are not read, but the user may think that they are.
    "start": ("start time", "begin", "begin time", "onset"),
    "onset": (),
}
_DOCUMENT = re.compile(r'\[\s*([{"]|$)|\{$')  # how JSON that is not in lines begins


class ManifestRow(NamedTuple):
    cells: Row
    fields: Mapping[str, Any]  # as given
    text: str = ""  # its own line, if that is a JSON object
    fault: str = ""


@contextmanager
def open_manifest(path: str, encoding: str | None, added: set[str]) -> Iterator["Manifest"]:
    """The `Manifest` at `path`, or on stdin for "-". A pipe is copied, since it is read twice."""
    with ExitStack() as stack:
        if path != "-" and not Path(path).is_fifo():
            yield Manifest(path, path, encoding, added)
            return
        copy = Path(stack.enter_context(TemporaryDirectory()), "manifest")
        source = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        with copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        yield Manifest("stdin" if path == "-" else path, str(copy), encoding, added)


class Manifest:
    """The `count` rows in the file at `path`, which messages call `name`.

    Results will go in the fields that are `added`, so the rows lose any of those names.
    `first` has the recordings of the first rows, and `notes` a line for each surprise in them.
    """

    def __init__(self, name: str, path: str, encoding: str | None, added: set[str]) -> None:
        self.name, self.path, self.encoding, self.added = name, path, encoding, added
        self.suffix = Path(name).suffix.lower()
        self._layout = lru_cache(64)(self._new_layout)
        self.count = sum(1 for _ in self._records()[1])
        if not self.count:
            raise InputError(f"{name}: lists no recordings")
        sample = list(islice(self._rows(), SAMPLE))
        if not any(row.cells.has("audio_filepath") for row in sample):
            raise sample[0].cells.error(sample[0].fault or "has no `audio_filepath` or `path`")
        own = os.path.dirname(path) if path == name else ""  # a pipe has no folder
        names = [name for name in map(_file, sample) if name and not os.path.isabs(name)]
        found = (f for f in (own, "") if any(os.path.exists(os.path.join(f, n)) for n in names))
        self.folder = next(found, own)
        self.first = list(map(partial(self._recording, Excerpts()), sample))
        self.notes = list(dict.fromkeys(chain(*map(self._notes, sample))))

    def parts(self) -> Iterator[list[Recording]]:
        """A recording for each row, in order, `PART` at a time."""
        rows = self._rows()
        while part := list(map(partial(self._recording, Excerpts()), islice(rows, PART))):
            yield part

    def _recording(self, excerpts: Excerpts, row: ManifestRow) -> Recording:
        text = row.text
        if not text or not self.added.isdisjoint(row.fields):
            kept = {key: value for key, value in row.fields.items() if key not in self.added}
            text = json.dumps(kept, ensure_ascii=bool(text))
        try:
            if row.fault or not (name := _file(row)):
                raise row.cells.error(row.fault or "names no file in `audio_filepath` or `path`")
            excerpt = _excerpt(row.cells)
        except InputError as error:
            return Recording.unusable(row.cells.place, str(error), row=text)
        path, size = os.path.join(self.folder, name), 0
        with suppress(OSError, ValueError):  # reading it will say what is wrong
            size = os.stat(path).st_size
        if excerpt is None:
            return open_recording(path, size=size, row=text)
        size = min(size, 2 * to_samples(min(excerpt[1] - excerpt[0], LONGEST_OFFSET)))
        return excerpts.open(path, excerpt, size=size, row=text)

    def _notes(self, row: ManifestRow) -> Iterator[str]:
        for key in sorted(self.added.intersection(row.fields)):
            yield f"{self.name}: `{key}` is a name for results, so the rows' own is left out"
        table = row.cells.table
        if "start" in table.index and "offset" not in table.index:
            advice = "for excerpts, give `offset` and `duration`"
            yield f"{self.name}: `{table.headings[table.index['start']]}` is not read; {advice}"

    def _rows(self) -> Iterator[ManifestRow]:
        headings, records = self._records()
        if headings is None:
            yield from (self._json_row(number, line) for number, (line,) in records)
            return
        # A table shows its decimal mark in its cells, so those of many rows go together.
        while part := list(islice(records, SAMPLE)):
            table = self._new_layout(tuple(headings))
            table.cells = [[cell.strip() for cell in cells] for _, cells in part]
            for (number, cells), stripped in zip(part, table.cells, strict=True):
                pairs = zip(headings, chain(cells, [""] * len(headings)), strict=False)
                fields = {heading: cell for heading, cell in pairs if heading or cell}
                fault = f"{len(cells)} cells under {len(headings)} headings; quote what is one cell"
                extra = any(stripped[len(headings) :])
                yield ManifestRow(
                    Row(table, stripped, number), fields, fault=fault if extra else ""
                )

    def _json_row(self, number: int, line: str) -> ManifestRow:
        try:
            fields = json.loads(line)
            fault = "" if isinstance(fields, dict) else "not a JSON object"
        except (ValueError, RecursionError) as error:
            fault = f"not valid JSON: {getattr(error, 'msg', 'too large or deep')}"
        if fault:
            return ManifestRow(Row(self._layout(()), [], number), {"row": line}, fault=fault)
        table, values = self._layout(tuple(fields)), list(fields.values())
        cells = [""] * len(values)
        for name, column in table.index.items():
            if name == "audio_filepath" and isinstance(values[column], list | dict):
                fault = f"`{table.headings[column]}` is not the name of one file"
            elif values[column] is not None:
                cells[column] = str(values[column])
        return ManifestRow(Row(table, cells, number), fields, line, fault)

    def _new_layout(self, headings: tuple[str, ...]) -> TableLayout:
        return TableLayout(self.name, *tables.match_header(list(headings), COLUMNS), headings)

    def _records(self) -> tuple[Sequence[str] | None, Iterator[tuple[int, list[str]]]]:
        """The headings, and each row's line number and cells. JSON has a line as its one cell."""
        with closing(self._lines()) as lines:
            opening = list(islice(lines, tables.HEADER_WITHIN))
        first = next(filter(None, map(str.strip, opening)), "")
        filled = ((n, line) for n, line in enumerate(map(str.strip, self._lines()), 1) if line)
        if _DOCUMENT.match(first):
            raise InputError(f"{self.name}: one JSON document; write an object on each line")
        if self.suffix in (".json", ".jsonl") or re.match(r'\{\s*"', first):
            return None, ((n, [line]) for n, line in filled if not line.startswith("#"))
        is_table = self.suffix in (".csv", ".tsv")
        for number, line in enumerate(opening, 1):
            splits = [(mark, tables.split_line(line, mark)) for mark in tables.SEPARATORS[:-1]]
            separator, cells = max(splits, key=lambda split: len(split[1]))
            if "audio_filepath" in tables.match_header(cells, COLUMNS)[0]:
                if len(named := [*filter(None, cells)]) > len(set(named)):
                    raise InputError(f"{self.name}: line {number}: two columns have one heading")
                return cells, self._cells(number, separator, cells)
            if line.strip() and not is_table and not line.startswith("#"):
                break
        if is_table and any(len(tables.split_line(first, mark)) > 1 for mark in ",;\t"):
            raise InputError(f"{self.name}: found no header with a column `path`")
        paths = ((n, line) for n, line in filled if not line.startswith(("# ", "#EXT")))
        return ["path"], ((n, [re.sub(r'^"(.*)"$', r"\1", line)]) for n, line in paths)

    def _cells(
        self, above: int, separator: str, header: list[str]
    ) -> Iterator[tuple[int, list[str]]]:
        """The rows below a table's `header`, which is on line `above`."""
        lines, number = islice(self._lines(), above, None), above + 1
        # Corpora's tab-separated tables quote nothing, though a sentence may open with a quotation.
        if by_line := separator == "\t":
            rows: Any = (tables.split_line(line.rstrip("\n"), separator) for line in lines)
        else:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in rows:
                if "".join(cells).strip("- ") and cells != header and not tables.is_comment(cells):
                    yield number, cells
                number = number + 1 if by_line else above + rows.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}: line {number}: {error}; check its quotes") from error

    def _lines(self) -> Generator[str, None, None]:
        return tables.read_lines(self.path, self.encoding, self.name)


def _file(row: ManifestRow) -> str:
    name = os.path.expanduser(row.cells.text("audio_filepath"))
    return name if "\\" not in name or os.path.exists(name) else name.replace("\\", "/")


def _excerpt(row: Row) -> Interval | None:
    """The part of its file that `row` stands for. As in NeMo, a duration of 0 is all the rest."""
    offset, duration = row.time("offset") or 0.0, row.time("duration") or math.inf
    if offset and row.has("onset"):
        raise row.error("an `offset` beside an `onset` is an end; give `offset` and `duration`")
    if not 0 <= offset <= LONGEST_OFFSET or duration < 0:
        name = "duration" if duration < 0 else "offset"
        raise row.error(f"{name} {row.text(name)!r} is not a time in a recording")
    return (offset, offset + duration) if offset or duration < math.inf else None
