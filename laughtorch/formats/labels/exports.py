"""What Label Studio and ELAN export, as records with a table's headings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from laughtorch.errors import InputError
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.tables import OtherKindOfFile
from laughtorch.io.source import MEDIA_SUFFIXES

Record = dict[str, Any]

# Label Studio puts its own folders and a random prefix before the name of a file.
_STUDIO_PREFIX = re.compile(r"^(/data/)?upload/(\d+/)?([0-9a-f]+-)?|^.*\?d=|^\w+://[^?]*/|\?.*")
_TIME = r"(?:\d+(?:\.\d+)?|\d+:\d\d:\d\d\.\d+)"
_NAME = r"(?![\d .,:+-]+\t)[^\t]*"
_ELAN_LINE = re.compile(
    rf"(?P<tier>{_NAME})\t(?:(?P<speaker>{_NAME})\t)?(?P<times>(?:{_TIME}\t){{2,9}})"
    r"(?P<label>[^\t]*)(?:\t(?P<file>[^\t]*\.eaf)(?:\t[^\t]*)?)?"
)


def label_studio_records(path: str | Path, tasks: list[Any]) -> list[Record] | None:
    """Flatten the `tasks` of a JSON or JSON-MIN export; None if they are neither."""
    if not any(isinstance(task, dict) and any(_versions(task)) for task in tasks):
        return None
    by_file: dict[str, list[list[Record]]] = {}
    for task in tasks:
        texts = (text for text in task.get("data", task).values() if isinstance(text, str))
        names = (_STUDIO_PREFIX.sub("", unquote(text)) for text in texts)
        file = next((name for name in names if Path(name).suffix.lower() in MEDIA_SUFFIXES), "")
        by_file.setdefault(file, []).extend(_versions(task))
    records = []
    for file, versions in by_file.items():
        if any(other != versions[0] for other in versions):
            raise InputError(f"{path}: has several annotations of {file}; export just one of each")
        for spans in versions[:1]:  # a task that nobody has done says nothing of its recording
            records += [{"file": file} | span for span in spans + [{}] * bool(file)]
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

    A line has the tier, perhaps the participant, the start, end and duration in each form that the
    user ticked, the annotation, and perhaps the name and path of its ELAN file.
    """
    records: dict[int, Record] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip('"').startswith("#file:"):
            continue
        if not (found := _ELAN_LINE.fullmatch(line)):
            return None
        tier, cells = found["tier"], found["times"].split()
        if Path(tier).suffix.lower() in MEDIA_SUFFIXES:
            return None
        times = [int(cell) / 1000 if cell.isdecimal() else parse_time(cell) for cell in cells]
        forms = next((n for n, time in enumerate(times) if abs(time - times[0]) > 0.0005), 0)
        lasts = len(times) == 3 * forms and abs(times[forms] - times[0] - times[-1]) < 0.002
        # Without a clock time or a duration, it could be any table that lacks its header.
        clocked = ":" in cells[0] and len(times) == 2 * forms
        if not clocked and (not lasts or "".join(cells).isdecimal()):
            cause = "name its columns in a first line, or if it is from ELAN give the .eaf file"
            raise OtherKindOfFile(f"{path}: line {number}: {cause}")
        records[number] = {name: found[name] for name in ("file", "tier", "label", "speaker")}
        records[number] |= {"start": times[0], "end": times[forms]}
    return records
