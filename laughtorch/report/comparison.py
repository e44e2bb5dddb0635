"""The report of a comparison: its table, `det.png`, `report.html` and `metrics.json`."""

import math
from collections.abc import Sequence

from laughtorch.evaluation.comparison import comparison_json, differences, run_names
from laughtorch.evaluation.runs import Run
from laughtorch.formats.tables import json_text
from laughtorch.metrics.bootstrap import Difference
from laughtorch.report.page import Table, data_uri, render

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


def comparison_table(runs: Sequence[Run], paired: bool = True) -> Table:
    """Make a row for each of `runs`. Only `paired` runs get differences, and need the same data."""
    changes = differences(runs) if paired else [{} for _ in runs]
    header, rows, shown = [""], [[name] for name in run_names(runs)], []
    for heading, (condition, figure, factor, places) in COLUMNS.items():
        if not any(condition in run.conditions for run in runs):
            continue
        header.append(heading)
        for row, run, change in zip(rows, runs, changes, strict=True):
            own = run.conditions.get(condition)
            difference = change.get(condition, {}).get(figure)
            row.append(_cell(own.figures[figure] if own else math.nan, difference, factor, places))
            shown += [difference] if difference else []
    notes = [f"Data: {'; '.join(dict.fromkeys(run.data for run in runs))}."]
    if shown:
        notes.append("After a figure comes its difference from the first in its column.")
    if any(difference.interval for difference in shown):
        notes.append("In brackets: 95% paired bootstrap intervals, starred if they leave out 0.")
    if not all(difference.interval for difference in shown):
        notes.append("A difference has no interval where there is too little to resample.")
    return Table("Comparison", header, rows, " ".join(notes))


def comparison_files(runs: Sequence[Run]) -> dict[str, bytes]:
    """Make the contents of `det.png`, `report.html` and `metrics.json` for `runs`."""
    from laughtorch.report.plots import compared_det_plot, png  # the table alone needs no plots

    names = run_names(runs)
    panels = {
        heading: {
            name: (run.curves[key], run.conditions[key].figures["eer"])
            for name, run in zip(names, runs, strict=True)
            if key in run.conditions
        }
        for key, heading in HEADINGS.items()
    }
    det = png(compared_det_plot({title: own for title, own in panels.items() if own}, names))
    sources = [[name, run.source] for name, run in zip(names, runs, strict=True)]
    page = render(
        "comparison.html",
        comparison=comparison_table(runs),
        det=data_uri(det, "image/png"),
        sources=Table("Runs", ["", "source"], sources),
    )
    figures = json_text(comparison_json(runs))
    texts = {"report.html": page, "metrics.json": figures}
    return {"det.png": det} | {name: text.encode(errors="replace") for name, text in texts.items()}


def _cell(value: float, difference: Difference | None, factor: float, places: int) -> str:
    if math.isnan(value):
        return "–"
    lines = [f"{factor * value:.{places}f}"]
    if difference:
        change, *ends = (
            f"{factor * x:+z.{places}f}" for x in (difference.value, *(difference.interval or ()))
        )
        lines.append(change + "*" * difference.significant)
        lines += [f"({' to '.join(ends)})"] if ends else []
    return "\n".join(lines)
