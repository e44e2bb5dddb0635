import math
import multiprocessing

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_curve
from torch import distributed

from laughtorch import DETMetric, InputError
from laughtorch.links import valid
from tests.signals import noise


def batch(seed):
    """Reference, llr, lengths and durations; `seed` sets the sizes too."""
    reference = noise(2, 40 + seed, seed=seed) > 0.5
    llr = (noise(2, 40 + seed, seed=seed + 10) + reference).round(decimals=1)
    return reference, llr, torch.tensor([40 + seed, 9]), noise(2, 40 + seed, seed=seed + 20).abs()


def assert_pools(metric, seeds):
    parts = [[b[n][valid(b[2], b[0].shape[1])] for b in map(batch, seeds)] for n in (0, 1, 3)]
    reference, llr, durations = map(torch.cat, parts)
    false_alarm, hit, _ = roc_curve(
        reference, llr, sample_weight=durations, drop_intermediate=False
    )
    np.testing.assert_allclose(metric.curve().miss.cpu(), 1 - hit[::-1], atol=1e-6)
    eer = np.interp(0, false_alarm + hit - 1, false_alarm)
    expected = {"eer": eer, "min_dcf": min(false_alarm + 1 - hit) / 2}
    assert {name: x.item() for name, x in metric.compute().items()} == pytest.approx(expected)


def test_batches_add_up_until_a_reset(device):
    metric = DETMetric().to(device)
    for seeds in ([0, 1, 2], [3]):
        for seed in seeds:
            reference, llr, lengths, durations = batch(seed)
            metric(reference.to(device), llr.to(device), lengths, durations.to(device))
        assert_pools(metric, seeds)
        metric.reset()
    with pytest.warns(UserWarning, match="before"):
        assert math.isnan(metric.compute()["eer"])


def test_class_numbers_are_no_reference():
    with pytest.raises(InputError, match="share of laughter"):
        DETMetric().update(torch.tensor([[0, 1, 2]]), torch.zeros(1, 3))


@pytest.mark.filterwarnings("ignore:.*before the ``update``", "ignore:.*fork")
def test_ranks_add_up_though_uneven_or_empty(tmp_path):
    def run(rank):
        store = distributed.FileStore(str(tmp_path / "store"), 2)
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
        for shares in ([[0, 1], [2]], [[], [3]]):
            metric = DETMetric()
            for seed in shares[rank]:
                metric.update(*batch(seed))
            assert_pools(metric, shares[0] + shares[1])

    fork = multiprocessing.get_context("fork")  # which spares each rank the imports
    ranks = [fork.Process(target=run, args=[rank], daemon=True) for rank in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(60)
    assert [rank.exitcode for rank in ranks] == [0, 0]
