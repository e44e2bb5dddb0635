# mypy: disable-error-code="no-untyped-def"
"""`DiagonalGMM`'s scores and EM's moments, without ever storing frames × components.

Both take a mixture as `DiagonalGMM.quadratic` gives it: `centre`, and `coefficients` of x, x², 1.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional

from laughtorch.kernels.choice import LAUNCH
from laughtorch.kernels.halves import TOP, halves, product, split

TILE = {"FRAMES": 128, "COMPONENTS": 128, "num_warps": 8, "num_stages": 2}
MOMENT_TILE = {"FRAMES": 64, "COMPONENTS": 64, "num_warps": 4, "num_stages": 1}
PART = 1024  # frames summed in float32; the parts are summed in float64
NOTHING = tl.constexpr(-1e30)
LOG2_E = tl.constexpr(math.log2(math.e))


class Packed(NamedTuple):
    """Mixtures with each term's coefficients scaled so that the largest is `TOP`."""

    centre: Tensor  # (dims,)
    units: Tensor  # (terms,): the largest coefficients before that
    weights: Tensor  # (high or low half, states, padded components, terms) float16
    constants: Tensor  # (states, padded components)


def scores(frames: Tensor, centre: Tensor, coefficients: Tensor) -> Tensor:
    """Score (frames, dims) `frames`, giving (frames, states) log-likelihoods in nats."""
    return _score(frames.contiguous(), _pack(centre, coefficients))


def moments(
    frames: Tensor, shares: Tensor | None, centre: Tensor, coefficients: Tensor
) -> tuple[Tensor, Tensor]:
    """Run one mixture's E-step, as `em._sums` does; `shares` are the (frames,) weights."""
    frames, packed = frames.contiguous(), _pack(centre, coefficients[None])
    log_likelihood = _score(frames, packed)[:, 0]
    shares = None if shares is None else shares.contiguous()
    _, _, components, terms = packed.weights.shape
    parts = frames.new_empty(triton.cdiv(len(frames), PART), components, terms)
    with torch.cuda.device_of(frames):
        _moments[(len(parts), components // MOMENT_TILE["COMPONENTS"])](
            frames, *packed, log_likelihood, shares, parts, len(frames), components,
            len(centre), terms, PART, **MOMENT_TILE, **LAUNCH,
        )  # fmt: skip
    total = parts[:, : len(coefficients), : coefficients.shape[1]].sum(0, dtype=torch.float64)
    weighted = log_likelihood if shares is None else log_likelihood * shares
    return total, weighted.sum(dtype=torch.float64)


def _pack(centre: Tensor, coefficients: Tensor) -> Packed:
    states, components, size = coefficients.shape
    spare, terms = -components % 128, max(triton.next_power_of_2(size), 32)
    weights = coefficients.new_zeros(states, components + spare, terms)
    constant = coefficients[..., -1]
    # An unused component may hold anything, and must not set the units.
    used = (constant > NOTHING.value / 2)[..., None]
    torch.mul(coefficients[..., :-1], used, out=weights[:, :components, : size - 1])
    units = torch.linalg.vector_norm(weights, math.inf, dim=(0, 1)).float().clamp_(min=1e-30)
    constants = constant.float()
    if spare:
        constants = functional.pad(constants, (0, spare), value=NOTHING.value)
    return Packed(
        centre, units, halves(weights.div_(units).mul_(TOP.value)), constants.contiguous()
    )


def _score(frames: Tensor, packed: Packed) -> Tensor:
    _, states, components, terms = packed.weights.shape
    log_likelihood = frames.new_empty(len(frames), states)
    with torch.cuda.device_of(frames):
        _scores[(triton.cdiv(len(frames), TILE["FRAMES"]),)](
            frames, *packed, log_likelihood, len(frames), states, components,
            frames.shape[1], terms, **TILE, **LAUNCH,
        )  # fmt: skip
    return log_likelihood


@triton.jit
def _terms(frames, centre, units, rows, count, DIMS: tl.constexpr, TERMS: tl.constexpr):
    """(rows, TERMS) of x, x² and 1; the same, scaled, as two halves; and each row's factor from
    their product with the weights to bits."""
    term = tl.arange(0, TERMS)[None, :]
    dim, real = term % DIMS, term < 2 * DIMS
    x = tl.load(frames + rows[:, None] * DIMS + dim, (rows < count)[:, None] & real, other=0.0)
    x = tl.where(real, x - tl.load(centre + dim), 1.0)
    terms = tl.where(term < DIMS, x, x * x)
    scaled = terms * tl.load(units + term)
    unit = tl.max(tl.abs(scaled), axis=1) / TOP
    high, low = split(scaled * (1 / unit)[:, None])
    return terms, high, low, unit * (LOG2_E / TOP)


@triton.jit(do_not_specialize=["frames", "count", "states"])
def _scores(
    frames, centre, units, weights, constants, log_likelihood, count: tl.int64, states, components,
    DIMS: tl.constexpr, TERMS: tl.constexpr, FRAMES: tl.constexpr, COMPONENTS: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(0).to(tl.int64) * FRAMES + tl.arange(0, FRAMES)
    _, high, low, unit = _terms(frames, centre, units, rows, count, DIMS, TERMS)
    peak, density = tl.full((FRAMES,), NOTHING, tl.float32), tl.zeros((FRAMES,), tl.float32)
    for first in range(0, states * components, COMPONENTS):
        component = first + tl.arange(0, COMPONENTS)[None, :]
        weight = weights + component * TERMS + tl.arange(0, TERMS)[:, None]
        remainder = tl.load(weight + states * components * TERMS)
        score = tl.zeros((FRAMES, COMPONENTS), tl.float32)
        score = product(high, low, tl.load(weight), remainder, score)
        score = score * unit[:, None] + tl.load(constants + component) * LOG2_E
        highest = tl.maximum(peak, tl.max(score, axis=1))
        added = tl.sum(tl.exp2(score - highest[:, None]), axis=1)
        peak, density = highest, density * tl.exp2(peak - highest) + added
        if (first + COMPONENTS) % components == 0:
            places = log_likelihood + rows * states + first // components
            tl.store(places, (peak + tl.log2(density)) / LOG2_E, rows < count)
            peak, density = tl.full((FRAMES,), NOTHING, tl.float32), tl.zeros_like(density)


@triton.jit(do_not_specialize=["frames", "shares", "count"])
def _moments(
    frames, centre, units, weights, constants, log_likelihood, shares, parts,
    count: tl.int64, components,
    DIMS: tl.constexpr, TERMS: tl.constexpr, PART: tl.constexpr,
    FRAMES: tl.constexpr, COMPONENTS: tl.constexpr,
):  # fmt: skip
    part = tl.program_id(0).to(tl.int64)
    component = tl.program_id(1) * COMPONENTS + tl.arange(0, COMPONENTS)[:, None]
    cells = component * TERMS + tl.arange(0, TERMS)[None, :]
    weight, remainder = tl.load(weights + cells), tl.load(weights + components * TERMS + cells)
    constant = tl.load(constants + component) * LOG2_E
    total = tl.zeros((COMPONENTS, TERMS), tl.float32)
    for first in range(part * PART, tl.minimum(part * PART + PART, count), FRAMES):
        rows = first + tl.arange(0, FRAMES)
        terms, high, low, unit = _terms(frames, centre, units, rows, count, DIMS, TERMS)
        score = tl.zeros((COMPONENTS, FRAMES), tl.float32)
        score = product(weight, remainder, tl.trans(high), tl.trans(low), score)
        mixture = tl.load(log_likelihood + rows, rows < count, other=-NOTHING) * LOG2_E
        owned = tl.exp2(score * unit[None, :] + constant - mixture[None, :])
        if shares is not None:
            owned *= tl.load(shares + rows, rows < count, other=0.0)[None, :]
        total += tl.dot(owned, terms, input_precision="tf32x3")
    tl.store(parts + part * components * TERMS + cells, total)
