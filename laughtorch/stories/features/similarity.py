"""How alike the words before and after each gap are (Levow 2004, section 7.2)."""

import numpy as np

from laughtorch.transcripts import Transcript


def inverse_document_frequency(documents: int, containing: np.ndarray) -> np.ndarray:
    """log((documents + 1) / (containing + 1)), which weighs unseen terms the most."""
    return np.log((documents + 1) / (containing + 1))


class WindowPair:
    """Compares the `width` words before each gap with the `width` after it.

    A term's two counts change only where one of its words enters or leaves a window. Walking those
    events term by term gives each sum's increments, so the cost does not depend on `width`.
    """

    def __init__(self, words: Transcript, width: int) -> None:
        self.words = len(words)
        index = np.arange(self.words)
        gap = np.concatenate([index - width, index, index + width])
        term = np.tile(words.terms[1], 3)
        order = np.argsort(term * (self.words + 2 * width) + gap, kind="stable")
        self.gap, self.term = gap[order].clip(0, self.words), term[order]
        # A word enters the later window, crosses into the earlier one, then leaves.
        self.after = np.repeat([1, -1, 0], self.words)[order].cumsum()
        self.before = np.repeat([0, 1, -1], self.words)[order].cumsum()

    def _sum_over_terms(self, value: np.ndarray) -> np.ndarray:
        steps = np.bincount(self.gap, np.diff(value, prepend=0), minlength=self.words + 1)
        return steps.cumsum()[: self.words]

    def cosine(self, idf: np.ndarray) -> np.ndarray:
        """(words,) cosine of the tf·idf vectors, `idf` being (terms,); 0 if either is zero."""
        # Whole-number weights keep the running sums exact, so an empty window is exactly 0.
        weight = np.round(idf**2 * 2**20)[self.term]
        product = self._sum_over_terms(weight * self.before * self.after)
        norms = self._sum_over_terms(weight * self.before**2)
        norms = norms * self._sum_over_terms(weight * self.after**2)
        return product / np.sqrt(norms.clip(min=1))

    def overlap(self) -> np.ndarray:
        """(words,) the number of distinct terms that are in both windows."""
        return self._sum_over_terms(((self.before > 0) & (self.after > 0)).astype(np.float64))
