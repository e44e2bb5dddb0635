"""Simulate other tools' transcripts of a manually transcribed `programme`, keeping its stories."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from laughtorch.stories.corpora.corpus import Programme, as_boundaries
from laughtorch.transcripts import Transcript, ends_sentence

FILLERS = frozenset({"um", "uh", "mm", "hmm", "mm-hmm", "uh-huh", "er", "erm", "ah", "eh"})
RECOGNISER_FRAME = 0.03  # seconds
CUE_WORDS = 10


def as_recognised(programme: Programme) -> Programme:
    """Imitate a recogniser's CTM: one lower-case stream, no punctuation, explicit pauses."""
    merged = _one_stream(programme)
    terms, index = merged.words.terms
    text = np.array(terms, dtype=object)[index]
    return replace(merged, words=replace(merged.words, text=text))


def as_dictated(programme: Programme) -> Programme:
    """Imitate Whisper's words: one stream with punctuation, and without hesitations."""
    terms, index = programme.words.terms
    return _one_stream(_keep(programme, ~np.array([term in FILLERS for term in terms])[index]))


def as_subtitled(programme: Programme) -> Programme:
    """Imitate subtitles: time only the cues, which end at a sentence, a pause or ten words."""
    dictated = as_dictated(programme)
    words = dictated.words
    closes = np.array(list(map(ends_sentence, words.text))) | (words.silence_after > 1)
    position = np.arange(len(words))
    opened = np.maximum.accumulate(np.where(np.append(True, closes[:-1]), position, 0))
    opens = (position - opened) % CUE_WORDS == 0
    cue, first = opens.cumsum() - 1, np.flatnonzero(opens)
    size = np.diff(first, append=len(words))
    step = ((words.end[first + size - 1] - words.start[first]) / size)[cue]
    start = words.start[first][cue] + (position - first[cue]) * step
    return replace(dictated, words=replace(words, start=start, end=start + step))


AS_GIVEN = "as given"
VERSIONS: dict[str, Callable[[Programme], Programme]] = {
    AS_GIVEN: lambda programme: programme,
    "like a recogniser's": as_recognised,
    "like Whisper's": as_dictated,
    "like subtitles": as_subtitled,
}


def excerpt(programme: Programme, first: int, stop: int) -> Programme:
    """Cut words [`first`, `stop`) out of `programme`, as a programme of their own."""
    position = np.arange(len(programme.words))
    return _keep(programme, (position >= first) & (position < stop))


def _one_stream(programme: Programme) -> Programme:
    """Drop speaker labels and overlapping words, and cap each word at a plausible duration."""
    words = programme.words
    index, duration = words.terms[1], words.end - words.start
    order = np.lexsort((duration, index))
    uses = np.bincount(index)
    median = duration[order][uses.cumsum() - uses + (uses - 1) // 2]
    end = words.start + np.minimum(duration, (1.5 * median[index]).clip(max=0.9))
    kept, busy_until, talker = np.ones(len(words), bool), 0.0, -1
    for i, (begins, ends, speaker) in enumerate(zip(words.start, end, words.speaker, strict=True)):
        if speaker != talker and begins < busy_until - RECOGNISER_FRAME:
            kept[i] = False
        else:
            busy_until, talker = ends, speaker
    start, end = (np.round(t / RECOGNISER_FRAME) * RECOGNISER_FRAME for t in (words.start, end))
    stream = Transcript(words.text, start, end, np.zeros_like(words.speaker))
    return _keep(replace(programme, words=stream), kept)


def _keep(programme: Programme, kept: np.ndarray) -> Programme:
    if not kept.any():
        return programme
    words, position = programme.words[kept], kept.cumsum() - kept
    major = as_boundaries(position[programme.boundaries], words)
    minor = np.setdiff1d(as_boundaries(position[programme.minor_boundaries], words), major)
    return replace(programme, words=words, boundaries=major, minor_boundaries=minor)
