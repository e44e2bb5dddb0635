"""A recording's decisions, kept in an ordinary label file that is all the state there is.

Its rows are `laughter`, `rejected` and, for time that nobody has reviewed, `unsure`. Time without
a row was checked and holds no laugh. Nothing in the file refers to a model's segments.
"""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats.labels import OVERRUN, read_labels
from laughtorch.formats.labels.readers import is_name
from laughtorch.formats.tables import csv_text
from laughtorch.io.atomic import atomic_write, digest_of, fingerprint
from laughtorch.timeline import LAUGHTER, OTHER, UNSURE, Seconds, Segment, crop, difference

REJECTED = "rejected"  # which the label reader takes as `other`


class Decisions(NamedTuple):
    """What a label file holds, or is to hold."""

    rows: list[Segment]
    apart: bool  # the recording's channels have labels of their own
    version: str = ""  # a digest of the file; empty if there is none

    def text(self) -> str:
        rows = sorted(self.rows, key=lambda s: (s.start, s.channel, s.end, s.label, s.speaker))
        table = [(f"{s.start:.3f}", f"{s.end:.3f}", s.label, s.channel, s.speaker) for s in rows]
        kept = [True, True, True, self.apart, any(s.speaker for s in rows)]
        lines = [("start", "end", "label", "channel", "speaker"), *table]
        return csv_text(compress(line, kept) for line in lines)

    def to_json(self) -> dict[str, Any]:
        rows = [(s.start, s.end, s.label, s.channel, *filter(None, [s.speaker])) for s in self.rows]
        written = self.version == digest_of(self.text())  # or else the review only starts from them
        return {"rows": rows, "version": self.version, "written": written}


def load_decisions(path: Path) -> Decisions | None:
    """Load the decisions at `path`, or return None if there is no such file.

    A file that saving would not give again, line for line, is someone's own and is refused.
    """
    if not os.path.lexists(path):
        return None
    try:
        text = path.read_text(encoding="utf-8")
        rows = decided_rows(read_labels(path))
        found = Decisions(rows, text.startswith("start,end,label,channel"), digest_of(text))
        if found.text() == text:
            return found
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (InputError, UnicodeError):
        pass
    advice = "to review from it, move it to another folder and give it as `labels=`"
    raise InputError(f"{path}: is not as review wrote it, and was left alone; {advice}")


def save_decisions(path: Path, decisions: Decisions) -> Decisions | None:
    """Replace the file at `path` if it is still the version of `decisions`, or else return None.

    The result has the new version, and is on the disk by the time that it is returned.
    """
    before = fingerprint(path)
    if decisions.version != (found.version if (found := load_decisions(path)) else ""):
        return None
    with atomic_write(path, before) as draft, draft.open("wb") as file:
        file.write((text := decisions.text()).encode())
        file.flush()
        os.fsync(file.fileno())
    return decisions._replace(version=digest_of(text))


def decided_rows(labels: Iterable[Segment]) -> list[Segment]:
    """Return the rows among `labels` that the label reader made of a review's file."""
    names = {LAUGHTER: LAUGHTER, OTHER: REJECTED, UNSURE: UNSURE}
    kept = (s for s in labels if s.label in names and round(s.start, 3) < round(s.end, 3))
    return [_row(s.start, s.end, names[s.label], s.channel, s.speaker) for s in kept]


def starting_rows(laughs: Iterable[Segment], duration: Seconds, channels: int) -> list[Segment]:
    """Mark `laughs` as accepted, and all other time on so many `channels` as unsure."""
    end = math.ceil(duration * 1000) / 1000  # rounding down would leave a sliver as checked
    rows = list(dict.fromkeys(decided_rows(crop(laughs, 0.0, end))))
    for n in range(channels):
        rest = difference([(0.0, end)], [s.interval for s in rows if s.channel == n])
        rows += [Segment(*interval, UNSURE, channel=n) for interval in rest]
    return rows


def parse_rows(rows: Sequence[Any], duration: Seconds, channels: int) -> list[Segment]:
    """Check the `rows` that a page sent; raise `ValueError` or `TypeError` for a bad one."""
    parsed = [_row(*row) for row in rows]
    for s in parsed:
        known = s.label in (LAUGHTER, REJECTED, UNSURE) and type(s.channel) is int
        if not (known and 0 <= s.channel < channels and 0 <= s.start < s.end <= duration + OVERRUN):
            raise ValueError("a row is not a stretch of this recording")
        # The file must give it back as it is.
        plain = s.speaker == " ".join(str(s.speaker).split()) and "\0" not in s.speaker
        if s.speaker != "" and not (plain and s.label == LAUGHTER and is_name(s.speaker, s.label)):
            raise ValueError(f"{s.speaker!r:.40} cannot be a laugher's name")
    return parsed


def _row(start: Seconds, end: Seconds, label: str, channel: int, speaker: str = "") -> Segment:
    start = round(start, 3) + 0.0  # not -0.0
    return Segment(start, round(end, 3), label, channel=channel, speaker=speaker)
