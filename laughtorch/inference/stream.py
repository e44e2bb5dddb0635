"""The online detector of the paper's §6: laughs from live audio, at a fixed delay."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from laughtorch.blocks import joined
from laughtorch.detector import SHORTEST, Detector, DetectorState
from laughtorch.detector.emissions import Emissions
from laughtorch.detector.segmentation import Segmentation
from laughtorch.errors import InputError
from laughtorch.inference.devices import open_detector
from laughtorch.inference.options import Options
from laughtorch.io.audio import resample
from laughtorch.links import full_lengths
from laughtorch.models.scorer import RatioScorer
from laughtorch.recording import Recording
from laughtorch.timeline import (
    LAUGHTER,
    SAMPLE_RATE,
    Seconds,
    Segment,
    crop,
    join,
    to_frames,
    to_samples,
    to_seconds,
)

MAX_DELAY: Seconds = 1.5
SPARE: Seconds = 0.025  # of that, for resampling and computing
# The model always runs on blocks of one size, so how the input was cut changes no digit. It is the
# first of these, in samples, that the model's look-ahead leaves time for.
BLOCKS = (7680, 4096)
LATE: Seconds = 0.5  # a laugh that comes to light longer after its time to be given out is lost
CALM: Seconds = 1.0  # so long after the last frame like laughter, no laugh is left to begin
HELD: Seconds = 60.0  # so much of the past is decoded again after each block,
RESCORED: Seconds = 5.0  # and its segments that end this near the time to decide are scored again


@dataclass(frozen=True, slots=True)
class LiveLaugh(Segment):
    """A laugh of a stream, or the rest of one that seemed to have ended."""

    continues: bool = False  # it is more of its channel's last laugh, and starts where that ended

    def to_dict(self) -> dict[str, Any]:
        return Segment.to_dict(self) | ({"continues": True} if self.continues else {})


@dataclass
class _Progress:
    """How far one channel's laughs have been given out."""

    reported: Seconds = -math.inf  # the end of the last
    running: Sequence[Segment] = ()  # the parts of one that had begun, and not ended
    stirred: Seconds = -math.inf  # the end of the last block with a frame that may be laughter

    def advance(self, segments: list[Segment], before: Seconds, now: Seconds) -> list[LiveLaugh]:
        """Return the laughs that end from `before` to `now`, given the latest `segments`."""
        parts = join(crop(self.running, 0, segments[0].start))
        parts += [segment for segment in segments if segment.label == LAUGHTER]
        # A laugh that was held back, or has only just come to light, ends where the wait did.
        since = min([before - LATE, *(part.start for part in self.running)])
        laughs, self.running = [], ()
        for laugh in join(parts):
            start, end = max(laugh.start, self.reported), max(laugh.end, before)
            if end > now:
                self.running = [s for s in parts if laugh.start <= s.start < now]
                break
            if laugh.end > max(since, start):
                scored = LAUGHTER, laugh.score, laugh.llr, laugh.channel
                laughs.append(LiveLaugh(start, end, *scored, continues=start == self.reported))
                self.reported = end
        return laughs


class Stream:
    """Push audio at `sample_rate` as it arrives; get each laugh within `delay` seconds of its end.

    Memory is constant, and the sizes of the chunks make no difference. Each of the `channels` is
    analysed separately. `model`, `device` and `threshold` are as for `detect`, and so are the
    laughs, but for what has to be decided before the audio that would settle it has come. A laugh
    that proves to go on after it was given out comes in a further piece, which `continues` it.
    """

    def __init__(
        self,
        sample_rate: int,
        channels: int = 1,
        *,
        model: str | Path | Detector = "tcn",
        device: str | torch.device | None = None,
        threshold: float | None = None,
    ) -> None:
        self.threshold = Options(threshold).threshold
        resample(np.zeros(0), sample_rate)  # refuses what is no rate
        if not 1 <= channels <= 256:
            raise InputError(f"channels: {channels} is not from 1 to 256")
        self.channels, self.detector = channels, open_detector(model, device)
        hop, name = self.detector.hop, "the model" if isinstance(model, Detector) else model
        if not self.detector.scorer.live:
            raise InputError(f"{name}: takes too long over a laugh to stream within {MAX_DELAY} s")
        for self._block in BLOCKS:
            backlog = self._backlog()
            self._lag = (to_samples(MAX_DELAY - SPARE) - backlog) // hop
            if self._lag > 0:  # a laugh has ended only once a later frame shows it
                break
        else:
            raise InputError(f"{name}: looks too far ahead to stream within {MAX_DELAY} s")
        self.delay: Seconds = to_seconds(backlog + self._lag * hop)
        self._resampler = None
        if sample_rate != SAMPLE_RATE:
            from laughtorch.io.audio.resampling import Resampler

            self._resampler = Resampler(sample_rate, channels)
        self._waiting = np.zeros((channels, 0), np.float32)  # less than a block
        self._recent: deque[np.ndarray] = deque(maxlen=to_samples(HELD) // self._block)
        self._held = self.detector.silence([0] * channels).log_likelihood  # the latest frames'
        self._samples = self._frames = self._decided = 0  # taken in, scored, and frames decided
        self._state: DetectorState | None = None
        self._progress = [_Progress() for _ in range(channels)]
        self._audible = np.zeros(channels, dtype=bool)
        self._finished = False

    def push(self, chunk: np.ndarray | Tensor) -> list[LiveLaugh]:
        """Take a `chunk` of (samples,), (channels, samples) or the transpose; give final laughs."""
        audio = np.atleast_2d(chunk.numpy(force=True) if isinstance(chunk, Tensor) else chunk)
        audio = audio if len(audio) == self.channels else audio.T
        if len(audio) != self.channels:
            raise InputError(f"waveform: {tuple(chunk.shape)} is not {self.channels} channel(s)")
        audio = resample(audio, SAMPLE_RATE)  # only scales and checks
        return self._take(self._resampler.push(audio) if self._resampler else audio)

    def finish(self) -> list[LiveLaugh]:
        """End the stream, and give the laughs that were still undecided."""
        laughs = self._take(self._resampler.flush() if self._resampler else self._waiting[:, :0])
        self._finished = True
        if self._samples + self._waiting.shape[1] < SHORTEST:
            return []
        return laughs + self._step(self._waiting, last=True)

    def _take(self, audio: np.ndarray) -> list[LiveLaugh]:
        if self._finished:
            raise InputError("stream: has been finished; start a new one")
        audio = np.concatenate([self._waiting, audio], axis=1)
        whole = audio.shape[1] // self._block * self._block
        self._waiting = audio[:, whole:].copy()
        blocks = (audio[:, at : at + self._block].copy() for at in range(0, whole, self._block))
        return [laugh for block in blocks for laugh in self._step(block, last=False)]

    @torch.inference_mode()
    def _step(self, block: np.ndarray, last: bool) -> list[LiveLaugh]:
        self._recent.append(block)
        self._samples += block.shape[1]
        self._audible |= block.any(axis=1)
        emissions, self._state = self.detector.step(torch.from_numpy(block), self._state, last)
        hop, scores = self.detector.hop, emissions.log_likelihood
        self._held = torch.cat([self._held, scores], dim=1)[:, -to_frames(HELD, hop) :].clone()
        self._frames += scores.shape[1]
        for channel in self._stirring(emissions):
            self._progress[channel].stirred = to_seconds(self._frames * hop)
        decided = self._frames - (0 if last else self._lag)
        if decided <= self._decided and not last:
            return []
        before, self._decided = to_seconds(self._decided * hop), decided
        now = to_seconds(decided * hop)
        # Decoding takes longer than the model, and most of the time there is no laugh to decide.
        busy = [
            n for n, own in enumerate(self._progress) if own.running or own.stirred > before - CALM
        ]
        rows = zip(busy, self._segments(busy, before - RESCORED) if busy else [], strict=True)
        laughs = (self._progress[n].advance(segments, before, now) for n, segments in rows)
        return sorted(chain.from_iterable(laughs), key=lambda laugh: laugh.end)

    def _stirring(self, emissions: Emissions) -> list[int]:
        """List the audible channels in which a frame of `emissions` alone would be laughter."""
        may = self._audible
        if type(self.detector.scorer) is RatioScorer and emissions.log_likelihood.shape[1]:
            best = self.detector.frame_probabilities(emissions).amax(dim=1).numpy(force=True)
            threshold = self.detector.threshold if self.threshold is None else self.threshold
            may = may & (best >= threshold)
        return np.flatnonzero(may).tolist()

    def _segments(self, channels: list[int], since: Seconds) -> list[list[Segment]]:
        """Decode what is held of some `channels`, and score segments that end after `since`."""
        held, hop = self._held[channels], self.detector.hop
        frames, first = full_lengths(held), (self._frames - held.shape[1]) * hop
        samples = torch.full_like(frames, self._samples - first)
        bounds, means, *_ = self.detector.decode(Emissions(held, frames, samples))
        bounds = bounds + bounds.new_tensor([0, first, first])
        wanted = bounds[:, 2] > to_samples(since)
        # A scorer that listens gets as much of each segment's audio as is still held.
        audio = Recording("stream", lambda: [joined(list(self._recent))])
        dropped = self._samples - sum(block.shape[1] for block in self._recent)
        shifted = (bounds[wanted] - bounds.new_tensor([0, dropped, dropped])).clamp(min=0)
        found = Segmentation(shifted, None if means is None else means[wanted])
        scored = self.detector.score(found, list(map(audio.channel, channels)), self.threshold)
        times = (map(to_seconds, pair) for pair in bounds[wanted, 1:].tolist())
        return [
            [replace(s, start=a, end=b, channel=n) for s, (a, b) in zip(row, times, strict=False)]
            for n, row in zip(channels, scored, strict=True)
        ]

    @torch.inference_mode()
    def _backlog(self) -> int:
        """The most samples that arrive from the start of a frame until the model has scored it.

        Links wait for their look-ahead and for whole chunks of their own. A trial on silence
        measures that for any model, and warms it up.
        """
        state, scored, backlog = None, 0, 0
        for arrived in range(self._block, to_samples(3 * MAX_DELAY), self._block):
            backlog = max(backlog, arrived - scored)
            emissions, state = self.detector.step(torch.zeros(1, self._block), state)
            scored += emissions.log_likelihood.shape[1] * self.detector.hop
        return backlog
