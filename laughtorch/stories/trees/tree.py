"""A binary decision tree as arrays: applying it, and writing it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEAF = -1
CLASSES = ("no boundary", "boundary")


@dataclass(frozen=True, eq=False)
class Tree:
    """One entry a node, the root first and every node before its branches."""

    feature: np.ndarray  # (nodes,) int64: the column tested, or LEAF
    threshold: np.ndarray  # (nodes,) float64
    branches: np.ndarray  # (nodes, 2) int64: for values at most the threshold, and above it
    counts: np.ndarray  # (nodes, 2) float64: the training weight of each class

    def check(self, columns: int) -> None:
        """Raise ValueError unless the arrays are a tree over `columns` features."""
        nodes, inner = len(self.feature), np.flatnonzero(self.feature != LEAF)
        if not (
            self.threshold.shape == self.feature.shape == (nodes,)
            and self.branches.shape == self.counts.shape == (nodes, 2)
            and self.feature.dtype == self.branches.dtype == np.int64
            and LEAF <= self.feature.min() <= self.feature.max() < columns
            and np.all(self.counts >= 0)
            and np.array_equal(np.sort(self.branches[inner], axis=None), np.arange(1, nodes))
            and np.all(self.branches[inner] > inner[:, None])
        ):
            raise ValueError("its nodes do not form a tree")

    def probability(self, features: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """Return the (cases,) probability of a boundary, for (cases, columns) `features`.

        `smoothing` is added to each leaf's class counts. A missing value mixes both branches by
        their training weight.
        """
        weight = self.counts.sum(axis=1)
        result = np.zeros(len(features))
        pending = [(0, 0, np.arange(len(features)), np.ones(len(features)))]
        while pending:
            node, parent, rows, shares = pending.pop()
            if self.feature[node] == LEAF:
                counts = self.counts[node if weight[node] else parent] + smoothing
                result[rows] += shares * counts[1] / counts.sum()
                continue
            values = features[rows, self.feature[node]]
            sides = (values <= self.threshold[node], values > self.threshold[node])
            for branch, side in zip(self.branches[node], sides, strict=True):
                share = shares * np.where(np.isnan(values), weight[branch] / weight[node], side)
                if (reached := share > 0).any():
                    pending.append((branch, node, rows[reached], share[reached]))
        return result

    def decide(self, features: np.ndarray) -> np.ndarray:
        """Return (cases,) bool: whether a boundary is the likelier class for each row."""
        return self.probability(features) > 0.5

    def verdict(self, node: int) -> str:
        """Word the node's majority class, with its training cases and the errors among them."""
        counts = self.counts[node]
        return f"{CLASSES[counts.argmax()]} ({counts.sum():.1f}/{counts.min():.1f})"

    def lines(self, names: Sequence[str], node: int = 0) -> list[str]:
        """Write the tree below `node` as C4.5 prints it, with `names` for the columns."""
        if self.feature[node] == LEAF:
            return [self.verdict(node)]
        lines = []
        for branch, relation in zip(self.branches[node], ("<=", ">"), strict=True):
            test = f"{names[self.feature[node]]} {relation} {self.threshold[node]:.4g}"
            if self.feature[branch] == LEAF:
                lines.append(f"{test}: {self.verdict(branch)}")
            else:
                lines += [test, *(f"|   {line}" for line in self.lines(names, branch))]
        return lines
