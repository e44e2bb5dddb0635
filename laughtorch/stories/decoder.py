"""From each word's probability of ending a story to the best segmentation.

A scorer spreads one boundary's probability over neighbouring words, so it is first summed around
peaks, the candidates. Dynamic programming then maximises

    Σ boundaries log(probability / threshold) - weight Σ stories (z² - 1) / 2,

where z is a story's log length in standard deviations from the mean: a log-normal prior.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.features.windows import window_max, window_sum
from laughtorch.timeline import Seconds
from laughtorch.transcripts import Transcript

MAX_RADIUS = 25  # words; about ten seconds of speech
MIN_CHAPTER: Seconds = 10.0  # YouTube's rule
SHORT_PENALTY = 1000.0  # nats; finite, so that a requested count can always be met
SHARE_OF_BEST, MIN_THRESHOLD = 0.9, 0.05  # see `Decoder.threshold_for`
FLAT_BEYOND = 4.0  # standard deviations, past which longer stories cost no more


@dataclass(frozen=True)
class Decoder:
    """Chooses boundaries by the objective above, with its `threshold` and `weight`."""

    log_mean: float  # of story lengths in seconds
    log_spread: float
    shortest: Seconds
    radius: int  # words over which one boundary's probability is summed
    threshold: float
    weight: float

    def __post_init__(self) -> None:
        positive = min(self.log_spread, self.threshold, self.radius) > 0
        if not (positive and self.radius <= MAX_RADIUS and all(map(math.isfinite, astuple(self)))):
            raise ValueError("the decoder's settings are out of range")

    @classmethod
    def fit(cls, programmes: Sequence[Programme], threshold: float, weight: float) -> "Decoder":
        """Estimate the length prior and the radius from the stories of `programmes`."""
        seconds = np.concatenate([np.diff(edge_times(p.words, p.boundaries)) for p in programmes])
        words = np.concatenate([np.diff([0, *p.boundaries, len(p.words)]) for p in programmes])
        logs = np.log(seconds.clip(min=1))
        shortest = min(MIN_CHAPTER, float(np.median(seconds)) / 3)
        radius = int(np.clip(np.median(words) // 6, 1, MAX_RADIUS))
        spread = max(float(logs.std()), 0.5)  # floored: few stories underestimate the spread
        return cls(float(logs.mean()), spread, shortest, radius, threshold, weight)

    def __call__(
        self, words: Transcript, probability: np.ndarray, count: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of `words` that start a story, and each one's probability.

        `probability` is the scorer's, (words,). `count` fixes the number of stories, and is at most
        the number of words.
        """
        radius = self.radius
        indices, mass = candidates(probability, radius)
        if count is not None:
            while len(indices) < 3 * count and radius:
                radius //= 2
                indices, mass = candidates(probability, radius)
            likeliest = np.sort(np.argsort(-mass)[: 10 * count + 200])
            indices, mass = indices[likeliest], mass[likeliest]
        times = edge_times(words, indices)
        gains = np.log(mass.clip(min=1e-12) / self.threshold_for(mass, times[-1] - times[0]))
        chosen = self.best_path(times, gains, count)
        return indices[chosen], mass[chosen]

    def threshold_for(self, mass: np.ndarray, duration: Seconds) -> float:
        """Lower the threshold for out-of-domain speech, where every candidate scores low.

        It is at most `SHARE_OF_BEST` times the mean of the n highest probabilities in `mass`, n
        being the number of stories that the prior expects in `duration`.
        """
        expected = int(duration / math.exp(self.log_mean + self.log_spread**2 / 2))
        if not expected or not len(mass):
            return self.threshold
        return min(
            self.threshold, max(MIN_THRESHOLD, SHARE_OF_BEST * np.sort(mass)[-expected:].mean())
        )

    @property
    def longest(self) -> Seconds:
        return max(math.exp(self.log_mean + FLAT_BEYOND * self.log_spread), self.shortest)

    def length_cost(self, seconds: np.ndarray) -> np.ndarray:
        """weight (z² - 1) / 2 for stories lasting `seconds`, plus a penalty below `shortest`."""
        z = (np.log(seconds.clip(1, self.longest)) - self.log_mean) / self.log_spread
        return self.weight * (z**2 - 1) / 2 + SHORT_PENALTY * (seconds < self.shortest)

    def best_path(self, times: np.ndarray, gains: np.ndarray, count: int | None) -> np.ndarray:
        """Return the candidates' indices on the best path, of exactly `count` stories if given.

        `gains` is (candidates,) log(probability / threshold). `times` is (candidates + 2,) seconds:
        the transcript's start, the candidates, and its end.
        """
        # With a count, layer n holds paths of n stories; without, one layer feeds itself.
        step, layers = (0, 1) if count is None else (1, count)
        best = np.full((layers + step, len(times)), -np.inf)
        best[0, 0] = 0
        came_from = np.zeros(best.shape, np.int32)
        gains, layer = np.append(gains, 0), np.arange(layers)
        # All starts further back than `longest` cost the same, so only the best is remembered.
        distant, near = np.zeros(layers, np.int64), 0
        for end in range(1, len(times)):
            while times[end] - times[near] > self.longest and near < end - 1:
                distant[best[:layers, near] > best[layer, distant]] = near
                near += 1
            recent = best[:layers, near:end] - self.length_cost(times[end] - times[near:end])
            old = best[layer, distant] - self.length_cost(times[end] - times[distant])
            top = recent.max(axis=1)
            came_from[step:, end] = np.where(old > top, distant, near + recent.argmax(axis=1))
            best[step:, end] = np.maximum(old, top) + gains[end - 1]
        chosen, row, end = [], len(best) - 1, len(times) - 1
        while end := int(came_from[row, end]):
            chosen.append(end - 1)
            row -= step
        return np.array(chosen[::-1], np.int64)


def candidates(probability: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Return boundaries at the peaks of (words,) `probability`, and each one's 1 - exp(-Σ p).

    The sum is over `radius` words on each side: the chance of a boundary there, as if Poisson.
    """
    probability = np.append(probability[:-1], 0)  # no story starts after the last word

    def around(reach: int) -> tuple[int, int]:
        return -reach - 1, reach

    # Peak height depends on a word's own probability and, less, on that of its neighbours.
    height = probability * (probability + window_sum(probability, around(radius // 3)))
    peaks = np.flatnonzero((height >= window_max(height, around(radius)))[:-1])
    # Of equal neighbours, keep one in each stretch of radius + 1 words.
    peaks = peaks[np.unique(peaks // (radius + 1), return_index=True)[1]]
    # Each word counts towards its nearest peak alone.
    halves = (peaks[:-1] + peaks[1:]) // 2 + 1
    first = np.maximum(peaks - radius, np.append(0, halves))
    stop = np.minimum(peaks + radius + 1, np.append(halves, len(probability)))
    running = np.append(0, probability.cumsum())
    return peaks + 1, -np.expm1(running[first] - running[stop])


def edge_times(words: Transcript, boundaries: np.ndarray) -> np.ndarray:
    """Return (boundaries + 2,) seconds: the start of `words`, each boundary, and the end."""
    return np.concatenate([words.start[:1], words.start[boundaries], [words.end.max()]])
