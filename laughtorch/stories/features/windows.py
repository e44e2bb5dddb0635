"""Sums over windows of words, in time linear in the transcript's length.

Row `i` of every word feature describes the gap after word `i`. A window is a pair of offsets from
that gap: (-50, 0) is the 50 words up to and including word `i`, (0, 50) the 50 that follow it.
Windows are cut short at a transcript's ends.
"""

import numpy as np

Window = tuple[int, int]


def edges(words: int, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Return the (words,) indices of the first word in each gap's `window`, and past its last."""
    gap = np.arange(1, words + 1)
    return (gap + window[0]).clip(0, words), (gap + window[1]).clip(0, words)


def window_sum(values: np.ndarray, window: Window) -> np.ndarray:
    """Sum (words, ...) `values` over each gap's `window`, as (words, ...) float64."""
    running = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=running[1:])
    first, stop = edges(len(values), window)
    return running[stop] - running[first]


def window_mean(values: np.ndarray, window: Window) -> np.ndarray:
    """Average (words, ...) `values` over each gap's `window`; 0 where that is empty."""
    first, stop = edges(len(values), window)
    return (window_sum(values, window).T / (stop - first).clip(min=1)).T


def window_max(values: np.ndarray, window: Window) -> np.ndarray:
    """Take the maximum of non-negative (words,) `values` in each gap's `window`, or else 0."""
    width, margin = window[1] - window[0], max(-window[0], window[1], 0) + 1
    best, covered = np.pad(values, margin), 1
    while covered < width:
        step = min(covered, width - covered)
        best, covered = np.maximum(best[:-step], best[step:]), covered + step
    return best[margin + 1 + window[0] :][: len(values)]
