"""A transcript as timed words, whatever file it came from."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laughtorch.timeline import Seconds
from laughtorch.transcripts.entries import UNSPACED

_UNSPACED = re.compile(f"[{UNSPACED}]")
_NEEDLESS_SPACE = re.compile(f"(?<=[{UNSPACED}\u3001\u3002\uff01-\uff1f]) (?=[{UNSPACED}])")


class Word(NamedTuple):
    """One word as written, with its times and speaker."""

    text: str
    start: Seconds
    end: Seconds
    speaker: str = ""


def term_of(text: str) -> str:
    """`text` without case or the punctuation around it; empty if it is all punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    kept = [i for i, char in enumerate(folded) if unicodedata.category(char)[0] in "LMN"]
    return folded[kept[0] : kept[-1] + 1] if kept else ""


def longest_sound(text: str) -> Seconds:
    """An upper estimate of the duration of the word `text`, from its number of characters."""
    return 0.2 + 0.05 * (len(text) + 2 * len(_UNSPACED.findall(text)))


def ends_sentence(text: str) -> bool:
    """Whether `text` ends in a full stop, a question mark or an exclamation mark."""
    return text.rstrip("\"')\u201d\u300d").endswith(tuple(".?!\u3002\uff1f\uff01"))


@dataclass(frozen=True, eq=False)
class Transcript:
    """Words in the order of their starts. Each field has one entry a word."""

    text: np.ndarray  # objects: each word as it was written, with its punctuation
    start: np.ndarray  # float64 seconds
    end: np.ndarray  # float64 seconds, never before the start
    speaker: np.ndarray  # int64; all equal where the transcript names no one

    @classmethod
    def of(cls, words: Iterable[Word]) -> "Transcript":
        """Sort `words` by start time and number their speakers."""
        ordered = sorted(words, key=lambda word: word.start)
        numbers: dict[str, int] = {}
        return cls(
            np.array([word.text for word in ordered], dtype=object),
            np.array([word.start for word in ordered], dtype=np.float64),
            np.array([word.end for word in ordered], dtype=np.float64),
            np.array([numbers.setdefault(w.speaker, len(numbers)) for w in ordered], np.int64),
        )

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, which: slice | np.ndarray) -> "Transcript":
        return Transcript(self.text[which], self.start[which], self.end[which], self.speaker[which])

    @cached_property
    def terms(self) -> tuple[list[str], np.ndarray]:
        """The distinct terms, and for each word its index among them, (words,) int64."""
        numbers: dict[str, int] = {}
        spellings = {
            text: numbers.setdefault(term_of(text), len(numbers))
            for text in dict.fromkeys(self.text)
        }
        return list(numbers), np.array([spellings[text] for text in self.text], dtype=np.int64)

    @property
    def latest(self) -> tuple[Seconds, Seconds]:
        """The last start and the last end; 0 without words."""
        return float(self.start.max(initial=0)), float(self.end.max(initial=0))

    @property
    def silence_after(self) -> np.ndarray:
        """(words,) seconds from each word to the next in which no one speaks; 0 for the last."""
        gaps = self.start[1:] - np.maximum.accumulate(self.end)[:-1]
        return np.append(gaps.clip(min=0), 0.0)[: len(self)]

    def index_at(self, times: np.ndarray) -> np.ndarray:
        """For each of `times` (seconds), the index of the word whose preceding pause is nearest."""
        pause_start = np.minimum(np.append(0.0, self.end[:-1]), self.start)
        after = np.searchsorted(self.start, times).clip(max=len(self) - 1)
        before = (after - 1).clip(min=0)
        nearer_before = times - self.start[before] < pause_start[after] - times
        return np.where(nearer_before, before, after)

    def joined(self) -> str:
        """The words as running text, without spaces between Han or kana words."""
        return _NEEDLESS_SPACE.sub("", " ".join(self.text))
