"""Training the trees of `model=story_c45`, and the experiments of Levow 2004, section 7."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.features.levow import PROSODY, SILENCE, TEXT, PaperFeatures
from laughtorch.stories.features.tones import TONES, first_tone
from laughtorch.stories.metrics import decision_rates
from laughtorch.stories.trees.c45 import grow_tree
from laughtorch.stories.trees.tree import LEAF, Tree
from laughtorch.stories.trees.voting import COMBINED, VOTERS, TreeScorer
from laughtorch.training.context import Context

FEATURE_SETS = {
    "prosody": PROSODY + SILENCE,
    "text and silence": TEXT + SILENCE,
    COMBINED: PROSODY + SILENCE + TEXT,
}


def balanced_rows(is_final: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    """Draw the indices of equally many final and other words, at most `per_class` of each."""
    rng = np.random.default_rng(seed)
    sides = np.flatnonzero(is_final), np.flatnonzero(~is_final)
    size = min(per_class, *map(len, sides))
    return np.sort(np.concatenate([rng.choice(side, size, replace=False) for side in sides]))


@dataclass(frozen=True)
class _Sample:
    """A balanced training sample, and the trees grown on it so far."""

    features: PaperFeatures
    values: np.ndarray
    labels: np.ndarray
    settings: dict[str, Any]
    trees: dict[frozenset[str], Tree] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        programmes: Sequence[Programme],
        features: PaperFeatures,
        per_class: int,
        seed: int,
        **settings: Any,
    ) -> "_Sample":
        labels = np.concatenate([programme.is_final for programme in programmes])
        drawn = np.zeros(len(labels), bool)
        drawn[balanced_rows(labels, per_class, seed)] = True
        parts = np.split(drawn, np.cumsum([len(p.words) for p in programmes])[:-1])
        values = [
            features(p.words, p.voice)[part] for p, part in zip(programmes, parts, strict=True)
        ]
        return cls(features, np.concatenate(values), labels[drawn], settings)

    def tree(self, classes: Iterable[str]) -> Tree:
        if (key := frozenset(classes)) not in self.trees:
            values = self.features.only(self.values, key)
            self.trees[key] = grow_tree(values, self.labels, **self.settings)
        return self.trees[key]

    def root_class(self, classes: Iterable[str]) -> str | None:
        column = self.tree(classes).feature[0]
        return None if column == LEAF else self.features.classes[column]


def fit_trees(
    programmes: Sequence[Programme], context: Context, per_class: int, cues: int, **settings: Any
) -> TreeScorer:
    """Grow the combined tree and its three voters on `per_class` words a class of `programmes`.

    `cues` is the most cue words on each side of a boundary; `settings` go to `grow_tree`.
    """
    features = PaperFeatures.fit(programmes, cues)
    sample = _Sample.of(programmes, features, per_class, context.seed, **settings)
    sets = {COMBINED: FEATURE_SETS[COMBINED], **VOTERS}
    boundaries = sum(len(programme.boundaries) for programme in programmes)
    odds = boundaries / (sum(len(programme.words) for programme in programmes) - boundaries)
    return TreeScorer(features, {name: sample.tree(kept) for name, kept in sets.items()}, odds)


def section_7(
    folds: Sequence[tuple[Sequence[Programme], Sequence[Programme], TreeScorer]],
    context: Context,
    per_class: int,
    **settings: Any,
) -> dict[str, Any]:
    """Compute the paper's figures over the test words of `folds`, each (train, test, scorer).

    `per_class` and `settings` are as in `fit_trees`.
    """
    samples, tests, truths, tones = [], [], [], []
    natural: dict[str, list[np.ndarray]] = {"reference": [], COMBINED: [], "vote": []}
    for train, test, scorer in folds:
        samples.append(_Sample.of(train, scorer.features, per_class, context.seed, **settings))
        values = np.concatenate([scorer.features(p.words, p.voice) for p in test])
        labels = np.concatenate([programme.is_final for programme in test])
        natural["reference"].append(labels)
        natural[COMBINED].append(scorer.trees[COMBINED].decide(values))
        natural["vote"].append(scorer.vote(values))
        rows = balanced_rows(labels, per_class, context.seed)
        tests.append(values[rows])
        truths.append(labels[rows])
        terms = np.concatenate([np.array(p.words.terms[0], object)[p.words.terms[1]] for p in test])
        tones += [first_tone(term) or 0 for term in terms[rows]]
    truth, tone = np.concatenate(truths), np.array(tones)

    def decisions(classes: Sequence[str]) -> np.ndarray:
        pairs = zip(samples, tests, strict=True)
        return np.concatenate([sample.tree(classes).decide(values) for sample, values in pairs])

    def removals(classes: Sequence[str]) -> list[dict[str, Any]]:
        """Remove the feature class at the root of most folds' trees, again and again."""
        steps, removed = [], None
        while classes:
            root = Counter(sample.root_class(classes) for sample in samples).most_common(1)[0][0]
            rates = decision_rates(truth, decisions(classes))
            steps.append({"removed": removed, "root": root} | rates)
            removed, classes = root, [name for name in classes if root and name != root]
        return steps

    by_prosody = decisions(FEATURE_SETS["prosody"])
    reference = np.concatenate(natural.pop("reference"))
    return {
        "balanced": {
            name: decision_rates(truth, decisions(classes))
            for name, classes in (FEATURE_SETS | VOTERS).items()
        },
        "tones": {
            name: decision_rates(truth[tone == number], by_prosody[tone == number])
            for number, name in TONES.items()
            if number in tone
        },
        "removal": {name: removals(classes) for name, classes in FEATURE_SETS.items()},
        "natural": {
            name: decision_rates(reference, np.concatenate(parts))
            for name, parts in natural.items()
        },
    }
