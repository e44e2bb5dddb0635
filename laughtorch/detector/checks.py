"""Whether a detector's links fit together and keep within limits, asked before it is used."""

from collections.abc import Sequence

import torch

from laughtorch.features.plp import PLP
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import UNBOUNDED, Chain, FrameLink, full_lengths
from laughtorch.models.crosstalk import Crosstalk
from laughtorch.models.scorer import RatioScorer
from laughtorch.timeline import LAUGHTER, SAMPLE_RATE, Seconds, frame_count, to_samples, to_seconds

MAX_DOUBTS = 16  # each costs one more decoding
MIN_HOP: Seconds = 0.001
MAX_HOP: Seconds = 1.0
MAX_REACH: Seconds = 300.0  # back or ahead, short of the whole channel
MAX_SMOOTHING: Seconds = 10.0
TRIAL: Seconds = 0.25


def check_scoring(scorer: RatioScorer, crosstalk: Crosstalk, doubts: Sequence[float]) -> None:
    """Raise ValueError, with the cause, unless `scorer`, `crosstalk` and `doubts` are usable."""
    if not (isinstance(scorer, RatioScorer) and isinstance(crosstalk, Crosstalk)):
        raise ValueError("its scorer must be a RatioScorer, and its crosstalk a Crosstalk")
    if not (scorer.slope > 0 and 0 <= scorer.threshold <= 1):
        raise ValueError("its scorer needs a slope above 0 and a threshold from 0 to 1")
    if len(doubts) > MAX_DOUBTS:
        raise ValueError(f"it has {len(doubts):,} doubts, and the limit is {MAX_DOUBTS}")
    _require_numbers("doubts and crosstalk settings", [*doubts, *crosstalk.settings.values()])
    if not 0 <= crosstalk.smoothing <= MAX_SMOOTHING:
        raise ValueError(f"its crosstalk's smoothing must be from 0 to {MAX_SMOOTHING:g} s")


@torch.no_grad()
def check_chain(features: FrameLink, emissions: FrameLink, decoder: Viterbi) -> None:
    """Raise, with the cause, unless `features` and `emissions` score each state of `decoder`."""
    framewise = isinstance(features, FrameLink) and isinstance(emissions, FrameLink)
    if not (framewise and isinstance(decoder, Viterbi)):
        raise ValueError("its features and emissions must be FrameLinks, and its decoder a Viterbi")
    if not {LAUGHTER} < set(decoder.classes) or not all(type(c) is str for c in decoder.classes):
        raise ValueError(f"its classes must be {LAUGHTER} and at least one more name")
    _require_numbers("bonus and penalty", [decoder.bonus, decoder.penalty])
    chain = Chain([features, emissions])
    if not to_samples(MIN_HOP) <= chain.stride <= to_samples(MAX_HOP):
        hop = to_seconds(chain.stride)
        raise ValueError(f"its hop of {hop:g} s is not from {MIN_HOP:g} to {MAX_HOP:g} s")
    _check_reach(chain, 1)
    for link in features.modules():
        if isinstance(link, PLP) and link.sample_rate != SAMPLE_RATE:
            advice = f"for {link.sample_rate} Hz speech, give it a max_frequency instead"
            raise ValueError(f"its PLP must take {SAMPLE_RATE} Hz, as detectors do; {advice}")
    noise = 0.1 * torch.randn(1, to_samples(TRIAL), generator=torch.Generator().manual_seed(0))
    emitted, _ = chain(noise, full_lengths(noise))
    wanted = (1, frame_count(noise.shape[1], chain.stride), len(decoder.states))
    if emitted.shape != wanted:
        found = tuple(emitted.shape)
        raise ValueError(f"its emissions give (batch, frames, states) of {found}, not {wanted}")
    if not emitted.isfinite().all():
        raise ValueError("its emissions give numbers that are not finite")


def _check_reach(link: FrameLink, hop: int) -> None:
    """Raise if a link looks too far. Each is checked alone, as an unbounded one hides the rest."""
    if isinstance(link, Chain):
        for part in link.links:
            _check_reach(part, hop)
            hop *= part.stride
        return
    for reach in (link.lookback, link.lookahead):
        if reach != UNBOUNDED and not 0 <= reach * hop <= to_samples(MAX_REACH):
            name = type(link).__name__
            raise ValueError(f"{name} must look from 0 to {MAX_REACH:g} s back and ahead")


def _require_numbers(names: str, values: Sequence[object]) -> None:
    if not all(isinstance(value, int | float) for value in values):
        raise ValueError(f"its {names} must be numbers")
