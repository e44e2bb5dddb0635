"""Getting any amount of audio through a model: batches, prefetching, and a retry for memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from itertools import chain, islice, repeat
from threading import Event
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from laughtorch.blocks import with_last
from laughtorch.errors import InputError
from laughtorch.recording import Recording

Item = TypeVar("Item")
Result = TypeVar("Result")

# Samples to a micro-batch. A CPU gains from its cache, and a copy can only hide behind other work.
ON_CPU, TO_GPU, ON_GPU = 1 << 21, 1 << 26, 1 << 31
READERS = min(os.cpu_count() or 1, 8)
READ_TOGETHER = 300.0  # seconds of short recordings that one reader takes at a time


def batched(
    items: Iterable[Item], size: Callable[[Item], float], limit: float
) -> Iterator[list[Item]]:
    """Group consecutive `items` in batches that, padded to their largest `size`, fit `limit`.

    An item that is larger than that is a batch by itself.
    """
    batch: list[Item] = []
    largest = 0.0
    for item in items:
        own = size(item)
        if batch and (len(batch) + 1) * max(largest, own) > limit:
            yield batch
            batch, largest = [], 0.0
        batch.append(item)
        largest = max(largest, own)
        if (len(batch) + 1) * largest > limit:  # full, so the next item need not be waited for
            yield batch
            batch, largest = [], 0.0
    if batch:
        yield batch


def peek(
    items: Iterable[Item], size: Callable[[Item], float], enough: float
) -> tuple[list[Item], Iterator[Item]]:
    """Return the first `items` whose `size` adds up to `enough`, and an iterator over all items."""
    remaining, first, total = iter(items), deque[Item](), 0.0
    for item in remaining:
        first.append(item)
        if (total := total + size(item)) >= enough:
            break
    # Unlike `itertools.tee`, this lets go of each item as it is taken.
    return list(first), chain((first.popleft() for _ in range(len(first))), remaining)


def padded(
    audio: Sequence[np.ndarray], device: torch.device | str = "cpu"
) -> tuple[Tensor, Tensor]:
    """Stack (samples,) arrays as (batch, samples) on `device`, with their (batch,) lengths."""
    rows = [torch.from_numpy(samples).to(device) for samples in audio]
    waveforms = pad_sequence(rows, batch_first=True) if len(rows) > 1 else rows[0][None]
    return waveforms, torch.tensor([len(row) for row in rows], device=device)


def prefetch(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int = 1,
    ahead: int = 1,
    stop: Event | None = None,
    **pool_options: Any,
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item in order, up to `ahead` items early on `workers` threads.

    `stop` is set once no more results are wanted, so that work in progress can give up.
    """
    pool = ThreadPoolExecutor(workers, **pool_options)
    try:
        started = (pool.submit(work, item) for item in items)
        waiting = deque(islice(started, ahead))
        while waiting:
            result = waiting.popleft().result()
            waiting.extend(islice(started, 1))
            yield result
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Yield `items`, making each in another thread while the one before is in use."""
    with closing(prefetch(lambda _: next(items, None), repeat(None))) as coming:
        while (item := next(coming)) is not None:
            yield item


def prefetch_audio(recordings: Iterable[Recording]) -> Iterator[np.ndarray]:
    """Yield the (samples,) of each of `recordings` in order, read ahead on other threads."""
    groups = batched(recordings, lambda recording: recording.duration, READ_TOGETHER)
    for audio in prefetch(lambda group: [r.read() for r in group], groups, READERS, READERS):
        yield from audio


def within_memory(work: Callable[[int], Result], size: int, smallest: int) -> Result:
    """Call `work(size)`, retrying with sizes down to `smallest` if the GPU runs out of memory."""
    while size > smallest:
        try:
            return work(size)
        except torch.OutOfMemoryError:
            size = max(size // 4, smallest)
    return work(size)


def checked_lengths(waveforms: Tensor, lengths: Tensor | None) -> list[int]:
    """Return each item's length in samples, and raise if the batch is malformed."""
    if waveforms.dim() != 2 or not (
        waveforms.is_floating_point() or waveforms.dtype == torch.int16
    ):
        found = f"{tuple(waveforms.shape)} of {waveforms.dtype}"
        raise InputError(f"waveforms: must be (batch, samples) of floats or int16, not {found}")
    batch, samples = waveforms.shape
    sizes = [samples] * batch if lengths is None else lengths.tolist()
    if len(sizes) != batch or not all(0 <= size <= samples for size in sizes):
        raise InputError(f"lengths: must be {batch} counts of samples, from 0 to {samples}")
    return sizes


def micro_batch_size(waveforms: Tensor, device: torch.device) -> int:
    """Choose how many samples of `waveforms` a model on `device` gets at once, memory allowing."""
    size = ON_CPU if device.type == "cpu" else ON_GPU if waveforms.is_cuda else TO_GPU
    return max(min(size, waveforms.numel()), 1)


def micro_batches(
    waveforms: Tensor, lengths: list[int], size: int
) -> Iterator[tuple[Tensor, slice, bool]]:
    """Cut padded `waveforms` into blocks of at most `size` samples; yield (block, items, last).

    Only an item whose `lengths` entry exceeds a block is cut in time, and without its padding.
    """
    pinned = torch.cuda.is_initialized() and waveforms.is_pinned()
    # Trimming several pinned rows would need a copy on the host.
    widths = [waveforms.shape[1]] * len(lengths) if pinned else lengths
    for batch in batched(range(len(lengths)), widths.__getitem__, size):
        items = slice(batch[0], batch[-1] + 1)
        rows = waveforms[items, : max((widths if len(batch) > 1 else lengths)[items]) or 1]
        yield from ((block, items, last) for block, last in with_last(rows.split(size, dim=1)))


def on_device(blocks: Iterable[Tensor], device: torch.device) -> Generator[Tensor, None, None]:
    """Yield each block on `device`. Copies to a GPU run beside the work on the blocks before."""
    if device.type != "cuda":
        yield from (block.to(device) for block in blocks)
        return
    copying, computing = _copy_stream(device), torch.cuda.current_stream(device)
    in_use: deque[torch.cuda.Event] = deque()
    try:
        for block in blocks:
            if block.is_cuda:
                yield block.to(device)
                continue
            if len(in_use) > 2:  # or the whole batch would pile up on the device
                in_use.popleft().synchronize()
            with torch.cuda.stream(copying):
                arrived = block.to(device, non_blocking=True)
            computing.wait_stream(copying)
            arrived.record_stream(computing)
            yield arrived
            in_use.append(computing.record_event())
    finally:
        copying.synchronize()  # the caller may now overwrite its samples


def as_floats(samples: Tensor) -> Tensor:
    """Scale 16-bit samples to floats in ±1, and return floats as they are."""
    return samples * (1 / 32768) if samples.dtype == torch.int16 else samples


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    """Return the one stream for copies, since torch keeps freed memory for each stream apart."""
    return torch.cuda.Stream(device)
