"""Laughs counted whole. Arguments are sorted, disjoint intervals, the reference first."""

from collections.abc import Iterator, Sequence

from laughtorch.timeline import Interval, Seconds

_ROUNDING = 1e-9  # seconds: a boundary exactly at the tolerance is within it


def overlaps(reference: Sequence[Interval], found: Sequence[Interval]) -> Iterator[tuple[int, int]]:
    """The indices of every pair that shares some time, in order."""
    true = reported = 0
    while true < len(reference) and reported < len(found):
        (true_start, true_end), (start, end) = reference[true], found[reported]
        if min(true_end, end) - max(true_start, start) > _ROUNDING:
            yield true, reported
        if true_end < end:
            true += 1
        else:
            reported += 1


def matches(
    reference: Sequence[Interval], found: Sequence[Interval], tolerance: Seconds
) -> list[tuple[int, int]]:
    """The most pairs that overlap and agree at both ends within `tolerance`, using no laugh twice.

    Overlapping pairs never cross, so taking the earliest each time is optimal.
    """
    pairs: list[tuple[int, int]] = []
    for true, reported in overlaps(reference, found):
        if pairs and (true == pairs[-1][0] or reported == pairs[-1][1]):
            continue
        errors = (abs(a - b) for a, b in zip(reference[true], found[reported], strict=True))
        if max(errors) <= tolerance + _ROUNDING:
            pairs.append((true, reported))
    return pairs
