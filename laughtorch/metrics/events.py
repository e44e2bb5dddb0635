"""Event matching. Arguments are sorted, disjoint intervals, the reference first."""

from collections.abc import Sequence

from laughtorch.timeline import ROUNDING, Interval, Seconds, overlaps


def matches(
    reference: Sequence[Interval], found: Sequence[Interval], tolerance: Seconds
) -> list[tuple[int, int]]:
    """Pair the indices of laughs that overlap and have both ends within `tolerance`.

    No laugh is used twice. Overlapping pairs never cross, so greedy matching finds the most.
    """
    pairs: list[tuple[int, int]] = []
    for true, reported in overlaps(reference, found):
        if pairs and (true == pairs[-1][0] or reported == pairs[-1][1]):
            continue
        errors = (abs(a - b) for a, b in zip(reference[true], found[reported], strict=True))
        if max(errors) <= tolerance + ROUNDING:
            pairs.append((true, reported))
    return pairs
