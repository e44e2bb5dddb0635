"""SRT and WebVTT, read and written so that styles, positions, notes and cue names are kept."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.tables import read_text
from laughtorch.timeline import Seconds

_TIMING = re.compile(r"^[ \t]*(\S+?)[ \t]*(?:[-–—]+ ?>|→)[ \t]*(\S+).*$", re.MULTILINE)
_NOTES = re.compile(r"(?:\A|\n)[ \t]*\n\s*(?:NOTE|STYLE|REGION)(?!\S)")


class Cue(NamedTuple):
    start: Seconds
    end: Seconds
    text: str  # with its markup
    name: str = ""
    timing: str = ""  # the line of times as it was written, with any settings
    notes: str = ""  # in WebVTT, what follows the cue after a blank line


@dataclass(frozen=True)
class Subtitles:
    cues: list[Cue]
    vtt: bool
    header: str = ""

    def text(self) -> str:
        """The file's content, with the cues in order of time, and renumbered in SRT."""
        parts = [self.header.strip() or "WEBVTT"] if self.vtt else []
        for number, cue in enumerate(sorted(self.cues, key=lambda cue: cue.start), 1):
            timing = cue.timing or f"{stamp(cue.start, self.vtt)} --> {stamp(cue.end, self.vtt)}"
            parts.append(f"{cue.name if self.vtt else number}\n{timing}\n{cue.text}{cue.notes}")
        return "".join(f"{part.strip()}\n\n" for part in parts)


def stamp(time: Seconds, vtt: bool = False) -> str:
    """`time` as SRT writes it, or as WebVTT does if `vtt`."""
    minutes, rest = divmod(round(time * 1000), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
    return text if vtt else text.replace(".", ",")


def read_subtitles(path: str | Path, encoding: str | None = None) -> Subtitles:
    """The cues of the file at `path`, by start. It is UTF-8 unless `encoding` says otherwise."""
    text = read_text(path, encoding)
    declared = text.lstrip().startswith("WEBVTT")
    timings = list(filter(_is_timing, _TIMING.finditer(text)))
    if not timings and text.strip() and not declared:
        raise InputError(f"{path}: has no subtitle cues, so is not SRT or VTT")
    vtt, cues = declared or Path(path).suffix.lower() == ".vtt", []
    header, name = _less_name(text[: timings[0].start()] if timings else text + "\n\n", vtt)
    for timing, following in zip(timings, [*timings[1:], None], strict=False):
        body = text[timing.end() : following.start()] if following else text[timing.end() :]
        body, next_name = _less_name(body, vtt) if following else (body, "")
        try:
            start, end = parse_time(timing[1]), parse_time(timing[2])
        except ValueError as error:
            line = text.count("\n", 0, timing.start()) + 1
            raise InputError(f"{path}: line {line}: {error}") from error
        body = body[1:].rstrip()
        shown = body[: notes.start()] if vtt and (notes := _NOTES.search(body)) else body
        cues.append(Cue(start, end, shown, name, timing[0], body[len(shown) :]))
        name = next_name
    return Subtitles(sorted(cues, key=lambda cue: cue.start), vtt, header)


def _is_timing(line: re.Match[str]) -> bool:
    """Whether a line with an arrow gives a cue's times, even damaged ones, or is only its text."""
    times = f"{line[1]} {line[2]}"
    if re.search(r"\d:\d+[.,]\d", times):
        return True
    above = ["", "", *line.string[max(line.start() - 200, 0) : line.start()].split("\n")][-3:-1]
    opens = not above[1].strip() or above[1].strip().isdecimal() or not above[0].strip()
    return opens and "-->" not in above[1] and bool(re.search(r"\d[:.,]\d|^\d+ \d+$", times))


def _less_name(text: str, vtt: bool) -> tuple[str, str]:
    """Split the next cue's number or name from the text above its times."""
    rest, _, line = text.removesuffix("\n").rpartition("\n")
    numbered = line.strip().isdecimal() and (not vtt or not rest.strip())
    named = vtt and re.search(r"\n[ \t]*\Z", rest)
    return (rest, line.strip()) if numbered or named else (text, "")
