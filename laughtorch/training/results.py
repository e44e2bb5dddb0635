"""What a laughter experiment prints and leaves in its folder."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from omegaconf import DictConfig

from laughtorch.corpora.assembly import durations_of
from laughtorch.corpora.combined import by_corpus, corpus_of
from laughtorch.corpora.corpus import Corpus
from laughtorch.detector import Detector
from laughtorch.evaluation.conditions import Conditions, evaluate_detections
from laughtorch.evaluation.runs import RUN_FILE, Run
from laughtorch.features.prosody import UTTERANCE_FEATURES
from laughtorch.formats.detections import csv_rows
from laughtorch.formats.model_file import RUN_MODEL
from laughtorch.formats.tables import json_text
from laughtorch.io.atomic import write_file
from laughtorch.models.fusion import Fusion
from laughtorch.models.lda import PraatLDA
from laughtorch.models.scorer import RatioScorer
from laughtorch.recording import Detection, Recording, classes_of
from laughtorch.report.comparison import HEADINGS
from laughtorch.report.page import Table, print_table
from laughtorch.report.plots import Objective
from laughtorch.report.results import figures_table, write_report
from laughtorch.timeline import LAUGHTER, OTHER, SILENCE, SPEECH
from laughtorch.training.context import Context

SETTINGS = "settings.yaml"
RESULTS = (RUN_MODEL, RUN_FILE, SETTINGS, "det.png", "segments.csv", "report.html", "metrics.json")
STORY_RESULTS = ("stories.png", "tree.txt", "tree.png")
CITATION = (
    "Truong & van Leeuwen 2007, “Evaluating automatic laughter segmentation in meetings using"
    " acoustic and acoustic-phonetic features”"
)
# Table 2 of Truong & van Leeuwen 2007.
PAPER = {
    "GMM PLP": {"discrimination": 0.060, "concatenated": 0.082, "meetings": 0.109},
    "LDA Praat": {"discrimination": 0.118},
}


def amounts_table(corpus: Corpus) -> Table:
    """Tabulate the amount of data in `corpus`, as the paper's Table 1 does."""

    def amount(recordings: Sequence[Recording], label: str) -> str:
        durations = durations_of(recordings, label)
        return f"{sum(durations) / 60:.1f} min ({len(durations)})"

    def extent(recordings: Sequence[Recording]) -> str:
        return f"{sum(r.duration for r in recordings) / 60:.1f} min ({len(recordings)})"

    rows = [
        [label, amount(corpus.train, label), amount(corpus.test, label)]
        for label in (SPEECH, LAUGHTER, SILENCE, OTHER)
    ]
    rows.append(["whole channels", extent(corpus.train), extent(corpus.test)])
    trained, tested = by_corpus(corpus.train), by_corpus(corpus.test)
    rows += [
        [f"{name}: {row}", *(measure(side.get(name, [])) for side in (trained, tested))]
        for name in (trained if len(trained) > 1 else ())
        for row, measure in ((LAUGHTER, lambda r: amount(r, LAUGHTER)), ("whole channels", extent))
    ]
    title = "Table 1: amount of data, with counts in brackets"
    return Table(title, ["", "training", "testing"], rows, corpus.description)


def error_table(name: str, outcome: Conditions, description: str, data: str = "") -> Table:
    """Tabulate the EERs of the model `name` beside those of the paper's Table 2.

    Its row names the `data`, or else has their whole `description`.
    """
    measured = {key: result.figures["eer"] for key, result in outcome.conditions.items()}
    measured = {key: eer for key, eer in measured.items() if not math.isnan(eer)}
    systems = {f"{name}, this run on {data or description}": measured}
    systems |= {f"{system}, the paper on ICSI": rates for system, rates in PAPER.items()}
    rows = [
        [system, *(f"{rates[key]:.1%}" if key in rates else "–" for key in HEADINGS)]
        for system, rates in systems.items()
    ]
    note = f"The paper is Truong & van Leeuwen 2007. This run: {description}"
    return Table("Table 2: equal error rates", ["", *HEADINGS.values()], rows, note)


def corpus_tables(found: Sequence[Detection]) -> list[Table]:
    """Tabulate each combined corpus's figures on whole recordings, which pooling would hide."""
    corpora = by_corpus(d.recording for d in found if d.segments)
    results = {
        name: evaluate_detections([d for d in found if corpus_of(d.recording) == name])
        for name, recordings in corpora.items()
        if len(corpora) > 1 and LAUGHTER in classes_of(recordings)
    }
    return [replace(figures_table(results), title="Whole recordings, by corpus")] if results else []


def prosody_tables(scorer: RatioScorer) -> list[Table]:
    """Tabulate the weight of each Praat feature, if the scorer has any."""
    if isinstance(scorer, PraatLDA):
        title, weights = "Standardised discriminant coefficients", scorer.lda.coefficients
    elif isinstance(scorer, Fusion):
        title, weights = "Fusion: nats a frame for each standard deviation", scorer.weights
    else:
        return []
    pairs = zip(UTTERANCE_FEATURES, weights.tolist(), strict=True)
    rows = [[feature, f"{weight:+.2f}"] for feature, weight in pairs]
    return [Table(title, ["", "weight"], rows, "A positive weight speaks for laughter.")]


def objectives(config: DictConfig, context: Context) -> dict[str, Objective]:
    """Label each stage's curve in `context` with a title and the names of its axes."""
    labelled: dict[str, Objective] = {}
    for stage, values in context.curves.items():
        name = stage.removesuffix("_refit")
        title = name if name == stage else f"{name}, refitted on all training data"
        if ((config.model.fit or {}).get(name) or {}).get("_target_", "").endswith(".fit_em"):
            labelled[title] = values, "log-likelihood (nats a frame)", "EM iteration"
        else:
            labelled[title] = values, "training loss", "optimiser step"
    return labelled


def keep_earlier_results(context: Context) -> None:
    """Move whatever a run would write over, or leave out of date, into `earlier/N`."""
    folder = context.folder
    if found := [name for name in STORY_RESULTS + RESULTS if (folder / name).exists()]:
        places = (folder / "earlier" / str(number) for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        for name in found:
            (folder / name).replace(place / name)
        context.say(f"the results that were in this folder are now in {place}")


def write_results(
    config: DictConfig, corpus: Corpus, detector: Detector, outcome: Conditions, context: Context
) -> None:
    """Write the figures, the segments and the report, and print and log the figures."""
    run = Run.of("", corpus.description, context.settings, outcome.conditions, corpus.test)
    run.save(context.folder)
    metrics = {name: result.as_json() for name, result in outcome.conditions.items()}
    about = {"model": config.model_name, "data": corpus.description, "seed": context.seed}
    write_file(
        context.folder / "metrics.json",
        json_text(about | {"world_size": context.world_size} | metrics),
    )
    for name, result in outcome.conditions.items():
        context.log({f"{name}/{figure}": value for figure, value in result.figures.items()})
    scored = (
        replace(found, segments=found.segments or found.trials) for found in outcome.detections
    )
    write_file(context.folder / "segments.csv", "".join(csv_rows(scored, context.folder)))

    data = corpus.name or config.data_name
    errors = error_table(config.model_name, outcome, corpus.description, data)
    details = prosody_tables(detector.scorer) + corpus_tables(outcome.detections)
    write_report(
        context.folder,
        f"Laughter detection with {config.model_name}",
        f"The tests, and Tables 1 and 2, follow {CITATION}.",
        outcome.conditions,
        [amounts_table(corpus), errors, *details],
        objectives(config, context),
        [found for found in outcome.detections if found.segments],
        settings=context.settings,
    )
    if outcome.conditions:
        for table in (*details, figures_table(outcome.conditions), errors):
            print_table(table)
