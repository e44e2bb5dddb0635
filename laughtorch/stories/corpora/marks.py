"""The times at which stories start, from the chapter files that users train on."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.tables import START, Row, read_json, read_table, read_text
from laughtorch.timeline import Seconds

# A chapter's start in JSON, best first, with its units in a second. ffprobe's `start` counts ticks.
_KEYS = {"startTime": 1, "start_time": 1, "start_ms": 1000, "startTimeMs": 1000, "start": 1}

_CLOCK = r"\d+(?::\d+)+(?:[.,]\d+(?!\d|:\d))?"
_WITH_UNITS = r"(?:\d+(?:[.,]\d+)? ?(?:h|min|ms|m|seconds|secs?|s)(?![a-z]) ?)+"
_NUMBER = r"\d*\.\d+|\d+(?:,\d+(?![\d.,]))?"
_OPENING = re.compile(rf"(?:[^\w.-]|- )*({_CLOCK}|{_WITH_UNITS}|{_NUMBER})(?![\w/]|[-.]\d+[-.]\d)")
# Where a list's lines have their time. All must agree, since titles hold numbers and times too.
_LAYOUTS = (
    re.compile(rf"\W*(?:\d+[.)]?\s\W*)?({_CLOCK})"),  # after any bullet or number
    re.compile(rf".*?(?<![\d:])({_CLOCK})(?:\W+{_CLOCK})?\W*$"),  # after the title
    _OPENING,
)
_HEADING = re.compile(r"start|begin|onset|time|boundar|from|(?<![a-z])(ms|min|milli)", re.I)


def read_marks(path: Path, encoding: str | None = None) -> list[Seconds]:
    """Read the sorted start times of the stories in `path`, a text file in `encoding`.

    It holds JSON chapters, a table with a start column, or a time on each line, as for YouTube.
    """
    if path.suffix.lower() == ".json":
        document = read_json(path, encoding)
        try:
            items = document["chapters"] if isinstance(document, dict) else document
            # The Podcast Index's `toc: false` changes the picture or link within a chapter.
            shown = [i for i in items if not isinstance(i, dict) or i.get("toc") is not False]
            return sorted(map(_json_start, shown))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: not a list of chapters with start times") from error
    lines = enumerate(map(str.strip, read_text(path, encoding).split("\n")), 1)
    rows = {n: line for n, line in lines if line.strip('\t ,;"') and not line.startswith("#")}
    above = list(takewhile(lambda n: not any(at.match(rows[n]) for at in _LAYOUTS), rows))
    titles = " ".join(rows.pop(number) for number in above)
    one_clock = all(len(re.findall(_CLOCK, line)) == 1 for line in rows.values())
    if not rows or (_HEADING.search(titles) and not (one_clock and path.suffix.lower() == ".txt")):
        table = read_table(path, {"start": (*START, "time", "boundary")}, ["start"], encoding)
        return sorted(map(_start, table))
    return sorted(_listed_times(path, rows))


def _json_start(item: Any) -> Seconds:
    if not isinstance(item, dict):
        return parse_time(str(item))
    key = [key for key in _KEYS if key in item][0]
    return parse_time(str(item[key])) / (1000 if "gist" in item else _KEYS[key])  # AssemblyAI's


def _start(row: Row) -> Seconds:
    if (start := row.time("start")) is None:
        raise row.error("the story has no start")
    return start


def _listed_times(path: Path, rows: dict[int, str]) -> list[Seconds]:
    layout = max(_LAYOUTS, key=lambda layout: sum(bool(layout.match(r)) for r in rows.values()))
    found = {number: layout.match(line) for number, line in rows.items()}
    dotted = any("." in time[1] for time in found.values() if time)
    times = []
    for number, time in found.items():
        try:
            if not time:
                raise ValueError("has no time where the other lines have theirs")
            # Beside decimal points a comma separates, and is no decimal mark.
            times.append(parse_time(time[1].split(",")[0] if dotted else time[1]))
        except ValueError as error:
            raise InputError(f"{path}: line {number}: {error}") from error
    return times
