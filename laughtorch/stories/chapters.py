"""Stories, written as chapter marks."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from laughtorch.formats.tables import csv_text
from laughtorch.timeline import Seconds, clock

YOUTUBE_FEWEST, YOUTUBE_SHORTEST = 3, 10  # chapters, and seconds in each


@dataclass(frozen=True, slots=True)
class Story:
    """One story of a transcript."""

    start: Seconds  # of its first word: the end of the pause before it
    end: Seconds  # the next story's start, or the end of the last word
    score: float  # the probability that a story starts about here; 1 for the first
    text: str  # its first words
    title: str = ""  # the phrase that best tells it from the others, if it has one


def _rounded(story: Story) -> Story:
    times = {name: round(getattr(story, name), 3) for name in ("start", "end", "score")}
    return replace(story, **times)


def _marks(stories: Sequence[Story]) -> list[Story]:
    """Players expect the first chapter at 0, whatever comes before the words, and each titled."""
    return [
        _rounded(replace(story, start=story.start if i else 0.0, title=story.title or story.text))
        for i, story in enumerate(stories)
    ]


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def as_csv(stories: Sequence[Story]) -> str:
    """One row a story: `start,end,score,text`."""
    rows = ((s.start, s.end, s.score, s.text) for s in map(_rounded, stories))
    return csv_text([("start", "end", "score", "text"), *rows])


def as_json(stories: Sequence[Story]) -> str:
    """A list of objects with `start`, `end`, `score`, `text` and `title`."""
    return _json([asdict(_rounded(story)) for story in stories])


def as_youtube(stories: Sequence[Story]) -> str:
    """Chapter lines for a YouTube description; times round down, to clip no first word."""
    lines = []
    for story in _marks(stories):
        # YouTube refuses angle brackets, and would take a time in a title for another mark.
        title = re.sub(r"(?<=\d):(?=\d)", ".", re.sub("[<>]", "", story.title))
        lines.append(f"{clock(story.start)} {title}\n")
    return "".join(lines)


def youtube_accepts(stories: Sequence[Story]) -> bool:
    """Whether there are enough `stories`, each long enough, for YouTube to show chapters."""
    lengths = [int(story.end) - int(story.start) for story in _marks(stories)]
    return len(lengths) >= YOUTUBE_FEWEST and min(lengths) >= YOUTUBE_SHORTEST


def as_podcast(stories: Sequence[Story]) -> str:
    """The Podcast Index's JSON chapters."""
    chapters = [{"startTime": s.start, "endTime": s.end, "title": s.title} for s in _marks(stories)]
    return _json({"version": "1.2.0", "chapters": chapters})


def as_ffmpeg(stories: Sequence[Story]) -> str:
    """Chapters as an FFmpeg metadata file."""
    lines = [";FFMETADATA1"]
    for story in _marks(stories):
        # FFmpeg reads a line that ends in a backslash, even an escaped one, as continued.
        title = re.sub(r"[=;#\\\n]", r"\\\g<0>", story.title.rstrip("\\"))
        start, end = round(story.start * 1000), round(story.end * 1000)
        lines += ["[CHAPTER]", "TIMEBASE=1/1000", f"START={start}", f"END={end}", f"title={title}"]
    return "\n".join(lines) + "\n"


class ChapterFormat(NamedTuple):
    endings: tuple[str, ...]  # of a file name that asks for it
    render: Callable[[Sequence[Story]], str]


CHAPTER_FORMATS = {
    "csv": ChapterFormat((".csv",), as_csv),
    "podcast": ChapterFormat((".chapters.json",), as_podcast),
    "json": ChapterFormat((".json",), as_json),
    "youtube": ChapterFormat((".txt",), as_youtube),
    "ffmpeg": ChapterFormat((".ffmetadata", ".ffmeta"), as_ffmpeg),
}


def format_of(path: Path) -> str | None:
    """The key of `CHAPTER_FORMATS` that the ending of `path` selects, if any."""
    return next(
        (n for n, f in CHAPTER_FORMATS.items() if path.name.lower().endswith(f.endings)), None
    )
