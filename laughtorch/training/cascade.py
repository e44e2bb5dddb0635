"""Fitting how much a `Cascade` makes of Whisper's answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.evaluation.conditions import predict
from laughtorch.models.cascade import Cascade
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import to_samples
from laughtorch.training.calibration import (
    ADAPTING,
    FRESH,
    decoded_rows,
    fit_scorer,
    logistic_regression,
)
from laughtorch.training.context import Context
from laughtorch.training.network import with_scenes

LEAST_WEIGHT = 1e-3  # a likelier answer must never count against a laugh


def calibrate_cascade(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    minutes: float,
    mixer: Mapping[str, Any] | None = None,
    lean: float = 0.0,
) -> None:
    """A stage: as `calibrate_on_scenes` if the network has changed, and then weigh the answers.

    The network has learnt from sounds like these and Whisper has not, so a joint fit would trust
    the network too much. The answers are fitted alone, to the log-likelihood ratio of laughs to
    other candidates, which adds to the network's log-odds as independent evidence. `lean` nats are
    added to it, for data whose laughs are clearer than those that the model will meet.
    """
    scorer = detector.scorer
    if not isinstance(scorer, Cascade):
        raise InputError("model.calibration: calibrate_cascade needs a Cascade scorer")
    if context.rank:
        return
    start = torch.stack([scorer.weight, scorer.shift]).cpu().double()
    scorer.weight.zero_()  # so that the segments get the network's own ratio
    if context.curves:
        scenes = with_scenes(recordings, context, minutes, mixer)
        llr, laughter, other = decoded_rows(predict(detector, scenes, context.stage))
        fit_scorer(scorer, llr, laughter, other, ADAPTING)
    # Whisper tells a scene's altered laughs from real ones, so it hears the sounds as recorded.
    found = predict(detector, recordings, "finding candidates")
    with context.progress("asking Whisper", len(found)) as advance:
        rows = []
        for detection in found:
            rows += _answered(scorer, detection)
            advance()
    answers, laughter = torch.tensor(rows, dtype=torch.float64).reshape(-1, 2).T
    if 0 < laughter.sum() < len(rows):
        # Both classes weigh as much as the rarer one, which leaves the prior odds out of the fit.
        rarer = min(laughter.sum(), (1 - laughter).sum())
        laughter, other = (share * rarer / share.sum() for share in (laughter, 1 - laughter))
        strength = ADAPTING if context.adapting else FRESH
        start = logistic_regression(answers[:, None], laughter, other, start, strength)
    scorer.weight.fill_(start[0].clamp(min=LEAST_WEIGHT))
    scorer.shift.fill_(start[1] + lean)


@torch.no_grad()
def _answered(scorer: Cascade, found: Detection) -> list[tuple[float, float]]:
    """List the answer and the share of laughter of each scored candidate that Whisper is asked."""
    llr, laughter, other = decoded_rows([found])
    scores = scorer.probability(llr.to(scorer.slope.device)).numpy(force=True)
    bounds = np.array([(0, *map(to_samples, s.interval)) for s in found.segments]).reshape(-1, 3)
    asked = [c for c in scorer.candidates(scores, bounds) if c.asked]
    asked = [c for c in asked if (laughter + other)[c.peak].sum() > 0]
    return [
        (answer, float(laughter[c.peak].sum() / (laughter + other)[c.peak].sum()))
        for c, (answer, whole) in zip(asked, scorer.answers(asked, [found.recording]), strict=True)
        if whole
    ]
