"""Audio of any length as consecutive (channels, samples) blocks, of which there is at least one."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

Block = TypeVar("Block")


def joined(blocks: list[np.ndarray]) -> np.ndarray:
    """Join `blocks` into one, without a copy if there is only one."""
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)


def in_blocks(blocks: Iterable[np.ndarray], size: Callable[[int], int]) -> Iterator[np.ndarray]:
    """Cut `blocks` anew, so that all but the last have `size(channels)` samples."""
    held, count = [], 0
    for block in blocks:
        held.append(block)
        count += block.shape[1]
        if count > (samples := size(len(block))):
            whole, ready = joined(held), (count - 1) // samples * samples
            for start in range(0, ready, samples):
                yield np.ascontiguousarray(whole[:, start : start + samples])
            held, count = [whole[:, ready:]], count - ready
    yield np.ascontiguousarray(joined(held))


def with_last(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """Yield each of `blocks`, and whether it is the last."""
    remaining = iter(blocks)
    block = next(remaining)
    for following in remaining:
        yield block, False
        block = following
    yield block, True


def excerpts(
    blocks: Iterable[np.ndarray], bounds: Iterable[tuple[int, int]]
) -> Iterator[np.ndarray]:
    """Yield the audio of each sorted range of samples [start, end) in `bounds`."""
    remaining = iter(blocks)
    held, offset = [next(remaining)], 0  # `offset` is the first held sample
    for start, end in bounds:
        while True:
            while len(held) > 1 and offset + held[0].shape[1] <= start:
                offset += held.pop(0).shape[1]
            enough = offset + sum(block.shape[1] for block in held) >= end
            if enough or (block := next(remaining, None)) is None:
                break
            held.append(block)
        parts, at = [], offset
        for block in held:
            parts.append(block[:, max(start - at, 0) : max(end - at, 0)])
            at += block.shape[1]
        yield joined(parts)
