"""Normalisation of PLP frames for a channel's gain and colouring."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.features.plp import ORDER, SILENT, STATICS
from laughtorch.kernels.choice import fused
from laughtorch.links import UNBOUNDED, FrameLink, full_lengths, lengths_of, valid

CHUNK = 16  # frames that share one estimate
MEMORY = 256  # chunks that an estimate looks at, its own among them; a power of two
STEADY = 0.2  # nats a frame: a level that changes by less says nothing about colouring
OUTLIER = 2.0  # standard deviations; a cepstrum counts as no further than this from the prior
BRINK = 20.0  # nats: how much louder a frame just after digital silence is taken to be


@dataclass(frozen=True)
class Heard:
    """What a stream's normalisation remembers."""

    waiting: Tensor  # (batch, under a chunk of frames, 26)
    levels: Tensor  # (batch, 2): of the two frames before those
    sums: Tensor  # (batch, chunks, 15): what each recent chunk adds to the estimates


class Normalise(FrameLink):
    """(batch, frames, 26) PLP frames to the same, standardised, without gain and colouring.

    Both estimates look at the last 65 s, or with `whole` at the whole channel.

    - The log energy is measured from the background: its mean, with each frame weighted by the
      inverse of its amplitude. Gain cancels exactly, and a loud sound weighs next to nothing.
    - The cepstra lose their mean over frames whose level is changing, as it does in a voice and
      not in a beep or a fan. That mean starts from a prior worth `prior_frames`.

    Digital silence counts in neither, and comes out as the training set's usual background. To
    learn that, the prior and the scale, sum `statistics` over the training set and call `fit`.
    """

    prior: Tensor
    quiet: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, whole: bool = False, prior_frames: float = 100.0) -> None:
        super().__init__(whole=whole, prior_frames=prior_frames)
        self.whole, self.prior_frames = whole, prior_frames
        self.lookback = UNBOUNDED if whole else MEMORY * CHUNK + 2
        self.lookahead = UNBOUNDED if whole else CHUNK - 1
        self.register_buffer("prior", torch.zeros(ORDER))
        self.register_buffer("quiet", torch.zeros(2 * STATICS))
        self.register_buffer("centre", torch.zeros(2 * STATICS))
        self.register_buffer("spread", torch.ones(2 * STATICS))

    @property
    def period(self) -> int:
        return CHUNK

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        lengths = lengths_of(features, lengths)
        origins = self._origins(self._sums(features, lengths, None))
        return self._measured_from(origins, features), lengths

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        if self.whole:
            blocks = (*(carry or ()), *(() if block is None else (block,)))
            return self(torch.cat(blocks, dim=1))[0] if last and blocks else None, blocks
        pieces = [piece for piece in (carry and carry.waiting, block) if piece is not None]
        if not pieces:
            return None, None
        frames = torch.cat(pieces, dim=1)
        if carry is None:
            levels = frames.new_full((len(frames), 2), SILENT)
            carry = Heard(frames, levels, frames.new_zeros(len(frames), 0, ORDER + 3))
        count = frames.shape[1] if last else frames.shape[1] // CHUNK * CHUNK
        if not count:
            return None, Heard(frames, carry.levels, carry.sums)
        ready = frames[:, :count]
        sums = torch.cat([carry.sums, self._sums(ready, full_lengths(ready), carry.levels)], dim=1)
        outputs = self._measured_from(self._origins(sums)[:, carry.sums.shape[1] :], ready)
        return outputs, Heard(frames[:, count:], ready[:, -2:, ORDER], sums[:, 1 - MEMORY :])

    @torch.no_grad()
    def statistics(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Float64 sums over a padded batch of PLP frames, to be added up for `fit`."""
        origins = self._origins(self._sums(features, lengths, None))
        background = origins[..., ORDER].repeat_interleave(CHUNK, dim=1)[:, : features.shape[1]]
        sounding = valid(lengths, features.shape[1]) & (features[..., ORDER] > SILENT)
        frames = features[sounding].double()
        frames[:, ORDER] -= background[sounding]
        ones = torch.ones_like(frames[:, :1])
        weights = torch.stack([ones[:, 0], _liveliness(frames), (frames[:, ORDER] < 1).double()])
        return weights @ torch.cat([frames, frames.square(), ones], dim=1)

    @torch.no_grad()
    def fit(self, statistics: Tensor) -> None:
        everything, lively, quiet = statistics[:, :-1] / statistics[:, -1:].clamp(min=1)
        mean, square = everything.chunk(2)
        self.prior.copy_(lively[:ORDER])
        self.quiet.copy_(quiet[: 2 * STATICS])
        self.centre.copy_(mean)
        self.spread.copy_((square - mean.square()).clamp(min=1e-6).sqrt())

    def _sums(self, features: Tensor, lengths: Tensor, before: Tensor | None) -> Tensor:
        """(batch, chunks, 15): the weighted sums of the cepstra's departures from the prior and of
        the level, then the sums of their two weights. `before` is the two levels before these."""
        before = features.new_full((len(features), 2), SILENT) if before is None else before
        reach = OUTLIER * self.spread[:ORDER]
        if features.dtype == reach.dtype == torch.float32 and fused(features):
            from laughtorch.kernels.normalise import sums

            return sums(features, lengths, before, self.prior, reach, SILENT, STEADY, BRINK, CHUNK)
        level = features[..., ORDER].contiguous()
        sounding = valid(lengths, level.shape[1]) & (level > SILENT)
        level = torch.where(sounding, level, SILENT)
        # A frame that is mostly dropout is no guide: it weighs as the loudest of the last three.
        history = torch.cat([before, level], dim=1)
        previous = torch.where(history[:, 1:-1] > SILENT, history[:, 1:-1], level + BRINK)
        loudest = torch.maximum(level, torch.maximum(previous, history[:, :-2]))
        faintness = (-0.5 * loudest).exp() * sounding
        liveliness = _liveliness(features) * sounding
        departure = (features[..., :ORDER] - self.prior).clamp(-reach, reach)
        scalars = torch.stack([faintness * level, liveliness, faintness], dim=2)
        terms = (departure * liveliness[..., None], scalars)
        return torch.cat([_chunked(term).sum(dim=2) for term in terms], dim=2)

    def _origins(self, sums: Tensor) -> Tensor:
        """(batch, chunks, 13): the colouring and background level to take from each chunk."""
        if self.whole:
            sums = sums.sum(dim=1, keepdim=True).expand_as(sums)
        else:
            reach = 1
            while reach < min(MEMORY, sums.shape[1]):
                sums = sums + functional.pad(sums[:, :-reach], (0, 0, reach, 0))
                reach *= 2
        departure, level, liveliness, faintness = sums.split([ORDER, 1, 1, 1], dim=2)
        colouring = departure / (liveliness + self.prior_frames).clamp(min=1e-6)
        return torch.cat([colouring, level / torch.where(faintness > 0, faintness, 1)], dim=2)

    def _measured_from(self, origins: Tensor, features: Tensor) -> Tensor:
        shift = functional.pad(origins, (0, STATICS)) + self.centre
        quiet = (self.quiet - self.centre) / self.spread
        if features.dtype == quiet.dtype == torch.float32 and fused(features):
            from laughtorch.kernels.normalise import standardised

            return standardised(features, shift, self.spread, quiet, SILENT, CHUNK)
        scaled = (_chunked(features) - shift[:, :, None]).div_(self.spread)
        scaled = scaled.flatten(1, 2)[:, : features.shape[1]]
        sounding = features[..., ORDER, None] > SILENT
        return torch.where(sounding, scaled, quiet)


def _liveliness(features: Tensor) -> Tensor:
    """From (..., 26): 0 for a frame whose level is steady, rising to 1 at twice `STEADY`."""
    return (features[..., -1].abs() / STEADY - 1).clamp(0, 1)


def _chunked(frames: Tensor) -> Tensor:
    """(batch, frames, size) to (batch, chunks, 16, size), filled up with zeros."""
    spare = -frames.shape[1] % CHUNK
    filled = functional.pad(frames, (0, 0, 0, spare)) if spare else frames
    return filled.unflatten(1, (filled.shape[1] // CHUNK, CHUNK))
