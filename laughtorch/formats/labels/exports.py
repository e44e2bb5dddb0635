"""What Label Studio and ELAN export, as records with a table's headings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from laughtorch.errors import InputError
from laughtorch.formats.numbers import parse_time
from laughtorch.io.source import MEDIA_SUFFIXES

Record = dict[str, Any]

# Label Studio puts its own folders and a random prefix before the name of a file.
_STUDIO_PREFIX = re.compile(r"^(/data/)?upload/(\d+/)?([0-9a-f]+-)?|^.*\?d=|^\w+://.*/")
_ELAN_TIME = re.compile(r"\d+(\.\d+)?|\d+:\d\d:\d\d\.\d+")


def label_studio_records(path: str | Path, tasks: list[Any]) -> list[Record] | None:
    """Flatten the `tasks` of a JSON or JSON-MIN export; None if they are neither."""
    if not any(isinstance(task, dict) and any(_versions(task)) for task in tasks):
        return None
    by_file: dict[str, list[list[Record]]] = {}
    for task in tasks:
        fields = task.get("data", task)
        address = next((fields[key] for key in ("audio", "video", "url") if key in fields), "")
        by_file.setdefault(_STUDIO_PREFIX.sub("", unquote(address)), []).extend(_versions(task))
    records = []
    for file, versions in by_file.items():
        if any(other != versions[0] for other in versions):
            raise InputError(f"{path}: has several annotations of {file}; export just one of each")
        for spans in versions[:1]:  # a task that nobody has done says nothing of its recording
            records += [{"file": file} | span for span in [*spans, {}]]
    return records


def _versions(task: Record) -> Iterator[list[Record]]:
    """Yield the labelled spans of each annotation of a `task` that was not cancelled."""
    if "data" in task and "annotations" in task:
        done = (own for own in task["annotations"] if not own.get("was_cancelled"))
        lists = [[result.get("value") for result in own["result"]] for own in done]
    else:
        lists = [[item for value in task.values() if isinstance(value, list) for item in value]]
    for values in lists:
        timed = (v for v in values if isinstance(v, dict) and {"start", "end", "labels"} <= set(v))
        yield [
            {"start": value["start"], "end": value["end"], "label": label}
            for value in timed
            for label in value["labels"]
        ]


def elan_records(path: str | Path, text: str) -> dict[int, Record] | None:
    """Read the `text` of a tab-delimited export by line number; None if it is not one.

    A line has the tier, the participant, the start, end and duration in each form that the user
    ticked, and the annotation.
    """
    rows = {n: line.split("\t") for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    widths = {len(cells) for cells in rows.values()}
    if len(widths) != 1 or (count := widths.pop() - 3) < 2:
        return None
    for cells in rows.values():
        timed = [bool(_ELAN_TIME.fullmatch(cell)) for cell in cells[:-1]]
        if any(timed[:2]) or not all(timed[2:]) or Path(cells[0]).suffix.lower() in MEDIA_SUFFIXES:
            return None
    records = {}
    for number, cells in rows.items():
        times = [int(t) / 1000 if t.isdecimal() else parse_time(t) for t in cells[2:-1]]
        start = times[0]
        forms = next((n for n, time in enumerate(times) if abs(time - start) > 0.0005), 0)
        # Without a clock time or a duration, it could be any table that lacks its header.
        sure = ":" in cells[2] or (count == 3 * forms and not "".join(cells[2:-1]).isdecimal())
        if count not in (2 * forms, 3 * forms) or not sure:
            cause = "name its columns in a first line, or if it is from ELAN give the .eaf file"
            raise InputError(f"{path}: line {number}: {cause}")
        tier, end, label = cells[0], times[forms], cells[-1]
        records[number] = {"tier": tier, "start": start, "end": end, "label": label}
    return records
