"""Log-mel frames, and their normalisation for a network."""

import math
from typing import Any

import torch
from torch import Tensor

from laughtorch.errors import InputError
from laughtorch.features.spectra import MAX_WINDOW, band_powers
from laughtorch.links import FrameLink, LayerCache, valid
from laughtorch.timeline import SAMPLE_RATE, frame_count

FLOOR = -20.0  # the log10 power of digital silence
AUDIBLE = FLOOR + 2  # a frame with no band above this is digital silence


class LogMel(FrameLink):
    """(batch, samples) to (batch, frames, bands) log10 powers; `window` and `hop` in samples."""

    taper: Tensor
    filterbank: Tensor

    def __init__(self, window: int, hop: int, bands: int) -> None:
        super().__init__(window=window, hop=hop, bands=bands)
        if not (0 < hop <= window <= MAX_WINDOW and 0 < bands <= window // 2) or (window - hop) % 2:
            raise InputError(
                f"LogMel: needs hop <= window <= {MAX_WINDOW}, an even difference between them, "
                "and at most window / 2 bands"
            )
        self.stride = hop
        self.lookback = self.lookahead = (window - hop) // 2
        filterbank = mel_filterbank(window // 2 + 1, bands)
        filterbank[:2] = 0  # where a DC offset lies
        self.register_buffer("taper", torch.hann_window(window), persistent=False)
        self.register_buffer("filterbank", filterbank, persistent=False)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        powers = band_powers(waveforms, lengths, self.taper, self.stride, self.filterbank)
        return (powers + 10**FLOOR).log10_(), frame_count(lengths, self.stride)


def mel_filterbank(bins: int, bands: int) -> Tensor:
    """(`bins`, `bands`) triangular filters of unit area on Slaney's mel scale, as in Whisper.

    They equal torchaudio's, which detection does not import, so that it runs on any torch build.
    """
    per_mel = math.log(6.4) / 27
    mels = torch.linspace(0, 15 + math.log(SAMPLE_RATE / 2000) / per_mel, bands + 2)
    edges = torch.where(mels < 15, mels * 200 / 3, 1000 * torch.exp((mels - 15) * per_mel))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = torch.linspace(0, SAMPLE_RATE / 2, bins)[:, None]
    triangles = torch.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return triangles.relu() * 2 / (high - low)


class MelContrast(FrameLink):
    """Normalise (batch, frames, bands) log10 mel powers x, giving (batch, frames, 2 × bands).

        first half   clip(x[t] - mean of x[t - `memory`] to x[t + `ahead`], -3, `depth`)
        second half  x[t] - mean of x[t] over bands

    The first cancels the channel and gain; the second needs no history, so it suits a clip that is
    all laughter. x is first floored at `depth` bels under its frame's loudest band. Digital silence
    is left out of the means.
    """

    def __init__(self, memory: int = 256, ahead: int = 8, depth: float = 6.0) -> None:
        super().__init__(memory=memory, ahead=ahead, depth=depth)
        self.lookback, self.lookahead, self.depth = memory, ahead, depth

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self._contrast(features, valid(lengths, features.shape[1]), LayerCache()), lengths

    def step(self, block: Tensor | None, carry: Any, last: bool) -> tuple[Tensor | None, Any]:
        if block is None and not (carry and last):
            return None, carry
        block = carry[0][:, :0, 1:] if block is None else block
        cache = LayerCache(carry or (), last)
        return self._contrast(block, None, cache), cache.kept

    def _contrast(self, features: Tensor, inside: Tensor | None, cache: LayerCache) -> Tensor:
        peak = features.amax(dim=2, keepdim=True)
        audible = peak > AUDIBLE if inside is None else (peak > AUDIBLE) & inside[..., None]
        features = torch.cat([audible, torch.maximum(features, peak - self.depth) * audible], dim=2)
        # One more frame back makes each window's sum a difference of running totals.
        padded, count = cache.pad(features, self.lookback + 1, self.lookahead)
        totals = padded.cumsum(dim=1, dtype=torch.float64)
        sums = (totals[:, totals.shape[1] - count :] - totals[:, :count]).float()
        audible, features = padded[:, self.lookback + 1 :][:, :count].tensor_split([1], dim=2)
        change = features - sums[..., 1:] / sums[..., :1].clamp(min=1)
        change = torch.where(audible > 0, change, -self.depth).clamp(-3.0, float(self.depth))
        return torch.cat([change, features - features.mean(dim=2, keepdim=True)], dim=2)
