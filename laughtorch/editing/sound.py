"""The sound of an edit list, without clicks. It streams as (channels, samples) blocks."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator

import numpy as np

from laughtorch.blocks import joined
from laughtorch.editing import EditList
from laughtorch.timeline import Interval, Seconds, difference, union

FADE: Seconds = 0.01
RAMP: Seconds = 0.1  # of a change in level, which should sound like a hand on a fader
ENDLESS: Seconds = 1e9

Blocks = Iterable[np.ndarray]
Span = tuple[int, int]  # samples


def edited_sound(
    edit: EditList, read: Callable[[int, int], Blocks], rate: int, pad: bool
) -> Iterator[np.ndarray]:
    """Yield the sound of `edit`, given a function to `read` its source's samples [start, end).

    With `pad`, silence follows a sound that ends in a shot.
    """
    half = round(FADE * rate / 2)
    fade, shots = 2 * half - 1, _spans(edit.intervals, rate)
    ramp, lowered = round(FADE * rate), _spans(union(edit.lowered), rate)
    if edit.gain:  # ramps that overlapped would lower the sound twice
        ramp, lowered = round(RAMP * rate), _spans(union(edit.lowered, 2 * RAMP), rate)
    tail: list[np.ndarray] = []
    for number, (start, end) in enumerate(shots):
        # A crossfade is centred on its join, so it takes a little of the sound beyond both shots.
        before, after = half * (edit.whole and number > 0), half * edit.whole
        after *= number < len(shots) - 1
        start, end = start - before, end + after
        blocks = read(start, end)
        blocks = _padded(blocks, end - start, rate) if pad else blocks
        blocks = _lowered(blocks, start, lowered, ramp, edit.gain)
        edges = [(start - 1, start + 1)] * (start > 0 or not edit.whole) + [(end - 1, end + 1)]
        faded = _lowered(blocks, start, edges, fade, 0.0)
        tail = yield from _overlapped(faded, tail, end - start - 2 * after)
    yield from tail


def kept(removed: list[Interval], duration: Seconds) -> list[Interval]:
    """Return what is left of `duration` without `removed`, in pieces long enough to crossfade."""
    cuts = (cut for cut in union(removed, 2 * FADE) if cut[1] - cut[0] > 2 * FADE)
    return [part for part in difference([(0.0, duration)], cuts) if part[1] - part[0] >= 2 * FADE]


def _overlapped(
    blocks: Blocks, tail: list[np.ndarray], length: int
) -> Generator[np.ndarray, None, list[np.ndarray]]:
    """Yield `length` samples of `blocks` with `tail` added at the start, and return the rest."""
    rest = []
    for block in blocks:
        if tail and (count := min((added := joined(tail)).shape[1], block.shape[1])):
            block = np.concatenate([block[:, :count] + added[:, :count], block[:, count:]], axis=1)
            tail = [added[:, count:]]
        yield block[:, :length]
        rest += [block[:, length:]] if block.shape[1] > length else []
        length = max(length - block.shape[1], 0)
    return rest


def _lowered(
    blocks: Blocks, first: int, spans: list[Span], ramp: int, gain: float
) -> Iterator[np.ndarray]:
    """Multiply sorted `spans` by `gain`, with a `ramp` outside each. `blocks` begin at `first`."""
    starts, ends = [start - ramp for start, _ in spans], [end + ramp for _, end in spans]
    for block in blocks:
        following = first + block.shape[1]
        near = range(bisect_right(ends, first), bisect_left(starts, following))
        block = block.copy() if near else block
        for start, end in ((starts[n], ends[n]) for n in near):
            at = np.arange(max(start, first), min(end, following))
            outward = 1 - np.minimum(at - start, end - 1 - at) / ramp
            raised_cosine = np.sin(np.pi / 2 * outward.clip(0, 1)) ** 2
            block[:, at - first] *= gain + (1 - gain) * raised_cosine.astype(np.float32)
        yield block
        first = following


def _padded(blocks: Blocks, samples: int, rate: int) -> Iterator[np.ndarray]:
    """Yield `blocks`, and then silence until there are this many `samples`."""
    for block in blocks:
        yield block
        samples -= block.shape[1]
    for start in range(0, samples, rate):
        yield np.zeros((len(block), min(rate, samples - start)), block.dtype)


def _spans(intervals: list[Interval], rate: int) -> list[Span]:
    return [(round(start * rate), round(min(end, ENDLESS) * rate)) for start, end in intervals]
