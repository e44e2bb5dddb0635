"""Gaussian mixtures with diagonal covariances, one for each state."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from laughtorch.errors import InputError
from laughtorch.kernels.choice import fused
from laughtorch.links import FrameLink, full_precision, in_pieces, lengths_of

UNUSED = -1e30  # the logit of a component that EM has not grown, or has no frames for
MAX_PARAMETERS = 1 << 26


class DiagonalGMM(FrameLink):
    """(batch, frames, `dims`) to (batch, frames, `states`): each mixture's log-density, in nats.

        log p(x | s) = log Σ_k softmax(logits[s])[k] N(x; means[s, k], exp(log_variances[s, k]))

    `means` and `log_variances` are (states, `components`, dims), and `logits` (states, components).
    Train them by gradient, or by EM with `fit`. A new mixture has equal weights and unit variances,
    and means that lie about one standard deviation from the first, which is zero. They are the same
    in every process. That start suits standardised features; for others, `fit` first.
    """

    def __init__(self, states: int = 3, components: int = 128, dims: int = 26) -> None:
        super().__init__(states=states, components=components, dims=dims)
        if min(states, components, dims) < 1 or states * components * dims > MAX_PARAMETERS:
            raise InputError(
                f"a GMM of {states} states, {components} components and {dims} dimensions: "
                f"each must be at least 1, and their product at most {MAX_PARAMETERS:,}"
            )
        self.states, self.components, self.dims = states, components, dims
        # Components that started alike would get the same gradients, and stay alike.
        generator = torch.Generator().manual_seed(0)
        means = torch.randn(states, components, dims, generator=generator, device="cpu")
        means[:, 0] = 0
        self.means = nn.Parameter(means.div_(math.sqrt(dims)).to(torch.get_default_device()))
        self.log_variances = nn.Parameter(torch.zeros(states, components, dims))
        self.logits = nn.Parameter(torch.zeros(states, components))

    @property
    def used(self) -> Tensor:
        """(states, components) bool: the components that have any weight."""
        return self.logits > UNUSED / 2

    def fit(self, frames: Tensor, labels: Tensor | None = None, **settings: Any) -> list[float]:
        """Run EM on (..., dims) `frames`, whose states are (...) `labels`; see `models.em.fit`."""
        from laughtorch.models import em

        return em.fit(self, frames, labels, **settings)

    @full_precision
    def forward(self, features: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        lengths = lengths_of(features, lengths)
        frames = self.flattened(features).to(self.means.dtype)
        centre, coefficients = self.quadratic()
        if fits_kernel(frames, coefficients):
            from laughtorch.kernels.gmm import scores

            log_likelihood = scores(frames, centre, coefficients)
        else:
            matrix = in_bits(coefficients, frames.dtype)
            pieces = [
                _log2_sum((expand(block, centre) @ matrix).unflatten(1, self.logits.shape))
                for block in in_pieces(frames, block_size(frames, matrix))
            ]
            log_likelihood = torch.cat(pieces) * math.log(2)
        return log_likelihood.view(*features.shape[:-1], self.states), lengths

    def flattened(self, features: Tensor) -> Tensor:
        """Reshape (..., dims) `features` to (frames, dims), and raise for any other width."""
        if (size := features.shape[-1]) != self.dims:
            raise InputError(f"DiagonalGMM: of {self.dims} dims, but its frames have {size}")
        return features.reshape(-1, self.dims)

    @full_precision
    def quadratic(self, logits: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Write each component's log(weight × density) as a dot product with `expand`'s terms.

        Returns the (dims,) centre, which keeps the terms from cancelling on features far from
        zero, and the float64 coefficients, (states, components, 2 dims + 1). `logits` stand in for
        the mixtures' own.
        """
        logits = self.logits if logits is None else logits
        centre = (logits.softmax(dim=1).flatten() @ self.means.flatten(0, 1)).detach() / self.states
        means, log_variances = self.means.double() - centre, self.log_variances.double()
        variances = log_variances.exp()
        linear = means / variances
        volume = torch.addcmul(log_variances, linear, means).sum(dim=2)
        constant = logits.double().log_softmax(dim=1).sub(volume, alpha=0.5)
        constant = constant - self.dims * math.log(2 * math.pi) / 2
        square = variances.reciprocal() * -0.5
        return centre, torch.cat([linear, square, constant[..., None]], dim=2)


def expand(frames: Tensor, centre: Tensor) -> Tensor:
    """(frames, dims) `frames` to (frames, 2 dims + 1): x, x² and 1, where x = frame - `centre`."""
    centred = frames - centre
    return torch.cat([centred, centred * centred, centred.new_ones(frames.shape[0], 1)], dim=1)


def in_bits(coefficients: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert `coefficients` to a (2 dims + 1, components) matrix in base 2, for quick `exp2`."""
    return (coefficients.flatten(0, -2).T / math.log(2)).to(dtype).contiguous()


def block_size(frames: Tensor, matrix: Tensor) -> int:
    """How many `frames` to multiply by `matrix` at a time; on a CPU, what the cache holds."""
    return max((1 << 26 if frames.is_cuda else 1 << 19) // matrix.shape[1], 32)


def densities(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Overwrite `scores` with 2^(scores - peak); also return the peak, the last axis's maximum."""
    peak = scores.detach().amax(dim=-1, keepdim=True)
    # `exp2` is very slow where it underflows, and terms this small are lost in any sum.
    return scores.sub_(peak).clamp_(min=-70).exp2_(), peak


def fits_kernel(frames: Tensor, coefficients: Tensor) -> bool:
    """Whether the Triton kernel applies: past 31 dims it outgrows a small GPU's shared memory."""
    return frames.dtype == torch.float32 and frames.shape[1] < 32 and fused(frames, coefficients)


def _log2_sum(scores: Tensor) -> Tensor:
    relative, peak = densities(scores)
    return relative.sum(dim=-1).log2() + peak[..., 0]
