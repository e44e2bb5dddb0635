"""EM for `DiagonalGMM`: additive statistics, an M-step, and mixture splitting.

    E-step   γ[t, k] = weight[k] N(x[t]; mean[k], variance[k]) / p(x[t]),   n[k] = Σ γ[t, k]
    M-step   weight[k] = n[k] / Σ n,   mean[k] = Σ γ x / n[k],   variance[k] = Σ γ x² / n[k] - mean²

One iteration sums `gather` over all the frames, in any number of parts and on any number of
machines, and hands the sum to `maximise`. Nothing here depends on the global random state.
A mixture that nothing has trained yet starts as its first component alone, and grows by splitting.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from laughtorch.errors import InputError
from laughtorch.links import full_precision
from laughtorch.models.gmm import (
    UNUSED,
    DiagonalGMM,
    block_size,
    densities,
    expand,
    fits_kernel,
    in_bits,
)

PART = 1 << 22  # frames on the model's device at a time
SPLIT_DISTANCE = 0.2  # standard deviations that each half moves, in every dimension


@dataclass(frozen=True)
class Statistics:
    """Sufficient statistics, in float64. To reduce across machines, sum both fields."""

    moments: Tensor  # (states, components, 2 dims + 1): Σ γ x, Σ γ x² and Σ γ
    log_likelihood: Tensor  # (states,), nats

    @staticmethod
    def zeros(gmm: DiagonalGMM) -> "Statistics":
        shape = (gmm.states, gmm.components, 2 * gmm.dims + 1)
        moments = gmm.means.new_zeros(shape, dtype=torch.float64)
        return Statistics(moments, moments.new_zeros(gmm.states))

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(self.moments + other.moments, self.log_likelihood + other.log_likelihood)

    @property
    def frames(self) -> Tensor:
        """(states,): the occupancy, in frames."""
        return self.moments[..., -1].sum(dim=1)


@torch.no_grad()
def fit(
    gmm: DiagonalGMM,
    frames: Tensor,
    labels: Tensor | None = None,
    per_size: int = 2,
    final: int = 8,
    seed: int = 0,
    variance_floor: float = 0.01,
    min_frames: float = 10.0,
) -> list[float]:
    """Grow and fit `gmm` on (..., dims) `frames`; gives their mean log-likelihood before each step.

    `labels`, (...), are the frames' states, and negative for those to leave out. Without them every
    state is fitted to all the frames. The other arguments are those of `schedule` and `maximise`.
    """
    rows = gmm.flattened(frames)
    if labels is None:
        by_state = [rows] * gmm.states
    elif labels.shape != frames.shape[:-1] or labels.is_floating_point():
        raise InputError(f"labels: must be whole numbers of shape {tuple(frames.shape[:-1])}")
    elif (labels >= gmm.states).any():
        raise InputError(f"labels: {int(labels.max())} is not one of the {gmm.states} states")
    else:
        by_state = [rows[labels.flatten().to(rows.device) == state] for state in range(gmm.states)]
    if not any(map(len, by_state)) or not all(own.isfinite().all() for own in by_state):
        raise InputError("frames: EM needs at least one, and all must be finite")
    curve, sizes = [], schedule(gmm.components, per_size, final)
    for iteration, size in enumerate(sizes):
        parts = (gather(gmm, own, state) for state, own in enumerate(by_state))
        statistics = sum(parts, Statistics.zeros(gmm))
        curve.append(float(statistics.log_likelihood.sum() / statistics.frames.sum()))
        maximise(gmm, statistics, size, seed * len(sizes) + iteration, variance_floor, min_frames)
    return curve


@torch.no_grad()
def gather(
    gmm: DiagonalGMM, frames: Tensor, state: int, weights: Tensor | None = None
) -> Statistics:
    """Run the E-step for (frames, dims) `frames` of one `state`, with (frames,) `weights`.

    The frames may be on any device; they go to the model's a part at a time.
    """
    centre, coefficients = gmm.quadratic(_starting_logits(gmm))
    parts = frames.split(PART)
    shares = [None] * len(parts) if weights is None else weights.to(centre).split(PART)
    total = Statistics.zeros(gmm)
    own, log_likelihood = total.moments[state], total.log_likelihood[state]
    for part, share in zip(parts, shares, strict=True):
        found = _sums(part.to(centre), share, centre, coefficients[state])
        own += found[0]
        log_likelihood += found[1]
    # The sums are about the centre, which moves with the model; statistics are about zero.
    first_order, second_order, count = own.split([gmm.dims, gmm.dims, 1], dim=1)
    second_order.addcmul_(first_order, centre)
    first_order.addcmul_(count, centre)
    second_order.addcmul_(first_order, centre)
    return total


def gather_posteriors(gmm: DiagonalGMM, frames: Tensor, posteriors: Tensor) -> Statistics:
    """Run the E-step for (frames, dims) `frames` with (frames, states) state `posteriors`."""
    total = Statistics.zeros(gmm)
    for state, weights in enumerate(posteriors.T):
        chosen = weights > 1e-6
        total += gather(gmm, frames[chosen], state, weights[chosen])
    return total


@torch.no_grad()
def maximise(
    gmm: DiagonalGMM,
    statistics: Statistics,
    grow_to: int = 0,
    seed: int = 0,
    variance_floor: float = 0.01,
    min_frames: float = 10.0,
) -> None:
    """Update `gmm` from `statistics`, then split its heaviest components up to `grow_to` a state.

    No variance falls under `variance_floor` times that of all the frames. A component with under
    `min_frames` is replaced by a split, and none under four times that is split, so a state with
    few frames stays small. One with none is left as it is. `seed` sets the splits' directions.
    """
    moments = statistics.moments
    means, variances = _mean_and_variance(moments)
    _, overall = _mean_and_variance(moments.sum(dim=(0, 1)))
    variances.clamp_(min=overall.mul_(variance_floor).clamp_(min=1e-10))
    count = moments[..., -1]
    count = count * (count >= count.amax(dim=1, keepdim=True).clamp_(max=min_frames))
    used, kept = torch.stack([_starting_logits(gmm) > UNUSED / 2, count > 0]).sum(dim=2).tolist()
    generator = torch.Generator().manual_seed(seed)
    for state in (state for state in range(gmm.states) if kept[state]):
        missing = max(used[state], min(grow_to, gmm.components)) - kept[state]
        _split(count[state], means[state], variances[state], missing, min_frames, generator)
        gmm.logits[state] = (count[state] / count[state].sum()).log_().clamp_(min=UNUSED)
        gmm.means[state], gmm.log_variances[state] = means[state], variances[state].log()


def schedule(components: int, per_size: int = 2, final: int = 8) -> list[int]:
    """List each iteration's `grow_to`: double every `per_size`, then stay for `final` more."""
    sizes = [min(2**step, components) for step in range(1, math.ceil(math.log2(components)) + 1)]
    return [size for size in sizes[:-1] for _ in range(per_size)] + [components] * (final + 1)


def _starting_logits(gmm: DiagonalGMM) -> Tensor:
    """Return `gmm.logits`, keeping only the first component of each untrained mixture."""
    changed = torch.cat([gmm.logits, gmm.means[:, 0], gmm.log_variances[:, 0]], dim=1).any(dim=1)
    logits = gmm.logits.clone()
    logits[:, 1:].masked_fill_(~changed[:, None], UNUSED)
    return logits


def _mean_and_variance(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = (moments[..., :-1] / moments[..., -1:].clamp(min=1e-300)).chunk(2, dim=-1)
    return mean, square.addcmul(mean, mean, value=-1)


@full_precision
def _sums(
    frames: Tensor, weights: Tensor | None, centre: Tensor, coefficients: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a mixture's (components, 2 dims + 1) moments about `centre`, and log-likelihood."""
    if fits_kernel(frames, coefficients):
        from laughtorch.kernels.gmm import moments

        return moments(frames, weights, centre, coefficients)
    (used,) = (coefficients[:, -1] > UNUSED / 2).nonzero(as_tuple=True)
    matrix = in_bits(coefficients[used], frames.dtype)
    sums, bits = torch.zeros_like(matrix, dtype=torch.float64), coefficients.new_zeros(())
    size = min(block_size(frames, matrix), 1 << 16 if frames.is_cuda else 1 << 11)
    for first in range(0, len(frames), size):
        terms = expand(frames[first : first + size], centre)
        relative, peak = densities(terms @ matrix)
        density = relative.sum(dim=1, keepdim=True)
        share = 1 if weights is None else weights[first : first + size, None]
        sums += terms.mul_(share / density).T @ relative
        bits += (density.log2_().add_(peak) * share).sum(dtype=torch.float64)
    return torch.zeros_like(coefficients).index_copy_(0, used, sums.T), bits * math.log(2)


def _split(
    count: Tensor,
    means: Tensor,
    variances: Tensor,
    number: int,
    min_frames: float,
    generator: torch.Generator,
) -> None:
    """Add up to `number` components to one mixture, in place, by halving its heaviest."""
    while number > 0:
        heavy = int((count >= 4 * min_frames).logical_and(count > 0).sum())
        parents = count.argsort(descending=True, stable=True)[: min(number, heavy)]
        if not len(parents):
            return
        children = (count == 0).nonzero()[: len(parents), 0]
        signs = torch.randint(2, (len(parents), means.shape[1]), generator=generator) * 2 - 1
        shift = SPLIT_DISTANCE * variances[parents].sqrt() * signs.to(means.device)
        count[parents] /= 2
        count[children], variances[children] = count[parents], variances[parents]
        means[children] = means[parents] + shift
        means[parents] -= shift
        number -= len(parents)
