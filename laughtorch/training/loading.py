"""Recordings' audio, decoded on other threads while the model works, in batches of bounded size."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from laughtorch.corpora.corpus import Recording
from laughtorch.timeline import Seconds

THREADS = min(os.cpu_count() or 1, 8)
AHEAD: Seconds = 1800.0  # of audio decoded but not yet used, or one recording a thread if longer
KEPT: Seconds = 4 * 3600.0  # of checked audio that stays in memory: 0.9 GB
# Padded audio in one batch. A CPU gains nothing from more than it takes to pool short clips.
BATCH: dict[str, Seconds] = {"cpu": 300.0, "cuda": 9 * 3600.0}


def decoded(recordings: Iterable[Recording]) -> Iterator[np.ndarray]:
    """Each recording's (samples,) audio, in order."""
    pool = ThreadPoolExecutor(THREADS)
    pending: deque[tuple[Future[np.ndarray], Seconds]] = deque()
    ahead = 0.0
    try:
        for recording in recordings:
            pending.append((pool.submit(recording.load), recording.duration))
            ahead += recording.duration
            while ahead > AHEAD and len(pending) > THREADS:
                audio, seconds = pending.popleft()
                ahead -= seconds
                yield audio.result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def checked(recordings: Sequence[Recording]) -> list[Recording]:
    """Decode them now, so that damage shows before training. The first hours stay decoded."""
    result, room = [], KEPT
    for recording, audio in zip(recordings, decoded(recordings), strict=True):
        room -= recording.duration
        result.append(replace(recording, load=audio.view) if room >= 0 else recording)
    return result


def batched(recordings: Iterable[Recording], device: torch.device) -> list[list[Recording]]:
    """Batches of similar lengths that suit the device, shortest first."""
    batches: list[list[Recording]] = []
    for recording in sorted(recordings, key=lambda r: r.duration):
        if not batches or (len(batches[-1]) + 1) * recording.duration > BATCH[device.type]:
            batches.append([])
        batches[-1].append(recording)
    return batches


def audio_of(batches: Sequence[Sequence[Recording]]) -> Iterator[list[np.ndarray]]:
    """Each batch's audio, decoded ahead across batches."""
    stream = decoded(recording for batch in batches for recording in batch)
    return ([next(stream) for _ in batch] for batch in batches)


def padded(audio: Sequence[np.ndarray], device: torch.device) -> tuple[Tensor, Tensor]:
    """(batch, samples) waveforms and their (batch,) lengths, on the device."""
    lengths = [len(samples) for samples in audio]
    if len(audio) == 1 and lengths[0]:
        waveforms = torch.from_numpy(audio[0])[None].to(device)
    else:
        waveforms = torch.zeros(len(audio), max(*lengths, 1), device=device)
        for row, samples in zip(waveforms, audio, strict=True):
            row[: len(samples)] = torch.from_numpy(samples)
    return waveforms, torch.tensor(lengths, device=device)
