"""Pictures for the story report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.trees.tree import LEAF, Tree

MAX_PROGRAMMES = 20
MAX_DEPTH = 4


def boundary_plot(found: Sequence[tuple[Programme, np.ndarray]]) -> Figure:
    """Draw reference and estimated boundaries, for up to `MAX_PROGRAMMES` of `found`."""
    shown = found[:: -(-len(found) // MAX_PROGRAMMES)]
    figure = Figure(figsize=(8, 1.2 + 0.33 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, (programme, estimate) in enumerate(shown):
        minutes = programme.words.start / 60
        axes.hlines(row, 0, minutes[-1], color="0.75")
        true = axes.vlines(minutes[programme.boundaries], row - 0.35, row, color="#1f6fb2")
        placed = axes.vlines(minutes[estimate], row, row + 0.35, color="#e07b00")
    axes.set_yticks(range(len(shown)), [_drawable(p.name) for p, _ in shown], parse_math=False)
    axes.set(xlabel="minutes", ylim=(len(shown) - 0.4, -0.6))
    figure.legend([true, placed], ["reference", "found"], loc="outside upper right", ncols=2)
    return figure


def tree_plot(tree: Tree, names: Sequence[str]) -> Figure:
    """Draw the top of `tree`, whose columns have `names`; a dashed box hides a subtree."""
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    tips: list[int] = []

    def draw(node: int, depth: int) -> float:
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.4"}
        if tree.feature[node] == LEAF or depth == MAX_DEPTH:
            x, label = float(len(tips)), tree.verdict(node).replace(" (", "\n(")
            tips.append(depth)
            box["facecolor"] = "#fde3c2" if tree.counts[node].argmax() else "#e3ebf4"
            box["linestyle"] = "solid" if tree.feature[node] == LEAF else "dashed"
        else:
            below = [draw(branch, depth + 1) for branch in tree.branches[node]]
            x, name = float(np.mean(below)), _drawable(names[tree.feature[node]])
            label = f"{name}\n> {tree.threshold[node]:.3g}?"
            for end, answer in zip(below, ("no", "yes"), strict=True):
                axes.plot([x, end], [depth, depth + 1], color="0.6", linewidth=1)
                place = (x + end) / 2, depth + 0.5
                axes.text(*place, answer, ha="center", fontsize=8, backgroundcolor="white")
        axes.text(x, depth, label, ha="center", va="center", fontsize=8, bbox=box, parse_math=False)
        return x

    draw(0, 0)
    figure.set_size_inches(max(3, 1.05 * len(tips)), 0.8 + 0.95 * max(tips))
    axes.set(xlim=(-0.6, len(tips) - 0.4), ylim=(max(tips) + 0.4, -0.4))
    axes.set_axis_off()
    return figure


def _drawable(text: str) -> str:
    """Matplotlib's own font has no Chinese: spell that in pinyin, and mark what else it lacks."""
    if text.isascii():
        return text
    from pypinyin import Style, lazy_pinyin

    known = get_font(findfont("DejaVu Sans")).get_charmap()
    return "".join(c if ord(c) in known else "?" for c in "".join(lazy_pinyin(text, Style.TONE)))
