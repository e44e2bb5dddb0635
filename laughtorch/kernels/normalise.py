# mypy: disable-error-code="no-untyped-def"
"""The two passes that `features.normalise.Normalise` makes over every frame."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from laughtorch.kernels.choice import LAUNCH

CHUNKS = 4  # to a program


def sums(
    features: Tensor,
    lengths: Tensor,
    before: Tensor,
    prior: Tensor,
    reach: Tensor,
    silent: float,
    steady: float,
    onset_boost: float,
    chunk: int,
) -> Tensor:
    """Sum each chunk of (batch, frames, dims ≤ 32) `features`, as `Normalise._sums` does.

    `reach` clips the deviations from `prior`, and the scalars are the constants of those names in
    `features.normalise`.
    """
    batch, frames, _ = features.shape
    chunks = triton.cdiv(frames, chunk)
    totals = features.new_empty(batch, chunks, len(prior) + 3)
    with torch.cuda.device_of(features):
        _sums[(batch * triton.cdiv(chunks, CHUNKS),)](
            features.contiguous(), lengths.clamp(max=frames), before.contiguous(), prior, reach,
            totals, frames, silent, steady, onset_boost, len(prior), chunk, CHUNKS, **LAUNCH,
        )  # fmt: skip
    return totals


def standardised(
    features: Tensor, shift: Tensor, spread: Tensor, quiet: Tensor, silent: float, chunk: int
) -> Tensor:
    """Return (`features` - each `chunk`'s `shift`) / `spread`; a `silent` frame gets `quiet`."""
    batch, frames, size = features.shape
    outputs = features.new_empty(features.shape)
    with torch.cuda.device_of(features):
        _standardised[(batch * triton.cdiv(frames, 32),)](
            features.contiguous(), shift.contiguous(), spread, quiet, outputs, frames,
            silent, size, chunk, 32, **LAUNCH,
        )  # fmt: skip
    return outputs


@triton.jit
def _level(levels, before, frame, length, SILENT: tl.constexpr, SIZE: tl.constexpr):
    level = tl.load(levels + frame * SIZE, (frame >= 0) & (frame < length), other=SILENT)
    return tl.where(frame < 0, tl.load(before + 2 + frame, frame < 0, other=SILENT), level)


@triton.jit(do_not_specialize=["features", "lengths", "before", "frames"])
def _sums(
    features, lengths, before, prior, reach, totals, frames: tl.int64,
    SILENT: tl.constexpr, STEADY: tl.constexpr, ONSET_BOOST: tl.constexpr,
    ORDER: tl.constexpr, CHUNK: tl.constexpr, CHUNKS: tl.constexpr,
):  # fmt: skip
    SIZE: tl.constexpr = 2 * ORDER + 2
    chunks = tl.cdiv(frames, CHUNK)
    tiles = tl.cdiv(chunks, CHUNKS)
    item = tl.program_id(0) // tiles
    chunk = tl.program_id(0) % tiles * CHUNKS + tl.arange(0, CHUNKS)[:, None]
    frame, length = chunk * CHUNK + tl.arange(0, CHUNK)[None, :], tl.load(lengths + item)
    features += item * frames * SIZE
    before += item * 2
    level = _level(features + ORDER, before, frame, length, SILENT, SIZE)
    previous = _level(features + ORDER, before, frame - 1, length, SILENT, SIZE)
    earlier = _level(features + ORDER, before, frame - 2, length, SILENT, SIZE)
    audible = level > SILENT
    previous = tl.where(previous > SILENT, previous, level + ONSET_BOOST)
    floor_weight = tl.exp(-0.5 * tl.maximum(level, tl.maximum(previous, earlier))) * audible
    slope = tl.load(features + frame * SIZE + SIZE - 1, audible, other=0.0)
    cmn_weight = tl.minimum(tl.maximum(tl.abs(slope) / STEADY - 1, 0.0), 1.0)
    columns = tl.arange(0, 16)
    cepstral = columns < ORDER
    places = features + frame[:, :, None] * SIZE + columns[None, None, :]
    cepstra = tl.load(places, audible[:, :, None] & cepstral[None, None, :], other=0.0)
    limit = tl.load(reach + columns, cepstral, other=0.0)[None, None, :]
    departure = cepstra - tl.load(prior + columns, cepstral, other=0.0)[None, None, :]
    departure = tl.minimum(tl.maximum(departure, -limit), limit) * cmn_weight[:, :, None]
    totals += (item * chunks + chunk) * (ORDER + 3)
    inside = chunk < chunks
    tl.store(totals + columns[None, :], tl.sum(departure, axis=1), inside & cepstral[None, :])
    tl.store(totals + ORDER, tl.sum(floor_weight * level, axis=1)[:, None], inside)
    tl.store(totals + ORDER + 1, tl.sum(cmn_weight, axis=1)[:, None], inside)
    tl.store(totals + ORDER + 2, tl.sum(floor_weight, axis=1)[:, None], inside)


@triton.jit(do_not_specialize=["features", "shift", "frames"])
def _standardised(
    features, shift, spread, quiet, outputs, frames: tl.int64,
    SILENT: tl.constexpr, SIZE: tl.constexpr, CHUNK: tl.constexpr, FRAMES: tl.constexpr,
):  # fmt: skip
    tiles = tl.cdiv(frames, FRAMES)
    item = tl.program_id(0) // tiles
    frame = tl.program_id(0) % tiles * FRAMES + tl.arange(0, FRAMES)[:, None]
    columns = tl.arange(0, 32)[None, :]
    rows, real = (item * frames + frame) * SIZE, columns < SIZE
    inside = (frame < frames) & real
    shift += (item * tl.cdiv(frames, CHUNK) + frame // CHUNK) * SIZE + columns
    centred = tl.load(features + rows + columns, inside) - tl.load(shift, inside)
    scaled = centred / tl.load(spread + columns, real, other=1.0)
    audible = tl.load(features + rows + SIZE // 2 - 1, frame < frames) > SILENT
    tl.store(
        outputs + rows + columns, tl.where(audible, scaled, tl.load(quiet + columns, real)), inside
    )
