"""Calibration: from a segment's `llr` to a probability, and the default threshold on it."""

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.models.scorer import RatioScorer

MIN_SLOPE = 1e-3  # a score must rise with `llr`, however poor the model


def logistic_regression(
    inputs: Tensor, positive: Tensor, negative: Tensor, start: Tensor, stiffness: float
) -> Tensor:
    """The (size + 1,) float64 weights, offset last, that predict the positive share of each row.

    `inputs` is (rows, size); `positive` and `negative` are (rows,) weights. A Gaussian prior of
    precision `stiffness` around `start` keeps the answer finite when the classes do not overlap.
    """
    design = functional.pad(inputs.double(), (0, 1), value=1.0)
    total = (positive + negative).double()
    weights = start.double().clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=500, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        logits = design @ weights
        loss = total @ functional.softplus(logits) - positive.double() @ logits
        loss = loss + stiffness / 2 * (weights - start).square().sum()
        loss.backward()
        return loss

    with torch.enable_grad():
        optimiser.step(cost)
    return weights.detach()


def fit_scorer(
    scorer: RatioScorer, llr: Tensor, laughter: Tensor, other: Tensor, stiffness: float = 0.1
) -> None:
    """Set the scorer's slope, offset and threshold from segments that training has not seen.

    All three are (segments,): `laughter` and `other` are the reference's seconds of laughter and of
    anything else in each. `stiffness` holds slope and offset near their present values, and with
    no seconds of either kind nothing changes. The threshold is half the best F1, which is where
    a calibrated probability maximises F1, and steadier than the best threshold on a small sample.
    """
    llr, laughter, other = (
        torch.as_tensor(x).detach().cpu().double() for x in (llr, laughter, other)
    )
    if not (laughter.sum() > 0 and other.sum() > 0):
        return
    start = torch.stack([scorer.slope, scorer.offset]).cpu().double()
    slope, offset = logistic_regression(llr[:, None], laughter, other, start, stiffness).tolist()
    order = llr.argsort(descending=True)
    hits, reported = laughter[order].cumsum(0), (laughter + other)[order].cumsum(0)
    scorer.slope.fill_(max(slope, MIN_SLOPE))
    scorer.offset.fill_(offset)
    scorer.threshold.fill_((hits / (reported + laughter.sum())).max().item())
