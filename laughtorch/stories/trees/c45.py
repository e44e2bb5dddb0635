"""Quinlan's C4.5 (release 8, as in Weka's J48) for two classes and numeric features.

Features are (cases, features), NaN where missing; labels are (cases,) bool. A case that lacks the
tested value goes down both branches, weighted as the other cases divide.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from laughtorch.stories.trees.tree import LEAF, Tree

MAX_DEPTH = 200
EPSILON = 1e-6  # C4.5 takes figures this close to be equal


class _Cases(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray


@dataclass
class _Node:
    counts: np.ndarray  # (2,) the weight of each class
    feature: int = LEAF
    threshold: float = 0.0
    branches: tuple["_Node", ...] = ()  # at most the threshold, then above it

    def walk(self) -> Iterator["_Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.branches)

    def leaves(self) -> list[np.ndarray]:
        return [node.counts for node in self.walk() if not node.branches]


class _Test(NamedTuple):
    gain: float
    ratio: float
    feature: int
    midpoint: float


def grow_tree(
    features: np.ndarray, labels: np.ndarray, confidence: float | None = 0.25, min_cases: int = 2
) -> Tree:
    """Grow a tree on `features` and `labels` by gain ratio, with `min_cases` or more a branch.

    It is then pruned at `confidence`: lower prunes more, and None not at all.
    """
    grower = _Grower(features.astype(np.float64), labels, min_cases)
    everything = _Cases(np.arange(len(labels)), np.ones(len(labels)))
    root = grower.grow(everything, 0)
    if confidence is not None:
        root = grower.prune(root, everything, confidence)
    nodes = list(root.walk())
    number = {id(node): index for index, node in enumerate(nodes)}
    return Tree(
        np.array([node.feature if node.branches else LEAF for node in nodes]),
        np.array([node.threshold for node in nodes]),
        np.array([[number[id(b)] for b in node.branches] or [LEAF, LEAF] for node in nodes]),
        np.array([node.counts for node in nodes]),
    )


def pessimistic_errors(counts: np.ndarray, confidence: float) -> float:
    """The upper `confidence` limit on the errors of a leaf with (2,) class weights `counts`."""
    total, errors = float(counts.sum()), float(counts.min())
    if total < EPSILON:
        return 0.0
    if errors < 1:  # the normal approximation is poor here: interpolate from the exact limit at 0
        at_zero = total * (1 - confidence ** (1 / total))
        return at_zero + errors * (_upper_limit(total, 1, confidence) - at_zero)
    return _upper_limit(total, errors, confidence)


def _upper_limit(total: float, errors: float, confidence: float) -> float:
    if errors + 0.5 >= total:
        return max(total, errors)
    z, rate = NormalDist().inv_cdf(1 - confidence), (errors + 0.5) / total
    spread = z * math.sqrt(rate * (1 - rate) / total + (z / total / 2) ** 2)
    return total * (rate + z * z / (2 * total) + spread) / (1 + z * z / total)


def _information(counts: np.ndarray) -> np.ndarray:
    """Total weight times entropy, in bits, along the last axis."""

    def x_log_x(x: np.ndarray) -> np.ndarray:
        return x * np.log2(np.where(x < EPSILON, 1, x))

    return x_log_x(counts.sum(axis=-1)) - x_log_x(counts).sum(axis=-1)


@dataclass(frozen=True)
class _Grower:
    features: np.ndarray
    labels: np.ndarray
    min_cases: int

    def count(self, cases: _Cases) -> np.ndarray:
        return np.bincount(self.labels[cases.rows], cases.weights, minlength=2)

    def divide(self, node: _Node, cases: _Cases) -> list[_Cases]:
        values = self.features[cases.rows, node.feature]
        sides = [values <= node.threshold, values > node.threshold]
        known = np.array([cases.weights[side].sum() for side in sides])
        shares = known / known.sum() if known.any() else np.full(2, 0.5)
        weights = [
            cases.weights * np.where(np.isnan(values), share, side)
            for side, share in zip(sides, shares, strict=True)
        ]
        return [_Cases(cases.rows[weight > 0], weight[weight > 0]) for weight in weights]

    def grow(self, cases: _Cases, depth: int) -> _Node:
        leaf = _Node(self.count(cases))
        too_few = leaf.counts.sum() < 2 * self.min_cases - EPSILON
        if too_few or leaf.counts.min() < EPSILON or depth == MAX_DEPTH:
            return leaf
        block = self.features[cases.rows]
        varied = np.flatnonzero(np.fmin.reduce(block) < np.fmax.reduce(block))
        tests = [test for f in varied if (test := self.best_cut(cases, block[:, f], int(f)))]
        if not tests:
            return leaf
        # The ratio alone would favour lopsided cuts, so only those of at least mean gain compete.
        enough = np.mean([test.gain for test in tests]) - 1e-3
        tests = [test for test in tests if test.gain >= enough]
        best = tests[_first_best(np.array([test.ratio for test in tests]))]
        column = self.features[:, best.feature]
        node = _Node(leaf.counts, best.feature, column[column <= best.midpoint + EPSILON].max())
        node.branches = tuple(self.grow(part, depth + 1) for part in self.divide(node, cases))
        helps = sum(counts.min() for counts in node.leaves()) < leaf.counts.min() - 1e-3
        return node if helps else leaf

    def best_cut(self, cases: _Cases, values: np.ndarray, feature: int) -> _Test | None:
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        values, weights = values[order], cases.weights[order]
        labels = self.labels[cases.rows[order]]
        running = np.stack([weights * ~labels, weights * labels], axis=1).cumsum(axis=0)
        known, total = running[-1], cases.weights.sum()
        least = max(self.min_cases, min(0.05 * known.sum(), 25)) - EPSILON
        size = running[:-1].sum(axis=1)
        distinct = values[:-1] + 1e-5 < values[1:]
        cuts = np.flatnonzero(distinct & (size >= least) & (known.sum() - size >= least))
        if not len(cuts):
            return None
        low = running[cuts]
        gains = (_information(known) - _information(low) - _information(known - low)) / total
        best = _first_best(gains)
        gain = gains[best] - math.log2(len(cuts)) / total  # MDL penalty for the threshold
        if gain < EPSILON:
            return None
        cut = cuts[best]
        outcomes = np.array([size[cut], known.sum() - size[cut], total - known.sum()])
        ratio = gain * total / _information(outcomes)
        return _Test(gain, ratio, feature, values[cut : cut + 2].mean())

    def prune(self, node: _Node, cases: _Cases, confidence: float) -> _Node:
        """Bottom up, replace a subtree by a leaf or by its larger branch if that looks no worse."""
        if not node.branches:
            return _Node(self.count(cases))
        parts = zip(node.branches, self.divide(node, cases), strict=True)
        low, high = (self.prune(branch, part, confidence) for branch, part in parts)
        node = _Node(self.count(cases), node.feature, node.threshold, (low, high))
        leaf = _Node(node.counts)
        raised = self.refill(low if low.counts.sum() > high.counts.sum() + EPSILON else high, cases)
        as_leaf, as_raised, as_is = (
            sum(pessimistic_errors(counts, confidence) for counts in option.leaves())
            for option in (leaf, raised, node)
        )
        if as_leaf <= min(as_is, as_raised) + 0.1:
            return leaf
        return self.prune(raised, cases, confidence) if as_raised <= as_is + 0.1 else node

    def refill(self, node: _Node, cases: _Cases) -> _Node:
        """Copy the subtree at `node`, with the counts that these `cases` give."""
        parts = self.divide(node, cases) if node.branches else []
        branches = tuple(map(self.refill, node.branches, parts))
        return _Node(self.count(cases), node.feature, node.threshold, branches)


def _first_best(values: np.ndarray) -> int:
    return int(np.argmax(values > values.max() - EPSILON))
