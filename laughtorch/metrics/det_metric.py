"""`TimeWeightedDET` for torchmetrics, which takes seconds to import; detection never does."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from laughtorch.metrics.det import Curve, curve_of, scored_steps


class DETMetric(Metric):
    """The DET curve of every batch since `reset`, pooled over ranks. It keeps 24 bytes a step.

    `options` are those of any `torchmetrics.Metric`.
    """

    is_differentiable = False
    higher_is_better = False
    full_state_update = False

    steps: list[Tensor]  # each is the `scored_steps` of a batch, interleaved

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_state("steps", [], dist_reduce_fx="cat")

    @property
    def dtype(self) -> torch.dtype:
        """A rank that had no batch sends a flat, empty tensor of this type, which must match."""
        return torch.float64

    def update(
        self,
        reference: Tensor,
        llr: Tensor,
        lengths: Tensor | None = None,
        durations: Tensor | None = None,
    ) -> None:
        """Add a batch. The arguments are those of `TimeWeightedDET`."""
        columns = scored_steps(reference, llr, lengths, durations)
        self.steps.append(torch.stack(columns, dim=1).flatten())

    def compute(self) -> dict[str, Tensor]:
        """Return `eer` and `min_dcf` as fractions; NaN unless both classes were seen."""
        curve = self._curve()
        figures = {"eer": curve.eer, "min_dcf": curve.min_dcf}
        return {name: torch.tensor(value, device=self.device) for name, value in figures.items()}

    def curve(self) -> Curve:
        """Return the whole curve. As with `compute`, every rank must call it."""
        with self.sync_context(self.dist_sync_fn, should_sync=self.sync_on_compute):
            return self._curve()

    def _curve(self) -> Curve:
        steps = dim_zero_cat(self.steps) if len(self.steps) else torch.empty(0, dtype=self.dtype)
        return curve_of(*steps.view(-1, 3).unbind(dim=1))
