"""The interval algebra, against sets of whole seconds."""

import numpy as np
import pytest

from laughtorch.timeline import (
    Segment,
    clock,
    coverage,
    crop,
    difference,
    join,
    overlaps,
    overlay,
    union,
)


def drawn(seed):
    random = np.random.default_rng(seed)
    rows = zip(
        random.integers(60, size=12), random.integers(1, 7, 12), random.random(12), strict=True
    )
    return [Segment(int(start), int(start + size), "", llr=llr) for start, size, llr in rows]


def seconds(*intervals):
    return {second for start, end in intervals for second in range(int(start), int(end))}


@pytest.mark.parametrize("seed", range(30))
def test_each_operation_agrees_with_sets(seed):
    first, second = drawn(seed), drawn(100 + seed)
    ours, theirs = [s.interval for s in first], union(s.interval for s in second)
    assert seconds(*union(ours)) == seconds(*ours)
    assert seconds(*difference(ours, theirs)) == seconds(*ours) - seconds(*theirs)
    assert coverage(first, theirs) == [len(seconds(own) & seconds(*theirs)) for own in ours]
    assert list(overlaps(ours, theirs)) == [
        (i, j) for i, a in enumerate(ours) for j, b in enumerate(theirs) if seconds(a) & seconds(b)
    ]
    cropped = seconds(*(s.interval for s in crop(first, 10, 40)))
    assert cropped == {second - 10 for second in seconds(*ours) & seconds((10, 40))}
    joined = join(first)
    assert [s.interval for s in joined] == union(ours)
    for whole in joined:
        assert whole.llr == max(
            s.llr for s in first if seconds(s.interval) <= seconds(whole.interval)
        )
    layered = overlay(joined, join(second))
    assert set(joined) <= set(layered)
    assert sum(s.duration for s in layered) == len(seconds(*ours, *theirs))


@pytest.mark.parametrize(
    ("time", "decimals", "text"),
    [(0, 0, "0:00"), (59.99, 0, "0:59"), (3725.57, 1, "1:02:05.5"), (4.35, 3, "0:04.350")],
)
def test_a_clock_rounds_down(time, decimals, text):
    assert clock(time, decimals) == text


def test_segments_without_scores_are_equal_on_every_python():
    laugh = Segment(0.0, 1.0, "laughter")
    assert laugh == Segment(0.0, 1.0, "laughter") and len({laugh, Segment(0, 1, "laughter")}) == 1
    assert laugh != Segment(0.0, 1.0, "laughter", score=0.5) and laugh != (0.0, 1.0)
