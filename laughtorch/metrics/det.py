"""Detection error trade-off, weighted by time (Truong & van Leeuwen 2007, §4) or by trials.

Laughter is the target and a higher `llr` means laughter. Equal values cross a threshold together,
so the order of the input never matters. Without both laughter and non-laughter, figures are NaN.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from laughtorch.errors import InputError
from laughtorch.links import valid


@dataclass(frozen=True)
class Curve:
    """Error rates as the threshold rises; each field is (points,) float64.

    Point `i` accepts `llr >= thresholds[i]` as laughter; the last point accepts nothing.
    """

    thresholds: Tensor
    false_alarm: Tensor
    miss: Tensor

    @property
    def rates(self) -> np.ndarray:
        """(2, points): the false alarm and miss probabilities."""
        return torch.stack([self.false_alarm, self.miss]).numpy(force=True)

    @property
    def eer(self) -> float:
        """The equal error rate, interpolated linearly between the points.

        NaN if the rates cross within time of infinite `llr`, which stands for time never ranked.
        """
        excess = self.miss - self.false_alarm  # rises from -1 to 1
        if excess[0].isnan():
            return math.nan
        after = int(torch.searchsorted(excess, 0.0))
        low, high = excess[after - 1 : after + 1].tolist()
        if high > 1e-9 and self.thresholds[after - 1].isinf():
            return math.nan
        first, second = self.miss[after - 1 : after + 1].tolist()
        return first + (second - first) * low / (low - high)

    @property
    def min_dcf(self) -> float:
        """`min_cost` with laughter and non-laughter equally likely and both errors costing 1."""
        return self.min_cost()

    def min_cost(self, prior: float = 0.5, miss: float = 1.0, false_alarm: float = 1.0) -> float:
        """The least `miss prior P(miss) + false_alarm (1 - prior) P(false alarm)`, unnormalised."""
        cost = miss * prior * self.miss + false_alarm * (1 - prior) * self.false_alarm
        return float(cost.min())


class TimeWeightedDET(nn.Module):
    """The DET curve of a padded batch of channels, pooled.

    A step is a frame, a decoded segment or any other stretch that has one `llr`.
    `metrics.evaluation.evaluate` starts from lists of segments instead.
    """

    def forward(
        self,
        reference: Tensor,
        llr: Tensor,
        lengths: Tensor | None = None,
        durations: Tensor | None = None,
    ) -> Curve:
        """`reference` is the share of each step that is laughter, as bool or from 0 to 1.

        It, `llr` and `durations` are (batch, steps), and `lengths` is (batch,). `durations` is the
        scored time in each step, 0 outside the scored regions. Without it, all steps weigh the
        same, which is the trial-based DET.
        """
        return curve_of(*scored_steps(reference, llr, lengths, durations))


def scored_steps(
    reference: Tensor, llr: Tensor, lengths: Tensor | None, durations: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Check `TimeWeightedDET`'s arguments, and make `curve_of`'s (steps,) float64 of them."""
    weights = torch.ones_like(llr) if durations is None else durations
    kept = weights > 0
    if lengths is not None:
        kept &= valid(lengths.to(llr.device), llr.shape[1])
    llr, weights, share = llr.detach()[kept].double(), weights[kept].double(), reference[kept]
    if llr.isnan().any():
        raise InputError("llr: NaN cannot be compared with a threshold")
    if not ((share >= 0) & (share <= 1 + 1e-6)).all():
        raise InputError("reference: must be the share of laughter, from 0 to 1")
    laughter = weights * share
    return llr, laughter, weights - laughter


def curve_of(llr: Tensor, laughter: Tensor, other: Tensor) -> Curve:
    """Compute the curve of steps with this `llr` and these class weights, all (steps,)."""
    levels, rank = llr.unique(return_inverse=True)
    return pooled(levels, rank, laughter, other)


def pooled(levels: Tensor, rank: Tensor, laughter: Tensor, other: Tensor) -> Curve:
    """Compute the curve of steps whose `llr` is `levels[rank]`; `levels` strictly ascend.

    `rank` is (steps,), as are `laughter` and `other`, each step's weight in each class.
    """
    totals = [torch.zeros_like(levels).index_add_(0, rank, part) for part in (laughter, other)]
    below = nn.functional.pad(torch.stack(totals).cumsum(dim=1), (1, 0))
    share = below / below[:, -1:]
    return Curve(nn.functional.pad(levels, (0, 1), value=math.inf), 1 - share[1], share[0])
