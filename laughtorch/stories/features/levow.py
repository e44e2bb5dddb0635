"""The word features of Levow 2004 (sections 7.1 and 7.2), and what they learn from training."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.features.similarity import WindowPair, inverse_document_frequency
from laughtorch.stories.features.voice import (
    Contours,
    change_to_next,
    group_means,
    pitch_and_intensity,
    relative,
)
from laughtorch.stories.features.windows import Window, window_sum
from laughtorch.transcripts import Transcript

BEFORE: Window = (-10, 0)
AFTER: Window = (0, 10)
MIN_CUE_USES = 3
MIN_CUE_G2 = 10.83  # Dunning's G² at p = 0.001

PROSODY = ("pitch", "intensity", "duration")
SILENCE = ("silence",)
TEXT = ("text similarity", "cue words")

# Each column that does not depend on the training data, with its feature class.
FIXED_COLUMNS = {
    "pitch": "pitch",
    "pitch change": "pitch",
    "intensity": "intensity",
    "intensity change": "intensity",
    "duration": "duration",
    "duration change": "duration",
    "absolute duration": "duration",
    "silence": "silence",
    "cosine 50": "text similarity",
    "cosine 30": "text similarity",
    "overlap 50": "text similarity",
}


@dataclass(frozen=True)
class PaperFeatures:
    """Levow's feature extractor, with the statistics that it learns from training data."""

    stories: int  # the documents behind the idf are the training stories
    containing: dict[str, int]  # in how many of them each term occurs
    durations: dict[str, float]  # each term's mean, seconds
    cues_before: list[str]
    cues_after: list[str]

    @classmethod
    def fit(cls, programmes: Sequence[Programme], cues: int) -> "PaperFeatures":
        """Learn idf, mean durations and up to `cues` cue words a side from `programmes`."""
        containing: Counter[str] = Counter()
        uses: Counter[str] = Counter()
        seconds: dict[str, float] = {}
        for programme in programmes:
            words = programme.words
            terms, index = words.terms
            for story in np.split(index, programme.boundaries):
                containing.update(terms[term] for term in np.unique(story))
            totals = np.bincount(index, words.end - words.start)
            for term, count, total in zip(terms, np.bincount(index), totals, strict=True):
                uses[term] += int(count)
                seconds[term] = seconds.get(term, 0.0) + float(total)
        return cls(
            sum(len(programme.boundaries) + 1 for programme in programmes),
            dict(containing),
            {term: seconds[term] / count for term, count in uses.items()},
            choose_cues(programmes, uses, BEFORE)[:cues],
            choose_cues(programmes, uses, AFTER)[:cues],
        )

    @property
    def names(self) -> list[str]:
        before = [f'"{cue}" before' for cue in self.cues_before]
        return [*FIXED_COLUMNS, *before, *(f'"{cue}" after' for cue in self.cues_after)]

    @property
    def classes(self) -> list[str]:
        """Each column's feature class."""
        return [FIXED_COLUMNS.get(name, "cue words") for name in self.names]

    def only(self, features: np.ndarray, classes: Iterable[str]) -> np.ndarray:
        """Set the (cases, columns) `features` outside `classes` to NaN, which no tree tests."""
        return np.where(np.isin(self.classes, list(classes)), features, np.nan)

    def __call__(self, words: Transcript, voice: Contours | None) -> np.ndarray:
        """Compute (words, columns) float64 for the gap after each word; NaN where missing."""
        terms, index = words.terms
        seconds = words.end - words.start
        own = group_means(seconds, index)  # for terms unseen in training
        usual = np.array([self.durations.get(*pair) for pair in zip(terms, own, strict=True)])
        columns = []
        for values in (*pitch_and_intensity(words, voice), relative(seconds, usual[index])):
            columns += [values, change_to_next(values)]
        containing = np.array([self.containing.get(term, 0) for term in terms])
        idf, wide = inverse_document_frequency(self.stories, containing), WindowPair(words, 50)
        columns += [seconds, words.silence_after]
        columns += [wide.cosine(idf), WindowPair(words, 30).cosine(idf), wide.overlap()]
        numbers = {term: number for number, term in enumerate(terms)}
        for cues, window in ((self.cues_before, BEFORE), (self.cues_after, AFTER)):
            columns += [window_sum(index == numbers.get(cue, -1), window) > 0 for cue in cues]
        # Rounded, or floating-point error could put equal durations on both sides of a threshold.
        return np.stack(columns, axis=1).round(5)


def choose_cues(programmes: Sequence[Programme], uses: Counter[str], window: Window) -> list[str]:
    """List the terms that are over-represented in `window` around boundaries, best first.

    `uses` is each term's total count. The rank is by Dunning's G² = 2 Σ O log(O / E).
    """
    near: Counter[str] = Counter()
    for programme in programmes:
        terms, index = programme.words.terms
        positions = np.unique(programme.boundaries[:, None] + np.arange(*window))
        near.update(
            terms[term] for term in index[positions[(positions >= 0) & (positions < len(index))]]
        )
    inside, total, g2 = near.total(), uses.total(), {}
    for term, count in near.items():
        observed = np.array([[count, uses[term] - count], [inside - count, 0]])
        observed[1, 1] = total - observed.sum()
        expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / total
        if count >= MIN_CUE_USES and count > expected[0, 0]:
            cells = observed > 0
            g2[term] = 2 * np.sum(observed[cells] * np.log(observed[cells] / expected[cells]))
    chosen = [term for term, value in g2.items() if value >= MIN_CUE_G2]
    return sorted(chosen, key=lambda term: (-g2[term], term))
