"""How well story boundaries were found.

A boundary is the index of a story's first word. `reference` and `estimate` are arrays of them, in a
transcript of `words` words, unless stated otherwise. A ratio with a zero denominator is 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from laughtorch.metrics.bootstrap import REPLICATES
from laughtorch.timeline import Seconds

TOLERANCE: Seconds = 10.0


def window_size(reference: np.ndarray, words: int) -> int:
    """Half the mean length of the reference's stories, in words."""
    return max(1, round(words / (len(reference) + 1) / 2))


def _in_windows(boundaries: np.ndarray, words: int, k: int) -> np.ndarray:
    """Count the boundaries in each run of `k` words, as (words - k + 1,)."""
    before = np.searchsorted(np.sort(boundaries), np.arange(words + 1))
    return before[k:] - before[:-k]


def pk(reference: np.ndarray, estimate: np.ndarray, words: int, k: int) -> float:
    """The share of `k`-word windows in which just one side has a boundary (Beeferman 1999)."""
    true, found = _in_windows(reference, words, k), _in_windows(estimate, words, k)
    return _ratio(np.sum((true > 0) != (found > 0)), len(true))


def window_diff(reference: np.ndarray, estimate: np.ndarray, words: int, k: int) -> float:
    """The share of `k`-word windows in which the counts differ (Pevzner and Hearst 2002)."""
    true, found = _in_windows(reference, words, k), _in_windows(estimate, words, k)
    return _ratio(np.sum(true != found), len(true))


def count_matches(reference: np.ndarray, estimate: np.ndarray, tolerance: Seconds) -> int:
    """Count the most one-to-one pairs of `reference` and `estimate` times in `tolerance`."""
    found, free, matches = np.sort(estimate), 0, 0
    for time in np.sort(reference):  # on a line, taking the earliest free partner is optimal
        while free < len(found) and time - found[free] > tolerance:
            free += 1
        if free < len(found) and found[free] - time <= tolerance:
            free, matches = free + 1, matches + 1
    return matches


@dataclass(frozen=True)
class Agreement:
    """One transcript's Pk and WindowDiff, and its counts of boundaries for F1."""

    pk: float
    window_diff: float
    matched: int
    true: int
    found: int

    @classmethod
    def of(cls, reference: np.ndarray, estimate: np.ndarray, starts: np.ndarray) -> "Agreement":
        """Score `estimate` against `reference`; `starts` is each word's start, (words,) seconds."""
        words, k = len(starts), window_size(reference, len(starts))
        return cls(
            pk(reference, estimate, words, k),
            window_diff(reference, estimate, words, k),
            count_matches(starts[reference], starts[estimate], TOLERANCE),
            len(reference),
            len(estimate),
        )


def summarise(results: Sequence[Agreement]) -> dict[str, float]:
    """Average Pk and WindowDiff over `results`, and pool counts for precision, recall and F1."""
    matched = sum(result.matched for result in results)
    true, found = sum(r.true for r in results), sum(r.found for r in results)
    return {
        "pk": _ratio(sum(result.pk for result in results), len(results)),
        "window_diff": _ratio(sum(result.window_diff for result in results), len(results)),
        "f1": _ratio(2 * matched, true + found),
        "precision": _ratio(matched, found),
        "recall": _ratio(matched, true),
        "boundaries": true,
        "proposed": found,
    }


def intervals(groups: Sequence[Sequence[Agreement]]) -> dict[str, list[float]]:
    """Return 95% intervals of Pk, WindowDiff and F1, from bootstrap draws of whole `groups`."""
    draws = np.random.default_rng(0).integers(len(groups), size=(REPLICATES, len(groups)))
    figures = [summarise([result for g in draw for result in groups[g]]) for draw in draws]
    return {
        name: np.percentile([figure[name] for figure in figures], [2.5, 97.5]).tolist()
        for name in ("pk", "window_diff", "f1")
    }


def decision_rates(reference: np.ndarray, estimate: np.ndarray) -> dict[str, float]:
    """Compute the accuracy, miss rate and false alarm rate of (words,) bool decisions."""
    return {
        "accuracy": _ratio(np.sum(reference == estimate), len(reference)),
        "misses": _ratio(np.sum(reference & ~estimate), np.sum(reference)),
        "false_alarms": _ratio(np.sum(~reference & estimate), np.sum(~reference)),
        "words": len(reference),
        "proposed": int(np.sum(estimate)),
    }


def _ratio(part: float | np.number, whole: float | np.number) -> float:
    return float(part / whole) if whole else 0.0
