"""Every laughter figure at once, pooled over channels, with bootstrap intervals.

The reference comes first and the estimate second. Only scored time counts. A segment is reported
as laughter when its label says so, and laughs that touch are one laugh. 0 / 0 is NaN.
"""

import math
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from laughtorch.metrics.bootstrap import REPLICATES, Figures, checksum, draw_units
from laughtorch.metrics.det import Curve, TimeWeightedDET, pooled
from laughtorch.metrics.events import matches
from laughtorch.timeline import LAUGHTER, Interval, Seconds, Segment, laughter_in, overlaps, union

TOLERANCE: Seconds = 0.25
# Errors cluster by speaker, so whole channels are resampled; with too few, stretches of them are.
FEWEST_CHANNELS = 10
STRETCH: Seconds = 30.0

# Statistics that add over channels: four durations in seconds, then four counts of laughs.
_TALLIES = ("scored", "true", "reported", "hit", "laughs", "found", "matched", "false")


@dataclass(frozen=True)
class Evaluation(Figures):
    """`Figures` with their DET curve."""

    curve: Curve = field(repr=False, compare=False)


def evaluate(
    references: Sequence[Sequence[Segment]],
    decoded: Sequence[Sequence[Segment]],
    scored: Sequence[Sequence[Interval]],
    tolerance: Seconds = TOLERANCE,
    replicates: int = REPLICATES,
) -> Evaluation:
    """Compute all time and event figures; `references`, `decoded` and `scored` are by channel.

    `decoded` should hold the segments of every class; scored time that it leaves out is never
    laughter, at any threshold. Segments are ranked by `llr`; failing that the laughs alone count,
    by `score` if they have one. Matched events agree at both ends within `tolerance` seconds.
    `replicates` is the number of bootstrap draws; 0 skips the intervals.
    """
    rank_by = _ranking([segment for channel in decoded for segment in channel])
    few = len(references) < FEWEST_CHANNELS
    steps, tallies = [np.zeros((4, 0))], [np.zeros((0, len(_TALLIES)))]
    units = 0
    for reference, segments, regions in zip(references, decoded, scored, strict=True):
        rows, tally = _measure(reference, segments, union(regions), rank_by, tolerance, few)
        rows[3] += units
        units += len(tally)
        steps.append(rows)
        tallies.append(tally)
    llr, laughter, other, unit = torch.from_numpy(np.concatenate(steps, axis=1))
    tally = np.concatenate(tallies)
    durations = laughter + other
    curve = TimeWeightedDET()(laughter > 0, llr, durations=durations)
    total = dict(zip(_TALLIES, tally.sum(axis=0).tolist(), strict=True))
    figures = {"eer": curve.eer, "min_dcf": curve.min_dcf}
    figures |= {name: float(value) for name, value in _ratios(tally.sum(axis=0)).items()}
    figures |= {
        "best_f1": _best_f1(curve, total["true"], total["scored"] - total["true"]),
        "laughs": int(total["laughs"]),
        "reported_laughs": int(total["found"]),
        "false_laughs": int(total["false"]),
        "laughter_seconds": total["true"],
        "scored_seconds": total["scored"],
    }
    draws = draw_units(tally[:, 0] > 0, int((tally[:, 1] > 0).sum()), replicates)
    samples = _resampled_det(llr, laughter, other, unit.long(), draws)
    ratios = _ratios(np.array([draw @ tally for draw in draws]).reshape(-1, len(_TALLIES)).T)
    samples |= {name: ratios[name] for name in ("f1", "event_f1", "false_laughs_per_hour")}
    if math.isnan(curve.eer):
        del samples["eer"]
    truth = checksum([*map(laughter_in, references), *map(union, scored)])
    return Evaluation(figures, samples, truth, zlib.crc32(draws.ravel().data), curve)


def evaluate_trials(
    is_laughter: Sequence[bool],
    llr: Sequence[float],
    groups: Sequence[Hashable] | None = None,
    replicates: int = REPLICATES,
) -> Evaluation:
    """Compute the EER and minimum cost of equal trials, each with `is_laughter` and an `llr`.

    The bootstrap's `replicates` resample whole `groups` of trials, such as speakers.
    """
    laughter = torch.tensor(is_laughter, dtype=torch.float64)
    values = torch.tensor(llr, dtype=torch.float64)
    curve = TimeWeightedDET()(laughter, values)
    if groups is None or len(set(groups)) < FEWEST_CHANNELS:
        groups = range(len(llr))
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    unit = torch.tensor([numbers[group] for group in groups], dtype=torch.int64)
    laughing = len(unit[laughter > 0].unique())
    draws = draw_units(np.ones(len(numbers), dtype=bool), laughing, replicates)
    figures = {"eer": curve.eer, "min_dcf": curve.min_dcf}
    figures |= {"trials": len(llr), "laughs": int(laughter.sum())}
    samples = _resampled_det(values, laughter, 1 - laughter, unit, draws)
    pairing = zlib.crc32(draws.ravel().data, checksum([unit.numpy()]))
    return Evaluation(figures, samples, checksum([is_laughter]), pairing, curve)


def _ranking(segments: Sequence[Segment]) -> str | None:
    """Choose the field to rank by: the first of `llr` and `score` that every laugh has."""
    for name in ("llr", "score"):
        lacking = [s.label for s in segments if math.isnan(getattr(s, name))]
        if len(lacking) < len(segments) and LAUGHTER not in lacking:
            return name
    return None


def _measure(
    reference: Sequence[Segment],
    decoded: Sequence[Segment],
    scored: list[Interval],
    rank_by: str | None,
    tolerance: Seconds,
    in_stretches: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Split one channel into steps at every segment edge, and accumulate its statistics.

    Returns (4, steps): `llr`, seconds of laughter, other seconds and the resampling unit; and each
    unit's tallies, (units, tallies).
    """
    true, found = laughter_in(reference), laughter_in(decoded)
    spans = np.array([(s.start, s.end) for s in decoded]).reshape(-1, 2)
    cuts = np.arange(STRETCH, scored[-1][1] if scored and in_stretches else 0, STRETCH)
    edges = np.unique(np.concatenate([np.ravel(part) for part in (true, spans, scored, cuts, [0])]))
    seconds = np.diff(edges) * _inside(scored, edges)
    is_true, is_found = _inside(true, edges), _inside(found, edges)

    llr = np.full(len(seconds), -np.inf)
    if rank_by is None:
        llr[is_found] = np.inf
    else:
        for (first, last), s in zip(np.searchsorted(edges, spans).tolist(), decoded, strict=True):
            # Another tool's score for its `speech` is its confidence in speech.
            if rank_by == "llr" or s.label == LAUGHTER:
                np.fmax(llr[first:last], getattr(s, rank_by), out=llr[first:last])

    elapsed = np.concatenate([[0], seconds.cumsum()])

    def on_scored_clock(events: list[Interval]) -> list[Interval]:
        """Convert laughs' times to a clock that stands still in unscored time."""
        bounds = elapsed[np.searchsorted(edges, np.reshape(events, (-1, 2)))]
        return [(start, end) for start, end in bounds.tolist()]

    def counted(events: list[Interval]) -> list[Interval]:
        """Keep the laughs that lie mostly in scored time."""
        pairs = zip(events, on_scored_clock(events), strict=True)
        return [(start, end) for (start, end), (a, b) in pairs if b - a > (end - start) / 2]

    real = {index for _, index in overlaps(true, found)}
    false = counted([laugh for index, laugh in enumerate(found) if index not in real])
    true = counted(true)
    # Nobody knows whether a laugh goes on in unscored time, so reaching into it is no error.
    found = sorted({*counted(found), *(found[index] for _, index in overlaps(true, found))})
    pairs = matches(on_scored_clock(true), on_scored_clock(found), tolerance)
    matched = [true[index] for index, _ in pairs]

    unit, units = np.searchsorted(cuts, edges[:-1], side="right"), len(cuts) + 1
    times = (seconds * mask for mask in (1, is_true, is_found, is_true & is_found))
    columns = [np.bincount(unit, weights, units) for weights in times]
    for events in (true, found, matched, false):
        starts = [start for start, _ in events]
        columns.append(np.bincount(np.searchsorted(cuts, starts, side="right"), minlength=units))
    steps = np.stack([llr, seconds * is_true, seconds * ~is_true, unit])
    return steps[:, seconds > 0], np.stack(columns, axis=1).astype(np.float64)


def _inside(intervals: list[Interval], edges: np.ndarray) -> np.ndarray:
    """Whether each step between `edges` lies in sorted, disjoint intervals."""
    return np.searchsorted(np.ravel(intervals), edges[:-1], side="right") % 2 == 1


def _ratios(tallies: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the figures at the default threshold from (tallies, ...)."""
    scored, true, reported, hit, true_laughs, found, matched, false = tallies
    with np.errstate(invalid="ignore"):
        return {
            "f1": 2 * hit / (true + reported),
            "precision": hit / reported,
            "recall": hit / true,
            "false_alarm": (reported - hit) / (scored - true),
            "event_f1": 2 * matched / (true_laughs + found),
            "event_precision": matched / found,
            "event_recall": matched / true_laughs,
            "false_laughs_per_hour": 3600 * false / scored,
        }


def _best_f1(curve: Curve, laughter: Seconds, other: Seconds) -> float:
    hit = (1 - curve.miss) * laughter
    f1 = 2 * hit / (laughter + hit + curve.false_alarm.nan_to_num() * other)
    return float(f1[curve.thresholds > -math.inf].max())


def _resampled_det(
    llr: Tensor, laughter: Tensor, other: Tensor, unit: Tensor, draws: np.ndarray
) -> dict[str, np.ndarray]:
    levels, rank = llr.unique(return_inverse=True)
    figures = []
    for draw in torch.from_numpy(draws):
        weights = draw[unit]
        curve = pooled(levels, rank, laughter * weights, other * weights)
        figures.append((curve.eer, curve.min_dcf))
    return dict(zip(("eer", "min_dcf"), np.reshape(figures, (-1, 2)).T, strict=True))
