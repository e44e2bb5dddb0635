"""A transcript's words and phrases, and what holds for them in every format."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from laughtorch.errors import InputError
from laughtorch.timeline import Seconds

# Kana and Han characters: scripts that put no spaces between words.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
TOUCHING: Seconds = 0.1  # a shorter gap between two entries is none
FASTEST, SLOWEST = 0.008, 20.0  # seconds a word, beyond which nobody speaks
OUTLINE_WORDS = 20  # so few words in long phrases may be titles, and not speech
# How far past the sound's end a recogniser may time an entry's start, and its end.
START_SLACK, END_SLACK = 5.0, 60.0

_SPACED = re.compile(r" \S")
_JOINT = re.compile(f"[^\\s{UNSPACED}]{{2}}")


class Entry(NamedTuple):
    """A word or a phrase, as a transcript gives it."""

    text: str
    start: Seconds | None
    end: Seconds | None
    speaker: str = ""
    is_phrase: bool = False
    words: Sequence["Entry"] = ()  # of a phrase, if they are listed too


def continuations(entries: Sequence[Entry]) -> list[bool]:
    """For each of `entries`, whether it goes on with a word that the one before it began.

    Whisper puts a space before each word, and none before a word's later pieces.
    """
    spaced = [bool(_SPACED.match(entry.text)) for entry in entries if entry.text.strip()]
    if not any(spaced[:1]) or 4 * sum(spaced) < len(spaced):
        return [False] * len(entries)
    return [False, *(_continues(*pair) for pair in pairwise(entries))]


def _continues(before: Entry, entry: Entry) -> bool:
    if before.end is None or entry.start is None or entry.start - before.end > TOUCHING:
        return False
    joint = before.text[-1:] + entry.text[:1]
    # WhisperX drops the space between sentences, so a phrase continues only in mid-word.
    mid_word = joint.replace("'", "").isalpha() and not joint[-1].isupper()
    alone = len(entry.text.partition(" [")[0].split()) == 1  # but for a mark such as [laughter]
    return bool(_JOINT.match(joint)) and (mid_word or alone)


def check_pace(path: str | Path, entries: Sequence[Entry], of_words: bool = False) -> None:
    """Refuse `entries` of the file `path` that cannot be speech, as when their unit is wrong.

    `of_words` says that the file calls them words, so that they are no outline of long parts.
    """
    paces, total = [], 0
    for entry, following in pairwise([*entries, Entry("", None, None)]):
        end = following.start if entry.end is None else entry.end
        count = len(entry.text.split())
        if count and entry.start is not None and end is not None and end > entry.start:
            paces.append((end - entry.start) / count)
            total += count
    pace = median(paces or [1.0])
    if pace < FASTEST or (pace > SLOWEST and (of_words or total > OUTLINE_WORDS)):
        advice = "write seconds, as in 2.0, or give a table's unit in its headings, as in start_ms"
        raise InputError(f"{path}: a word would last {pace:.3g} s, so the unit is wrong; {advice}")


def check_covers(
    audio: str | Path, duration: Seconds, name: str | Path, start: Seconds, end: Seconds = 0.0
) -> None:
    """Refuse the text `name` if its last `start` or `end` is far past the `duration` of `audio`."""
    if start > duration + START_SLACK or end > duration + END_SLACK:
        cause = f"lasts {duration:.0f} s, but {name} goes on to {max(start, end):.0f} s"
        raise InputError(f"{audio}: {cause}")
