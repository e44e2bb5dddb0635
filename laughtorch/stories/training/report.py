"""The report of a story experiment: its tables, from the run's metrics, and its page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from laughtorch.evaluation.runs import Settings
from laughtorch.io.atomic import write_file
from laughtorch.report.page import Table, data_uri, render
from laughtorch.report.plots import png
from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.segmenter import WordScorer
from laughtorch.stories.training.plots import boundary_plot, tree_plot
from laughtorch.stories.trees.voting import COMBINED, TreeScorer

RATES = ["accuracy", "misses", "false alarms"]
# Levow's figures on Mandarin broadcast news: accuracy, misses, false alarms.
PAPER = {
    "balanced": {
        "prosody": "95.6%, 2%, 7%",
        "text and silence": "95.6%, 3.6%, 5.2%",
        COMBINED: "96.4%",
    },
    "natural": {COMBINED: "95.6%, 2%, 4.4%", "vote": "96.85%, 2.8%, 3.15%"},
}


def story_tables(metrics: Mapping[str, Any]) -> list[Table]:
    """Tabulate the `metrics` of a story run."""
    tables = _paper_tables(metrics) if "balanced" in metrics else []
    if "segmentation" in metrics:
        tables.append(_segmentation_table(metrics["segmentation"]))
    return tables


def write_story_report(
    folder: Path,
    name: str,
    metrics: Mapping[str, Any],
    scorer: WordScorer,
    found: Sequence[tuple[Programme, np.ndarray]],
    settings: Settings,
) -> None:
    """Write report.html and its pictures to `folder`, for the model `name` with this `scorer`.

    `metrics` is the run's metrics.json; `found` has each test programme's estimated boundaries.
    """
    files = {"stories.png": png(boundary_plot(found))} if found else {}
    printed = {}
    if isinstance(scorer, TreeScorer):
        names = scorer.features.names
        printed = {title: "\n".join(tree.lines(names)) for title, tree in scorer.trees.items()}
        files["tree.png"] = png(tree_plot(scorer.trees[COMBINED], names))
        files["tree.txt"] = f"{printed[COMBINED]}\n".encode()
    files["report.html"] = render(
        "stories.html",
        name=name,
        settings=settings,
        description=metrics["data"],
        tables=story_tables(metrics),
        pictures={key: data_uri(files[key], "image/png") for key in files if key.endswith(".png")},
        trees=printed,
    ).encode()
    for file, content in files.items():
        write_file(folder / file, content)


def _rates(figures: Mapping[str, float]) -> list[str]:
    return [f"{figures[rate.replace(' ', '_')]:.1%}" for rate in RATES]


def _paper_tables(metrics: Mapping[str, Any]) -> list[Table]:
    def beside_paper(part: str, counted: str) -> list[list[str]]:
        return [
            [name, *_rates(figures), f"{figures[counted]:,}", PAPER[part].get(name, "")]
            for name, figures in metrics[part].items()
        ]

    paper = "Levow's, on broadcast news"
    return [
        Table(
            "Balanced sample (section 7.4)",
            ["tree", *RATES, "test words", paper],
            beside_paper("balanced", "words"),
            "Prosody includes silence. The last three trees are the voters of section 7.6.",
        ),
        Table(
            "The prosody tree, by the tone of the word's first syllable (section 7.4)",
            ["tone", *RATES, "test words"],
            [[tone, *_rates(f), f"{f['words']:,}"] for tone, f in metrics["tones"].items()],
            "Levow found 94% to 96% for each." if metrics["tones"] else "No word is Mandarin.",
        ),
        Table(
            "Removing the feature class at the root, in turn (section 7.5)",
            ["tree", "after removing", "at the root", *RATES],
            [
                [name, step["removed"] or "nothing", step["root"] or "a leaf", *_rates(step)]
                for name, steps in metrics["removal"].items()
                for step in steps
            ],
        ),
        Table(
            "Every test word (section 7.6)",
            ["decision", *RATES, "boundaries proposed", paper],
            beside_paper("natural", "proposed"),
            "In the vote, the combined tree needs two of the three voters to agree.",
        ),
    ]


def _segmentation_table(segmentation: Mapping[str, Any]) -> Table:
    def cell(figures: Mapping[str, Any], name: str) -> str:
        low, high = figures["intervals"].get(name, (0, 0))
        return f"{figures[name]:.3f}" + (f" ({low:.2f} to {high:.2f})" if high else "")

    return Table(
        "Segmentation of the test transcripts",
        ["method", "transcripts", "Pk", "WindowDiff", "F1 within 10 s", "proposed", "true"],
        [
            [method, version, *(cell(figures, name) for name in ("pk", "window_diff", "f1"))]
            + [f"{figures['proposed']:,}", f"{figures['boundaries']:,}"]
            for version, methods in segmentation.items()
            for method, figures in reversed(methods.items())
        ],
        "Pk and WindowDiff are errors, and flatter a method that proposes little: see F1 too."
        " In brackets, 95% intervals. Transcripts like other tools' are simulated.",
    )
