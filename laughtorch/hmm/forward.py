"""The forward algorithm, from (initial, transitions, log-likelihoods).

`initial` is (states,), `transitions` (from, to) and `log_likelihood` (batch, frames, states), all
natural logarithms; `lengths` is (batch,) int64. To hold a frame to a label, set the other states'
log-likelihoods to -inf. Where no path obeys such a mask, those that break it in the fewest frames
are used, at a cost of 10⁶ nats a frame.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from laughtorch.hmm.scan import finite, finite_emissions, log_sum, scan, scan_chunks
from laughtorch.links import valid


@dataclass(frozen=True)
class Expectations:
    """The results of forward-backward on a batch, in float64 and without gradients."""

    log_evidence: Tensor  # (batch,): log p(frames), 0 for an empty item
    posteriors: Tensor  # (batch, frames, states), 0 in padding
    transitions: Tensor  # (batch, from, to): how often each arc is expected to be taken


def expectations(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor
) -> Expectations:
    """Run forward-backward, the E-step of Baum-Welch."""
    batch, frames, states = log_likelihood.shape
    arcs = finite(transitions)
    alpha = scan(initial, arcs, log_likelihood, lengths, log_sum)
    # Backward is forward over each item's frames in reverse, along reversed arcs.
    mirror = (lengths[:, None] - 1 - torch.arange(frames, device=lengths.device)).clamp(min=0)
    mirror = mirror[..., None].expand(-1, -1, states)
    emitted = finite_emissions(log_likelihood, lengths)
    beta = scan(arcs.new_zeros(states), arcs.T, emitted.gather(1, mirror), lengths, log_sum)
    beta = beta.gather(1, mirror)
    inside = valid(lengths, frames)[..., None]
    evidence = _at_end(alpha, lengths)
    beta = torch.where(inside, beta - evidence[:, None, None], -torch.inf)
    counts = arcs.new_zeros(batch, states, states)
    for state in range(states):
        counts[:, state] = _exp(alpha[:, :-1, state, None] + arcs[state] + beta[:, 1:]).sum(dim=1)
    return Expectations(evidence, _exp(beta.add_(alpha).sub_(emitted)), counts)


def log_evidence(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor
) -> Tensor:
    """Return (batch,) float64 log p(frames) over all paths; differentiable but for `lengths`."""
    inputs = (initial, transitions, log_likelihood)
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        return _LogEvidence.apply(*inputs, lengths)
    return _at_end(scan(*inputs, lengths, log_sum), lengths)


def predictions(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Return (batch, frames) log p(frame | the frames before), in `log_likelihood`'s dtype.

    Also the (batch, states) log-probabilities of the next frame's state: the `initial` of an
    unpadded batch's next block. As probabilities, `initial` and `transitions`' rows must sum to 1.
    """
    batch, frames, states = log_likelihood.shape
    if torch.compiler.is_compiling():
        return _predictions_by_frame(initial, transitions, log_likelihood, lengths)
    predicted = log_likelihood.new_empty(batch, frames)
    so_far, following = finite(initial).new_zeros(batch, 1), initial.expand(batch, states)
    for first, scores in scan_chunks(initial, transitions, log_likelihood, lengths, log_sum):
        last = scores[:, -1].log_softmax(dim=1)
        following = (last[..., None] + finite(transitions)).logsumexp(dim=1)
        evidence = log_sum(scores.permute(2, 0, 1).contiguous())
        predicted[:, first : first + scores.shape[1]] = evidence.diff(dim=1, prepend=so_far)
        so_far = evidence[:, -1:]
    return predicted, following


def _predictions_by_frame(
    initial: Tensor, transitions: Tensor, log_likelihood: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Compute `predictions` in a loop that can be traced; chunks would fix the graph's length."""
    from torch._higher_order_ops import scan as loop

    arcs, emitted = finite(transitions), finite_emissions(log_likelihood, lengths).double()

    def step(belief: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        joint = belief + frame
        evidence = joint.logsumexp(dim=1, keepdim=True)
        return ((joint - evidence)[..., None] + arcs).logsumexp(dim=1), evidence

    start = finite(initial).expand(emitted.shape[0], -1).contiguous()
    following, predicted = loop(step, start, emitted.transpose(0, 1))
    return predicted[..., 0].T.to(log_likelihood.dtype), following


class _LogEvidence(torch.autograd.Function):
    """The gradient of the log-evidence by a log-probability is that term's expected count."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        found = expectations(*inputs)
        context.save_for_backward(found.posteriors, found.transitions)
        return found.log_evidence

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        posteriors, counts = (saved * gradient[:, None, None] for saved in context.saved_tensors)
        return posteriors[:, :1].sum(dim=(0, 1)), counts.sum(dim=0), posteriors, None


def _at_end(scores: Tensor, lengths: Tensor) -> Tensor:
    if not scores.shape[1]:
        return scores.new_zeros(len(scores))
    last = scores[torch.arange(len(scores), device=scores.device), lengths - 1]
    return torch.where(lengths > 0, last.logsumexp(dim=1), 0)


def _exp(log_probabilities: Tensor) -> Tensor:
    """`exp` in place, with exact zeros for what is negligible and without its slow underflow."""
    return torch.threshold_(log_probabilities.clamp_(min=-70).exp_(), 1e-30, 0)
