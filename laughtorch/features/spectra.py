"""Short-time power in weighted bands, on the project's frame grid."""

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling, is_exporting
from torch.nn import functional

from laughtorch.links import valid
from laughtorch.timeline import frame_count

MAX_WINDOW = 4096  # samples
# Up to this window, an exported DFT is a matrix product, which onnxruntime does faster than an FFT.
MAX_MATRIX_DFT = 1024
CPU_FRAMES, GPU_FRAMES = 512, 1 << 18  # transformed at once; on a CPU, what the cache holds


def band_powers(
    waveforms: Tensor, lengths: Tensor, window: Tensor, hop: int, weights: Tensor
) -> Tensor:
    """Turn (batch, samples) `waveforms`, floats in ±1 or int16, into (batch, frames, bands) powers.

    Frames are `hop` samples apart, and zero beyond `lengths`. `weights` is (bins, bands). With a
    raised-cosine `window`, a DC offset reaches only the first two bins. Items are padded by
    repeating their edge samples, since zeros would turn an offset into a step.
    """
    (batch, samples), size = waveforms.shape, window.shape[0]
    frames, margin = frame_count(samples, hop), (size - hop) // 2
    window = window if waveforms.is_floating_point() else window / 32768
    if is_compiling():  # one pass, with no loop over the length and no test of it
        hops = frame_count(size, hop)
        places = torch.arange((frames + hops - 1) * hop, device=lengths.device) - margin
        span = waveforms.gather(1, torch.minimum(places, lengths[:, None] - 1).clamp(min=0))
        rows = span.to(window.dtype).unflatten(1, (frames + hops - 1, hop))
        # `unfold` would become an ONNX gather, with an index for every sample of every window.
        windows = torch.cat([rows[:, n : n + frames] for n in range(hops)], dim=2)[..., :size]
        powers = _power_spectra(windows, window) @ weights
        return powers * valid(frame_count(lengths, hop), frames)[..., None]
    budget = GPU_FRAMES if waveforms.is_cuda or waveforms.requires_grad else CPU_FRAMES
    together = max(budget // max(frames, 1), 1)
    # Reading the lengths would synchronise a GPU, so there any item is assumed to be padded.
    sizes = [] if waveforms.is_cuda and together > 1 else lengths.tolist()
    powers = weights.new_zeros(batch, frames, weights.shape[1])
    for item in range(0, batch if frames else 0, together):
        items = slice(item, item + together)
        count = frame_count(max(sizes[items], default=samples), hop)
        shortest = min(sizes[items], default=0)
        for first in range(0, count, budget):
            last = min(first + budget, count)
            start, end = first * hop - margin, (last - 1) * hop - margin + size
            span = waveforms[items, max(start, 0) : end].to(window.dtype)
            if start < 0 or end > samples:
                beyond = (max(-start, 0), max(end - samples, 0))
                span = functional.pad(span, beyond, mode="replicate")
            if shortest < min(end, samples):
                final = waveforms[items].gather(1, (lengths[items, None] - 1).clamp(min=0))
                inside = torch.arange(start, end, device=span.device) < lengths[items, None]
                span = torch.where(inside, span, final)
            windows = span.unfold(1, size, hop)
            power = _power_spectra(windows, window).flatten(0, 1)
            # With the few bands as its rows, the product is a fifth quicker.
            powers[items, first:last] = (weights.T @ power.T).T.unflatten(0, windows.shape[:2])
    if together > 1 and min(sizes, default=0) < samples:
        powers = powers * valid(frame_count(lengths, hop), frames)[..., None]
    return powers


def _power_spectra(windows: Tensor, taper: Tensor) -> Tensor:
    """(batch, frames, size) `windows` of samples to (batch, frames, bins)."""
    size = taper.shape[0]
    # Subtracting the centre sample makes a constant window exactly zero.
    centred = (windows - windows[..., size // 2, None]).mul_(taper)
    if is_exporting() and size <= MAX_MATRIX_DFT and taper.dtype == torch.float32:
        waves = np.fft.rfft(np.eye(size)).astype(np.complex64)
        parts = (torch.from_numpy(part.copy()) for part in (waves.real, waves.imag))
        real, imaginary = (centred @ part.to(taper.device) for part in parts)
        return real * real + imaginary * imaginary
    squares = torch.view_as_real(torch.fft.rfft(centred)).square_()
    return squares[..., 0] + squares[..., 1]
