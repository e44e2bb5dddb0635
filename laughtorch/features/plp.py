"""Perceptual linear prediction (Hermansky 1990), in the form that Ellis's rastamat gives it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from laughtorch.errors import InputError
from laughtorch.features.spectra import MAX_WINDOW, band_powers
from laughtorch.kernels.choice import fused
from laughtorch.links import FrameLink, full_precision, in_pieces, lengths_of, valid
from laughtorch.timeline import SAMPLE_RATE, frame_count

WINDOW, HOP, ORDER = 512, 256, 12  # the paper's; the first two are samples at 16 kHz
COMPRESSION = 0.33
LIFTER = 0.6
DELTA_REACH = 2  # frames to each side
BAND_FLOOR = 1e-12  # of the frame's energy, so that it moves with the gain
SILENT = -50.0  # the log energy of digital silence; any sound lies above


class PLP(FrameLink):
    """(batch, samples) to (batch, frames, `dims`): c1 to c`order`, log energy, and their deltas.

    `window` and `hop` are samples at `sample_rate`, by default 32 and 16 ms. The spectrum is used
    up to `max_frequency` Hz, by default all of it. If `trainable`, each weight of the filterbank
    has a parameter in `log_gain`.

    Samples are floats in ±1, or int16. Gain only adds a constant to the log energy, and a DC offset
    does nothing. A frame of digital silence is all zeros but for a log energy of `SILENT`, and adds
    nothing to its neighbours' deltas.
    """

    reads_int16 = True

    window: Tensor
    bark: Tensor
    in_energy: Tensor
    cosines: Tensor

    def __init__(
        self,
        trainable: bool = False,
        *,
        sample_rate: int = SAMPLE_RATE,
        order: int = ORDER,
        window: int | None = None,
        hop: int | None = None,
        max_frequency: float | None = None,
    ) -> None:
        usual_hop = round(HOP * sample_rate / SAMPLE_RATE)
        window, hop = 2 * usual_hop if window is None else window, usual_hop if hop is None else hop
        super().__init__(
            trainable=trainable,
            sample_rate=sample_rate,
            order=order,
            window=window,
            hop=hop,
            max_frequency=max_frequency,
        )
        top = sample_rate / 2 if max_frequency is None else max_frequency
        bands = _checked_bands(sample_rate, order, window, hop, top)
        self.sample_rate, self.order, self.dims, self.stride = sample_rate, order, dims(order), hop
        self.lookback = self.lookahead = (window - hop + 1) // 2 + DELTA_REACH * hop
        hertz = torch.arange(window // 2 + 1).double() * sample_rate / window
        # A raised cosine with the window's own period leaks DC into the first two bins alone.
        buffers = {
            "window": torch.sin(math.pi * (torch.arange(window).double() + 0.5) / window).square(),
            "bark": _bark(hertz, top, bands),
            "in_energy": hertz[:, None] <= top,
            "cosines": _cosines(order, bands),
        }
        for name, value in buffers.items():
            self.register_buffer(name, value.to(torch.get_default_dtype()), persistent=False)
        self.log_gain = nn.Parameter(torch.zeros_like(self.bark)) if trainable else None

    @property
    def filterbank(self) -> Tensor:
        """(bins, bands), by default (257, 19): the critical bands, weighted for equal loudness."""
        return self.bark if self.log_gain is None else self.bark * self.log_gain.exp()

    @full_precision
    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        lengths = lengths_of(waveforms, lengths)
        frames = frame_count(lengths, self.stride)
        # One more column gives the energy. The two bins that hold any DC offset get no weight.
        weights = torch.cat([self.filterbank, self.in_energy], dim=1)
        weights = functional.pad(weights[2:], (0, 0, 2, 0))
        if self._fits_kernel(weights) and fused(waveforms, weights):
            from laughtorch.kernels.plp import plp

            constants = (BAND_FLOOR, SILENT, COMPRESSION, LIFTER)
            return plp(waveforms, lengths, self.window, weights, self.cosines, *constants), frames
        bands = band_powers(waveforms, lengths, self.window, self.stride, weights)
        pieces = in_pieces(bands.flatten(0, 1), 1 << 22 if bands.is_cuda else 1 << 13)
        statics = torch.cat([self.statics(piece.T.contiguous()).T for piece in pieces])
        return with_deltas(statics.view(*bands.shape[:2], self.order + 1), frames), frames

    def cepstra(self, power: Tensor) -> Tensor:
        """(frames, bins) `power` spectra to (frames, order + 1) liftered cepstra, from c0."""
        cepstra, error = self._all_pole((power @ self.filterbank).T)
        return torch.cat([error.log()[None], cepstra]).T

    def statics(self, bands: Tensor) -> Tensor:
        """(bands + 1, frames) powers and energy to (order + 1, frames) cepstra and log energy."""
        audible = bands[-1] > math.exp(SILENT + 1)
        energy = torch.where(audible, bands[-1], 1)
        cepstra, _ = self._all_pole(bands[:-1] / energy + BAND_FLOOR)
        level = torch.where(audible, energy.log(), SILENT)
        return torch.cat([cepstra.where(audible, 0), level[None]])

    def _fits_kernel(self, weights: Tensor) -> bool:
        """Return whether the Triton kernels apply: they need the paper's frames and small tiles."""
        usual = self.window.shape[0] == WINDOW and self.stride == HOP
        return usual and self.order < 16 and weights.shape[1] <= 32 and weights.dtype == torch.float

    def _all_pole(self, bands: Tensor) -> tuple[Tensor, Tensor]:
        """(bands, frames) powers to (order, frames) cepstra from c1, and the prediction error."""
        lags = self.cosines @ (bands.log() * COMPRESSION).exp()
        # Levinson-Durbin, for the denominator 1 + a1/z + a2/z² + ...
        error, poles, backwards = lags[0], lags[:0], lags.flip(0)
        for order in range(1, self.order + 1):
            overlap = (poles * backwards[-order:-1]).sum(dim=0) + lags[order]
            reflection = -overlap / error
            poles = torch.cat([torch.addcmul(poles, reflection, poles.flip(0)), reflection[None]])
            error = torch.addcmul(error, reflection, overlap)
        # With d[n] = n c[n]: d[n] = -n a[n] - sum of a[m] d[n - m]. Newest first.
        scaled = lags[:0]
        for order in range(1, self.order + 1):
            earlier = (poles[: order - 1] * scaled).sum(dim=0)
            scaled = torch.cat([-earlier.add(poles[order - 1], alpha=order)[None], scaled])
        orders = torch.arange(1, self.order + 1, device=lags.device, dtype=lags.dtype)
        return scaled.flip(0) * orders[:, None] ** (LIFTER - 1), error


def dims(order: int) -> int:
    """How many numbers a frame of `PLP(order=order)` has."""
    return 2 * (order + 1)


def log_energy(features: Tensor) -> Tensor:
    """The log energies of (..., dims) PLP `features`, of any order."""
    return features[..., features.shape[-1] // 2 - 1]


def with_deltas(statics: Tensor, lengths: Tensor) -> Tensor:
    """Append Δx[t] = Σ k (x[t + k] - x[t]) / 10, for k = ±1, ±2, to (batch, frames, n) `statics`.

    Terms with a frame that is digital silence, or beyond `lengths`, are zero.
    """
    audible = (valid(lengths, statics.shape[1]) & (statics[..., -1] > SILENT))[..., None]
    deltas = torch.zeros_like(statics)
    norm = 2 * sum(gap**2 for gap in range(1, DELTA_REACH + 1))
    for gap in range(1, DELTA_REACH + 1):
        weight = (audible[:, gap:] & audible[:, :-gap]).to(statics.dtype) * (gap / norm)
        rise = (statics[:, gap:] - statics[:, :-gap]) * weight
        deltas[:, gap:] += rise
        deltas[:, :-gap] += rise
    return torch.cat([statics, deltas], dim=2)


def _checked_bands(sample_rate: int, order: int, window: int, hop: int, top: float) -> int:
    """Check the settings, and count the bands up to `top` Hz: about one a Bark, less two edges."""
    if not all(isinstance(count, int) and count > 0 for count in (sample_rate, order, window, hop)):
        raise InputError("PLP: sample_rate, order, window and hop must be whole numbers above 0")
    if not (isinstance(top, int | float) and 300 <= top <= sample_rate / 2):
        raise InputError(f"PLP: max_frequency must be from 300 to {sample_rate / 2:g} Hz")
    bands = math.ceil(6 * math.asinh(top / 600)) - 1
    if order > bands + 1:  # further lags of the autocorrelation only repeat the earlier ones
        raise InputError(f"PLP: the bands up to {top:g} Hz allow an order of at most {bands + 1}")
    shortest = max(hop, math.ceil((bands + 2) * sample_rate / top))  # as many bins as bands
    if not shortest <= window <= MAX_WINDOW:
        raise InputError(
            f"PLP: with a hop of {hop}, the window must be from {shortest} to {MAX_WINDOW} samples"
        )
    return bands


def _bark(hertz: Tensor, top: float, bands: int) -> Tensor:
    """(bins, bands) float64: trapezoids on the Bark scale, times the equal-loudness curve."""
    centres = 6 * math.asinh(top / 600) * torch.arange(1, bands + 1).double() / (bands + 1)
    above = 6 * torch.asinh(hertz[:, None] / 600) - centres
    shape = 10 ** torch.minimum(above + 0.5, -2.5 * (above - 0.5)).clamp(max=0)
    shape[hertz > top] = 0
    squared = (600 * torch.sinh(centres / 6)).square()
    loudness = (squared / (squared + 1.6e5)).square() * (squared + 1.44e6) / (squared + 9.61e6)
    return torch.threshold(shape * loudness, 1e-18, 0)  # denormal products are very slow


def _cosines(order: int, bands: int) -> Tensor:
    """(order + 1, bands) float64: the inverse DFT from a band spectrum to its autocorrelation.

    The spectrum's two edge bands are copies of their neighbours.
    """
    angles = math.pi * torch.arange(bands + 2).double() / (bands + 1)
    full = torch.cos(torch.arange(order + 1)[:, None] * angles) / (bands + 1)
    inner = full[:, 1:-1].clone()
    inner[:, 0] += full[:, 0] / 2
    inner[:, -1] += full[:, -1] / 2
    return inner
