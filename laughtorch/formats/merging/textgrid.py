"""Replacing, removing and adding tiers in the text of a Praat TextGrid."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from laughtorch.errors import InputError
from laughtorch.formats.detections import Intervals
from laughtorch.formats.labels.tiers import read_textgrid
from laughtorch.formats.merging.splicing import Edit, spliced, utf16_of

# To Praat a file is its quoted texts and its numbers. Other words are remarks, as is all after "!".
_WORD = re.compile(r'("[^"]*(?:""[^"]*)*"|[-+\d]\S*)|![^\r\n]*|\S+')
_ITEM = re.compile(r"item *\[(\d+)\]")
# The forms that do not keep a tier in one piece of text, and Praat's commands for them.
_OTHER_FORMS = {
    b"ooBinaryFile": "Save as binary file",
    b'"Praat chronological': "Save as chronological text file",
}


class TextGridFile:
    """The `tiers` of the file at `path`. The user has added boundaries to those `built_on`."""

    origin = 0  # milliseconds of the recording that the file cannot hold

    def __init__(self, path: Path, medium: str) -> None:
        self.path, self.tiers, content = path, read_textgrid(path), path.read_bytes()
        head = content[:80].replace(b"\0", b"")
        self.command = next((_OTHER_FORMS[mark] for mark in _OTHER_FORMS if mark in head), None)
        if self.command:
            with TemporaryDirectory() as folder:
                _convert(path, "Save as text file", copy := Path(folder, "grid"))
                content = copy.read_bytes()
        is_utf8 = content.decode(errors="ignore").encode() == content
        self.codec = utf16_of(content) or ("utf-8" if is_utf8 else "latin-1")  # as Praat takes it
        self.built_on: set[int] = set()
        try:
            self.text = content.decode(self.codec)
            words = [word for word in _WORD.finditer(self.text) if word[1]]
            at = 1 + next(n for n, word in enumerate(words) if word[1].startswith('"TextGrid'))
            self.start, self.end, self.size = words[at : at + 3]
            self.extent = float(self.start[1]), float(self.end[1])
            self.edges, at = [self.size.end()], at + 3  # each tier's text lies between two
            self.item = _ITEM.search(self.text, self.size.end(), words[at].start())
            for number in range(len(self.tiers)):
                width = 3 if "Interval" in words[at][1] else 2
                first, at = at + 5, at + 5 + width * int(words[at + 4][1])
                labels = [word[1] for word in words[first + width - 1 : at : width]]
                if ('""', '""') in pairwise(labels):
                    self.built_on.add(number)
                self.edges.append(self._line_end(words[at - 1].end()))
        except (IndexError, StopIteration, ValueError) as error:
            raise InputError(f"{path}: is laid out unusually; save it again in Praat") from error
        opening = self.item.start() if self.item else self.edges[0]
        self.edges[0] = max(self._line_end(self.edges[0]), len(self.text[:opening].rstrip()))

    def save(self, path: Path, old: Mapping[str, int], new: Mapping[str, Intervals]) -> None:
        """Save at `path` with the `new` tiers, and without those whose numbers are in `old`."""
        first, last = self.extent
        times = [time for spans in new.values() for span in spans for time in span[:2]]
        # The grid grows to hold our intervals. The other tiers keep their own extents.
        first = min([first, *(time / 1000 for time in times if time < round(first * 1000))])
        last = max([last, *(time / 1000 for time in times if time > round(last * 1000))])
        edits: list[Edit] = []
        count = 0
        for number, (start, end) in enumerate(pairwise(self.edges)):
            name = self.tiers[number].name
            if old.get(name) == number and name not in new:
                edits.append((start, end, ""))
                continue
            count += 1
            if old.get(name) == number:
                edits.append((start, end, self._tier(count, name, new[name], first, last)))
            elif self.item and (item := _ITEM.search(self.text, start, end)):
                edits.append((*item.span(1), str(count)))
        for name in (name for name in new if name not in old):
            count += 1
            added = self._tier(count, name, new[name], first, last)
            edits.append((self.edges[-1], self.edges[-1], added))
        for word, value in ((self.start, first), (self.end, last), (self.size, count)):
            if float(word[1]) != value:
                edits.append((*word.span(), _number(value)))
        try:
            path.write_bytes(spliced(self.text, edits).encode(self.codec))
        except UnicodeError as error:
            cause = "its encoding cannot hold the tiers' names; save it as UTF-8"
            raise InputError(f"{self.path}: {cause}") from error
        if self.command:
            _convert(path, self.command, path)

    def _line_end(self, at: int) -> int:
        """The place after the spaces and any remark that follow the place `at`."""
        rest = re.compile(r"[ \t]*(![^\r\n]*)?").match(self.text, at)
        return rest.end() if rest else at

    def _tier(self, number: int, name: str, spans: Intervals, first: float, last: float) -> str:
        """The text of a tier from `first` to `last` seconds, in the file's long or short form."""
        intervals = list(_with_gaps(spans, first, last))
        lines = [(1, f"item [{number}]:", ""), (2, "class = ", '"IntervalTier"')]
        lines += [(2, "name = ", _quoted(name))]
        lines += [(2, "xmin = ", _number(first)), (2, "xmax = ", _number(last))]
        lines += [(2, "intervals: size = ", str(len(intervals)))]
        for index, (start, end, label) in enumerate(intervals, 1):
            lines += [(2, f"intervals [{index}]:", ""), (3, "xmin = ", _number(start))]
            lines += [(3, "xmax = ", _number(end)), (3, "text = ", _quoted(label))]
        if not self.item:
            return "".join(f"\n{value}" for *_, value in lines if value)
        return "".join(f"\n{'    ' * n}{key}{value}{' ' * bool(value)}" for n, key, value in lines)


def _with_gaps(spans: Intervals, first: float, last: float) -> Iterator[tuple[float, float, str]]:
    """Intervals in seconds that fill `first` to `last`, to which `spans` fit but for rounding."""
    at = first
    for start, end, label in spans:
        if start / 1000 > at:
            yield at, (at := start / 1000), ""
        yield at, (at := min(end / 1000, last)), label
    if at < last:
        yield at, last, ""


def _number(value: float) -> str:
    return str(int(value)) if value == math.floor(value) else repr(value)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _convert(source: Path, command: str, target: Path) -> None:
    import parselmouth

    grid = parselmouth.read(str(source.absolute()))
    parselmouth.praat.call(grid, command, str(target.absolute()))
