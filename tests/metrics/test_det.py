import math

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_curve

from laughtorch import InputError, TimeWeightedDET


def det(reference, llr, durations=None, device="cpu"):
    def batch(values):
        return None if values is None else torch.tensor([values], device=device).double()

    return TimeWeightedDET()(batch(reference), batch(llr), durations=batch(durations))


def test_hand_worked_curve(device):
    # 4 s of laughter and 16 s of the rest; the middle segment is a quarter laughter.
    curve = det([0, 0.25, 1], [-1, 0.5, 2], [13, 4, 3], device)
    assert curve.thresholds.tolist() == [-1, 0.5, 2, math.inf]
    assert curve.false_alarm.tolist() == [1, 3 / 16, 0, 0]
    assert curve.miss.tolist() == [0, 0, 1 / 4, 1]
    assert curve.eer == pytest.approx(3 / 28)  # where 3/16 (1 - x) meets x / 4
    assert curve.min_dcf == pytest.approx(3 / 32)
    assert curve.min_cost(prior=0.1, miss=2) == pytest.approx(0.05)


@pytest.mark.parametrize(("llr", "eer"), [([0, 1], 0), ([1, 0], 1), ([3, 3], 0.5)])
def test_perfect_reversed_and_tied(llr, eer):
    assert det([0, 1], llr).eer == eer


@pytest.mark.parametrize("seed", range(5))
def test_equals_weighted_roc_with_ties(seed):
    random = np.random.default_rng(seed)
    reference, durations = random.random(300) < 0.2, random.random(300)
    llr = (random.normal(size=300) + reference).round(1)
    curve = det(reference.tolist(), llr.tolist(), durations.tolist())
    false_alarm, hit, _ = roc_curve(
        reference, llr, sample_weight=durations, drop_intermediate=False
    )
    np.testing.assert_allclose(curve.false_alarm, false_alarm[::-1], atol=1e-7)
    np.testing.assert_allclose(curve.miss, 1 - hit[::-1], atol=1e-7)
    assert curve.eer == pytest.approx(np.interp(0, false_alarm + hit - 1, false_alarm))


def test_padding_and_unscored_steps_do_not_count(device):
    reference = torch.tensor([[1, 0, 1], [0, 1, 0]], device=device).bool()
    llr = torch.tensor([[2.0, 1.0, math.nan], [0.0, -9.0, 3.0]], device=device)
    durations = torch.tensor([[1.0, 2.0, 5.0], [3.0, 0.0, 1.0]], device=device)
    curve = TimeWeightedDET()(reference, llr, torch.tensor([2, 3], device=device), durations)
    alone = det([1, 0, 0, 0], [2, 1, 0, 3], [1, 2, 3, 1])
    assert curve.miss.tolist() == alone.miss.tolist()
    assert curve.false_alarm.tolist() == pytest.approx(alone.false_alarm.tolist())


@pytest.mark.parametrize("reference", [[], [0, 0], [1, 1]])
def test_one_class_gives_nan(reference):
    curve = det(reference, list(range(len(reference))))
    assert math.isnan(curve.eer) and math.isnan(curve.min_dcf)


def test_nan_is_refused():
    with pytest.raises(InputError, match="NaN"):
        det([0, 1], [0, math.nan])
