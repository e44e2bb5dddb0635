"""From Whisper's tokens and attention to words with times, and with the pauses between them."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from laughtorch.corpora.vad import energy_vad
from laughtorch.inference.transcription.windows import STEP, moving_mean
from laughtorch.transcripts import longest_sound, term_of
from laughtorch.transcripts.cues import NO_SPACE, UNSPACED

SMOOTHING = 3  # frames
BETWEEN = 0.1  # a frame with less of a token's peak attention may lie between words
TAIL = 12  # frames of sound that a word takes after the attention has left it
SILENT = 0.1  # a frame with a lower probability of speech is a pause, however loud
STRETCHED = 2.0  # a word lasts at most this many times its `longest_sound`

_UNSPACED = re.compile(f"[{UNSPACED}]")
# Thai, Lao, Tibetan, Burmese and Khmer have spaces only between phrases. A syllable may begin at a
# consonant or at a vowel that is written first, unless a sign ties it to the letter before.
_SYLLABLE = re.compile(
    "(?<=[\u0e01-\u0e4e\u0e81-\u0ecd\u0f0b\u1000-\u103f\u1780-\u17d3])"
    "(?<![\u0e31\u0e40-\u0e44\u0eb1\u0ebb\u0ec0-\u0ec4\u1039\u17d2])"
    "[\u0e01-\u0e2e\u0e40-\u0e44\u0e81-\u0eae\u0ec0-\u0ec4\u0f40-\u0f6c\u1000-\u102a\u1780-\u17b3]"
    "(?![\u0e34\u0e38\u1037]?[\u0e4c\u0ecc\u1039\u103a\u17cb\u17cd])"
)


def token_edges(attention: np.ndarray) -> np.ndarray:
    """(tokens + 1,) the first frame of each token and the end, for (tokens, frames) `attention`.

    This is dynamic time warping: of the ways to give the tokens consecutive runs of frames, some
    of which may be empty, the one that collects the most.
    """
    totals = np.pad(attention.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
    best, entries = totals[0], []
    for total in totals[1:]:
        entries.append(best - total)  # what it is worth to begin this token at each frame
        best = total + np.maximum.accumulate(entries[-1])
    edges = [attention.shape[1]]
    for entry in reversed(entries):
        edges.append(int(entry[: edges[-1] + 1].argmax()))
    return np.array([0, *reversed(edges)])


def split_words(
    tokens: Sequence[int], spell: Callable[[Sequence[int]], str]
) -> list[tuple[str, int, int]]:
    """Each word of `tokens`, with its first token and the one after its last letter.

    A word begins at a space, or at a token in a script that has none, if a syllable can begin
    there. It takes the punctuation around it. `spell` gives the text of tokens.
    """
    words: list[tuple[str, int, int]] = []
    characters, at = list(_characters(tokens, spell)), 0
    whole = "".join(text for text, _, _ in characters)
    for text, first, stop in characters:
        before, start, end = words[-1] if words else ("", 0, 0)
        opens = text[:1].isspace() or (
            term_of(text) and _UNSPACED.search(term_of(before)[-1:] + term_of(text)[:1])
        )
        if _SYLLABLE.match(whole, at):
            words[-1:] = (before + NO_SPACE, start, end), (text, first, stop)
        elif not words or (opens and term_of(before)):
            words.append((text, first, stop))
        else:
            words[-1] = (before + text, start, stop if term_of(text) else end)
        at += len(text)
    return [(text.strip(), first, stop) for text, first, stop in words if term_of(text)]


def warp(
    words: Sequence[tuple[str, int, int]], attention: np.ndarray, between: np.ndarray
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Scale each token's `attention` to a peak of 1; return that, and the frames of each word.

    `between` is (frames,): what each frame is worth if it belongs to none of `words`.
    """
    attention = np.stack([moving_mean(row, SMOOTHING) for row in attention[:, : len(between)]])
    attention /= attention.max(axis=1, keepdims=True) + 1e-9
    # A row before each word, and one after the last, take the frames that belong to none.
    gaps = [first for _, first, _ in words] + [len(attention) - 1]
    edges = token_edges(np.insert(attention, gaps, between, axis=0)).tolist()
    return attention, [(edges[a + n], edges[b + n]) for n, (_, a, b) in enumerate(words, 1)]


def word_frames(
    words: Sequence[tuple[str, int, int]], attention: np.ndarray, window: np.ndarray
) -> list[tuple[int, int]]:
    """The first frame of `window` and the end of each of `words`, which `split_words` gave.

    `attention` is as in a `Hypothesis`. Each word is trimmed to the stretch of sound in which it
    was heard most, so that pauses stay pauses.
    """
    attention, warped = warp(words, attention, np.full(len(window), BETWEEN))
    sounding, spans, following = sounding_frames(window), [], len(window)
    for (text, first, stop), (start, end) in reversed(list(zip(words, warped, strict=True))):
        if stretches := (runs(sounding[start:end]) + start).tolist():
            heard = attention[first:stop].sum(axis=0)
            start, end = stretches[np.argmax([heard[a:b].sum() for a, b in stretches])]
        start = max(start, end - round(STRETCHED * longest_sound(text) / STEP))
        start = max(min(start, following - 1), 0)
        end += int(sounding[end : end + TAIL].cumprod().sum())
        spans.append((start, max(min(end, following), start + 1)))
        following = start
    return spans[::-1]


def sounding_frames(window: np.ndarray) -> np.ndarray:
    """(frames,) bool: where `window` is above its noise floor and may be speech."""
    loud = np.zeros(len(window), bool)
    for start, end in energy_vad(window["samples"].ravel()):
        loud[round(start / STEP) : round(end / STEP)] = True
    return loud & (window["speech"] > SILENT)


def runs(flags: np.ndarray) -> np.ndarray:
    """(runs, 2): the start and the end of each run of true `flags`."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _characters(
    tokens: Sequence[int], spell: Callable[[Sequence[int]], str]
) -> Iterator[tuple[str, int, int]]:
    """The shortest runs of `tokens` that are whole characters, as a token may be part of one."""
    first = 0
    for stop in range(1, len(tokens) + 1):
        text = spell(tokens[first:stop])
        if not text.endswith("\ufffd"):
            yield text.replace("\ufffd", ""), first, stop
            first = stop
