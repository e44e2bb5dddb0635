from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn.metrics import roc_curve

from laughtorch import InputError, Segment
from laughtorch.metrics.evaluation import evaluate, evaluate_trials


def eer(truth, llr):
    false_alarm, hit, _ = roc_curve(truth, llr, drop_intermediate=False)
    return np.interp(0, false_alarm + hit - 1, false_alarm)


def f1(truth, llr):
    return 2 * (truth & (llr > 0)).sum() / (truth.sum() + (llr > 0).sum())


def two_systems(random, channels, steps):
    """(channels, steps) truth, and two systems' scores that share most of their errors.

    Each score has unit variance. The classes' means lie 1.6 apart for one, and 2 for the other.
    """
    truth = random.random((channels, steps)) < 0.4
    shared = 0.5 * random.normal(size=(channels, 1)) + 0.8 * random.normal(size=truth.shape)
    own = np.sqrt(1 - 0.5**2 - 0.8**2) * random.normal(size=(2, *truth.shape))
    return truth, shared + own[0] + 1.6 * (truth - 0.5), shared + own[1] + 2.0 * (truth - 0.5)


def by_seconds(truth, llr, **options):
    def timeline(row):
        return [
            Segment(t, t + 1, "laughter" if x > 0 else "speech", llr=x) for t, x in enumerate(row)
        ]

    lines = ([timeline(row) for row in side.tolist()] for side in (truth, llr))
    return evaluate(*lines, [[(0, truth.shape[1])]] * len(truth), **options)


def by_trials(truth, llr, **options):
    speakers = np.indices(truth.shape)[0].ravel().tolist()
    return evaluate_trials(truth.ravel().tolist(), llr.ravel().tolist(), speakers, **options)


@pytest.mark.parametrize(
    ("measure", "figure"), [(by_seconds, f1), (by_seconds, eer), (by_trials, eer)]
)
def test_the_paired_interval_is_scipys(measure, figure):
    truth, first, second = two_systems(np.random.default_rng(0), 20, 60)

    def difference(one, other):
        """The arguments are channels' numbers, which scipy draws in pairs."""
        sides = (
            figure(truth[n].ravel(), llr[n].ravel()) for n, llr in ((one, first), (other, second))
        )
        return -np.subtract(*sides)

    numbers, options = np.arange(20), {"method": "percentile", "n_resamples": 600}
    theirs = bootstrap((numbers, numbers), difference, paired=True, rng=1, **options)
    low, high = theirs.confidence_interval
    baseline, result = measure(truth, first), measure(truth, second)
    ours = result.differences(baseline)[figure.__name__]
    assert ours.value == pytest.approx(difference(numbers, numbers))
    assert ours.interval == pytest.approx((low, high), abs=0.1 * (high - low))
    unpaired = np.hypot(*(np.ptp(each.intervals[figure.__name__]) for each in (baseline, result)))
    assert high - low < 0.7 * unpaired  # so an unpaired interval would fail above


def test_the_paired_interval_covers_the_true_difference():
    true = NormalDist().cdf(-2.0 / 2) - NormalDist().cdf(-1.6 / 2)
    random, covered, found = np.random.default_rng(0), 0, 0
    for _ in range(100):
        truth, first, second = two_systems(random, 27, 40)
        baseline, result = (by_trials(truth, llr, replicates=150) for llr in (first, second))
        difference = result.differences(baseline)["eer"]
        covered += difference.interval[0] <= true <= difference.interval[1]
        found += difference.significant
    assert covered >= 90 and found >= 90


def test_a_system_does_not_differ_from_itself():
    truth, llr, _ = two_systems(np.random.default_rng(0), 3, 100)  # resampled in stretches
    one, again = (by_seconds(truth, llr, replicates=50) for _ in range(2))
    assert set(again.differences(one).values()) == {(0, (0, 0))}
    assert not again.differences(one)["f1"].significant
    assert again.differences(replace(one, draws_checksum=0))["f1"] == (0, None)
    with pytest.raises(InputError, match="another reference"):
        by_seconds(truth[::-1], llr, replicates=50).differences(one)
