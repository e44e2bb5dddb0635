"""The scorer behind `model=story_c45`: the combined tree, checked by a vote (section 7.6)."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from laughtorch.stories.features.levow import PROSODY, SILENCE, TEXT, PaperFeatures
from laughtorch.stories.features.voice import Contours
from laughtorch.stories.trees.tree import LEAF, Tree
from laughtorch.transcripts import Transcript

COMBINED = "combined"
VOTERS = {"prosody alone": PROSODY, "text alone": TEXT, "silence alone": SILENCE}


@dataclass(frozen=True)
class TreeScorer:
    """A `WordScorer`: C4.5 trees over Levow's features."""

    features: PaperFeatures
    trees: dict[str, Tree]  # the combined tree and the voters, grown on a balanced sample
    prior_odds: float  # of a boundary after a word, in the training data before balancing

    @property
    def uses_audio(self) -> bool:
        tested = np.concatenate([tree.feature for tree in self.trees.values()])
        classes = np.array(self.features.classes)[tested[tested != LEAF]]
        return bool(np.isin(classes, ["pitch", "intensity"]).any())

    def vote(self, features: np.ndarray) -> np.ndarray:
        """Return (words,) bool: where the combined tree and two voters find a boundary."""
        support = np.sum([self.trees[name].decide(features) for name in VOTERS], axis=0)
        return self.trees[COMBINED].decide(features) & (support >= 2)

    def __call__(self, words: Transcript, voice: Contours | None) -> np.ndarray:
        """Return the (words,) probability that a story ends after each word.

        It is the combined tree's, with its odds multiplied by `prior_odds`, and by 0.1 where the
        vote fails.
        """
        features = self.features(words, voice)
        balanced = self.trees[COMBINED].probability(features, smoothing=0.5)
        odds = balanced / (1 - balanced) * self.prior_odds * np.where(self.vote(features), 1, 0.1)
        return odds / (1 + odds)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return a JSON description and arrays, from which `restore` rebuilds the scorer."""
        arrays = {
            f"{name}.{part}": array
            for name, tree in self.trees.items()
            for part, array in asdict(tree).items()
        }
        return {"features": asdict(self.features), "prior_odds": self.prior_odds}, arrays

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> "TreeScorer":
        """Rebuild a scorer from the `description` and `arrays` of `stored`."""
        features, trees = PaperFeatures(**description["features"]), {}
        for name in (COMBINED, *VOTERS):
            trees[name] = Tree(*(arrays[f"{name}.{part.name}"] for part in fields(Tree)))
            trees[name].check(len(features.names))
        return cls(features, trees, float(description["prior_odds"]))
