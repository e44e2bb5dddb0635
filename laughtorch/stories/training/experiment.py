"""The story experiment: train, test on held-out transcripts, and report."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.model_file import RUN_MODEL
from laughtorch.formats.tables import json_text
from laughtorch.io.atomic import write_file
from laughtorch.report.page import print_table
from laughtorch.stories.corpora.corpus import Programme, StoryCorpus, as_boundaries
from laughtorch.stories.corpora.renderings import AS_GIVEN, VERSIONS
from laughtorch.stories.decoder import Decoder
from laughtorch.stories.metrics import Agreement, intervals, summarise
from laughtorch.stories.segmenter import Segmenter
from laughtorch.stories.training.report import story_tables, write_story_report
from laughtorch.training.building import build, build_corpus, check_range
from laughtorch.training.context import Context
from laughtorch.training.results import keep_earlier_results

RANGES: dict[str, tuple[float, float]] = {
    "folds": (0, 1000),
    "decoder.threshold": (0.001, 1),
    "decoder.weight": (0.0, 100),
    "scorer.per_class": (1, 10**7),
    "scorer.cues": (0, 1000),
    "scorer.confidence": (0.001, 0.5),
    "scorer.min_cases": (1, 10**7),
    "scorer.hidden": (2, 4096),
    "scorer.members": (1, 64),
    "scorer.steps": (10, 10**8),
    "scorer.batch_size": (1, 10**6),
}

Split = tuple[list[Programme], list[Programme]]


def run(config: Any, context: Context) -> float:
    """Train and test as `config` says, writing to `context.folder`. Returns Pk, NaN if untested."""
    _check_settings(config.model)
    train_scorer = build(config.model.scorer, "model.scorer", _partial_=True)
    study = config.model.study and build(config.model.study, "model.study", _partial_=True)
    corpus = build_corpus(config, StoryCorpus, stories=True)
    boundaries = sum(len(programme.boundaries) for programme in corpus.train)
    context.say(f"Data: {corpus.description}; {boundaries} boundaries to train on.")
    if not boundaries:
        raise InputError(f"{corpus.description}: no story starts after the first word")

    def fit(programmes: list[Programme], stage: str) -> Segmenter:
        scorer = train_scorer(programmes, replace(context, stage=stage))
        return Segmenter(scorer, Decoder.fit(programmes, **config.model.decoder))

    model = fit(corpus.train, "training")
    if context.rank == 0:
        keep_earlier_results(context)
        model.save(context.folder / RUN_MODEL)
    if corpus.test:
        splits, models = [(corpus.train, corpus.test)], [model]
    else:
        splits = split_by_group(corpus.train, config.model.folds)
        models = [fit(train, f"fold {number}") for number, (train, _) in enumerate(splits, 1)]
    if context.rank:
        return math.nan

    metrics: dict[str, Any] = {"data": corpus.description, "world_size": context.world_size}
    found: list[tuple[Programme, np.ndarray]] = []
    if splits:
        metrics["segmentation"], found = measure(splits, models)
    else:
        context.say(
            "Nothing is tested: that needs data.test, or folds of transcripts with stories."
        )
    if splits and study:
        folds = [(*split, each.scorer) for split, each in zip(splits, models, strict=True)]
        metrics |= study(folds, context)
    write_file(context.folder / "metrics.json", json_text(metrics))
    write_story_report(
        context.folder, config.model_name, metrics, model.scorer, found, context.settings
    )
    for table in story_tables(metrics):
        print_table(table)
    context.say(f"The model and report.html are in {context.folder}")
    return metrics["segmentation"][AS_GIVEN]["model"]["pk"] if splits else math.nan


def _check_settings(model: Any) -> None:
    if model.init is not None:
        raise InputError("model.init: story models are trained afresh")
    for key, (least, most) in RANGES.items():
        group, _, name = key.rpartition(".")
        value = (model[group] if group else model).get(name, least)
        check_range(f"model.{key}", value, least, most)


def split_by_group(programmes: Sequence[Programme], folds: int) -> list[Split]:
    """Deal the groups of `programmes` round-robin into `folds` (train, test) splits.

    A fold with no training boundaries is dropped.
    """
    groups = sorted({programme.group for programme in programmes})
    splits = []
    for fold in range(min(folds, len(groups))):
        held_out = set(groups[fold::folds])
        train = [programme for programme in programmes if programme.group not in held_out]
        if any(len(programme.boundaries) for programme in train):
            splits.append((train, [p for p in programmes if p.group in held_out]))
    return splits


def measure(
    splits: Sequence[Split], models: Sequence[Segmenter]
) -> tuple[dict[str, Any], list[tuple[Programme, np.ndarray]]]:
    """Test each of `models` on the test side of its entry in `splits`.

    Returns the figures by transcript version and method, and the boundaries found in each
    unmodified test programme.
    """
    figures: dict[str, Any] = {}
    found = []
    for version, render in VERSIONS.items():
        results: dict[str, list[tuple[int, str, Agreement]]] = {}
        for fold, ((train, test), model) in enumerate(zip(splits, models, strict=True)):
            rate = sum(len(p.boundaries) for p in train) / sum(len(p.words) for p in train)
            for programme in map(render, test):
                words = programme.words
                estimates = {"model": model.decoder(words, model.scorer(words, programme.voice))[0]}
                if version == AS_GIVEN:
                    found.append((programme, estimates["model"]))
                    longest = np.argsort(-words.silence_after)[: round(rate * len(words))]
                    estimates["longest pauses"] = as_boundaries(longest + 1, words)
                    estimates["no boundaries"] = np.zeros(0, np.int64)
                for method, estimate in estimates.items():
                    agreement = Agreement.of(programme.boundaries, estimate, words.start)
                    results.setdefault(method, []).append((fold, programme.group, agreement))
        figures[version] = {method: _summary(rows) for method, rows in results.items()}
    return figures, found


def _summary(rows: list[tuple[int, str, Agreement]]) -> dict[str, Any]:
    folds: dict[int, list[Agreement]] = {}
    groups: dict[str, list[Agreement]] = {}
    for fold, group, agreement in rows:
        folds.setdefault(fold, []).append(agreement)
        groups.setdefault(group, []).append(agreement)
    return summarise([agreement for *_, agreement in rows]) | {
        "intervals": intervals(list(groups.values())) if len(groups) > 1 else {},
        "folds": [summarise(results) for results in folds.values()],
    }
