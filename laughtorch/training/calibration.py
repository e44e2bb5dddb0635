"""Calibration: from a segment's `llr` to a probability, and the default threshold on it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.detector import Detector
from laughtorch.evaluation.conditions import predict
from laughtorch.models.scorer import RatioScorer
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import LAUGHTER, coverage, difference, laughter_in
from laughtorch.training.context import Context
from laughtorch.training.optimiser import minimise

FRESH, ADAPTING = 0.1, 10.0  # the L2 strength for an untrained scorer, and for a calibrated one
MIN_SLOPE = 1e-3  # a score must rise with `llr`, however poor the model


def calibrate(detector: Detector, recordings: Sequence[Recording], context: Context) -> None:
    """A stage: fit the scorer to the decoded segments or, for a scorer alone, to the trials."""
    if context.rank:
        return
    found = predict(detector, recordings, context.stage)
    llr, laughter, other = decoded_rows(found) if detector.can_detect else trial_rows(found)
    fit_scorer(detector.scorer, llr, laughter, other, ADAPTING if context.adapting else FRESH)


def mostly_unsure(recordings: Sequence[Recording]) -> bool:
    """Whether most time between laughs is labelled unsure, in `recordings` that have other labels.

    A reviewer goes to the laughs first, so the time that is left is then no fair sample.
    """
    unsure = checked = 0.0
    for r in (r for r in recordings if r.labels):
        checked += sum(b - a for a, b in difference(r.scored, laughter_in(r.labels)))
        unsure += sum(b - a for a, b in r.unscored) if r.has_unsure else 0.0
    return unsure > checked


def decoded_rows(found: Sequence[Detection]) -> Tensor:
    """Return (3, segments): each one's `llr`, and its scored seconds of laughter and not."""
    rows: list[tuple[float, ...]] = []
    for detection in found:
        segments, recording = list(detection.segments), detection.recording
        laughter = laughter_in(recording.labels)
        other = difference(recording.scored, laughter)
        seconds = coverage(segments, laughter), coverage(segments, other)
        rows += zip((s.llr for s in segments), *seconds, strict=True)
    return torch.tensor(rows, dtype=torch.float64).reshape(-1, 3).T


def trial_rows(found: Sequence[Detection]) -> Tensor:
    """Return (3, trials): each one's `llr`, and a weight of one as laughter or as speech."""
    rows = [
        (scored.llr, truth.label == LAUGHTER, truth.label != LAUGHTER)
        for detection in found
        for truth, scored in zip(detection.recording.trials, detection.trials, strict=True)
    ]
    return torch.tensor(rows, dtype=torch.float64).reshape(-1, 3).T


def logistic_regression(
    inputs: Tensor, positive: Tensor, negative: Tensor, start: Tensor, l2_strength: float
) -> Tensor:
    """Fit (size + 1,) float64 weights, offset last, to predict each row's positive share.

    `inputs` is (rows, size); `positive` and `negative` are (rows,) weights. A Gaussian prior of
    precision `l2_strength` around `start` keeps the answer finite when the classes do not overlap.
    """
    design = functional.pad(inputs.double(), (0, 1), value=1.0)
    total = (positive + negative).double()

    def cost(weights: Tensor) -> Tensor:
        logits = design @ weights
        loss = total @ functional.softplus(logits) - positive.double() @ logits
        return loss + l2_strength / 2 * (weights - start).square().sum()

    return minimise(cost, start.double(), 500)


def fit_scorer(
    scorer: RatioScorer, llr: Tensor, laughter: Tensor, other: Tensor, l2_strength: float = FRESH
) -> None:
    """Set the scorer's slope, offset and threshold from segments that training has not seen.

    All three are (segments,): `laughter` and `other` are the reference's seconds of laughter and of
    anything else in each. `l2_strength` holds slope and offset near their present values, and with
    no seconds of either kind nothing changes. The threshold is half the best F1, which is where
    a calibrated probability maximises F1, and steadier than the best threshold on a small sample.
    """
    llr, laughter, other = (
        torch.as_tensor(x).detach().cpu().double() for x in (llr, laughter, other)
    )
    if not (laughter.sum() > 0 and other.sum() > 0):
        return
    start = torch.stack([scorer.slope, scorer.offset]).cpu().double()
    slope, offset = logistic_regression(llr[:, None], laughter, other, start, l2_strength).tolist()
    order = llr.argsort(descending=True)
    hits, reported = laughter[order].cumsum(0), (laughter + other)[order].cumsum(0)
    scorer.slope.fill_(max(slope, MIN_SLOPE))
    scorer.offset.fill_(offset)
    scorer.threshold.fill_((hits / (reported + laughter.sum())).max().item())
