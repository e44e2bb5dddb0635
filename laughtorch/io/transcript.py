"""Putting `[laughter]` into a transcript, and leaving the rest of it as it was.

A laugh that falls mostly between cues gets a cue of its own. Any other goes between the words of
the cue that it overlaps most: by their times if they have any, and otherwise in proportion.
"""

import copy
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.io.numbers import optional_time, parse_time
from laughtorch.io.tables import read_json, read_text
from laughtorch.timeline import LAUGHTER, Interval, Segment, difference, laughter_in

MARK = "[laughter]"

_MARKED = re.compile(r"[\[(<*]\s*(laugh|chuckl|giggl)\w*\s*[\])>*]", re.IGNORECASE)
_TIMING = re.compile(r"^[ \t]*(\S+?)[ \t]*-->[ \t]*(\S+).*$", re.MULTILINE)
# Markup, a character of a script without spaces with its punctuation, or a word.
_TOKEN = re.compile(
    r"(<[^<>]*>|\{[^{}]*\})|[\u3040-\u9fff][\u3001-\u303f\uff01-\uff1f]*|[^\s<{\u3040-\u9fff]+"
)


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str


class Subtitles:
    """SRT or WebVTT. Styles, positions, notes and cue names are kept; SRT's cues are renumbered."""

    def __init__(self, path: str | Path, text: str) -> None:
        self.vtt = text.lstrip().startswith("WEBVTT") or Path(path).suffix.lower() == ".vtt"
        self.suffix = ".vtt" if self.vtt else ".srt"
        timings = list(_TIMING.finditer(text))
        if not timings and text.strip() and not text.lstrip().startswith("WEBVTT"):
            raise InputError(f"{path}: not SRT, VTT or Whisper JSON")
        # Each cue as what stands before its times, the line of times, and its text.
        self.blocks: list[tuple[str, str, Cue]] = []
        above = text[: timings[0].start()] if timings else text + "\n\n"
        self.header, name = self._last_line_apart(above)
        for timing, following in zip(timings, [*timings[1:], None], strict=False):
            body = text[timing.end() : following.start()] if following else text[timing.end() :]
            body, next_name = self._last_line_apart(body) if following else (body, "")
            try:
                start, end = parse_time(timing[1]), parse_time(timing[2])
            except ValueError as error:
                line = text.count("\n", 0, timing.start()) + 1
                raise InputError(f"{path}: line {line}: {error}") from error
            self.blocks.append((name, timing[0], Cue(start, end, body[1:].rstrip())))
            name = next_name

    def _last_line_apart(self, text: str) -> tuple[str, str]:
        """Split the next cue's number or name from the text above its times."""
        rest, _, line = text.removesuffix("\n").rpartition("\n")
        named = line.strip().isdecimal() and (not self.vtt or not rest.strip())
        if named or (self.vtt and rest.endswith("\n")):
            return rest, line.strip()
        return text, ""

    def with_laughter(self, segments: Iterable[Segment]) -> str:
        inside, apart = _place([cue for _, _, cue in self.blocks], segments)
        blocks = []
        for index, (name, timing, cue) in enumerate(self.blocks):
            # In WebVTT, what follows a blank line is a note and not part of the cue.
            text, blank, notes = cue.text.partition("\n\n") if self.vtt else (cue.text, "", "")
            text = _marked(text, _in_proportion(Cue(cue.start, cue.end, text), inside[index]))
            blocks.append((cue.start, name, f"{timing}\n{text}{blank}{notes}".rstrip()))
        for start, end in apart:
            blocks.append((start, "", f"{self._stamp(start)} --> {self._stamp(end)}\n{MARK}"))
        blocks.sort(key=lambda block: block[0])
        parts = [self.header.strip() or "WEBVTT"] if self.vtt else []
        for number, (_, name, block) in enumerate(blocks, 1):
            parts.append(f"{name if self.vtt else number}\n{block}".lstrip("\n"))
        return "".join(f"{part}\n\n" for part in parts)

    def _stamp(self, time: float) -> str:
        minutes, rest = divmod(round(time * 1000), 60_000)
        stamp = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
        return stamp if self.vtt else stamp.replace(".", ",")


class WhisperJson:
    """The JSON of Whisper, WhisperX and their kin: `segments`, with or without `words`."""

    suffix = ".json"

    def __init__(self, path: str | Path, document: Any) -> None:
        self.document = document
        try:
            self.cues = [_cue(number, item) for number, item in enumerate(document["segments"], 1)]
            self.with_laughter([Segment(cue.start, cue.end, LAUGHTER) for cue in self.cues])
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        except (KeyError, TypeError, AttributeError) as error:
            cause = "not Whisper JSON, which has segments with start, end and text"
            raise InputError(f"{path}: {cause}") from error

    def with_laughter(self, segments: Iterable[Segment]) -> str:
        document = copy.deepcopy(self.document)
        items = document["segments"]
        inside, apart = _place(self.cues, segments)
        # Whisper starts each piece of text with a space, and joins them with nothing.
        space = " " if self.cues and self.cues[0].text.startswith(" ") else ""
        sample = next((word for item in items for word in item.get("words") or []), None)
        for index, laughs in inside.items():
            item, cue = items[index], self.cues[index]
            words = item.get("words") or []
            offsets = _by_words(cue.text, words, laughs) if words else None
            item["text"] = _marked(cue.text, offsets or _in_proportion(cue, laughs))
            _add_words(words, [(max(a, cue.start), min(b, cue.end)) for a, b in laughs])
        for start, end in apart:
            item = {"start": round(start, 3), "end": round(end, 3), "text": space + MARK}
            items.append(item | ({"words": [_word(sample, start, end)]} if sample else {}))
        items.sort(key=lambda item: parse_time(str(item["start"])))
        if ids := [item["id"] for item in items if isinstance(item.get("id"), int)]:
            for number, item in enumerate(items, min(ids)):
                item["id"] = number
        added = sorted([*apart, *(laugh for laughs in inside.values() for laugh in laughs)])
        for key in ("word_segments", "words"):
            _add_words(document.get(key) or [], added)
        if "text" in document and added:
            document["text"] = ("" if space else " ").join(item["text"] for item in items)
        return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def read_transcript(path: str | Path, encoding: str | None = None) -> Subtitles | WhisperJson:
    """A transcript, whose `with_laughter(segments)` is its text with the laughs put in."""
    if Path(path).suffix.lower() == ".json":
        return WhisperJson(path, read_json(path, encoding))
    return Subtitles(path, read_text(path, encoding))


def _cue(number: int, segment: Any) -> Cue:
    start, end = optional_time(segment["start"]), optional_time(segment["end"])
    if start is None or end is None:
        raise ValueError(f"segment {number} has no {'start' if start is None else 'end'}")
    return Cue(start, end, segment["text"] + "")


def _place(
    cues: Sequence[Cue], segments: Iterable[Segment]
) -> tuple[dict[int, list[Interval]], list[Interval]]:
    """The laughs inside each cue, and those that get their own. Those marked already are left."""
    order = sorted(range(len(cues)), key=lambda index: cues[index].start)
    starts = [cues[index].start for index in order]
    reach = list(accumulate((cues[index].end for index in order), max))
    inside, apart = defaultdict(list), []
    for start, end in laughter_in(segments):
        near = order[bisect_right(reach, start) : bisect_left(starts, end)]
        shared = {i: min(end, cues[i].end) - max(start, cues[i].start) for i in near}
        best = max(near, key=shared.__getitem__, default=None)
        free = difference([(start, end)], [(cues[i].start, cues[i].end) for i in near])
        gap = max(free, key=lambda span: span[1] - span[0], default=(start, start))
        if best is None or gap[1] - gap[0] >= shared[best]:
            apart.append(gap)
        elif not _MARKED.search(cues[best].text):
            inside[best].append((start, end))
    return inside, apart


def _in_proportion(cue: Cue, laughs: list[Interval]) -> list[int]:
    """For each laugh an offset in the text, whose words are spread over the time not laughed."""
    words = [token for token in _TOKEN.finditer(cue.text) if not token[1]]
    if not words:
        return [len(cue.text)] if laughs else []
    places = [words[0].start(), *(word.end() for word in words)]
    letters = [0, *accumulate(len(word[0]) for word in words)]
    talk = difference([(cue.start, cue.end)], laughs)
    total = sum(end - start for start, end in talk)
    offsets = []
    for laugh, _ in laughs:
        share = sum(end - start for start, end in talk if end <= laugh) / total if total else 1
        nearest = min(range(len(places)), key=lambda n: abs(letters[n] - share * letters[-1]))
        offsets.append(places[nearest])
    return offsets


def _by_words(text: str, words: list[dict[str, Any]], laughs: list[Interval]) -> list[int] | None:
    """For each laugh an offset in the text; None if the words are not the text's."""
    places = [len(text) - len(text.lstrip())]
    for word in words:
        spelling = word["word" if "word" in word else "text"].strip()
        if (found := text.find(spelling, places[-1])) < 0:
            return None
        places.append(found + len(spelling))
    return [places[position] for position in _positions(words, laughs)]


def _positions(words: list[dict[str, Any]], laughs: list[Interval]) -> list[int]:
    """How many words come before each laugh. A word without times stays with the one before."""
    starts = list(accumulate((optional_time(word.get("start")) or 0.0 for word in words), max))
    return [bisect_left(starts, start) for start, _ in laughs]


def _add_words(words: list[dict[str, Any]], laughs: list[Interval]) -> None:
    if words:
        sample = words[0]
        for position, laugh in reversed(list(zip(_positions(words, laughs), laughs, strict=True))):
            words.insert(position, _word(sample, *laugh))


def _word(sample: dict[str, Any], start: float, end: float) -> dict[str, Any]:
    key = "word" if "word" in sample else "text"
    space = " " if sample[key].startswith(" ") else ""
    return {key: space + MARK, "start": round(start, 3), "end": round(end, 3)}


def _marked(text: str, offsets: list[int]) -> str:
    for offset in sorted(set(offsets), reverse=True):
        before, after = text[:offset], text[offset:]
        opening = not any(not token[1] for token in _TOKEN.finditer(before))
        gap = " " if after[:1].isalnum() or (opening and after.strip()) else ""
        text = f"{before}{'' if opening else ' '}{MARK}{gap}{after}"
    return text
