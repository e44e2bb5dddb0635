"""Normalisation of PLP frames against the channel's background."""

import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.features.plp import ORDER, SILENT, STATICS
from laughtorch.links import UNBOUNDED, FrameLink, valid

CHUNK = 16  # frames that share one estimate
MEMORY = 128  # chunks that an estimate looks at, its own among them; a power of two


class Normalise(FrameLink):
    """(batch, frames, 26) PLP frames, less the channel's background, in units of their spread.

    The background is the mean cepstrum and log energy of the last 33 s (or of the `whole`
    channel), each frame weighted by the inverse of its amplitude. So gain cancels, a loud sound
    weighs next to nothing, and digital silence, which is left out, comes out as the background.
    The cepstrum starts from a prior that counts as `prior_frames`; the level can have none.

    To learn the prior and the spread, sum `statistics` over the training set and call `fit`.
    """

    prior: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, whole: bool = False, prior_frames: float = 250.0) -> None:
        super().__init__(whole=whole, prior_frames=prior_frames)
        self.whole, self.prior_frames = whole, prior_frames
        self.lookback = UNBOUNDED if whole else (MEMORY - 1) * CHUNK + CHUNK
        self.lookahead = UNBOUNDED if whole else CHUNK
        self.register_buffer("prior", torch.zeros(ORDER))
        self.register_buffer("centre", torch.zeros(2 * STATICS))
        self.register_buffer("spread", torch.ones(2 * STATICS))

    @property
    def period(self) -> int:
        return CHUNK

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        chunks, sounding, background, heard = self._background(features, lengths)
        trust = heard / (heard + self.prior_frames).clamp(min=1)
        cepstrum = torch.lerp(self.prior, background[..., :ORDER], trust)
        origin = functional.pad(torch.cat([cepstrum, background[..., ORDER:]], 2), (0, STATICS))
        residual = (chunks - origin[:, :, None]).mul_(sounding[..., None])
        scaled = torch.addcmul(-self.centre / self.spread, residual, 1 / self.spread)
        return scaled.flatten(1, 2)[:, : features.shape[1]], lengths

    @torch.no_grad()
    def statistics(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(4, 26) float64 sums over a padded batch of PLP frames, to be added up for `fit`."""
        chunks, sounding, background, _ = self._background(features, lengths)
        origin = functional.pad(background, (0, STATICS))[:, :, None].expand_as(chunks)[sounding]
        residual = (chunks[sounding] - origin).double()
        sums = [torch.ones_like(residual), origin.double(), residual, residual.square()]
        return torch.stack([term.sum(dim=0) for term in sums])

    @torch.no_grad()
    def fit(self, statistics: Tensor) -> None:
        background, mean, square = statistics[1:] / statistics[0].clamp(min=1)
        self.prior.copy_(background[:ORDER])
        self.centre.copy_(mean)
        self.spread.copy_((square - mean.square()).clamp(min=1e-6).sqrt())

    def _background(
        self, features: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Frames as (batch, chunks, 16, 26), which of them sound, and for each chunk its
        (batch, chunks, 13) background and the (batch, chunks, 1) count of frames behind that."""
        batch, frames, size = features.shape
        if spare := -frames % CHUNK:
            features = functional.pad(features, (0, 0, 0, spare))
        shape = (batch, (frames + spare) // CHUNK, CHUNK)
        level = torch.where(valid(lengths, frames + spare), features[..., ORDER], SILENT)
        sounding = (level > SILENT).view(shape)
        # A frame at the brink of a dropout is no guide: it weighs as its louder neighbour does.
        around = functional.pad(level, (1, 1), value=SILENT)
        level = torch.maximum(level, torch.maximum(around[:, 2:], around[:, :-2])).view(shape)
        weight = (-0.5 * level).exp() * sounding
        chunks = features.reshape(*shape, size)
        sums = torch.cat(
            [
                (weight[..., None] * chunks[..., :STATICS]).sum(dim=2),
                weight.sum(dim=2, keepdim=True),
                sounding.sum(dim=2, keepdim=True),
            ],
            dim=2,
        )
        if self.whole:
            sums = sums.sum(dim=1, keepdim=True).expand_as(sums)
        else:
            reach = 1
            while reach < min(MEMORY, shape[1]):
                sums = sums + functional.pad(sums[:, :-reach], (0, 0, reach, 0))
                reach *= 2
        weighted, total, heard = sums.split([STATICS, 1, 1], dim=2)
        return chunks, sounding, weighted / torch.where(heard > 0, total, 1), heard
