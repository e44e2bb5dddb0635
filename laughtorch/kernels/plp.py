# mypy: disable-error-code="no-untyped-def, assignment, misc, var-annotated"
"""`features.plp.PLP` in three kernels: bands, cepstra, deltas.

The DFT is a matrix product. Folding the 512 samples about their centre separates cosines from
sines, and folding again separates odd bins from even, which leaves four matrices of 128 × 128.
"""

import math
from functools import cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from laughtorch.kernels.choice import LAUNCH
from laughtorch.kernels.halves import TOP, halves, product, split
from laughtorch.timeline import frame_count

TILE = {"FRAMES": 128, "TAPS": 32, "num_warps": 8, "num_stages": 1}


def plp(
    waveforms: Tensor,
    lengths: Tensor,
    window: Tensor,
    weights: Tensor,
    cosines: Tensor,
    floor: float,
    silent: float,
    compression: float,
    lifter: float,
) -> Tensor:
    """Compute `PLP.forward` from its buffers and constants, for a window of 512 and a hop of 256.

    `weights` is (257, up to 32): bands, then energy. The order is at most 15.
    """
    (batch, samples), columns = waveforms.shape, weights.shape[1]
    frames, lengths = frame_count(samples, 256), lengths.clamp(max=samples)
    waveforms = waveforms if waveforms.stride(1) == 1 else waveforms.contiguous()
    unit = 1.0 if waveforms.is_floating_point() else 1 / 32768
    by_parity = weights.new_zeros(2, 128, 32)
    by_parity[..., :columns] = weights[1:].unflatten(0, (128, 2)).transpose(0, 1)
    bands = weights.new_empty(columns, batch * frames)
    statics = weights.new_empty(len(cosines), batch * frames)
    with torch.cuda.device_of(waveforms):
        _bands[(batch * triton.cdiv(frames, TILE["FRAMES"]),)](
            waveforms, lengths, window, _waves(window.device), by_parity, bands,
            waveforms.stride(0), frames, batch * frames, unit, columns, **TILE, **LAUNCH,
        )  # fmt: skip
        _statics[(triton.cdiv(batch * frames, 128),)](
            bands, cosines, statics, batch * frames, floor, silent, compression, lifter,
            columns - 1, len(cosines) - 1, 128, **LAUNCH,
        )  # fmt: skip
        del bands
        features = weights.new_empty(batch, frames, 2 * len(cosines))
        _deltas[(batch * triton.cdiv(frames, 64),)](
            statics, lengths, features, frames, batch * frames, silent, len(cosines), 64, **LAUNCH
        )
    return features


@cache
def _waves(device: torch.device) -> Tensor:
    """(odd or even bins, cosine or sine, high or low half, bin, tap) float16, times `TOP`."""
    bins = torch.arange(1, 257, dtype=torch.float64).view(128, 2).T
    angles = 2 * math.pi / 512 * bins[..., None] * (torch.arange(128) + 0.5)
    waves = torch.stack([angles.cos(), angles.sin()], dim=1) * TOP.value
    return halves(waves).permute(1, 2, 0, 3, 4).contiguous().to(device)


@triton.jit
def _samples(origin, offsets, first, last):
    """Load samples as floats, repeating an item's edge samples beyond its ends."""
    offsets = tl.minimum(tl.maximum(offsets, first), last)
    # Told that rows are contiguous, Triton lays threads along them even where they run backwards,
    # which is three times as fast. It widens no load, as it knows nothing of `origin`'s alignment.
    places = tl.max_contiguous(origin + offsets, [1, offsets.shape[1]])
    return tl.load(places).to(tl.float32)


@triton.jit
def _tile(
    origin, first, last, window, waves, weights, unit, FRAMES: tl.constexpr, TAPS: tl.constexpr
):
    """Return the (FRAMES, 32) band powers of the frames whose first window begins at `origin`."""
    at, taps = tl.arange(0, FRAMES)[:, None] * 256, tl.arange(0, TAPS)
    bins = tl.arange(0, 128)
    centre = _samples(origin, at + 256, first, last)
    peaks = tl.zeros((FRAMES, TAPS), tl.float32)
    for tap in range(0, 512, TAPS):
        samples = _samples(origin, at + tap + taps, first, last)
        peaks = tl.maximum(peaks, tl.abs(samples - centre))
    peak = tl.maximum(tl.max(peaks, axis=1), 1e-20)
    scale = (1 / peak * TOP)[:, None]
    powers = tl.zeros((FRAMES, 32), tl.float32)
    for even in range(2):
        real = tl.zeros((FRAMES, 128), tl.float32)
        imaginary = tl.zeros((FRAMES, 128), tl.float32)
        for tap in range(0, 128, TAPS):
            n = tap + taps[None, :]
            inner, outer = tl.load(window + 256 + n), tl.load(window + n) * (2.0 * even - 1.0)
            after = (_samples(origin, at + 256 + n, first, last) - centre) * inner
            before = (_samples(origin, at + 255 - n, first, last) - centre) * inner
            late = (_samples(origin, at + 511 - n, first, last) - centre) * outer
            early = (_samples(origin, at + n, first, last) - centre) * outer
            cosine = waves + even * 65536 + bins[None, :] * 128 + tap + taps[:, None]
            high, low = split(((after + before) + (late + early)) * scale)
            real = product(high, low, tl.load(cosine), tl.load(cosine + 16384), real)
            sine = cosine + 32768
            high, low = split(((after - before) - (late - early)) * scale)
            imaginary = product(high, low, tl.load(sine), tl.load(sine + 16384), imaginary)
        weight = tl.load(weights + (even * 128 + bins[:, None]) * 32 + tl.arange(0, 32))
        powers += tl.dot(real * real + imaginary * imaginary, weight, input_precision="tf32x3")
    size = (peak * (unit / (TOP * TOP)))[:, None]
    return powers * size * size


@triton.jit(do_not_specialize=["waveforms", "lengths", "window", "stride", "frames", "total"])
def _bands(
    waveforms, lengths, window, waves, weights, bands,
    stride: tl.int64, frames: tl.int64, total: tl.int64, unit,
    COLUMNS: tl.constexpr, FRAMES: tl.constexpr, TAPS: tl.constexpr,
):  # fmt: skip
    tiles = tl.cdiv(frames, FRAMES)
    item, opening = tl.program_id(0) // tiles, tl.program_id(0) % tiles * FRAMES
    length, start = tl.load(lengths + item), opening * 256 - 128
    # Offsets count from the tile's first sample, so that they fit in 32 bits.
    origin = waveforms + item * stride + start
    first = tl.maximum(-start, 0).to(tl.int32)
    last = tl.minimum(length - 1 - start, FRAMES * 256 + 256).to(tl.int32)
    powers = tl.zeros((FRAMES, 32), tl.float32)
    if opening * 256 < length:
        powers = _tile(origin, first, last, window, waves, weights, unit, FRAMES, TAPS)
    frame, columns = opening + tl.arange(0, FRAMES)[:, None], tl.arange(0, 32)[None, :]
    places = bands + columns * total + item * frames + frame
    tl.store(places, powers, (frame < frames) & (columns < COLUMNS))


@triton.jit(do_not_specialize=["total"])
def _statics(
    bands, cosines, statics, total: tl.int64,
    FLOOR: tl.constexpr, SILENT: tl.constexpr, COMPRESSION: tl.constexpr, LIFTER: tl.constexpr,
    BANDS: tl.constexpr, ORDER: tl.constexpr, FRAMES: tl.constexpr,
):  # fmt: skip
    """Fit the all-pole model, one thread a frame, with its recursions unrolled into registers."""
    frame = tl.program_id(0).to(tl.int64) * FRAMES + tl.arange(0, FRAMES)
    inside = frame < total
    energy = tl.load(bands + BANDS * total + frame, inside, other=1.0)
    level = tl.log(tl.maximum(energy, 1e-30))
    audible = level > SILENT + 1
    energy = tl.where(audible, energy, 1.0)
    lags = ()
    for _ in tl.static_range(ORDER + 1):
        lags = lags + (tl.zeros_like(energy),)
    for band in range(BANDS):
        share = tl.load(bands + band * total + frame, inside, other=1.0) / energy
        loudness, added = tl.exp(tl.log(share + FLOOR) * COMPRESSION), ()
        for order in tl.static_range(ORDER + 1):
            added = added + (lags[order] + loudness * tl.load(cosines + order * BANDS + band),)
        lags = added
    error, poles = lags[0], ()
    for order in tl.static_range(1, ORDER + 1):
        overlap = lags[order]
        for pole in tl.static_range(order - 1):
            overlap += poles[pole] * lags[order - 1 - pole]
        reflection = -overlap / error
        error += reflection * overlap
        updated = ()
        for pole in tl.static_range(order - 1):
            updated = updated + (poles[pole] + reflection * poles[order - 2 - pole],)
        poles = updated + (reflection,)
    scaled = ()
    for order in tl.static_range(1, ORDER + 1):
        term = -poles[order - 1] * order
        for pole in tl.static_range(order - 1):
            term -= poles[pole] * scaled[order - 2 - pole]
        scaled = scaled + (term,)
        cepstrum = tl.where(audible, term * order ** (LIFTER - 1), 0.0)
        tl.store(statics + (order - 1) * total + frame, cepstrum, inside)
    tl.store(statics + ORDER * total + frame, tl.where(audible, level, SILENT), inside)


@triton.jit(do_not_specialize=["lengths", "frames", "total"])
def _deltas(
    statics, lengths, features, frames: tl.int64, total: tl.int64,
    SILENT: tl.constexpr, STATICS: tl.constexpr, FRAMES: tl.constexpr,
):  # fmt: skip
    tiles = tl.cdiv(frames, FRAMES)
    item = tl.program_id(0) // tiles
    frame = (tl.program_id(0) % tiles * FRAMES + tl.arange(0, FRAMES))[:, None]
    count, columns = tl.cdiv(tl.load(lengths + item), 256), tl.arange(0, 16)[None, :]
    values = statics + columns * total + item * frames + frame
    levels = statics + (STATICS - 1) * total + item * frames + frame
    wanted = (frame < frames) & (columns < STATICS)
    own = tl.load(values, wanted, other=0.0)
    audible = tl.load(levels, frame < count, other=SILENT) > SILENT
    slope = tl.zeros_like(own)
    for gap in tl.static_range(-2, 3):
        if gap != 0:
            there = audible & (frame + gap >= 0) & (frame + gap < count)
            counts = wanted & (tl.load(levels + gap, there, other=SILENT) > SILENT)
            slope += (tl.load(values + gap, counts, other=0.0) - own) * counts * (gap / 10)
    places = features + (item * frames + frame) * (2 * STATICS) + columns
    tl.store(places, own, wanted)
    tl.store(places + STATICS, slope, wanted)
