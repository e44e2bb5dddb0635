"""`Transcript`: timed words, whichever file or recogniser they came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue
from laughtorch.placement import Placement
from laughtorch.timeline import Interval, Seconds
from laughtorch.transcripts.cues import MARK, NO_SPACE, UNSPACED

# How far past the sound's end a recogniser may time a cue's start, and its end.
START_SLACK, END_SLACK = 5.0, 60.0

_UNSPACED = re.compile(f"[{UNSPACED}]")
_NEEDLESS_SPACE = re.compile(f"(?<=[{UNSPACED}\u3001\u3002\uff01-\uff1f]) (?=[{UNSPACED}])")


def check_covers(
    audio: str | Path, duration: Seconds, name: str | Path, start: Seconds, end: Seconds = 0.0
) -> None:
    """Refuse the text `name` if its last `start` or `end` is far past the `duration` of `audio`."""
    if start > duration + START_SLACK or end > duration + END_SLACK:
        cause = f"lasts {duration:.0f} s, but {name} goes on to {max(start, end):.0f} s"
        if Path(name).suffix.lower() in (".csv", ".tsv") and max(start, end) > 10 * duration:
            cause += "; if those are milliseconds, head its columns start_ms and end_ms"
        raise InputError(f"{audio}: {cause}")


def term_of(text: str) -> str:
    """Drop the case of `text` and the punctuation around it, which may leave nothing."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    kept = [i for i, char in enumerate(folded) if unicodedata.category(char)[0] in "LMN"]
    return folded[kept[0] : kept[-1] + 1] if kept else ""


def longest_sound(text: str) -> Seconds:
    """Estimate how long the word `text` lasts at most, from its number of characters."""
    return 0.2 + 0.05 * (len(text) + 2 * len(_UNSPACED.findall(text)))


def joined(words: Iterable[str]) -> str:
    """Return `words` as running text, without spaces where their script has none."""
    text = " ".join(words).replace(f"{NO_SPACE} ", "").removesuffix(NO_SPACE)
    return _NEEDLESS_SPACE.sub("", text)


def ends_sentence(text: str) -> bool:
    """Whether `text` ends in a full stop, a question mark or an exclamation mark."""
    return text.rstrip("\"')\u201d\u300d").endswith(tuple(".?!\u3002\uff1f\uff01"))


@dataclass(frozen=True, eq=False)
class Transcript:
    """Words in the order of their starts. Each array has one entry a word."""

    text: np.ndarray  # objects: each word as it was written, with its punctuation
    start: np.ndarray  # float64 seconds
    end: np.ndarray  # float64 seconds, never before the start
    speaker: np.ndarray  # int64; all equal where the transcript names no one
    names: Sequence[str] = ()  # of the speakers, by their numbers
    # One that was read from a file also has these.
    path: str | Path = "the transcript"
    cues: Sequence[Cue] = ()  # what is said, in the words or phrases that the file times
    # By suffix, what gives its file's text with laughs and their tag put in, and the rest kept.
    rewrites: Mapping[str, Callable[[list[Interval], str], str]] = field(default_factory=dict)

    @classmethod
    def of(cls, words: Iterable[Cue]) -> "Transcript":
        """Sort `words` by start time and number their speakers."""
        ordered = sorted(words, key=lambda word: word.start)
        numbers: dict[str, int] = {}
        return cls(
            np.array([word.text for word in ordered], dtype=object),
            np.array([word.start for word in ordered], dtype=np.float64),
            np.array([word.end for word in ordered], dtype=np.float64),
            np.array([numbers.setdefault(w.speaker, len(numbers)) for w in ordered], np.int64),
            list(numbers),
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

    def moved(self, to: Placement) -> "Transcript":
        """Return the same words on another clock. The rest of its file is not kept."""
        cues = [cue._replace(start=to(cue.start), end=to(cue.end)) for cue in self.cues]
        return replace(self, start=to(self.start), end=to(self.end), cues=cues, rewrites={})

    def check_within(self, audio: str | Path, duration: Seconds) -> None:
        """Refuse the recording `audio` if this transcript goes on far past its `duration`."""
        check_covers(audio, duration, self.path, *self._last_times())

    def check_reaches(self, audio: str | Path, talk: Seconds) -> None:
        """Refuse it if it has words, but covers under half of `audio`, whose `talk` ends then."""
        if (end := max(self._last_times())) and talk - end > max(END_SLACK, end):
            cause = f"ends at {end:.0f} s, but {audio} goes on to {talk:.0f} s"
            raise InputError(f"{self.path}: {cause}; give a transcript of all of this recording")

    def _last_times(self) -> list[Seconds]:
        times = [cue[1:3] for cue in self.cues] or np.stack([self.start, self.end], axis=1)
        return np.nan_to_num(times).max(axis=0, initial=0).tolist()

    def with_laughs(self, laughs: list[Interval], tag: str = MARK, suffix: str = "") -> str:
        """Encode it with a `tag` for each of the sorted, disjoint `laughs`.

        `suffix` names the form. By default it is that of its file, of which all the rest is kept.
        """
        from laughtorch.transcripts.writing import converted

        if rewrite := self.rewrites.get(suffix := (suffix or Path(self.path).suffix).lower()):
            return rewrite(laughs, tag)
        return converted(self, suffix, laughs, tag)

    @property
    def silence_after(self) -> np.ndarray:
        """(words,) seconds from each word to the next in which no one speaks; 0 for the last."""
        gaps = self.start[1:] - np.maximum.accumulate(self.end)[:-1]
        return np.append(gaps.clip(min=0), 0.0)[: len(self)]

    def index_at(self, times: np.ndarray) -> np.ndarray:
        """Find for each of `times` (seconds) the word whose preceding pause is nearest."""
        pause_start = np.minimum(np.append(0.0, self.end[:-1]), self.start)
        after = np.searchsorted(self.start, times).clip(max=len(self) - 1)
        before = (after - 1).clip(min=0)
        nearer_before = times - self.start[before] < pause_start[after] - times
        return np.where(nearer_before, before, after)

    def joined(self) -> str:
        """Return the words as running text, without spaces where their script has none."""
        return joined(self.text)
