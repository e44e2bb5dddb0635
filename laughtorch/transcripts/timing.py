"""From what transcripts hold (cues, phrases, words with times missing) to timed words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from math import isnan

from laughtorch.formats.subtitles import Cue
from laughtorch.timeline import Seconds
from laughtorch.transcripts import ends_sentence, longest_sound, term_of
from laughtorch.transcripts.cues import BRACED, TAG, UNSPACED, continuations

LONGEST_UNSPACED_WORD = 8  # characters; anything longer is a phrase

# Sounds and markup, such as [music] or <sil>. An <unk> is speech, and stays.
_NOT_SPEECH = re.compile(rf"\[[^\[\]]*\]|(?!<unk>){TAG}|{BRACED}|[♪♫]", re.IGNORECASE)
_PUNCTUATION = ".,?!;:\u3002\uff0c\uff1f\uff01\u3001"
_CLOSING = _PUNCTUATION + ")\u2026\u201d\u300d"
_BEFORE_CHARACTER = re.compile(f"(?=[{UNSPACED}])|(?<=[{UNSPACED}\u3002\uff0c\uff1f\uff01])(?=\\w)")


def timed_words(cues: Sequence[Cue]) -> Iterator[Cue]:
    """Split `cues` into words, sharing a phrase's time among its words by their length.

    Cues are in spoken order where times are missing, and at least one has a time. Lone
    punctuation joins the word before it.
    """
    for cue, start, end in _fill_times(cues):
        tokens: list[str] = []
        for token in _tokens(cue):
            if term_of(token):
                tokens.append(token)
            elif tokens:  # a symbol such as & keeps its space, and a comma needs none
                tokens[-1] += f" {token}" if token.strip(_CLOSING) else token
        shares = list(accumulate(map(longest_sound, tokens), initial=0.0))
        inner = [start + (end - start) * share / shares[-1] for share in shares[1:-1]]
        for token, span in zip(tokens, pairwise([start, *inner, end]), strict=False):
            yield Cue(token, *span, cue.speaker)


def with_pieces_joined(cues: Sequence[Cue]) -> list[Cue]:
    """Append each of `cues` that is punctuation, or the rest of a word, to the one before it."""
    joined: list[Cue] = []
    for cue, goes_on in zip(cues, continuations(cues), strict=True):
        text = cue.text.strip()
        if joined and text and not text.strip(_PUNCTUATION):
            joined[-1] = joined[-1]._replace(text=joined[-1].text.rstrip() + text)
        elif goes_on:
            joined[-1] = joined[-1]._replace(text=joined[-1].text + cue.text, end=cue.end)
        else:
            joined.append(cue)
    return joined


def _tokens(cue: Cue) -> Iterator[str]:
    # NFC, so that a combining accent does not count as a character.
    for token in _NOT_SPEECH.sub(" ", unicodedata.normalize("NFC", cue.text)).split():
        if cue.is_phrase or len(token) > LONGEST_UNSPACED_WORD:
            yield from filter(None, _BEFORE_CHARACTER.split(token))
        else:
            yield token


def _usual_length(cue: Cue) -> Seconds:
    return sum(map(longest_sound, _tokens(cue)))


def _fill_times(cues: Sequence[Cue]) -> Iterator[tuple[Cue, Seconds, Seconds]]:
    """Estimate missing times from word length, without filling the pauses beside the words."""
    runs = [
        (untimed, list(run))
        for untimed, run in groupby(cues, lambda e: isnan(e.start) and isnan(e.end))
    ]
    starts = sorted({cue.start for cue in cues if not isnan(cue.start)})
    next_start = dict(pairwise(starts))
    clock, closed = 0.0, True
    for number, (untimed, run) in enumerate(runs):
        if not untimed:
            for cue in run:
                start, end = cue.start, cue.end
                if isnan(start):
                    start = max(end - _usual_length(cue), min(clock, end))
                if isnan(end):
                    end = min(start + _usual_length(cue), next_start.get(start, float("inf")))
                clock, closed = max(start, end), ends_sentence(cue.text.strip())
                yield cue, start, clock
            continue
        lengths = list(map(_usual_length, run))
        needed = room = sum(lengths)
        if number + 1 < len(runs):
            following = runs[number + 1][1][0]
            limit = following.end if isnan(following.start) else following.start
            room = min(needed, max(limit - clock, 0))
            if closed or limit < clock:  # they open the next sentence
                clock = limit - room
        for cue, length in zip(run, lengths, strict=True):
            start, clock = clock, clock + (length * room / needed if needed else 0)
            yield cue, start, clock
