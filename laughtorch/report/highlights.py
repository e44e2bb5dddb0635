"""A show at a glance: its figures, a picture of all its laughs, and a page that plays the best."""

import math
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import FuncFormatter, MultipleLocator

from laughtorch.analysis.highlights import Show
from laughtorch.analysis.reactions import Overview, overview_of
from laughtorch.report.page import data_uri, render_pieces
from laughtorch.timeline import UNSURE, clock

BLUE, ORANGE, FAINT = "#1f6fb2", "#e07b00", "#667085"
STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)  # seconds
NUMBER = {"ha": "center", "va": "center", "color": "white", "weight": "bold", "size": 8}
MOST_NUMBERED = 30  # moments; more numbers would cover the picture
MOST_LISTED = 10


def page(show: Show, previews: Iterable[tuple[str, bytes]]) -> Iterator[str]:
    """The HTML, in pieces. For each moment by rank, `previews` has a media type and its content."""
    overview = overview_of(show.detection, show.reactions)
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    laughs, pace = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    _draw_show(laughs, pace, show, overview)
    # As SVG, so that each top moment's bar links to its player.
    unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(svg := StringIO(), format="svg", metadata=unsigned)
    return render_pieces(
        "highlights.html",
        title=Path(show.detection.file).name,
        figures=_figures(show, overview),
        notes=_notes(show, overview),
        picture=_with_fixed_ids(svg.getvalue()[svg.getvalue().index("<svg") :]),
        moments=zip(show.ranked, previews, strict=True),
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
    heights = [0.6, 2.6, 0.8, 0.22 * len(rows) + 0.01]  # inches
    figure = Figure(figsize=(10, sum(heights) + 0.9), layout="constrained")
    head, laughs, pace, foot = figure.subplots(4, height_ratios=heights)
    pace.sharex(laughs)
    laughs.tick_params(labelbottom=False)
    _draw_show(laughs, pace, show, overview)
    name = _drawable(Path(show.detection.file).name, 80)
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


def _with_fixed_ids(svg: str) -> str:
    """Number the ids that matplotlib draws at random, so that a page is the same each time."""
    ids: dict[str, int] = {}
    return re.sub(
        r'[0-9a-f]{10}(?=[")])', lambda found: str(ids.setdefault(found[0], len(ids))), svg
    )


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


def _draw_show(laughs: Axes, pace: Axes, show: Show, overview: Overview) -> None:
    """A bar for each reaction on `laughs`, and under it their running rate on `pace`."""
    duration = max(show.detection.duration, 1.0)
    ranks = {moment.laugh: moment.rank for moment in show.moments}
    starts, ends, sizes = np.reshape(show.reactions, (-1, 3)).T
    width = min(max(200 / (len(sizes) + 1), 1), 6)  # points
    laughs.vlines((starts + ends) / 2, 0, sizes, BLUE, linewidth=width)
    for laugh, rank in sorted(ranks.items(), key=lambda pair: -pair[1]):
        middle, link = (laugh.start + laugh.end) / 2, f"#moment-{rank}"
        laughs.vlines(middle, 0, laugh.size, ORANGE, linewidth=max(width, 2), url=link)
        if rank <= MOST_NUMBERED:
            disc = {"boxstyle": "circle,pad=0.25", "color": ORANGE, "url": link}
            laughs.text(middle, laugh.size, str(rank), NUMBER, bbox=disc, url=link)
    if not math.isnan(overview.per_minute):
        laughs.axvspan(*overview.dry_spell, color="#fbf1df", zorder=0, linewidth=0)
    unsure = [(s.start, s.duration) for s in show.detection.segments if s.label == UNSURE]
    top = 1.12 * sizes.max(initial=0) or 1
    laughs.broken_barh(unsure, (0, top), color="0.93", zorder=0, linewidth=0)
    laughs.set(xlim=(0, duration), ylim=(0, top), ylabel="size of each laugh")
    times, reach = np.linspace(0, duration, 500), max(30, duration / 60)
    first, last = (times - reach).clip(min=0), (times + reach).clip(max=duration)
    rates = 60 * (starts.searchsorted(last) - starts.searchsorted(first)) / (last - first)
    pace.fill_between(times, rates, color=BLUE, alpha=0.35, linewidth=0)
    pace.set(ylabel="laughs\na minute", ylim=(0, 1.05 * rates.max() or 1))
    pace.xaxis.set_major_locator(MultipleLocator(next(s for s in STEPS if duration <= 12 * s)))
    pace.xaxis.set_major_formatter(FuncFormatter(lambda time, _: clock(max(time, 0))))
    for axes in (laughs, pace):
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)


def _drawable(text: str, room: int) -> str:
    """The last `room` characters of `text`, with a mark for those that the font lacks."""
    known = get_font(findfont("sans")).get_charmap()
    runs = groupby(text, lambda char: ord(char) in known)
    kept = "".join("".join(run) if drawable else "[…]" for drawable, run in runs)
    return kept if len(kept) <= room else f"…{kept[-room:]}"
