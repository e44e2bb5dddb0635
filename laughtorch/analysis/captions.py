"""Captions: what is said, a few words at a time."""

import math
from itertools import pairwise
from unicodedata import east_asian_width

import numpy as np

from laughtorch.analysis.lead_in import Sentences
from laughtorch.timeline import Interval, Seconds

COLUMNS = 22  # of a caption, about: two short lines on a phone
COMMAS = tuple(",;:\u060c\u061f\u0964\u3001\uff0c")  # and the stops of Arabic and Hindi
PAUSE: Seconds = 0.4  # a longer one ends a caption
LINGER: Seconds = 0.05  # after its last word
LEGIBLE: Seconds = 0.5  # for which a caption stays at least, unless the next one is due


def captions_of(sentences: Sentences, start: Seconds, end: Seconds) -> list[tuple[Interval, str]]:
    """Caption the words that lie mostly from `start` to `end`, each caption while it is said.

    Sentences are divided at commas, pauses and cues, and what is still too long into even parts.
    """
    words, captions = sentences.words, []
    middles = (words.start + words.end) / 2
    inside = np.flatnonzero((start <= middles) & (middles < end))
    commas = np.array([text.endswith(COMMAS) for text in words.text[inside]], bool)
    closes = sentences.opens[inside + 1] | (sentences.silences[inside] > PAUSE)
    closes[:-1] |= np.isin(words.start[inside[1:]], sentences.cue_starts)
    brief = (words.end - words.start)[inside] < LEGIBLE
    closes |= commas & ~(brief & np.append(True, (closes | commas)[:-1]))  # "So," would flash by
    for phrase in filter(len, np.split(inside, np.flatnonzero(closes) + 1)):
        widths = np.array([_columns(text) for text in words.text[phrase]])
        share = widths.sum() / math.ceil(widths.sum() / COLUMNS)
        parts = (widths.cumsum() - widths / 2) // share
        captions += [words[phrase[parts == part]] for part in np.unique(parts)]
    edges = pairwise([*(max(float(said.start[0]), start) for said in captions), end])
    return [
        (
            (first, min(max(float(said.end.max()) + LINGER, first + LEGIBLE), following)),
            said.joined(),
        )
        for said, (first, following) in zip(captions, edges, strict=True)
    ]


def _columns(word: str) -> int:
    """Count the room that `word` takes, with its space. Han and kana are wide, and have none."""
    wide = sum(east_asian_width(char) in "WF" for char in word)
    return len(word) + (wide or 1)
