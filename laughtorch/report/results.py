"""The report of an experiment or an evaluation: `det.png` and `report.html`."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from laughtorch.evaluation.runs import Settings
from laughtorch.io.atomic import write_file
from laughtorch.metrics.evaluation import Evaluation
from laughtorch.recording import Detection
from laughtorch.report.page import Table, data_uri, render
from laughtorch.report.plots import (
    LOWEST_RATE,
    Objective,
    convergence_plot,
    det_plot,
    no_curve_note,
    png,
)
from laughtorch.timeline import Interval, Seconds, Segment, clock, crop, difference, laughter_in

WORST_ERRORS = 12  # of each kind
MOST_TIMELINES = 200

_FIGURES = {
    "eer": ("equal error rate", ".1%"),
    "min_dcf": ("minimum decision cost", ".3f"),
    "f1": ("F1, by time", ".3f"),
    "precision": ("precision, by time", ".3f"),
    "recall": ("recall, by time", ".3f"),
    "false_alarm": ("false alarm rate, by time", ".2%"),
    "best_f1": ("F1 at the best threshold", ".3f"),
    "event_f1": ("event F1", ".3f"),
    "event_precision": ("event precision", ".3f"),
    "event_recall": ("event recall", ".3f"),
    "false_laughs_per_hour": ("false laughs an hour", ".1f"),
    "trials": ("trials", ",d"),
    "laughs": ("true laughs", ",d"),
    "reported_laughs": ("reported laughs", ",d"),
    "laughter_seconds": ("seconds of laughter", ",.0f"),
    "scored_seconds": ("seconds scored", ",.0f"),
}


def write_report(
    folder: Path,
    title: str,
    description: str,
    conditions: Mapping[str, Evaluation],
    tables: Sequence[Table] = (),
    convergence: Mapping[str, Objective] | None = None,
    channels: Sequence[Detection] = (),
    overwrite: bool = True,
    settings: Settings | None = None,
) -> None:
    """Write `det.png` and a self-contained `report.html` to `folder`, as `overwrite` allows.

    The page shows `title`, `description`, `tables`, the figures of `conditions`, each training
    objective in `convergence`, a timeline for each of `channels`, and the run's `settings`.
    """
    curves = {name: result.curve for name, result in conditions.items()}
    det = png(det_plot(curves))
    timelines = [_timeline(channel) for channel in channels]
    longest = max((timeline.end for timeline in timelines), default=0.0)
    shown = timelines
    if len(timelines) > MOST_TIMELINES:
        shown = heapq.nlargest(MOST_TIMELINES, timelines, key=lambda timeline: timeline.wrong)
    page = render(
        "report.html",
        title=title,
        description=description,
        settings=settings or Settings(),
        tables=[*tables, figures_table(conditions)],
        det=data_uri(det, "image/png"),
        no_curve=no_curve_note({name: (curve.rates, curve.eer) for name, curve in curves.items()}),
        any_curve=not all(curve.eer < LOWEST_RATE for curve in curves.values()),
        convergence={
            name: data_uri(png(convergence_plot(name, objective)), "image/png")
            for name, objective in (convergence or {}).items()
        },
        timelines=shown,
        channels=len(timelines),
        longest=longest,
        clock=partial(clock, decimals=1),
        errors=_worst_errors(timelines) if timelines else [],
    )
    write_file(folder / "det.png", det, overwrite)
    write_file(folder / "report.html", page, overwrite)


def figures_table(conditions: Mapping[str, Evaluation]) -> Table:
    """Tabulate each figure that any of `conditions` has, with its 95% interval."""

    def cell(result: Evaluation, name: str, spec: str) -> str:
        if math.isnan(result.figures.get(name, math.nan)):
            return "–"
        text = format(result.figures[name], spec)
        if name not in result.intervals:
            return text
        low, high = result.intervals[name]
        return f"{text} ({low:{spec}} to {high:{spec}})"

    rows = [
        [label, *(cell(result, name, spec) for result in conditions.values())]
        for name, (label, spec) in _FIGURES.items()
        if any(name in result.figures for result in conditions.values())
    ]
    bracketed = any(result.intervals for result in conditions.values())
    note = "In brackets: 95% bootstrap intervals." if bracketed else "Too few laughs for intervals."
    return Table("All figures", ["", *conditions], rows, note)


@dataclass(frozen=True)
class _Timeline:
    channel: Detection
    end: Seconds
    agreed: list[Interval]
    missed: list[Interval]
    false: list[Interval]
    unscored: list[Interval]

    @property
    def wrong(self) -> Seconds:
        return sum(end - start for start, end in self.missed + self.false)


def _timeline(channel: Detection) -> _Timeline:
    true, found = laughter_in(channel.recording.labels), laughter_in(channel.segments)
    end = max((end for _, end in (*channel.recording.scored, *true, *found)), default=0.0)
    unscored = difference([(0.0, end)], channel.recording.scored)
    missed, false = difference(true, found + unscored), difference(found, true + unscored)
    return _Timeline(channel, end, difference(true, missed + unscored), missed, false, unscored)


def _worst_errors(timelines: Sequence[_Timeline]) -> list[Table]:
    def table(title: str, errors: Iterable[tuple[Detection, Interval]]) -> Table:
        rows = []
        for channel, span in heapq.nlargest(WORST_ERRORS, errors, lambda e: e[1][1] - e[1][0]):
            true, decoded = crop(channel.recording.labels, *span), crop(channel.segments, *span)
            best = max((s.score for s in decoded if not math.isnan(s.score)), default=None)
            times = [clock(span[0], 1), f"{span[1] - span[0]:.2f}"]
            score = "–" if best is None else f"{best:.2f}"
            rows.append([channel.file, *times, _names(true), _names(decoded), score])
        return Table(title, ["channel", "start", "seconds", "reference", "decoded", "score"], rows)

    return [
        table("Longest false alarms", ((t.channel, span) for t in timelines for span in t.false)),
        table("Longest misses", ((t.channel, span) for t in timelines for span in t.missed)),
    ]


def _names(segments: Sequence[Segment]) -> str:
    return ", ".join(dict.fromkeys(s.label for s in segments)) or "unlabelled"
