"""SRT and WebVTT, read and written so that styles, positions, notes and cue names are kept."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.tables import read_text
from laughtorch.timeline import Seconds

_TIMING = re.compile(r"^[ \t]*(\S+?)[ \t]*(?:[-–—]+ ?>|→)[ \t]*(\S+).*$", re.MULTILINE)
_NOTES = re.compile(r"(?:\A|\n)[ \t]*\n\s*(?:NOTE|STYLE|REGION)(?!\S)")


class Cue(NamedTuple):
    """A word or a phrase of a transcript in any format. A time that it does not give is NaN."""

    text: str
    start: Seconds
    end: Seconds
    speaker: str = ""
    is_phrase: bool = False
    words: Sequence["Cue"] = ()  # of a phrase, if they are listed too
    # What else a subtitle file holds of it, so that it can be saved as it was.
    name: str = ""
    timing: str = ""  # the line of times, with any settings
    notes: str = ""  # in WebVTT, what follows the cue after a blank line
    line: int = 0  # in a table or a CTM file, where it begins


def subtitles_text(cues: Iterable[Cue], header: str | None) -> str:
    """Encode `cues` in order of time: as WebVTT under a `header`, or for None as SRT."""
    vtt = header is not None
    parts = [] if header is None else [header.strip() or "WEBVTT"]
    for number, cue in enumerate(sorted(cues, key=lambda cue: cue.start), 1):
        timing = cue.timing or f"{stamp(cue.start, vtt)} --> {stamp(cue.end, vtt)}"
        parts.append(f"{cue.name if vtt else number}\n{timing}\n{cue.text}{cue.notes}")
    return "".join(f"{part.strip()}\n\n" for part in parts)


def stamp(time: Seconds, vtt: bool = False) -> str:
    """Write `time` as SRT does, or as WebVTT does if `vtt`."""
    minutes, rest = divmod(round(time * 1000), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
    return text if vtt else text.replace(".", ",")


def read_subtitles(path: str | Path, encoding: str | None = None) -> tuple[list[Cue], str | None]:
    """Read the cues at `path`, sorted and with their markup, and WebVTT's header or None."""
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
        cues.append(Cue(shown, start, end, "", True, (), name, timing[0], body[len(shown) :]))
        name = next_name
    return sorted(cues, key=lambda cue: cue.start), header if vtt else None


def _is_timing(line: re.Match[str]) -> bool:
    """Tell whether a line with an arrow gives a cue's times, even damaged ones, or is text."""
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
