# mypy: disable-error-code="no-untyped-def"
"""Float32 products on tensor cores: each factor is a float16 plus its float16 remainder."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# Factors are scaled so that none passes this: float16 ends at 65,504, and at 2⁻²⁴ below.
TOP = tl.constexpr(8192.0)


def halves(values: Tensor) -> Tensor:
    """Split `values` into (2, ...) float16 halves, whose sum is right to 22 bits."""
    high = values.half()
    return torch.stack([high, (values - high).half()])


@triton.jit
def split(values):
    high = values.to(tl.float16)
    return high, (values - high.to(tl.float32)).to(tl.float16)


@triton.jit
def product(left_high, left_low, right_high, right_low, total):
    """Add a matrix product to `total`. Small terms go first, since tensor cores truncate sums."""
    total = tl.dot(left_low, right_high, total)
    total = tl.dot(left_high, right_low, total)
    return tl.dot(left_high, right_high, total)
