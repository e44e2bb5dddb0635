"""Normalisation of PLP frames for a channel's gain and frequency response."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import functional

from laughtorch.errors import InputError
from laughtorch.features.plp import ORDER, SILENT, dims, log_energy
from laughtorch.kernels.choice import fused
from laughtorch.links import UNBOUNDED, FrameLink, full_lengths, lengths_of, valid
from laughtorch.timeline import frame_count

CHUNK = 16  # frames that share one estimate
MEMORY = 256  # chunks in the sliding window, the current one included; a power of two
STEADY = 0.2  # nats a frame: a frame whose level changes by less is left out of the cepstral mean
OUTLIER = 2.0  # standard deviations; a cepstrum's deviation from the prior is clipped here
ONSET_BOOST = 20.0  # nats added, for its noise-floor weight, to a frame after digital silence


@dataclass(frozen=True)
class NormaliserState:
    """The streaming state of `Normalise`."""

    buffer: Tensor  # (batch, under a chunk of frames, dims)
    levels: Tensor | None  # (batch, 2): log energies of the two frames before those, if any
    sums: Tensor  # (batch, chunks, order + 3): what each recent chunk adds to the estimates


class Normalise(FrameLink):
    """Cepstral mean and variance normalisation (CMVN) of (batch, frames, dims) `PLP` frames.

    With log energy e, its delta Δe and `order` cepstra c, summing over the last 4,096 frames
    (65 s at the usual hop), or with `whole` over the whole channel:

        noise floor   = Σ v e / Σ v                                  v = exp(-e / 2)
        cepstral mean = Σ w clip(c - prior) / (Σ w + prior_frames)   w = clip(|Δe| / 0.2 - 1, 0, 1)
        output        = (frame - [cepstral mean, noise floor, 0] - centre) / spread

    The weights v make gain cancel exactly and a loud sound count for very little. The weights
    w favour frames whose level is changing, as it does in a voice and not in a beep or a fan.
    c - prior is clipped at two standard deviations.

    Digital silence counts in neither sum, and comes out as the training set's usual noise floor.
    To learn that frame (`quiet`), `prior`, `centre` and `spread`, add up `statistics` over the
    training set and call `fit`.
    """

    prior: Tensor
    quiet: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(
        self, whole: bool = False, prior_frames: float = 100.0, order: int = ORDER
    ) -> None:
        super().__init__(whole=whole, prior_frames=prior_frames, order=order)
        self.whole, self.prior_frames, self.order = whole, prior_frames, order
        self.lookback = UNBOUNDED if whole else MEMORY * CHUNK + 2
        self.lookahead = UNBOUNDED if whole else CHUNK - 1
        self.register_buffer("prior", torch.zeros(order))
        self.register_buffer("quiet", torch.zeros(dims(order)))
        self.register_buffer("centre", torch.zeros(dims(order)))
        self.register_buffer("spread", torch.ones(dims(order)))

    @property
    def period(self) -> int:
        return CHUNK

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        lengths = lengths_of(features, lengths)
        estimates = self._estimates(self._sums(features, lengths, None))
        return self._apply_cmvn(estimates, features), lengths

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        if self.whole:
            blocks = (*(carry or ()), *(() if block is None else (block,)))
            return self(torch.cat(blocks, dim=1))[0] if last and blocks else None, blocks
        pieces = [piece for piece in (carry and carry.buffer, block) if piece is not None]
        if not pieces:
            return None, None
        frames = torch.cat(pieces, dim=1)
        carry = carry or NormaliserState(
            frames, None, frames.new_zeros(len(frames), 0, self.order + 3)
        )
        count = frames.shape[1] if last else frames.shape[1] // CHUNK * CHUNK
        if not count:
            return None, NormaliserState(frames, carry.levels, carry.sums)
        ready = frames[:, :count]
        sums = torch.cat([carry.sums, self._sums(ready, full_lengths(ready), carry.levels)], dim=1)
        outputs = self._apply_cmvn(self._estimates(sums)[:, carry.sums.shape[1] :], ready)
        levels = log_energy(ready[:, -2:])
        return outputs, NormaliserState(frames[:, count:], levels, sums[:, 1 - MEMORY :])

    @torch.no_grad()
    def statistics(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Return the (3, 2 dims + 1) float64 sums for `fit`, from a padded batch of `features`."""
        estimates = self._estimates(self._sums(features, lengths, None))
        noise_floor = estimates[..., -1].repeat_interleave(CHUNK, dim=1)[:, : features.shape[1]]
        audible = valid(lengths, features.shape[1]) & (log_energy(features) > SILENT)
        frames = features[audible].double()
        frames[:, self.order] -= noise_floor[audible]
        ones = torch.ones_like(frames[:, :1])
        weights = torch.stack([ones[:, 0], _cmn_weight(frames), (log_energy(frames) < 1).double()])
        return weights @ torch.cat([frames, frames.square(), ones], dim=1)

    @torch.no_grad()
    def fit(self, statistics: Tensor) -> None:
        """Set the buffers from `statistics` summed over the training set."""
        everything, weighted, quiet = statistics[:, :-1] / statistics[:, -1:].clamp(min=1)
        mean, square = everything.chunk(2)
        self.prior.copy_(weighted[: self.order])
        self.quiet.copy_(quiet[: len(mean)])
        self.centre.copy_(mean)
        self.spread.copy_((square - mean.square()).clamp(min=1e-6).sqrt())

    def _sums(self, features: Tensor, lengths: Tensor, before: Tensor | None) -> Tensor:
        """(batch, chunks, order + 3): Σ w clip(c - prior), Σ v e, Σ w and Σ v over each chunk.

        `before` is (batch, 2): e of the two preceding frames.
        """
        if (size := features.shape[2]) != dims(self.order):
            raise InputError(f"Normalise: of order {self.order}, but its frames have {size} dims")
        before = features.new_full((features.shape[0], 2), SILENT) if before is None else before
        reach = OUTLIER * self.spread[: self.order]
        if self._fits_kernel(features):
            from laughtorch.kernels.normalise import sums

            constants = (SILENT, STEADY, ONSET_BOOST, CHUNK)
            return sums(features, lengths, before, self.prior, reach, *constants)
        level = log_energy(features).contiguous()
        audible = valid(lengths, level.shape[1]) & (level > SILENT)
        level = torch.where(audible, level, SILENT)
        # Weighting by the loudest of three frames keeps dropouts from lowering the noise floor.
        history = torch.cat([before, level], dim=1)
        previous = torch.where(history[:, 1:-1] > SILENT, history[:, 1:-1], level + ONSET_BOOST)
        loudest = torch.maximum(level, torch.maximum(previous, history[:, :-2]))
        floor_weight = (-0.5 * loudest).exp() * audible
        cmn_weight = _cmn_weight(features) * audible
        deviation = (features[..., : self.order] - self.prior).clamp(-reach, reach)
        scalars = torch.stack([floor_weight * level, cmn_weight, floor_weight], dim=2)
        terms = (deviation * cmn_weight[..., None], scalars)
        return torch.cat([_chunked(term).sum(dim=2) for term in terms], dim=2)

    def _estimates(self, sums: Tensor) -> Tensor:
        """(batch, chunks, order + 1): the cepstral mean and noise floor of each chunk."""
        if self.whole:
            sums = sums.sum(dim=1, keepdim=True).expand_as(sums)
        else:
            reach, span = 1, MEMORY if is_compiling() else min(MEMORY, sums.shape[1])
            while reach < span:
                sums = sums + functional.pad(sums, (0, 0, reach, 0))[:, :-reach]
                reach *= 2
        deviation, level, cmn_weight, floor_weight = sums.split([self.order, 1, 1, 1], dim=2)
        cepstral_mean = deviation / (cmn_weight + self.prior_frames).clamp(min=1e-6)
        noise_floor = level / torch.where(floor_weight > 0, floor_weight, 1)
        return torch.cat([cepstral_mean, noise_floor], dim=2)

    def _apply_cmvn(self, estimates: Tensor, features: Tensor) -> Tensor:
        shift = functional.pad(estimates, (0, self.order + 1)) + self.centre
        quiet = (self.quiet - self.centre) / self.spread
        if self._fits_kernel(features):
            from laughtorch.kernels.normalise import standardised

            return standardised(features, shift, self.spread, quiet, SILENT, CHUNK)
        scaled = (_chunked(features) - shift[:, :, None]).div_(self.spread)
        scaled = scaled.flatten(1, 2)[:, : features.shape[1]]
        return torch.where(log_energy(features)[..., None] > SILENT, scaled, quiet)

    def _fits_kernel(self, features: Tensor) -> bool:
        """Return whether the Triton kernels apply: their tiles hold up to 32 float32s a frame."""
        single = features.dtype == self.spread.dtype == torch.float32
        return single and dims(self.order) <= 32 and fused(features)


def _cmn_weight(features: Tensor) -> Tensor:
    """Weigh (..., dims) frames: 0 where the level is steady, rising to 1 at twice `STEADY`."""
    return (features[..., -1].abs() / STEADY - 1).clamp(0, 1)


def _chunked(frames: Tensor) -> Tensor:
    """(batch, frames, size) to (batch, chunks, 16, size), padded with zeros."""
    chunks = frame_count(frames.shape[1], CHUNK)
    spare = chunks * CHUNK - frames.shape[1]
    filled = functional.pad(frames, (0, 0, 0, spare)) if is_compiling() or spare else frames
    return filled.unflatten(1, (chunks, CHUNK))
