"""Stretches of frames in a padded batch, as flat tensors."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.links import valid


@dataclass(frozen=True)
class Spans:
    """Frames [start, end) of batch item `item`; each field is (spans,) int64."""

    item: Tensor
    start: Tensor
    end: Tensor

    def mean(self, values: Tensor) -> Tensor:
        """Average (batch, frames, size) `values` over each span: (spans, size), of that dtype."""
        batch, frames, _ = values.shape
        together = max((1 << 25 if values.is_cuda else 1 << 21) // max(batch * frames, 1), 1)
        sums = torch.cat([self._sums(part) for part in values.split(together, dim=2)], dim=1)
        return (sums / (self.end - self.start).clamp(min=1)[:, None]).to(values.dtype)

    def _sums(self, values: Tensor) -> Tensor:
        batch, frames, size = values.shape
        # Scanning along the last axis is far quicker on a GPU; float64 keeps hours of sums exact.
        totals = values.new_zeros(batch, size, frames + 1, dtype=torch.float64)
        totals[:, :, 1:] = values.transpose(1, 2)
        totals.cumsum_(dim=2)
        return totals[self.item, :, self.end] - totals[self.item, :, self.start]


def runs(labels: Tensor, lengths: Tensor) -> Spans:
    """Find the runs of equal values in (batch, frames) `labels`, in order of item, then time."""
    begins = torch.ones_like(labels, dtype=torch.bool)
    begins[:, 1:] = labels[:, 1:] != labels[:, :-1]
    item, start = (begins & valid(lengths, labels.shape[1])).nonzero(as_tuple=True)
    following = start.roll(-1)  # 0 where the next run is another item's first
    return Spans(item, start, torch.where(following == 0, lengths[item], following))


def subdivide(labels: Tensor, finer: Iterable[Tensor], spacing: int) -> Tensor:
    """Number the runs of (batch, frames) `labels`, cut again wherever one of `finer` changes.

    No cut is made within `spacing` frames of a change in `labels`, or of an earlier cut.
    """
    if labels.shape[1] < 2:
        return labels
    cuts = labels[:, 1:] != labels[:, :-1]
    for other in finer:
        clear = functional.max_pool1d(cuts.float(), 2 * spacing + 1, 1, spacing) == 0
        cuts |= other.diff().logical_and(clear)
    return functional.pad(cuts.cumsum(dim=1), (1, 0))
