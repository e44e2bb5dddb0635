"""A show at a glance: its figures, a picture of all its laughs, and a page that plays the best."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import MaxNLocator

from laughtorch.analysis.highlights import Moment, Show
from laughtorch.analysis.reactions import Overview, Reaction, overview_of
from laughtorch.report.page import data_uri, render_pieces
from laughtorch.timeline import UNSURE, Interval, Seconds, clock

BLUE, ORANGE, FAINT = "#1f6fb2", "#e07b00", "#667085"
STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)  # seconds
NUMBER = {"ha": "center", "va": "center", "color": "white", "weight": "bold", "size": 8}
MOST_NUMBERED = 30  # moments; more numbers would cover the picture
MOST_LISTED = 10


class _Bar(NamedTuple):
    """A laugh in the picture, and the `moment` that holds it, if one does."""

    laugh: Reaction
    moment: Moment | None = None
    number: int = 0  # in its moment, from 1
    lead_in: Seconds = 0.0  # the time in its moment from which to play it

    @property
    def middle(self) -> Seconds:
        return (self.laugh.start + self.laugh.end) / 2

    @property
    def rank(self) -> int | None:
        """The number on it: its moment's, if it is the biggest there."""
        moment = self.moment
        return (
            moment.rank
            if moment and moment.laugh == self.laugh and moment.rank <= MOST_NUMBERED
            else None
        )


class _Chart(NamedTuple):
    """What the page's picture and the poster's both show."""

    duration: Seconds
    bars: list[_Bar]  # in order of time
    top: float  # of the axis of sizes
    dry_spell: Interval | None
    unsure: list[Interval]
    rates: np.ndarray  # laughs a minute, at even steps from 0 to `duration`

    def ticks(self, most: int) -> range:
        """Return round times that divide the show into at `most` so many steps."""
        step = next((s for s in STEPS if self.duration <= most * s), math.ceil(self.duration))
        return range(0, int(self.duration) + 1, step)

    def numbers(self, width: float) -> list[tuple[_Bar, float]]:
        """Give each number its height: its bar's top, or lower if it would touch a better one.

        A number takes up the share `width` of the time, and a tenth of the height.
        """
        placed: list[tuple[_Bar, float]] = []
        for bar in sorted((b for b in self.bars if b.rank), key=lambda b: b.rank or 0):
            height = bar.laugh.size
            for other, taken in sorted(placed, key=lambda pair: -pair[1]):
                near = abs(other.middle - bar.middle) < width * self.duration
                if near and abs(taken - height) < self.top / 10:
                    height = max(taken - self.top / 10, 0.0)
            placed.append((bar, height))
        return placed[::-1]  # so that the best is drawn last


def page(shows: Sequence[Show], previews: Iterable[tuple[Moment, str, bytes]]) -> Iterator[str]:
    """Yield the HTML in pieces. `previews` has each moment by rank, a media type and a file."""
    paths = [Path(show.detection.file).absolute() for show in shows]
    shared = os.path.commonpath([path.parent for path in paths])  # which may be private
    names = [path.relative_to(shared).as_posix() for path in paths]
    parts, laughs = {}, dict[Moment | None, list[_Bar]]()
    for name, show in zip(names, shows, strict=True):
        chart = _chart(show, overview := overview_of(show.detection, show.reactions))
        for bar in chart.bars:
            laughs.setdefault(bar.moment, []).append(bar)
        parts[show.detection.file] = {
            "name": name,
            "figures": _figures(show, overview),
            "notes": _notes(show, overview),
            "chart": chart,
            "sizes": [n for n in MaxNLocator(4).tick_values(0, chart.top) if n <= chart.top],
            "lines": show.lines,
        }
    return render_pieces(
        "highlights.html",
        title=f"The best of {len(shows)} recordings" if shows[1:] else names[0],
        shows=parts,
        previews=previews,
        laughs=laughs,
        data_uri=data_uri,
        clock=clock,
    )


def poster(show: Show) -> Figure:
    """The page as one picture, in which the top moments are a list."""
    overview, listed = overview_of(show.detection, show.reactions), show.ranked
    rows = [
        (f"{m.rank}.", clock(m.laugh.start), f"size {m.laugh.size:.1f}", _drawable(m.line, 95))
        for m in listed[:MOST_LISTED]
    ] + [("", "", "", _drawable(note, 95)) for note in _notes(show, overview)]
    chart = [2.6, 0.8] if show.reactions else []
    heights = [0.6, *chart, 0.22 * len(rows) + 0.01]  # inches
    figure = Figure(figsize=(10, sum(heights) + 0.9), layout="constrained")
    head, *panels, foot = figure.subplots(len(heights), height_ratios=heights)
    name = _drawable(Path(show.detection.file).name, 80)
    if panels:
        _draw(panels[0], panels[1], _chart(show, overview))
    else:
        name += ": no laughs were found"
    head.set_title(name, loc="left", weight="bold", parse_math=False)
    for index, (value, meaning) in enumerate(_figures(show, overview)):
        head.text(0.22 * index, 0.4, value, size=20)
        head.text(0.22 * index, 0.0, meaning, size=9, color=FAINT)
    for index, row in enumerate(rows):
        for left, cell in zip((0.0, 0.04, 0.12, 0.22), row, strict=True):
            foot.text(left, 1 - index / len(rows), cell, size=9, va="top", parse_math=False)
    head.axis("off")
    foot.axis("off")
    return figure


def _figures(show: Show, overview: Overview) -> list[tuple[str, str]]:
    """Each headline figure, and what it is."""
    (start, end), known = overview.dry_spell, not math.isnan(overview.per_minute)
    count, duration = len(show.reactions), clock(show.detection.duration)
    since = f", from {clock(start)}" if known else ""
    return [
        (f"{count:,}", f"laugh{'s' * (count != 1)} in {duration}"),
        (f"{overview.per_minute:.1f}" if known else "?", "laughs a minute"),
        (f"{overview.share:.1%}" if known else "?", "of the time is laughter"),
        (clock(end - start) if known else "?", f"the longest dry spell{since}"),
    ]


def _notes(show: Show, overview: Overview) -> list[str]:
    detection = show.detection
    notes = [p.replace(detection.file, Path(detection.file).name, 1) for p in detection.problems]
    if overview.unsure:
        notes.append(f"The labels are unsure of {clock(overview.unsure)}, which is left out.")
    return notes


def _chart(show: Show, overview: Overview) -> _Chart:
    duration = max(show.detection.duration, 1.0)
    bars = {laugh.start: _Bar(laugh) for laugh in show.reactions}
    for moment in show.moments:
        free = moment.start  # of the laugh before
        for number, (start, end, _) in enumerate(show.laughs_in(moment), 1):
            lead_in = max(free, start - show.choice.before) - moment.start if number > 1 else 0.0
            bars[start], free = _Bar(bars[start].laugh, moment, number, lead_in), end
    starts, _, sizes = np.reshape(show.reactions, (-1, 3)).T
    times, reach = np.linspace(0, duration, 500), max(30, duration / 60)
    first, last = (times - reach).clip(min=0), (times + reach).clip(max=duration)
    return _Chart(
        duration,
        list(bars.values()),
        1.12 * sizes.max(initial=0) or 1,
        None if math.isnan(overview.per_minute) else overview.dry_spell,
        [s.interval for s in show.detection.segments if s.label == UNSURE],
        60 * (starts.searchsorted(last) - starts.searchsorted(first)) / (last - first),
    )


def _draw(laughs: Axes, pace: Axes, chart: _Chart) -> None:
    """Draw a bar for each reaction on `laughs`, and under it their running rate on `pace`."""
    pace.sharex(laughs)
    laughs.tick_params(labelbottom=False)
    width = min(max(200 / (len(chart.bars) + 1), 1), 6)  # points
    for chosen, colour, least in (False, BLUE, 1), (True, ORANGE, 2):
        own = [(bar.middle, bar.laugh.size) for bar in chart.bars if bool(bar.moment) == chosen]
        middles, sizes = np.reshape(own, (-1, 2)).T
        laughs.vlines(middles, 0, sizes, colour, linewidth=max(width, least))
    for bar, height in chart.numbers(0.02):
        disc = {"boxstyle": "circle,pad=0.25", "color": ORANGE}
        laughs.text(bar.middle, height, str(bar.rank), NUMBER, bbox=disc)
    if chart.dry_spell:
        laughs.axvspan(*chart.dry_spell, color="#fbf1df", zorder=0, linewidth=0)
    unsure = [(start, end - start) for start, end in chart.unsure]
    laughs.broken_barh(unsure, (0, chart.top), color="0.93", zorder=0, linewidth=0)
    laughs.set(xlim=(0, chart.duration), ylim=(0, chart.top), ylabel="size of each laugh")
    times = np.linspace(0, chart.duration, len(chart.rates))
    pace.fill_between(times, chart.rates, color=BLUE, alpha=0.35, linewidth=0)
    pace.set(ylabel="laughs\na minute", ylim=(0, 1.05 * chart.rates.max() or 1))
    pace.set_xticks(ticks := chart.ticks(12), map(clock, ticks))
    for axes in (laughs, pace):
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)


def _drawable(text: str, room: int) -> str:
    """The last `room` characters of `text`, with a mark for those that the font lacks."""
    known = get_font(findfont("sans")).get_charmap()
    runs = groupby(text, lambda char: ord(char) in known)
    kept = "".join("".join(run) if drawable else "[…]" for drawable, run in runs)
    return kept if len(kept) <= room else f"…{kept[-room:]}"
