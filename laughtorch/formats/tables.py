"""The one reader of users' text and tables, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
import os
import re
import stat
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.numbers import (
    MISSING,
    decimal_marks,
    looks_like_time,
    parse_number,
    parse_time,
)
from laughtorch.timeline import Seconds

MAX_BYTES = 512 << 20
MAX_LINE = 16 << 20  # characters, in a file that is read line by line
HEADER_WITHIN = 50  # lines of title and notes that may stand above a header
SEPARATORS = ("\t", ";", ",", "|", " ")
CLOCK = 0.0  # the unit under a heading such as mm:ss, where 1.30 could mean several things
TIMES = ("start", "end", "offset", "duration", "time")  # these show a table's decimal mark

START = ("start", "start time", "begin", "begin time", "onset", "from", "tmin", "xmin", "in")
END = ("end", "end time", "stop", "stop time", "offset", "to", "tmax", "xmax", "out", "finish")
FILE = ("file", "path", "filename", "file path", "audio", "audio filepath", "recording", "clip")
AUDIO_FILE = (*FILE, "audio file", "audio path", "wav", "wav file")
LABEL = ("class", "event label", "event", "annotation", "category", "type", "tag", "labels")
DURATION = ("duration", "dur", "length")

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_UNIT = re.compile(
    r"(?<=[^a-z])(?:in[ _])?(?:(?P<milli>ms|msec|millis|milliseconds)|(?P<minutes>min|minutes)"
    r"|s|secs?|seconds|(?P<clock>(?:h+:)?m+:)?ss(?:[.,]\w+)?)[\])]?$"
)
# By the first two bytes.
_NOT_TEXT = dict.fromkeys([b"\x1f\x8b", b"BZ", b"\xfd7", b"(\xb5"], "is compressed; unpack it")
_NOT_TEXT |= dict.fromkeys([b"PK", b"\xd0\xcf"], "is a workbook or an archive; save it as CSV")
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)


class OtherKindOfFile(InputError):
    """The file is not of the kind that was asked for, as opposed to one with a mistake in it."""


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """Read `path` in `encoding` or UTF-8, with newlines as \\n and no byte-order mark."""
    check_size(path)
    with _decoding(path, path, encoding):
        return _plain(Path(path).read_text(encoding or "utf-8"))


def read_lines(path: str | Path, encoding: str | None, name: str) -> Generator[str, None, None]:
    """As `read_text`, a line at a time and of any number. Messages call the file `name`."""
    with _decoding(path, name, encoding), Path(path).open(encoding=encoding or "utf-8") as file:
        while line := _plain(file.readline(MAX_LINE)):
            if len(line) >= MAX_LINE - 1:
                raise InputError(f"{name}: has a line over the limit of {MAX_LINE >> 20} MiB")
            yield line


def _plain(text: str) -> str:
    if "\0" in text:
        raise UnicodeError
    return text.lstrip("\ufeff")


@contextmanager
def _decoding(path: str | Path, name: str | Path, encoding: str | None) -> Iterator[None]:
    advice = "give its encoding, such as utf-16 or cp1252, with `encoding=`"
    try:
        yield
    except UnicodeError as error:
        with Path(path).open("rb") as file:
            if other := _NOT_TEXT.get(file.read(2)):
                raise InputError(f"{name}: {other}") from error
        raise InputError(f"{name}: not {encoding or 'UTF-8'} text; {advice}") from error
    except LookupError as error:
        raise InputError(f"{encoding}: not the name of a text encoding") from error
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from error


def check_size(path: str | Path) -> None:
    """Refuse a text file at `path` that is absent, over `MAX_BYTES`, or a pipe or a device."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if status.st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the {MAX_BYTES >> 20} MiB limit for a text file")
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise InputError(f"{path}: is a pipe or a device; save its text in a file, and give that")


class _Copy(type(Path())):  # type: ignore[misc]
    """A temporary file that messages call by the name of its `pipe`."""

    def __format__(self, spec: str) -> str:
        return getattr(self, "pipe", str(self))


def rereadable(path: Path) -> Path:
    """Return `path`, or a copy if it is a pipe, which would be empty when it is read again."""
    if not path.is_fifo():
        return path
    folder = TemporaryDirectory()
    copy = _Copy(folder.name, path.name)
    copy.pipe = str(path)
    weakref.finalize(copy, folder.cleanup)
    with path.open("rb") as pipe:
        copy.write_bytes(pipe.read(MAX_BYTES + 1))
    return copy


def read_json(path: str | Path, encoding: str | None = None) -> Any:
    """Read the JSON value in the file at `path`, whose text has this `encoding`."""
    try:
        return json.loads(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise InputError(f"{path}: JSON nested too deeply") from error


def json_text(value: object) -> str:
    """Encode `value` as the content of a JSON file, for people to read too."""
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


@dataclass
class Layout:
    """Where a table's columns are."""

    path: str | Path
    index: dict[str, int]
    scale: dict[str, float]  # seconds in a column's unit
    headings: Sequence[str] = ()  # as written
    noun: str = "line"  # what messages call a row
    separator: str = ""
    above: int = 0  # the lines before its first row
    cells: list[list[str]] = field(default_factory=list)  # of the rows that show its decimal mark

    @cached_property
    def marks(self) -> frozenset[str]:
        columns = [self.index[name] for name in TIMES if name in self.index]
        return decimal_marks(row[i] for row in self.cells for i in columns if i < len(row))


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. Its methods take a column's `name`; an absent column reads as empty."""

    table: Layout
    cells: list[str]
    line: int
    fault: str = ""  # why it cannot be used, if it cannot
    given: Sequence[str] = ()  # its cells with any spaces after them

    @property
    def place(self) -> str:
        return f"{self.table.path}: {self.table.noun} {self.line}"

    def has(self, name: str) -> bool:
        """Whether the table has this column."""
        return name in self.table.index

    def text(self, name: str) -> str:
        """Return the cell, without the apostrophe that `csv_text` puts before a formula."""
        column = self.table.index.get(name, len(self.cells))
        text = self.cells[column] if column < len(self.cells) else ""
        return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text

    def path(self, name: str) -> Path:
        """Return the file that a cell names, from the table's folder; either slash will do."""
        path = Path(self.table.path).parent / self.text(name).replace("\\", "/")
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on too long a name
            raise self.error(f"no such file: {self.text(name)!r}")
        return path

    def time(self, name: str) -> Seconds | None:
        """Return the cell in seconds, or None if it is empty."""
        if (text := self.text(name)).lower() in MISSING:
            return None
        if self.table.scale[name] == CLOCK and ":" not in text and text.strip("0.,"):
            raise self.error(f"{name} {text[:40]!r} lacks the colon that its heading has")
        try:
            return parse_time(text, self.table.marks, self.table.scale[name])
        except ValueError as error:
            raise self.error(f"{name} {error}") from error

    def number(self, name: str) -> float | None:
        if (text := self.text(name)).lower() in MISSING:
            return None
        try:
            return parse_number(text)
        except ValueError as error:
            raise self.error(f"{name} {error}") from error

    def error(self, cause: str) -> InputError:
        """Make an error to raise, with the file and line before `cause`."""
        return InputError(f"{self.place}: {cause}")


def read_table(
    path: str | Path,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    encoding: str | None = None,
    unnamed: Sequence[str] | None = None,
) -> list[Row]:
    """Read the rows of the table at `path`, with any usual separator. Skip titles and comments.

    `columns` maps each name to other spellings of it, best first; case, spacing and a unit in a
    heading do not matter. The header is the first line that has every `required` column. A file
    without one has the columns `unnamed`, if given, of which the first two are times.
    """
    lines = read_text(path, encoding).split("\n")
    if not (table := find_layout(path, lines[: HEADER_WITHIN + 1], columns, required, unnamed)):
        if any(map(str.strip, lines)):
            raise OtherKindOfFile(f"{path}: found no header with the columns {', '.join(required)}")
        return []
    rows = []
    for row in rows_below(table, lines) if table.headings else _bare_rows(table, lines):
        if row.fault:
            raise row.error(row.fault)
        rows.append(row)
        table.cells.append(row.cells)
    return _less_total(rows) if table.headings else rows


def find_layout(
    path: str | Path,
    lines: Sequence[str],
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    unnamed: Sequence[str] | None = None,
) -> Layout | None:
    """Find the table in the first `lines` of a file, as `read_table` describes; None if none is."""
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        splits = [(separator, split_line(line, separator)) for separator in SEPARATORS]
        for separator, cells in sorted(splits[:-1], key=lambda s: -len(s[1])) + splits[-1:]:
            index, scale = match_header(cells, columns)
            # Split at spaces, a title may pass for a header, so half its words must be known.
            plausible = separator != " " or len(cells) == 1 or 2 * len(index) >= max(len(cells), 4)
            # Nor is a row of times one, even if its label is "start".
            timed = any(map(looks_like_time, cells[:2]))
            if plausible and not timed and all(name in index for name in required):
                units = split_line(lines[number], separator) if number < len(lines) else []
                if any(units) and all(map(_is_unit, filter(None, units))):
                    headings = [f"{cell} {unit}" for cell, unit in zip(cells, units, strict=False)]
                    scale, number = scale | match_header(headings, columns)[1], number + 1
                return Layout(path, index, scale, cells, separator=separator, above=number)
        for separator, cells in splits:
            if unnamed and len(cells) > 1 and all(map(looks_like_time, cells[:2])):
                above = [split_line(line, separator) for line in lines[: number - 1]]
                # What stands above may be headings in another order, or a row with a mistake.
                if separator != " " and any(
                    sum(map(bool, row)) > 1 and len(row) == len(cells) for row in above
                ):
                    cause = f"neither times nor a header with the columns {', '.join(required)}"
                    raise InputError(f"{path}: line {number - 1}: {cause}; correct that row")
                index = {name: column for column, name in enumerate(unnamed)}
                scale = dict.fromkeys(index, 1.0)
                return Layout(path, index, scale, separator=separator, above=number - 1)
    return None


def rows_below(
    table: Layout, lines: Iterable[str], split: Callable[[str], list[str]] | None = None
) -> Iterator[Row]:
    """Yield the rows under the header of `table`, given all the `lines` of its file.

    A quoted cell may span lines, unless a function is given to `split` each line by itself.
    """
    header, line, taken = table.headings, table.above, list[str]()

    def body() -> Iterator[str]:
        for text in islice(lines, table.above, None):
            taken.append(" ".join(text.split()) if table.separator == " " else text.rstrip("\n"))
            yield taken[-1] + "\n" * (split is None)

    parse = partial(csv.reader, delimiter=table.separator, skipinitialspace=True)
    try:
        for given in map(split, body()) if split else parse(body()):
            if taken[1:]:  # only a well-formed cell may do so: a stray mark would swallow rows
                next(parse(taken, strict=True))
            cells, first, line = [cell.strip() for cell in given], line + 1, line + len(taken)
            taken.clear()
            if "".join(cells).strip("-") and cells != header and not _is_comment(cells):
                fault = ""
                if any(cells[len(header) :]):
                    advice = f"quote any cell that holds {table.separator!r}"
                    fault = f"{len(cells)} cells under {len(header)} headings; {advice}"
                yield Row(table, cells, first, fault, given if given != cells else cells)
    except csv.Error as error:
        cause = "a quotation mark is never closed" if taken[1:] else error
        raise InputError(f"{table.path}: line {line + 1}: {cause}") from error


def rows_of(
    path: str | Path,
    records: Mapping[int, Mapping[str, object]],
    columns: Mapping[str, Sequence[str]],
    noun: str,
) -> list[Row]:
    """Turn numbered `records` from `path` into a table's rows, whose headings are their keys."""
    headings = list(dict.fromkeys(key for record in records.values() for key in record))
    table = Layout(path, *match_header(headings, columns), headings, noun)
    for record in records.values():
        table.cells.append(["" if (v := record.get(key)) is None else str(v) for key in headings])
    return [Row(table, cells, number) for cells, number in zip(table.cells, records, strict=True)]


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Encode `rows` as CSV. Text that a spreadsheet would run gets an apostrophe in front.

    Give numbers as numbers; None and NaN are written as empty cells, and a list with "; " in it.
    """
    text = io.StringIO()
    # The writer quotes a cell for the characters of its own line ending alone.
    writer = csv.writer(text, lineterminator="\r\n")
    for row in rows:
        writer.writerow([_cell(value) for value in row])
        text.seek(text.tell() - 2)
        text.write("\n")
    text.truncate()
    return text.getvalue()


def table_text(
    form: str, columns: Sequence[str], rows: Iterable[Sequence[Mapping[str, Any]]]
) -> Iterator[str]:
    """Encode the `columns` of groups of `rows` in the `form` csv or json. CSV comes as they do."""
    if form == "json":
        yield json_text([{name: row[name] for name in columns} for group in rows for row in group])
        return
    yield csv_text([columns])
    yield from (csv_text(map(itemgetter(*columns), group)) for group in rows)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(value)
    if isinstance(value, Path):
        value = str(value)
    if isinstance(value, str) and _FORMULA.match(value) and not re.fullmatch(r"-[\d.]+", value):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _is_unit(cell: str) -> bool:
    return bool(_UNIT.match(f" {cell.lower().lstrip('([')}", 1))


def split_line(line: str, separator: str) -> list[str]:
    """Split one `line` into cells, without their quotes and outer spaces."""
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:  # Audacity quotes nothing, so a label may open with a quotation mark
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def match_header(
    cells: list[str], columns: Mapping[str, Sequence[str]]
) -> tuple[dict[str, int], dict[str, float]]:
    """Return the place of each of `columns` among the headings `cells`, and its unit in seconds."""
    found: dict[str, tuple[int, float]] = {}
    for column, cell in enumerate(cells):
        found.setdefault(_key(cell), (column, 1.0))
    for column, cell in enumerate(cells):
        heading = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower()
        if unit := _UNIT.search(heading):
            seconds = 0.001 if unit["milli"] else 60.0 if unit["minutes"] else 1.0
            seconds = CLOCK if unit["clock"] else seconds
            found.setdefault(_key(heading[: unit.start()]), (column, seconds))
    index, scale = {}, {}
    for name, others in columns.items():
        keys = map(_key, (name, *others))
        if (key := next((key for key in keys if key in found), None)) is not None:
            index[name], scale[name] = found[key]
    return index, scale


def _less_total(rows: list[Row]) -> list[Row]:
    """Drop a last row "Total" whose start is absent or the column's sum: it is no spoken word."""
    if len(rows) < 2 or not _TOTAL.fullmatch(next(filter(None, rows[-1].cells))):
        return rows
    *above, last = rows
    if not looks_like_time(last.text("start")):
        return above
    summed = math.fsum(row.time("start") or 0.0 for row in above)
    return above if math.isclose(last.time("start") or 0.0, summed, abs_tol=0.01) else rows


def _is_comment(cells: list[str]) -> bool:
    """Whether a row of `cells` is a remark, and not data whose first cell is such as #1."""
    return cells[0].startswith("#") and (cells[0].startswith("# ") or not any(cells[1:]))


def _bare_rows(table: Layout, lines: list[str]) -> Iterator[Row]:
    last, first, separator = len(table.index) - 1, table.above + 1, table.separator
    for number, line in enumerate(lines[table.above :], first):
        cells = split_line(line, separator)
        # Audacity gives a label's frequency range on a second line, after a backslash.
        if not any(cells) or cells[0].startswith(("#", "\\")):
            continue
        rest = separator.join(filter(None, cells[last:]))
        row = Row(table, [*cells[:last], rest], number)
        if separator == "," and len(cells) > 3 and all(map(str.isdigit, cells[:4])):
            raise row.error("commas stand both in the times and between them; quote the times")
        if separator != " " and _needs_headings(list(filter(None, cells))):
            raise row.error("cannot tell what its columns are; name them in a first line")
        if number == first and line in ("0,1", "0,1,2") and "." in "".join(lines):
            raise row.error("may be column numbers, as pandas writes; name the columns instead")
        yield row


def _needs_headings(cells: list[str]) -> bool:
    """Whether a label has a flag after it, or three numbers before it but for a duration."""
    if len(cells) < 4 or not all(map(looks_like_time, cells[:3])):
        return "0" in cells[3:]
    start, end, third = map(parse_time, cells[:3])
    return not math.isclose(end - start, third, abs_tol=0.011)
