"""The dynamic program behind Viterbi and the forward algorithm, parallel in time.

    score[0, j] = initial[j] + emission[0, j]
    score[t, j] = total over i of (score[t - 1, i] + transition[i, j]) + emission[t, j]

where the total is a maximum for Viterbi and a log-sum-exp for the forward algorithm. It is a
chunked scan: a chunk of time is cut into *lanes*, which advance side by side once the scores that
enter each are known. Scores are float64, so that hours do not drift, and finite: -inf is replaced
by a large penalty.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.kernels.choice import fused
from laughtorch.links import valid
from laughtorch.timeline import frame_count

Total: TypeAlias = Callable[[Tensor], Tensor]  # reduces the first axis, and may overwrite it

MASKED = -1e6  # stands for an emission of -inf
FORBIDDEN = -1e12  # stands for a transition of -inf: it costs more than a masked emission
CHUNK_CPU, CHUNK_GPU = 1 << 20, 1 << 25  # scores held at a time
MIN_GUESSED_LANE = 64  # frames: the shortest lane worth starting from a guess
MAX_REPAIRS = 5


def best(scores: Tensor) -> Tensor:
    """Viterbi's total: the maximum of `scores` over the first axis."""
    return scores.amax(dim=0)


def log_sum(scores: Tensor) -> Tensor:
    """The forward algorithm's total: log-sum-exp over the first axis. Overwrites `scores`."""
    peak = scores.amax(dim=0)
    # `exp` is slow where it underflows, and terms this small are lost in the sum anyway.
    return scores.sub_(peak).clamp_(min=-50).exp_().sum(dim=0).log_().add_(peak)


def finite(log_probabilities: Tensor) -> Tensor:
    """Convert initial or transition `log_probabilities` to float64, with `FORBIDDEN` for -inf."""
    return log_probabilities.detach().double().clamp(min=FORBIDDEN)


def finite_emissions(log_likelihood: Tensor, lengths: Tensor) -> Tensor:
    """Copy (batch, frames, states) `log_likelihood`, with `MASKED` for -inf and 0 in padding."""
    inside = valid(lengths, log_likelihood.shape[1])[..., None]
    return torch.where(inside, log_likelihood.detach(), 0).nan_to_num_(MASKED, None, MASKED)


def advance(scores: Tensor, transitions: Tensor, total: Total) -> Tensor:
    """Step (batch, states) `scores` on: the `total` over i of scores[:, i] + transitions[i, j]."""
    return total(scores.T[..., None] + transitions[:, None])


def scan_chunks(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor, total: Total
) -> Iterator[tuple[int, Tensor]]:
    """Yield the scores in chunks of bounded size: (first frame, (batch, frames, states) float64).

    `initial` is (states,) or (batch, states), `transitions` (from, to), `log_likelihood` (batch,
    frames, states), and `total` is `best` or `log_sum`. Beyond `lengths` scores are arbitrary.
    """
    batch, frames, states = log_likelihood.shape
    entering, transitions = finite(initial).expand(batch, states), finite(transitions)
    size = max((CHUNK_GPU if log_likelihood.is_cuda else CHUNK_CPU) // max(batch * states, 1), 1)
    for first in range(0, frames if batch else 0, size):
        emitted = finite_emissions(log_likelihood[:, first : first + size], lengths - first)
        scores = _scan(entering, transitions, emitted, lengths - first, total)
        if first + size < frames:
            entering = advance(scores[:, -1], transitions, total)
        yield first, scores


def scan(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor, total: Total
) -> Tensor:
    """Return all the scores of `scan_chunks` at once: (batch, frames, states) float64."""
    scores = torch.empty_like(log_likelihood, dtype=torch.float64)
    for first, chunk in scan_chunks(initial, transitions, log_likelihood, lengths, total):
        scores[:, first : first + chunk.shape[1]] = chunk
    return scores


def _scan(
    entering: Tensor, transitions: Tensor, emitted: Tensor, lengths: Tensor, total: Total
) -> Tensor:
    batch, frames, states = emitted.shape
    span = _span(batch, frames, states)
    per_item = frame_count(frames, span)
    padded = functional.pad(emitted, (0, 0, 0, per_item * span - frames))
    steps = padded.reshape(batch * per_item, span, states).permute(1, 2, 0)
    steps = steps.to(torch.float64, memory_format=torch.contiguous_format, copy=True)
    scores = None
    if states > 3 and span >= MIN_GUESSED_LANE and per_item > 1:
        scores = _by_repair(entering, transitions, steps, frame_count(lengths, span), total)
    if scores is None:
        scores = torch.empty_like(steps)
        _run(_by_transfer(entering, transitions, steps, total), transitions, steps, total, scores)
    return scores.permute(2, 0, 1).reshape(batch, -1, states)[:, :frames]


def _span(batch: int, frames: int, states: int) -> int:
    """Choose the frames in a lane, weighing each step's overhead against the work of joining."""
    span = min(max(math.isqrt(batch * frames * states) // 5, 4), 256)
    enough_work = span < MIN_GUESSED_LANE and batch * states**3 > 4000
    return frames if enough_work or frames < 24 else min(span, frames)


def _run(
    entering: Tensor, transitions: Tensor, steps: Tensor, total: Total, kept: Tensor | None = None
) -> Tensor:
    """Advance (states, starts, lanes) scores through (span, states, lanes) emissions.

    Returns the scores that enter the frame after. With one start a lane, `kept`, which is shaped
    like `steps`, receives every frame's scores.
    """
    if fused(steps):
        from laughtorch.kernels.scan import run

        return run(entering, transitions, steps, total is log_sum, kept)
    arcs = transitions[:, :, None, None]
    if kept is None:
        for step in steps[:, :, None]:
            entering = total((entering + step)[:, None] + arcs)
    else:
        for step, scores in zip(steps[:, :, None], kept[:, :, None, None], strict=True):
            torch.add(entering, step, out=scores[:, 0])
            entering = total(scores + arcs)
    return entering


def _by_transfer(entering: Tensor, transitions: Tensor, steps: Tensor, total: Total) -> Tensor:
    """Find the (states, 1, lanes) scores that enter each lane, at a cost of states³ a frame.

    A lane run from every state gives a matrix; running products of these come by doubling.
    """
    batch, states = entering.shape
    per_item = steps.shape[2] // batch
    opening = entering.T[:, :, None]
    if per_item == 1:
        return opening.transpose(1, 2)
    identity = torch.full_like(transitions, FORBIDDEN).fill_diagonal_(0)[..., None]
    transfer = _run(identity.expand(-1, -1, batch * per_item), transitions, steps, total)
    transfer = transfer.unflatten(2, (batch, per_item))[..., :-1]  # (to, from, batch, lane)
    reach = 1
    while reach < per_item - 1:
        later = transfer[..., reach:].transpose(0, 1)[:, :, None]
        transfer[..., reach:] = total(later + transfer[:, None, ..., :-reach])
        reach *= 2
    following = total(transfer.transpose(0, 1) + opening[:, None])
    return torch.cat([opening, following], dim=2).reshape(states, 1, -1)


def _by_repair(
    entering: Tensor, transitions: Tensor, steps: Tensor, needed: Tensor, total: Total
) -> Tensor | None:
    """Find the (span, states, lanes) scores at states² a frame; None if they do not converge.

    Up to a constant, scores soon stop depending on where they began (rank convergence, Maleki et
    al. 2014). So each lane starts from a guess, and runs again until it starts as its predecessor
    ends. `needed` is (batch,): how many of each item's lanes are not padding.
    """
    (batch, states), (span, _, lanes) = entering.shape, steps.shape

    def next_starts(leaving: Tensor) -> tuple[Tensor, Tensor]:
        ends = leaving.view(states, batch, -1)[..., :-1]
        scores = torch.cat([entering.T[..., None], ends], dim=2).view(states, 1, lanes)
        level = scores.amax(dim=0)
        return scores - level, level

    guess = steps.new_zeros(states, 1, lanes)
    starts, _ = next_starts(_run(guess, transitions, steps[-span // 4 :], total))
    scores = torch.empty_like(steps)
    leaving = _run(starts, transitions, steps, total, scores)
    matters = valid(needed, lanes // batch).flatten()
    for _ in range(MAX_REPAIRS):
        wanted, level = next_starts(leaving)
        agrees = torch.isclose(wanted, starts, rtol=1e-12, atol=1e-8).all(dim=0)[0]
        (stale,) = (matters & ~agrees).nonzero(as_tuple=True)
        if not len(stale):
            return scores.add_(level.view(batch, -1).cumsum(dim=1).flatten())
        starts[..., stale] = wanted[..., stale]
        again = steps[..., stale].contiguous()
        leaving[..., stale] = _run(starts[..., stale], transitions, again, total, again)
        scores[..., stale] = again
    return None
