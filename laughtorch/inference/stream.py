"""The online detector of the paper's §6: laughs from live audio, at a fixed delay."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from laughtorch.blocks import joined
from laughtorch.detector import SHORTEST, Detector, DetectorState
from laughtorch.detector.segmentation import SLIVER, Segmentation, segment_numbers
from laughtorch.errors import InputError
from laughtorch.hmm.viterbi import DecoderState
from laughtorch.inference.devices import open_detector
from laughtorch.inference.options import Options
from laughtorch.io.audio import resample
from laughtorch.recording import Recording
from laughtorch.timeline import (
    LAUGHTER,
    SAMPLE_RATE,
    Seconds,
    Segment,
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
HELD: Seconds = 60.0  # of audio, for a scorer that measures it


@dataclass
class _Open:
    """What one channel has not yet finished."""

    start: int  # the first frame of its latest segment
    sums: np.ndarray  # (classes,) log-likelihoods of that segment's decided frames
    laugh: Segment | None = None  # has ended, but that segment may prove to be more of it
    reported: Seconds = 0.0  # the end of the last laugh given out


class Stream:
    """Push audio at `sample_rate` as it arrives; get each laugh within `delay` seconds of its end.

    Memory is constant, and the sizes of the chunks make no difference. Each of the `channels` is
    analysed separately. `model`, `device` and `threshold` are as for `detect`, and so are the
    laughs, but for what has to be decided before the audio that would settle it has come.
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
        hop, doubts = self.detector.hop, self.detector.doubts
        for self._block in BLOCKS:
            backlog = self._backlog()
            self._lag = (to_samples(MAX_DELAY - SPARE) - backlog) // hop
            if self._lag >= 0:
                break
        else:
            name = "the model" if isinstance(model, Detector) else model
            raise InputError(f"{name}: looks too far ahead to stream within {MAX_DELAY} s")
        self.delay: Seconds = to_seconds(backlog + self._lag * hop)
        self._resampler = None
        if sample_rate != SAMPLE_RATE:
            from laughtorch.io.audio.resampling import Resampler

            self._resampler = Resampler(sample_rate, channels)
        self._waiting = np.zeros((channels, 0), np.float32)  # less than a block
        self._recent: deque[np.ndarray] = deque(maxlen=to_samples(HELD) // self._block)
        self._samples = self._frames = 0  # taken in, and decided
        self._state: DetectorState | None = None
        self._undecided: DecoderState | None = None
        # The best path and each biased one are decoded as one batch, of (paths × channels) rows.
        laughter, classes = self.detector.decoder.laughter_states, self.detector.decoder.classes
        biases = torch.tensor([0, *doubts], dtype=torch.float64, device=laughter.device)
        self._biases = biases[:, None, None, None] * laughter
        self._past = laughter.new_zeros(len(biases) * channels, 0, dtype=torch.int64)
        self._reach = 1 + len(doubts) * to_frames(SLIVER, hop)  # frames that bear on a boundary
        self._open = [_Open(0, np.zeros(len(classes))) for _ in range(channels)]
        self._audible = np.zeros(channels, dtype=bool)
        self._finished = False

    def push(self, chunk: np.ndarray | Tensor) -> list[Segment]:
        """Take a `chunk` of (samples,), (channels, samples) or the transpose; give final laughs."""
        audio = np.atleast_2d(chunk.numpy(force=True) if isinstance(chunk, Tensor) else chunk)
        audio = audio if len(audio) == self.channels else audio.T
        if len(audio) != self.channels:
            raise InputError(f"waveform: {tuple(chunk.shape)} is not {self.channels} channel(s)")
        audio = resample(audio, SAMPLE_RATE)  # only scales and checks
        return self._take(self._resampler.push(audio) if self._resampler else audio)

    def finish(self) -> list[Segment]:
        """End the stream, and give the laughs that were still undecided."""
        laughs = self._take(self._resampler.flush() if self._resampler else self._waiting[:, :0])
        self._finished = True
        if self._samples + self._waiting.shape[1] < SHORTEST:
            return []
        return laughs + self._step(self._waiting, last=True)

    def _take(self, audio: np.ndarray) -> list[Segment]:
        if self._finished:
            raise InputError("stream: has been finished; start a new one")
        audio = np.concatenate([self._waiting, audio], axis=1)
        whole = audio.shape[1] // self._block * self._block
        self._waiting = audio[:, whole:].copy()
        blocks = (audio[:, at : at + self._block].copy() for at in range(0, whole, self._block))
        return [laugh for block in blocks for laugh in self._step(block, last=False)]

    @torch.inference_mode()
    def _step(self, block: np.ndarray, last: bool) -> list[Segment]:
        self._recent.append(block)
        self._samples += block.shape[1]
        self._audible |= block.any(axis=1)
        emissions, self._state = self.detector.step(torch.from_numpy(block), self._state, last)
        if emissions.log_likelihood.shape[1]:
            biased = (emissions.log_likelihood + self._biases).flatten(0, 1)
            self._undecided = self.detector.decoder.extend(biased, self._undecided)
        if self._undecided is None:
            return []
        count = self._undecided.leaders.shape[1] - (0 if last else self._lag)
        if count <= 0 and not last:
            return []
        paths, past = torch.cat([self._past, self._undecided.best_path()], 1), self._past.shape[1]
        scores = self._undecided.by_class[: self.channels].cpu().numpy()
        decided, laughs = paths[:, max(past - 1, 0) : past + count], []
        if last or any(own.laugh for own in self._open) or (decided != decided[:, :1]).any():
            laughs = self._close_segments(paths, scores, count, last)
        else:
            for own, frames in zip(self._open, scores, strict=True):
                own.sums += frames[:count].sum(axis=0)
        self._past = paths[:, max(past + count - self._reach, 0) : past + count]
        self._undecided, self._frames = self._undecided.after(count), self._frames + count
        return laughs

    def _close_segments(
        self, paths: Tensor, scores: np.ndarray, count: int, last: bool
    ) -> list[Segment]:
        """Score the segments that end in the next `count` frames, and give the finished laughs.

        `scores` are the (channels, frames, classes) log-likelihoods of all undecided frames, and
        `paths` the states up to their end. Each channel's open segment is scored too, as far as
        those frames show it, to tell whether a laugh goes on.
        """
        decoder, hop, first = self.detector.decoder, self.detector.hop, self._frames
        numbers = segment_numbers(decoder, paths.split(self.channels), hop).cpu().numpy()
        begins = np.diff(numbers, prepend=numbers[:, :1])[:, self._past.shape[1] :] != 0
        bounds, means = [], []
        for channel, (own, frames) in enumerate(zip(self._open, scores, strict=True)):
            cuts = [*np.flatnonzero(begins[channel]).tolist(), len(frames)]
            for start, end in pairwise([own.start - first, *cuts]):
                own.sums = own.sums if start == own.start - first else 0 * own.sums
                own.start = first + start
                bounds.append((channel, own.start * hop, min((first + end) * hop, self._samples)))
                means.append((own.sums + frames[max(start, 0) : end].sum(axis=0)) / (end - start))
                if end >= count:
                    own.sums = own.sums + frames[max(start, 0) : count].sum(axis=0)
                    break
        laughs = []
        for own, segments in zip(self._open, self._score(bounds, means), strict=True):
            for segment in segments:
                if segment.label != LAUGHTER:
                    laughs += self._release(own)
                elif last or segment is not segments[-1]:
                    segment = replace(segment, start=max(segment.start, own.reported))
                    (own.laugh,) = join([own.laugh or segment, segment])
            laughs += self._release(own) if last else []
        return sorted((s for s in laughs if self._audible[s.channel]), key=lambda s: s.end)

    def _release(self, own: _Open) -> list[Segment]:
        """A channel's waiting laugh, if any. If it was held back, it ends where the wait did."""
        if own.laugh is None:
            return []
        own.reported = max(own.laugh.end, to_seconds(self._frames * self.detector.hop))
        laugh, own.laugh = replace(own.laugh, end=own.reported), None
        return [laugh]

    def _score(
        self, bounds: list[tuple[int, int, int]], means: list[np.ndarray]
    ) -> list[list[Segment]]:
        """`Detector.score`, with as much of each segment's audio as is still held."""
        held = Recording("stream", lambda: [joined(list(self._recent))])
        dropped = self._samples - sum(block.shape[1] for block in self._recent)
        shifted = (np.array(bounds) - (0, dropped, dropped)).clip(min=0)
        found = Segmentation(torch.from_numpy(shifted), self._biases.new_tensor(np.stack(means)))
        scored = self.detector.score(
            found, list(map(held.channel, range(self.channels))), self.threshold
        )
        times = ((to_seconds(start), to_seconds(end)) for _, start, end in bounds)
        return [
            [Segment(*next(times), s.label, s.score, s.llr, s.channel) for s in row]
            for row in scored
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
