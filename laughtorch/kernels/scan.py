# mypy: disable-error-code="no-untyped-def"
"""The loop over frames in `hmm.scan`, for Viterbi and the forward algorithm alike."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from laughtorch.kernels.choice import LAUNCH

ABSENT = tl.constexpr(-1e30)  # the score of the states that fill a tile up to a power of two


def run(
    entering: Tensor, transitions: Tensor, steps: Tensor, summed: bool, kept: Tensor | None
) -> Tensor:
    """Do `hmm.scan._run` on a GPU: the forward algorithm if `summed`, or else Viterbi."""
    states, starts, lanes = entering.shape
    scores = entering.clone(memory_format=torch.contiguous_format)
    side = triton.next_power_of_2(states)
    width = min(max(512 // side**2, 1), 32)
    with torch.cuda.device_of(steps):
        _run[(triton.cdiv(lanes, width), starts)](
            scores, transitions.contiguous(), steps, steps if kept is None else kept,
            len(steps), states, lanes, summed, kept is not None, side, width,
            num_warps=max(side**2 // 512, 1), **LAUNCH,
        )  # fmt: skip
    return scores


def backpointers(scores: Tensor, transitions: Tensor) -> Tensor:
    """Do `hmm.paths.backpointers` on a GPU, for (batch, frames, states) float64 `scores`."""
    states = scores.shape[2]
    pointers = torch.empty(scores.shape, dtype=torch.uint8, device=scores.device)
    side, cells = triton.next_power_of_2(states), scores.numel()
    with torch.cuda.device_of(scores):
        _backpointers[(triton.cdiv(cells // states, 1024 // side),)](
            scores.contiguous(), transitions.contiguous(), pointers, cells // states, states,
            side, 1024 // side, **LAUNCH,
        )  # fmt: skip
    return pointers


@triton.jit(do_not_specialize=["scores", "frames", "states"])
def _backpointers(
    scores, transitions, pointers, frames, states, SIDE: tl.constexpr, FRAMES: tl.constexpr
):
    frame = tl.program_id(0) * FRAMES + tl.arange(0, FRAMES)[:, None]
    state = tl.arange(0, SIDE)[None, :]
    highest = tl.full((FRAMES, SIDE), ABSENT, tl.float64)
    chosen = tl.zeros((FRAMES, SIDE), tl.uint8)
    for earlier in range(states):
        offered = tl.load(scores + frame * states + earlier, frame < frames, other=0.0)
        offered += tl.load(transitions + earlier * states + state, state < states, other=0.0)
        chosen = tl.where(offered > highest, earlier, chosen).to(tl.uint8)
        highest = tl.maximum(highest, offered)
    tl.store(pointers + frame * states + state, chosen, (frame < frames) & (state < states))


@triton.jit(do_not_specialize=["span", "states", "lanes"])
def _run(
    scores, transitions, steps, kept, span, states, lanes,
    SUMMED: tl.constexpr, KEEP: tl.constexpr, SIDE: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    state, lane = tl.arange(0, SIDE), tl.program_id(0) * LANES + tl.arange(0, LANES)
    real = state < states
    arcs = transitions + state[:, None] * states + state[None, :]
    arcs = tl.load(arcs, real[:, None] & real[None, :], other=ABSENT)
    inside = real[:, None] & (lane < lanes)[None, :]
    cells = state[:, None] * lanes + lane[None, :]
    scores += (state[:, None] * tl.num_programs(1) + tl.program_id(1)) * lanes + lane[None, :]
    score = tl.load(scores, inside, other=ABSENT)
    emission = tl.load(steps + cells, inside, other=0.0)
    for frame in range(span):
        score += emission
        # The next frame is fetched while this one is worked on.
        more = tl.where(inside, span, 0) > frame + 1
        emission = tl.load(steps + cells + states * lanes, more, other=0.0)
        if KEEP:
            tl.store(kept + cells, score, inside)
        cells += states * lanes
        offers = score[:, None, :] + arcs[:, :, None]
        score = tl.max(offers, axis=0)
        if SUMMED:
            score += tl.log(tl.sum(tl.exp(offers - score[None, :, :]), axis=0))
    tl.store(scores, score, inside)
