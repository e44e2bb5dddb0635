"""Cue-word features: weights of unigrams and bigrams in windows around boundaries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.features.windows import window_sum
from laughtorch.transcripts import Transcript

WINDOWS = ((0, 1), (1, 3), (0, 8), (0, 20), (0, 60), (0, 200), (-1, 0), (-5, 0), (-20, 0), (-60, 0))
COLUMNS = 2 * len(WINDOWS)
MAX_TERMS, MAX_PAIRS, MIN_PAIR_USES = 4000, 8000, 12
MIN_KNOWN = 0.4  # with a smaller share of known words, a transcript is in another language


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Numbers unigrams and bigrams: 0 for anything unknown, then the terms, then the pairs."""

    terms: list[str]
    pairs: np.ndarray  # (pairs,) int64, sorted: first * (terms + 1) + second

    @classmethod
    def fit(cls, programmes: Sequence[Programme]) -> "Vocabulary":
        """Keep terms that several groups of `programmes` use; the others are topic words."""
        used: dict[str, set[str]] = {}
        for programme in programmes:
            used.setdefault(programme.group, set()).update(programme.words.terms[0])
        groups = Counter(term for terms in used.values() for term in sorted(terms))
        least = min(5, max(2, len(used) // 3))
        terms = sorted(term for term, count in groups.most_common(MAX_TERMS) if count >= least)
        singles = cls(terms, np.zeros(0, np.int64))
        codes = np.concatenate([singles._codes(programme.words)[1] for programme in programmes])
        pairs, uses = np.unique(codes[codes > 0], return_counts=True)
        common = np.argsort(-uses, kind="stable")[: min(MAX_PAIRS, np.sum(uses >= MIN_PAIR_USES))]
        return cls(terms, np.sort(pairs[common]))

    def __len__(self) -> int:
        return 1 + len(self.terms) + len(self.pairs)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms, 1)}

    def _codes(self, words: Transcript) -> tuple[np.ndarray, np.ndarray]:
        terms, index = words.terms
        single = np.array([self._numbers.get(term, 0) for term in terms], np.int64)[index]
        return single, single * (len(self.terms) + 1) + np.append(single[1:], 0)

    def entries(self, words: Transcript) -> np.ndarray:
        """Number each of `words` and the bigram that it starts, as (words, 2) int64."""
        single, code = self._codes(words)
        position = np.searchsorted(self.pairs, code)
        known = np.append(self.pairs, -1)[position] == code
        return np.stack([single, np.where(known, 1 + len(self.terms) + position, 0)], axis=1)

    def count(self, words: Transcript, targets: np.ndarray) -> np.ndarray:
        """Count entries in all, then in each window of a boundary: (1 + windows, entries).

        `targets` is (words,), the weight of a boundary after each word. Counts are additive.
        """
        entries = self.entries(words).ravel()
        near = [window_sum(targets, (-stop - 1, -first - 1)) for first, stop in WINDOWS]
        weights = [np.ones(len(words)), *near]
        return np.stack([np.bincount(entries, weight.repeat(2), len(self)) for weight in weights])


@dataclass(frozen=True, eq=False)
class Cues:
    """A weight for each vocabulary entry in each of `WINDOWS`."""

    vocabulary: Vocabulary
    weights: np.ndarray  # (windows, entries) float16: log of observed over expected uses

    @classmethod
    def from_counts(cls, vocabulary: Vocabulary, counts: np.ndarray) -> "Cues":
        """Weigh `vocabulary.count`'s `counts` by log(observed / expected), smoothed."""
        uses, near = counts[0], counts[1:]
        expected = uses * near.sum(axis=1, keepdims=True) / max(uses.sum(), 1)
        # Word counts are bursty, so wider windows get more smoothing.
        smoothing = np.array([2 + 0.15 * (stop - first) for first, stop in WINDOWS])[:, None]
        weights = np.log((near + smoothing) / (expected + smoothing))
        weights[:, 0] = 0
        return cls(vocabulary, weights.astype(np.float16))

    def __call__(self, words: Transcript) -> np.ndarray:
        """Sum each window's weights: (words, COLUMNS) float32; NaN in an unknown language."""
        entries = self.vocabulary.entries(words)
        if np.mean(entries[:, 0] > 0) < MIN_KNOWN:
            return np.full((len(words), COLUMNS), np.nan, np.float32)
        weights = self.weights.astype(np.float32)
        sums = [window_sum(w[entries], window) for w, window in zip(weights, WINDOWS, strict=True)]
        return np.concatenate(sums, axis=1, dtype=np.float32)
