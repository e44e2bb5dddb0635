"""The most likely state sequence, from (initial, transitions, log-likelihoods)."""

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.hmm.scan import best, finite, scan_chunks
from laughtorch.kernels.choice import fused
from laughtorch.links import valid

FEW_POINTERS = 4096


def best_path(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor
) -> Tensor:
    """Return the (batch, frames) int64 states that maximise log p(states, frames); 0 in padding.

    `initial` is (states,), `transitions` (from, to) and `log_likelihood` (batch, frames, states),
    all natural logarithms; `lengths` is (batch,). Among equal paths, the lower state wins.
    """
    batch, frames, _ = log_likelihood.shape
    items, arcs, pieces = torch.arange(batch, device=lengths.device), finite(transitions), []
    for first, scores in scan_chunks(initial, transitions, log_likelihood, lengths, best):
        size, last = scores.shape[1], lengths - (1 + first)
        pointers = backpointers(scores, arcs)
        # Padding frames do not affect the path.
        ending = scores[items, last.clamp(0, size - 1)].argmax(dim=1).to(torch.uint8)
        pieces.append((first, pointers.where(valid(last, size)[..., None], ending[:, None, None])))
    path = lengths.new_zeros(batch, frames + 1)
    for first, pointers in reversed(pieces):
        end = first + pointers.shape[1]
        path[:, first:end] = _backtrace(pointers, path[:, end, None])
    return path[:, :-1].mul_(valid(lengths, frames))


def backpointers(scores: Tensor, transitions: Tensor) -> Tensor:
    """Return (batch, frames, states) uint8: argmax over i of scores[t, i] + transitions[i, j]."""
    if fused(scores):
        from laughtorch.kernels.scan import backpointers as kernel

        return kernel(scores, transitions)
    by_state = scores.permute(2, 0, 1).flatten(1).contiguous()
    pointers = torch.zeros_like(by_state, dtype=torch.uint8)
    arcs = transitions[..., None]
    size = by_state.shape[1] if scores.is_cuda else (1 << 15) // len(arcs)  # stays in the cache
    for block, chosen in zip(by_state.split(size, 1), pointers.split(size, 1), strict=True):
        highest = block[0] + arcs[0]
        for state in range(1, len(arcs)):
            candidate = block[state] + arcs[state]
            torch.maximum(chosen, (candidate > highest).view(torch.uint8).mul_(state), out=chosen)
            torch.maximum(highest, candidate, out=highest)
    return pointers.T.reshape(scores.shape)


def _backtrace(pointers: Tensor, after: Tensor) -> Tensor:
    """Return the (batch, frames) path that leads to the (batch, 1) state `after` the last frame.

    Pairs of frames are joined into one, which halves the problem until it is small. Then every
    pointer doubles its reach at each step, which is more work in fewer operations.
    """
    frames = pointers.shape[1]
    if frames == 1 or pointers.numel() <= FEW_POINTERS:
        pointers = pointers.long()
        for reach in (1 << step for step in range((frames - 1).bit_length())):
            pointers[:, :-reach] = pointers[:, :-reach].gather(2, pointers[:, reach:])
        return pointers.gather(2, after[:, None].expand(-1, frames, 1))[..., 0]
    even, odd = pointers[:, 0::2], pointers[:, 1::2]
    pairs = frames // 2
    joined = even.clone()
    joined[:, :pairs] = even[:, :pairs].gather(2, odd.long())
    path = functional.pad(after, (frames, 0))
    path[:, 0:frames:2] = _backtrace(joined, after)
    path[:, 1:frames:2] = odd.gather(2, path[:, 2::2, None])[..., 0]
    return path[:, :-1]
