import json
import math

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from sklearn.metrics import f1_score, roc_curve

from laughtorch.metrics.evaluation import evaluate, evaluate_trials
from laughtorch.metrics.events import matches
from laughtorch.timeline import Segment


def laugh(start, end, llr=math.nan):
    return Segment(start, end, "laughter", llr=llr)


def test_hand_worked_figures():
    reference = [laugh(10, 12), Segment(12, 20, "speech"), laugh(30, 34), laugh(95, 96)]
    decoded = [
        Segment(0, 10.25, "speech", llr=-2),
        laugh(10.25, 11, 3),
        laugh(11, 12, 2),  # touches the last one: one laugh, whose start is just in tolerance
        Segment(12, 32, "speech", llr=-1),
        laugh(32, 35, 1),
        laugh(50, 51, 0.5),
        laugh(89.9, 93, 4),  # mostly unscored, so not a false laugh
    ]
    result = evaluate([reference], [decoded], [[(0, 90)]])
    figures = result.figures
    assert result.intervals == {}  # two laughs cannot be resampled
    expected = {
        "precision": 3.75 / 5.85,
        "recall": 3.75 / 6,
        "f1": 7.5 / 11.85,
        "false_alarm": 2.1 / 84,
        "event_precision": 1 / 3,
        "event_recall": 1 / 2,
        "event_f1": 2 / 5,
        "false_laughs_per_hour": 40,
        "best_f1": 7.5 / 10.85,
        "eer": 2.25 / 6 - 2 / 6 * (2.25 / 6 - 2.1 / 84) / (2 / 6 + 18 / 84),
        "laughs": 2,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_reaching_into_unscored_time_is_no_error_for_events_either():
    reference = [laugh(10, 11), laugh(20, 21), laugh(30, 31), laugh(40, 41), laugh(42, 43)]
    scored = [(10, 11), (20, 21), (30, 35), (40, 41), (42, 43)]
    # Right in all scored time, twice; 0.5 s into checked time; and two laughs taken for one.
    decoded = [laugh(9.6, 11.4), laugh(18, 23), laugh(29, 31.5), laugh(40, 43), laugh(50, 51)]
    figures = evaluate([reference], [decoded], [scored]).figures
    assert (figures["event_precision"], figures["event_recall"]) == (2 / 4, 2 / 5)
    assert figures["false_laughs"] == 0


def random_channel(random):
    edges = np.unique(random.integers(0, 1000, 30)).tolist()
    reference = [laugh(a / 10, b / 10) for a, b in zip(edges[::3], edges[1::3], strict=False)]
    edges = [0, *np.unique(random.integers(1, 1000, 40)).tolist(), 1000]
    values = random.normal(size=len(edges)).round(1).tolist()
    decoded = [
        Segment(a / 10, b / 10, "laughter" if value > 0 else "speech", llr=value)
        for a, b, value in zip(edges, edges[1:], values, strict=False)
    ]
    return reference, decoded, [(5.0, 40.0), (55.0, 100.0)]


@pytest.mark.parametrize("channels", [2, 3, 12])
def test_equals_counting_on_a_grid(channels):
    random = np.random.default_rng(channels)
    references, decoded, scored = zip(
        *(random_channel(random) for _ in range(channels)), strict=True
    )
    times = [t for t in np.arange(0.05, 100, 0.1) if 5 < t < 40 or t > 55]
    truth = [any(s.start < t < s.end for s in labels) for labels in references for t in times]
    llr = np.array([s.llr for row in decoded for t in times for s in row if s.start < t < s.end])
    false_alarm, hit, _ = roc_curve(truth, llr)
    result = evaluate(references, decoded, scored, replicates=100)
    assert result.figures["f1"] == pytest.approx(f1_score(truth, llr > 0))
    assert result.figures["eer"] == pytest.approx(np.interp(0, false_alarm + hit - 1, false_alarm))
    assert result.figures["min_dcf"] == pytest.approx(min(false_alarm + 1 - hit) / 2)
    for name in ("eer", "f1"):
        assert result.intervals[name][0] < result.figures[name] < result.intervals[name][1]


@pytest.mark.parametrize("seed", range(20))
def test_matching_is_the_largest_possible(seed):
    random = np.random.default_rng(seed)
    true, found = (np.sort(random.random(40) * 10).reshape(-1, 2) for _ in range(2))
    close = np.abs(true[:, None] - found).max(axis=2) <= 0.6
    overlap = (true[:, None, 0] < found[:, 1]) & (found[:, 0] < true[:, None, 1])
    best = (maximum_bipartite_matching(csr_array(close & overlap)) >= 0).sum()
    assert len(matches(true.tolist(), found.tolist(), 0.6)) == best


def test_labels_without_scores_give_one_operating_point():
    curve = evaluate([[laugh(0, 4)]], [[laugh(1, 6), laugh(2, 3)]], [[(0, 24)]]).curve
    assert curve.miss.tolist() == pytest.approx([0, 0.25, 1])
    assert curve.false_alarm.tolist() == pytest.approx([1, 0.1, 0])


@pytest.mark.parametrize("channels", [0, 1])
def test_nothing_to_measure_is_valid_json(channels):
    result = evaluate([[]] * channels, [[]] * channels, [[(0, 5)]] * channels).as_json()
    assert result["eer"] is None and result["f1"] is None and result["laughs"] == 0
    json.dumps(result, allow_nan=False)


def test_trial_interval_has_the_binomial_width():
    random = np.random.default_rng(0)
    truth = np.arange(2000) < 1000
    result = evaluate_trials(truth.tolist(), (random.normal(size=2000) + 2 * truth).tolist())
    low, high = result.intervals["eer"]
    assert low < 0.1587 < high  # the normal tail beyond 1
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(0.1587 * 0.8413 / 2000), rel=0.25)


def test_copies_within_a_group_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    truth = (np.arange(100) < 50).tolist()
    llr = (random.normal(size=100) + truth).tolist()
    copied = evaluate_trials(truth * 5, llr * 5, list(range(100)) * 5, replicates=200)
    alone = evaluate_trials(truth, llr, replicates=200)
    assert copied.intervals["eer"] == pytest.approx(alone.intervals["eer"])
