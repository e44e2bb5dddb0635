"""The report of a comparison: its tables, `det.png`, `report.html` and `metrics.json`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from laughtorch.evaluation.comparison import comparison_json, differences, run_names, standings
from laughtorch.evaluation.runs import Run
from laughtorch.formats.tables import json_text
from laughtorch.metrics.bootstrap import Difference
from laughtorch.report.page import Table, data_uri, print_table, render

HEADINGS = {
    "discrimination": "discrimination",
    "concatenated": "concatenated segments",
    "meetings": "whole meetings",
}
# Each column's condition and figure, the factor to show it by, and its decimal places.
COLUMNS = {
    "discrimination EER, %": ("discrimination", "eer", 100, 1),
    "concatenated EER, %": ("concatenated", "eer", 100, 1),
    "whole meetings EER, %": ("meetings", "eer", 100, 1),
    "F1": ("meetings", "f1", 1, 3),
    "event F1": ("meetings", "event_f1", 1, 2),
    "false laughs an hour": ("meetings", "false_laughs_per_hour", 1, 1),
}
MARKS = {"best": " best", "tied": " tied", "unknown": " ?", "worse": ""}
LEGEND = {
    "tied": "tied: cannot be told from the best, by a 95% paired bootstrap interval.",
    "unknown": "?: there is too little to resample, so it may be as good as the best.",
}
# So that all the columns fit in 80 characters.
SHORTER = {"discrimination EER, %": "discrim. EER, %", "concatenated EER, %": "concat. EER, %"}

Changes = Sequence[Mapping[str, Mapping[str, Difference | str]]]  # by run, condition and figure


def comparison_table(runs: Sequence[Run], paired: bool = True) -> Table:
    """Make a row for each of `runs`. Only `paired` runs get marks, and need the same data."""
    placed = standings(runs) if paired else [{} for _ in runs]
    header, rows, marks = [""], [[name] for name in run_names(runs)], {}
    for heading, (condition, figure, factor, places) in COLUMNS.items():
        if not any(condition in run.conditions for run in runs):
            continue
        for number, run in enumerate(runs):
            own = run.conditions.get(condition)
            value = own.figures[figure] if own else math.nan
            cell = "–" if math.isnan(value) else f"{factor * value:.{places}f}"
            if standing := placed[number].get(condition, {}).get(figure):
                marks[number, len(header)] = standing.place
                cell += MARKS[standing.place]
            rows[number].append(cell)
        header.append(heading)
    notes = [text for place, text in LEGEND.items() if place in marks.values()]
    notes.append(f"Data: {'; '.join(dict.fromkeys(run.data for run in runs))}.")
    return Table("Comparison", header, rows, " ".join(notes), marks)


def print_comparison(runs: Sequence[Run], paired: bool = True) -> None:
    """Print how `paired` runs differ from the first, then the table, which so stays in view."""
    table = comparison_table(runs, paired)
    if paired and (changes := _from_first(runs)).rows:
        print_table(changes, fit=True)
    print_table(replace(table, header=[SHORTER.get(h, h) for h in table.header]), fit=True)


def comparison_files(runs: Sequence[Run]) -> dict[str, bytes]:
    """Make the contents of `det.png`, `report.html` and `metrics.json` for `runs`."""
    from laughtorch.report import plots  # the tables alone need none

    names = run_names(runs)
    panels = {
        heading: {
            name: (run.curves[key], run.conditions[key].figures["eer"])
            for name, run in zip(names, runs, strict=True)
            if key in run.conditions
        }
        for key, heading in HEADINGS.items()
        if any(key in run.conditions for run in runs)
    }
    from_best = [
        {
            condition: {f: "best" if s.place == "best" else s.difference for f, s in own.items()}
            for condition, own in placed.items()
        }
        for placed in standings(runs)
    ]
    sources = [[name, run.source] for name, run in zip(names, runs, strict=True)]
    page = render(
        "comparison.html",
        comparison=comparison_table(runs),
        differences=[
            _changes_table("Differences from the best", runs, from_best),
            _from_first(runs),
        ],
        no_curves={title: plots.no_curve_note(own) for title, own in panels.items()},
        # A picture for each, so that a narrow screen can put one under another.
        panels={
            title: data_uri(plots.png(plots.compared_det_plot({title: own}, names)), "image/png")
            for title, own in panels.items()
            if not all(eer < plots.LOWEST_RATE for _, eer in own.values())
        },
        sources=Table("Runs", ["", "source"], sources),
    )
    texts = {"report.html": page, "metrics.json": json_text(comparison_json(runs))}
    det = plots.png(plots.compared_det_plot(panels, names))
    return {"det.png": det} | {name: text.encode(errors="replace") for name, text in texts.items()}


def _from_first(runs: Sequence[Run]) -> Table:
    table = _changes_table(f"Differences from {run_names(runs)[0]}", runs, differences(runs))
    if all(run.conditions.keys() <= runs[0].conditions.keys() for run in runs):
        return table
    return replace(table, note=f"{table.note} In a test that it lacks, the next run stands in.")


def _changes_table(title: str, runs: Sequence[Run], changes: Changes) -> Table:
    """Make a row for each figure and a column for each run, of those that have `changes`."""
    cells = {
        (heading, name): (difference, factor, places)
        for name, own in zip(run_names(runs), changes, strict=True)
        for heading, (condition, figure, factor, places) in COLUMNS.items()
        if (difference := own.get(condition, {}).get(figure))
    }
    names = list(dict.fromkeys(name for _, name in cells))
    rows = [
        [heading, *(_change(*cells[heading, n]) if (heading, n) in cells else "–" for n in names)]
        for heading in COLUMNS
        if any((heading, name) in cells for name in names)
    ]
    intervals, notes = [d.interval for d, *_ in cells.values() if not isinstance(d, str)], []
    if any(intervals):
        notes.append("In brackets: 95% paired bootstrap intervals, starred if they leave out 0.")
    if not all(intervals):
        notes.append("A difference has no interval where there is too little to resample.")
    return Table(title, ["", *names], rows, " ".join(notes))


def _change(difference: Difference | str, factor: float, places: int) -> str:
    if isinstance(difference, str):
        return difference
    value, *ends = (
        f"{factor * x:+z.{places}f}" for x in (difference.value, *(difference.interval or ()))
    )
    return value + "*" * difference.significant + f" ({' to '.join(ends)})" * bool(ends)
