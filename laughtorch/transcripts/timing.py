"""From what transcripts hold (cues, phrases, words with times missing) to timed words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from laughtorch.timeline import Seconds
from laughtorch.transcripts import Word, ends_sentence, longest_sound, term_of
from laughtorch.transcripts.entries import UNSPACED, Entry, continuations

LONGEST_UNSPACED_WORD = 8  # characters; anything longer is a phrase

# Sounds and markup, such as [music] or <sil>. An <unk> is speech, and stays.
_NOT_SPEECH = re.compile(r"\[[^\[\]]*\]|<(?!unk>)[^<>]*>|\{[^{}]*\}|[♪♫]", re.IGNORECASE)
_PUNCTUATION = ".,?!;:\u3002\uff0c\uff1f\uff01\u3001"
_CLOSING = _PUNCTUATION + ")\u2026\u201d\u300d"
_BEFORE_CHARACTER = re.compile(f"(?=[{UNSPACED}])|(?<=[{UNSPACED}\u3002\uff0c\uff1f\uff01])(?=\\w)")


def timed_words(entries: Sequence[Entry]) -> Iterator[Word]:
    """Split `entries` into words, sharing a phrase's time among its words by their length.

    Entries are in spoken order where times are missing, and at least one has a time. Lone
    punctuation joins the word before it.
    """
    for entry, start, end in _fill_times(entries):
        tokens: list[str] = []
        for token in _tokens(entry):
            if term_of(token):
                tokens.append(token)
            elif tokens:  # a symbol such as & keeps its space, and a comma needs none
                tokens[-1] += f" {token}" if token.strip(_CLOSING) else token
        shares = list(accumulate(map(longest_sound, tokens), initial=0.0))
        inner = [start + (end - start) * share / shares[-1] for share in shares[1:-1]]
        for token, span in zip(tokens, pairwise([start, *inner, end]), strict=False):
            yield Word(token, *span, entry.speaker)


def with_pieces_joined(entries: Sequence[Entry]) -> list[Entry]:
    """Append each of `entries` that is punctuation, or the rest of a word, to the one before it."""
    joined: list[Entry] = []
    for entry, goes_on in zip(entries, continuations(entries), strict=True):
        text = entry.text.strip()
        if joined and text and not text.strip(_PUNCTUATION):
            joined[-1] = joined[-1]._replace(text=joined[-1].text.rstrip() + text)
        elif goes_on:
            joined[-1] = joined[-1]._replace(text=joined[-1].text + entry.text, end=entry.end)
        else:
            joined.append(entry)
    return joined


def _tokens(entry: Entry) -> Iterator[str]:
    # NFC, so that a combining accent does not count as a character.
    for token in _NOT_SPEECH.sub(" ", unicodedata.normalize("NFC", entry.text)).split():
        if entry.is_phrase or len(token) > LONGEST_UNSPACED_WORD:
            yield from filter(None, _BEFORE_CHARACTER.split(token))
        else:
            yield token


def _usual_length(entry: Entry) -> Seconds:
    return sum(map(longest_sound, _tokens(entry)))


def _fill_times(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Seconds, Seconds]]:
    """Estimate missing times from word length, without filling the pauses beside the words."""
    runs = [
        (untimed, list(run))
        for untimed, run in groupby(entries, lambda e: e.start is None and e.end is None)
    ]
    starts = sorted({entry.start for entry in entries if entry.start is not None})
    next_start = dict(pairwise(starts))
    clock, closed = 0.0, True
    for number, (untimed, run) in enumerate(runs):
        if not untimed:
            for entry in run:
                start, end = entry.start, entry.end
                if start is None:
                    assert end is not None
                    start = max(end - _usual_length(entry), min(clock, end))
                if end is None:
                    end = min(start + _usual_length(entry), next_start.get(start, float("inf")))
                clock, closed = max(start, end), ends_sentence(entry.text.strip())
                yield entry, start, clock
            continue
        lengths = list(map(_usual_length, run))
        needed = room = sum(lengths)
        if number + 1 < len(runs):
            following = runs[number + 1][1][0]
            limit = following.start if following.start is not None else following.end or 0.0
            room = min(needed, max(limit - clock, 0))
            if closed or limit < clock:  # they open the next sentence
                clock = limit - room
        for entry, length in zip(run, lengths, strict=True):
            start, clock = clock, clock + (length * room / needed if needed else 0)
            yield entry, start, clock
