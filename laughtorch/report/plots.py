"""The report's pictures. Figures are made without pyplot, so no window or global state is used."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from io import BytesIO
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    from laughtorch.metrics.det import Curve

Rates = tuple[np.ndarray, float]  # (2, points) false alarm and miss probabilities, and the EER
Objective = tuple[Sequence[float], str, str]  # its values, what they are, and what counts them

LOWEST_RATE = 0.0005  # on the axes; a curve with a lower EER lies wholly outside them
PANEL = 4.2  # inches; at a phone's width, its text is still legible
_PERCENT = (0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95)


def png(figure: Figure) -> bytes:
    """Encode `figure` as a PNG file."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=160 if figure.get_figwidth() <= PANEL else 130)
    return buffer.getvalue()


def det_plot(curves: Mapping[str, "Curve"]) -> Figure:
    """Draw the paper's Figure 3: named DET `curves` on normal-deviate axes, with EER dots."""
    figure = Figure(figsize=(PANEL, PANEL), layout="constrained")
    axes = figure.subplots()
    rates = {name: (curve.rates, curve.eer) for name, curve in curves.items()}
    if lines := _draw_det(axes, "Detection error trade-off", rates, list(curves)):
        eers = {name: curves[name].eer for name in lines}
        labels = [name if math.isnan(x) else f"{name}: EER {x:.1%}" for name, x in eers.items()]
        labels = [textwrap.fill(label, 32) for label in labels]
        for text in axes.legend(lines.values(), labels, loc="upper right", fontsize=9).get_texts():
            text.set_parse_math(False)
    return figure


def compared_det_plot(panels: Mapping[str, Mapping[str, Rates]], names: Sequence[str]) -> Figure:
    """Draw the DET `panels` side by side, with one legend for the systems' `names`."""
    width = PANEL * len(panels)
    room = int(width * 11)  # characters in a line of the legend
    labels = {name: textwrap.fill(name, room - 8) for name in names}
    columns = min(len(names), max(room // (max(map(len, names)) + 9), 1))
    rows = math.ceil(sum(label.count("\n") + 1 for label in labels.values()) / columns)
    figure = Figure(figsize=(width, width / len(panels) + 0.3 + 0.23 * rows), layout="constrained")
    lines: dict[str, Line2D] = {}
    for index, (title, curves) in enumerate(panels.items(), start=1):
        lines |= _draw_det(figure.add_subplot(1, len(panels), index), title, curves, names)
    if drawn := [name for name in names if name in lines]:
        entries = [lines[name] for name in drawn], [labels[name] for name in drawn]
        legend = figure.legend(*entries, loc="outside lower center", ncols=columns, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def no_curve_note(curves: Mapping[str, Rates]) -> str:
    """Say which of `curves` have too few errors to be seen; empty if none has."""
    names = [name for name, (_, eer) in curves.items() if eer < LOWEST_RATE]
    whose = f" for {', '.join(names)}" if len(names) < len(curves) else ""
    return f"The EER is 0.0%{whose}, so there is no curve to draw." if names else ""


def convergence_plot(name: str, objective: Objective) -> Figure:
    """Draw the `objective` of the training stage `name`."""
    values, quantity, step = objective
    figure = Figure(figsize=(3.5, 2.7), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 60 else "")
    axes.set_title(name, fontsize=10, parse_math=False)
    axes.set(xlabel=step, ylabel=quantity)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(color="0.9")
    return figure


def _draw_det(
    axes: Axes, title: str, curves: Mapping[str, Rates], names: Sequence[str]
) -> dict[str, Line2D]:
    """Draw those `curves` that are defined, each in the style of its place among `names`."""
    defined = {name: rates for name, rates in curves.items() if not np.isnan(rates[0]).any()}
    worst = max((1.0 if math.isnan(eer) else eer for _, eer in defined.values()), default=0.0)
    low, high = _deviate([LOWEST_RATE, 0.5 if worst < 0.35 else 0.97])
    lines = {}
    for name, (points, eer) in defined.items():
        lap, colour = divmod(names.index(name), 10)
        style = ("-", "--", "-.", ":")[lap % 4]
        (lines[name],) = axes.plot(*map(_deviate, _interpolated(points)), f"C{colour}{style}")
        if not math.isnan(eer):
            spot = np.clip(_deviate([eer]), low, high)
            axes.plot(spot, spot, f"C{colour}o", clip_on=False)
    axes.plot([low, high], [low, high], ":", color="0.6", linewidth=1, zorder=1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_deviate(np.divide(_PERCENT, 100)), [f"{value:g}" for value in _PERCENT])
    axes.set(xlim=(low, high), ylim=(low, high), aspect="equal", title=title)
    axes.set(xlabel="false alarm probability (%)", ylabel="miss probability (%)")
    axes.tick_params(labelsize=9)
    axes.grid(color="0.9")
    note = no_curve_note(defined) if defined else "A curve needs both laughter and non-laughter."
    wrapped = textwrap.fill(note, 36, max_lines=4, placeholder=" …")
    place = (0.04, 0.05) if worst >= LOWEST_RATE else (0.12, 0.5)  # beside the curves, or instead
    text = axes.text(*place, wrapped, transform=axes.transAxes, parse_math=False, size=9)
    text.set(backgroundcolor="w", zorder=1.9)  # over the grid, and under the curves
    return lines


def _deviate(probability: Sequence[float] | np.ndarray) -> list[float]:
    return list(map(NormalDist().inv_cdf, np.clip(probability, 1e-7, 1 - 1e-7).tolist()))


def _interpolated(points: np.ndarray) -> np.ndarray:
    """Subdivide (2, points): a line that is straight in probabilities is curved on these axes."""
    known = np.arange(points.shape[1])
    wanted = np.linspace(0, known[-1], known[-1] * max(1, 20_000 // len(known)) + 1)
    return np.stack([np.interp(wanted, known, rates) for rates in points])
