import torch

from laughtorch.hmm.spans import Spans, runs, subdivide
from tests.signals import noise


def test_runs_stop_at_each_items_length(device):
    labels = torch.tensor([[1, 1, 0, 2, 2], [2, 2, 2, 2, 0], [0, 1, 0, 1, 0]], device=device)
    found = runs(labels, torch.tensor([5, 3, 0], device=device))
    rows = torch.stack([found.item, found.start, found.end], dim=1).tolist()
    assert rows == [[0, 0, 2], [0, 2, 3], [0, 3, 5], [1, 0, 3]]


def test_a_mean_at_the_end_of_hours_is_exact(device):
    values = (noise(2, 500_000, 2) - 40).to(device)
    item, start, end = torch.tensor([[1, 0], [499_990, 0], [499_993, 1]], device=device)
    expected = torch.stack([values[1, 499_990:499_993].mean(dim=0), values[0, 0]])
    torch.testing.assert_close(Spans(item, start, end).mean(values), expected)


def test_finer_cuts_keep_clear_of_the_first_ones(device):
    labels = torch.tensor([[0, 0, 0, 0, 0, 0, 1, 1, 1]], device=device)
    finer = torch.tensor([[0, 0, 1, 1, 1, 0, 0, 0, 1]], device=device)
    assert subdivide(labels, [finer], 1).tolist() == [[0, 0, 1, 1, 1, 1, 2, 2, 3]]
    later = torch.tensor([[0, 1, 1, 1, 0, 0, 0, 0, 0]], device=device)
    assert subdivide(labels, [finer, later], 1).tolist() == [[0, 0, 1, 1, 2, 2, 3, 3, 4]]
