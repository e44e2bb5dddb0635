"""Manifests: lists of recordings as JSON Lines, a table or plain paths, and of any length.

A fault in one row makes that row's recording unusable. A fault in the file as a whole is found
when it is opened.
"""

# pathlib would rewrite "./a.wav", and is slow over a million rows.
# ruff: noqa: PTH110, PTH111, PTH117, PTH118, PTH120

import json
import math
import os
import re
import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Set
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats import tables
from laughtorch.formats.numbers import MISSING
from laughtorch.formats.tables import Layout, Row
from laughtorch.io.audio.reader import AudioReader
from laughtorch.io.media import Media
from laughtorch.recording import Recording
from laughtorch.timeline import Interval, Seconds, to_samples

PART = 10_000  # rows in memory at once
SAMPLE = 1_000  # rows that show where relative paths start from, and how large the job is
LONGEST_OFFSET = 1e7  # seconds
SLACK: Seconds = 0.1  # between times that should agree
COLUMNS = {
    "audio_filepath": ("path", "audio path", "file path", "audio file", "wav", *tables.AUDIO_FILE),
    "offset": (),
    "duration": ("dur",),
    "start": ("start time", "begin", "begin time", "onset", "segment start", "start offset"),
    "end": ("end time", "stop", "stop time", "segment end", "end offset"),
    "onset": (),
    "channel_selector": (),
    # These two are not read, but the user may think that they are.
    "counted": ("start sample", "start frame", "sample offset", "frame offset", "offset samples"),
    "channel": (),
}
_DOCUMENT = re.compile(r'\[\s*([{"]|$)|\{$')  # how JSON that is not in lines begins


class Listed(NamedTuple):
    """One row of a manifest."""

    recording: Recording
    text: str  # the row as a JSON object, less the fields that results will take
    offset: Seconds = 0.0  # where in its file the recording begins


class _Record(NamedTuple):
    row: Row
    fields: Mapping[str, Any]  # as given
    text: str = ""  # its own line, if that is a JSON object


@contextmanager
def open_manifest(path: str, encoding: str | None, added: Set[str]) -> Iterator["Manifest"]:
    """Open the manifest at `path`, or stdin for "-". A pipe is copied, since it is read twice."""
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
    `first` has the first rows, and `notes` a line for each surprise in them.
    """

    def __init__(self, name: str, path: str, encoding: str | None, added: Set[str]) -> None:
        self.name, self.path, self.encoding, self.added = name, path, encoding, added
        self._layout = lru_cache(64)(
            lambda keys: Layout(name, *tables.match_header(list(keys), COLUMNS), keys)
        )
        self._duration = lru_cache(64)(lambda file: Media(file).duration)
        self.count = sum(1 for _ in self._rows()[0])
        if not self.count:
            raise InputError(f"{name}: lists no recordings")
        sample = list(islice(self._records(), SAMPLE))
        if not any(record.row.has("audio_filepath") for record in sample):
            raise sample[0].row.error(sample[0].row.fault or "has no `audio_filepath` or `path`")
        own = os.path.dirname(path) if path == name else ""  # a pipe has no folder
        names = [name for r in sample if (name := _file(r.row)) and not os.path.isabs(name)]
        found = (f for f in (own, "") if any(os.path.exists(os.path.join(f, n)) for n in names))
        self.folder = next(found, own)
        self.first = [self._listed({}, record) for record in sample]
        self.notes = list(dict.fromkeys(chain(*map(self._notes, sample))))

    def parts(self) -> Iterator[list[Listed]]:
        """Yield the rows in order, `PART` at a time."""
        records = self._records()
        while part := list(map(partial(self._listed, {}), islice(records, PART))):
            yield part

    def _listed(self, readers: dict[int, AudioReader], record: _Record) -> Listed:
        row, fields, text = record
        if not text or not self.added.isdisjoint(fields):
            kept = {key: value for key, value in fields.items() if key not in self.added}
            text = json.dumps(kept, ensure_ascii=bool(text))
        try:
            if row.fault or not (name := _file(row)):
                raise row.error(row.fault or "names no file in `audio_filepath` or `path`")
            media, problems = Media(os.path.join(self.folder, name)), list[str]()
            excerpt, channels = _excerpt(row, partial(self._duration, media.name)), _channels(row)
        except InputError as error:
            return Listed(Recording.unusable(row.place, str(error)), text)
        recording = media.recording(size=media.size)
        if excerpt:
            size = min(media.size, 2 * to_samples(min(excerpt[1] - excerpt[0], LONGEST_OFFSET)))
            blocks = partial(_excerpt_blocks, readers, media, *excerpt, problems)
            recording = Recording(media.name, blocks, problems=problems, size=size or 1)
        if channels is not None:
            selected = partial(_selected, recording, channels)
            recording = replace(recording, blocks=selected, media=None)
        return Listed(recording, text, excerpt[0] if excerpt else 0.0)

    def _notes(self, record: _Record) -> Iterator[str]:
        for key in sorted(self.added & record.fields.keys()):
            yield f"{self.name}: `{key}` is a name for results, so the rows' own is left out"
        if record.row.text("channel").isdecimal() and not record.row.has("channel_selector"):
            yield f"{self.name}: all channels are heard; to choose one, give `channel_selector`"

    def _records(self) -> Iterator[_Record]:
        rows, is_json = self._rows()
        if is_json:
            yield from map(self._json_record, rows)
        # A table shows its decimal mark in its cells, so those of many rows go together.
        while part := list(islice(rows, SAMPLE)):
            table = replace(part[0].table, cells=[row.cells for row in part])
            for row in part:
                pairs = zip(table.headings, chain(row.given, repeat("")), strict=False)
                yield _Record(
                    replace(row, table=table), {k: cell for k, cell in pairs if k or cell}
                )

    def _json_record(self, row: Row) -> _Record:
        (line,) = row.cells
        try:
            fields = json.loads(line)
            fault = "" if isinstance(fields, dict) else "not a JSON object"
        except (ValueError, RecursionError) as error:
            fault = f"not valid JSON: {getattr(error, 'msg', 'too large or deep')}"
        if fault:
            return _Record(Row(self._layout(()), [], row.line, fault), {"row": line})
        table, values = self._layout(tuple(fields)), list(fields.values())
        cells = [""] * len(values)
        for name, column in table.index.items():
            if name == "audio_filepath" and isinstance(values[column], list | dict):
                fault = f"`{table.headings[column]}` is not the name of one file"
            elif values[column] is not None:
                cells[column] = str(values[column])
        return _Record(Row(table, cells, row.line, fault), fields, line)

    def _rows(self) -> tuple[Iterator[Row], bool]:
        """Return the rows, and whether each is a line of JSON in its one cell."""
        with closing(self._lines()) as lines:
            opening = [line.rstrip("\n") for line in islice(lines, tables.HEADER_WITHIN)]
        first, suffix = (
            next(filter(None, map(str.strip, opening)), ""),
            Path(self.name).suffix.lower(),
        )
        filled = ((n, line) for n, line in enumerate(map(str.strip, self._lines()), 1) if line)
        paths = self._layout(("path",))
        if _DOCUMENT.match(first):
            raise InputError(f"{self.name}: one JSON document; write an object on each line")
        if suffix in (".json", ".jsonl") or re.match(r'\{\s*"', first):
            return (Row(paths, [line], n) for n, line in filled if line[0] != "#"), True
        if not (is_table := suffix in (".csv", ".tsv")):  # then no title stands above a header
            plain = (n for n, line in enumerate(opening, 1) if line.strip() and line[0] != "#")
            opening = opening[: next(plain, None)]
        if table := tables.find_layout(self.name, opening, COLUMNS, ["audio_filepath"]):
            if len(named := [*filter(None, table.headings)]) > len(set(named)):
                raise InputError(f"{self.name}: line {table.above}: two columns have one heading")
            # Corpora's tab-separated tables quote nothing, though a sentence may open with a quote.
            split = partial(tables.split_line, separator="\t") if table.separator == "\t" else None
            return tables.rows_below(table, self._lines(), split), False
        if is_table and any(len(tables.split_line(first, mark)) > 1 for mark in ",;\t"):
            raise InputError(f"{self.name}: found no header with a column `path`")
        listed = (
            (n, [re.sub(r'^"(.*)"$', r"\1", line)])
            for n, line in filled
            if not line.startswith(("# ", "#EXT"))
        )
        return (Row(paths, cells, n, given=cells) for n, cells in listed), False

    def _lines(self) -> Generator[str, None, None]:
        return tables.read_lines(self.path, self.encoding, self.name)


def _excerpt_blocks(
    readers: dict[int, AudioReader], media: Media, start: Seconds, end: Seconds, problems: list[str]
) -> Iterator[np.ndarray]:
    """Yield an excerpt of `media`. `readers` keeps each thread's latest reader, for reuse."""
    thread = get_ident()  # another may read ahead for it, and finish this
    reader, first = readers.pop(thread, None), to_samples(start)
    if not (reader and reader.decoding.source == media.source):
        reader = media.reader()
    yield from reader.read(first, first + to_samples(min(end - start, 1e9)), problems.append)
    readers[thread] = reader
    if start and reader.end <= first:
        raise InputError(f"{media.name}: ends before the offset of {start:g} s")


def _file(row: Row) -> str:
    name = os.path.expanduser(row.text("audio_filepath"))
    return name if "\\" not in name or os.path.exists(name) else name.replace("\\", "/")


def _excerpt(row: Row, duration_of_file: Callable[[], Seconds]) -> Interval | None:
    """Return the part of its file that `row` names. As in NeMo, a duration of 0 is the rest."""
    offset, start, end, duration = map(row.time, ("offset", "start", "end", "duration"))
    if offset is None and start is None and row.text("counted").strip("0."):
        raise row.error("its start counts samples or frames; give `offset` in seconds")
    if row.has("onset") and end is None:  # beside an onset, an offset is an end
        offset, end = None, offset
    first = offset if offset is not None else start or 0.0
    if not 0 <= first <= LONGEST_OFFSET or (duration or 0) < 0:
        name = "duration" if (duration or 0) < 0 else "start" if offset is None else "offset"
        raise row.error(f"{name} {row.text(name)!r} is not a time in a recording")
    if offset is not None and (start is not None or duration):  # then the other times are remarks
        length = duration or math.inf
        return (offset, offset + length) if offset or duration else None
    length = (duration or math.inf) if end is None else end - first
    if length <= 0 or (duration and abs(duration - length) > SLACK):
        raise row.error("its start, end and duration do not agree")
    # A clip that is cut already often comes with its times in the recording that it was cut from.
    unknown = row.text("offset").lower() == "nan" or (row.has("start") and end is not None)
    lost = unknown and offset is None and start is None and length < math.inf
    if (start or lost) and abs(duration_of_file() - length) <= SLACK:
        return None
    if lost:
        raise row.error("has no start or offset, so its part of the file is unknown")
    return (first, first + length) if first or length < math.inf else None


def _channels(row: Row) -> list[int] | None:
    """Return the channels that NeMo's `channel_selector` lists, none for their average, or None."""
    if (text := row.text("channel_selector")).lower() in MISSING:
        return None
    if not re.fullmatch(r"average|\d{1,4}(\.0)?|\[\d{1,4}(, ?\d{1,4})*\]", text):
        raise row.error(f"channel_selector {text[:40]!r} is not a channel, a list or average")
    return [int(number) for number in re.findall(r"(?<![.\d])\d+", text)]


def _selected(recording: Recording, channels: list[int]) -> Iterator[np.ndarray]:
    """Yield the blocks of these `channels` of `recording`, or without any of their average."""
    for block in recording.blocks():
        if max(channels, default=0) >= len(block):
            raise InputError(f"{recording.name}: has no channel {max(channels)}; they count from 0")
        yield block[channels] if channels else block.mean(axis=0, keepdims=True)
