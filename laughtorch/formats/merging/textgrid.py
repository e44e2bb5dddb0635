"""Writing a Praat TextGrid, and changing tiers in the text of one, whose rest keeps its bytes."""

import codecs
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import SIGNED, Tier, read_textgrid

Edit = tuple[int, int, str]  # what takes the place of text[start:end]

# To Praat a file is its quoted texts and its numbers. Other words are remarks, as is all after "!".
_WORD = re.compile(r'("[^"]*(?:""[^"]*)*"|[-+\d]\S*)|![^\r\n]*|\S+')
_ITEM = re.compile(r"item *\[(\d+)\]")
# The forms that do not keep a tier in one piece of text, and Praat's commands for them.
_OTHER_FORMS = {
    b"ooBinaryFile": "Save as binary file",
    b'"Praat chronological': "Save as chronological text file",
}


def textgrid_text(tiers: Sequence[Tier], duration: float) -> str:
    """Encode `tiers` as a new TextGrid in Praat's long form, of at least this `duration`."""
    last = max(0.001, duration, *(tier.entries[-1][1] for tier in tiers if tier.entries))
    head = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0 \n'
    head += f"xmax = {_number(last)} \ntiers? <exists> \nsize = {len(tiers)} \nitem []: "
    return head + "".join(_tier_text(n, t, 0, last, True) for n, t in enumerate(tiers, 1)) + "\n"


class TextGridFile:
    """The `tiers` of the file at `path`. The user has added boundaries to those `built_on`."""

    origin = 0  # milliseconds of the recording that the file cannot hold

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.tiers, content = path, read_textgrid(path, encoding), path.read_bytes()
        head = content[:80].replace(b"\0", b"")
        self.command = next((_OTHER_FORMS[mark] for mark in _OTHER_FORMS if mark in head), None)
        if self.command:
            with TemporaryDirectory() as folder:
                _convert(path, "Save as text file", copy := Path(folder, "grid"))
                content = copy.read_bytes()
        is_utf8 = content.decode(errors="ignore").encode() == content
        # As Praat takes it. These codecs keep a byte-order mark in the text.
        utf16 = {codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF16_LE: "utf-16-le"}
        self.codec = utf16.get(content[:2], encoding or ("utf-8" if is_utf8 else "latin-1"))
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

    def save(self, path: Path, old: Mapping[str, int], new: Mapping[str, Tier]) -> None:
        """Save at `path` with the `new` tiers, and without those whose numbers are in `old`."""
        try:
            path.write_bytes(self.edited(old, new).encode(self.codec))
        except UnicodeError as error:
            cause = "its encoding cannot hold the tiers' names; save it as UTF-8"
            raise InputError(f"{self.path}: {cause}") from error
        if self.command:
            _convert(path, self.command, path)

    def edited(self, old: Mapping[str, int], new: Mapping[str, Tier]) -> str:
        """Return the text that `save` encodes."""
        first, last = self.extent
        times = [time for tier in new.values() for entry in tier.entries for time in entry[:2]]
        # The grid grows to hold our intervals. The other tiers keep their own extents.
        first = min([first, *(time for time in times if time < round(first, 3))])
        last = max([last, *(time for time in times if time > round(last, 3))])
        edits: list[Edit] = []
        count = 0
        for number, (start, end) in enumerate(pairwise(self.edges)):
            name = self.tiers[number].name
            if old.get(name) == number and name not in new:
                edits.append((start, end, ""))
                continue
            count += 1
            if old.get(name) == number:
                edits.append(
                    (start, end, _tier_text(count, new[name], first, last, bool(self.item)))
                )
            elif self.item and (item := _ITEM.search(self.text, start, end)):
                edits.append((*item.span(1), str(count)))
        for name in (name for name in new if name not in old):
            count += 1
            added = _tier_text(count, new[name], first, last, bool(self.item))
            edits.append((self.edges[-1], self.edges[-1], added))
        for word, value in ((self.start, first), (self.end, last), (self.size, count)):
            if float(word[1]) != value:
                edits.append((*word.span(), _number(value)))
        return _spliced(self.text, edits)

    def _line_end(self, at: int) -> int:
        """Return the place after the spaces and any remark that follow the place `at`."""
        rest = re.compile(r"[ \t]*(![^\r\n]*)?").match(self.text, at)
        return rest.end() if rest else at


def _tier_text(number: int, tier: Tier, first: float, last: float, long: bool) -> str:
    """Encode a `tier` from `first` to `last` seconds, in Praat's `long` or short form."""
    intervals = list(_with_gaps(tier, first, last))
    remark = f" ! {SIGNED}{tier.signature}" if tier.signature else ""
    lines = [(1, f"item [{number}]:{remark}", "")]
    lines += [(2, "class = ", '"IntervalTier"' + remark * (not long))]
    lines += [(2, "name = ", _quoted(tier.name))]
    lines += [(2, "xmin = ", _number(first)), (2, "xmax = ", _number(last))]
    lines += [(2, "intervals: size = ", str(len(intervals)))]
    for index, (start, end, label) in enumerate(intervals, 1):
        lines += [(2, f"intervals [{index}]:", ""), (3, "xmin = ", _number(start))]
        lines += [(3, "xmax = ", _number(end)), (3, "text = ", _quoted(label))]
    if not long:
        return "".join(f"\n{value}" for *_, value in lines if value)
    return "".join(f"\n{'    ' * n}{key}{value}{' ' * bool(value)}" for n, key, value in lines)


def _with_gaps(tier: Tier, first: float, last: float) -> Iterator[tuple[float, float, str]]:
    """Yield the intervals of `tier` and empty ones between, to fill `first` to `last`."""
    at = first
    for start, end, label in tier.entries:
        if start > at:
            yield at, (at := start), ""
        yield at, (at := min(end, last)), label
    if at < last:
        yield at, last, ""


def _spliced(text: str, edits: list[Edit]) -> str:
    """Make `edits`, which may not overlap, in `text`. They get its kind of line break."""
    newline, parts, at = "\r\n" if "\r\n" in text else "\n", [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[at:start], new.replace("\n", newline)]
        at = end
    return "".join(parts) + text[at:]


def _number(value: float) -> str:
    return str(int(value)) if value == math.floor(value) else repr(value)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _convert(source: Path, command: str, target: Path) -> None:
    import parselmouth

    grid = parselmouth.read(str(source.absolute()))
    parselmouth.praat.call(grid, command, str(target.absolute()))
