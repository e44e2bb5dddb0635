"""How loud a laugh is beside the speech around it, whatever the microphone's gain.

A *level* is the mean power of a sound's active frames, those within 15.9 dB of that mean, which is
the margin of ITU-T P.56. Pauses therefore count neither in a laugh nor in speech.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from laughtorch.blocks import in_blocks
from laughtorch.recording import AudioSource, Detection
from laughtorch.timeline import LAUGHTER, OTHER, SPEECH, Interval, Segment, to_frames

HOP = 640  # samples: 40 ms
MARGIN_DB = 15.9
OVER_FLOOR_DB = 10.0  # from which unlabelled sound is taken for speech
UNDER_PEAK_DB = 25.0  # fainter speech is taken for another person's, leaking in
AROUND, FEWEST = 125, 12  # frames of speech to compare with: 5 s, and no fewer than half a second
SILENT = 1e-12  # the power of digital silence


def frame_powers(block: np.ndarray) -> np.ndarray:
    """The (channels, frames) variance of each whole `HOP` of a (channels, samples) `block`."""
    frames = block[:, : block.shape[1] // HOP * HOP].reshape(len(block), block.shape[1] // HOP, HOP)
    return frames.var(axis=2)


def mixed_power(block: np.ndarray) -> np.ndarray:
    """Return the (1, frames) `frame_powers` of the sum of `block`'s channels, as in a mono copy.

    Channels that would cancel count as if they were unrelated.
    """
    apart = frame_powers(block).sum(axis=0, keepdims=True)
    return np.maximum(apart, frame_powers(block.sum(axis=0)[None])) if len(block) > 1 else apart


class Meter:
    """A `source` of audio that takes its `measure` for whoever reads it, to spare a pass."""

    def __init__(self, source: AudioSource, measure: Callable = frame_powers) -> None:
        self.source, self.measure = source, measure
        self.measured: np.ndarray | None = None

    def __call__(self) -> Iterator[np.ndarray]:
        powers = []
        for block in in_blocks(self.source(), lambda channels: 250 * HOP):
            powers.append(self.measure(block))
            yield block
        self.measured = np.concatenate(powers, axis=1)

    def powers(self) -> np.ndarray:
        """(channels, frames), of the whole recording. It is read now, unless it has been."""
        if self.measured is None:
            deque(self(), maxlen=0)
        assert self.measured is not None
        return self.measured


def levels_over_speech(detection: Detection, powers: np.ndarray) -> list[float]:
    """For each laugh of `detection`, its level less that of the nearest speech, in dB; or NaN.

    `powers` are the `frame_powers` of the whole recording. Where several channels share a timeline,
    a laugh is measured in the one where it is loudest.
    """
    speech: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    levels = []
    for laugh in detection.laughs:
        start, end = (to_frames(time, HOP) for time in laugh.interval)
        own = powers[:, start : max(end, start + 1)]
        channel = laugh.channel if detection.channels > 1 else int(own.sum(axis=1).argmax())
        if channel not in speech:
            timeline = [s for s in detection.segments if s.channel == laugh.channel]
            speech[channel] = _speech_frames(powers[channel], timeline)
        allowed, sounding = speech[channel]
        at = int(sounding.searchsorted(start))
        near = sounding[max(at - AROUND, 0) : at + AROUND]
        near = near[np.maximum(start - near, near - end).argsort(kind="stable")[:AROUND]]
        if len(near) < FEWEST:
            levels.append(math.nan)
            continue
        # Their neighbours count too, or a quiet passage would be judged by its peaks alone.
        around = np.unique(near[:, None] + np.arange(-3, 4)).clip(0, len(allowed) - 1)
        reference = active_level(powers[channel, around[allowed[around]]])
        levels.append(active_level(own[channel]) - reference)
    return levels


def active_level(powers: np.ndarray) -> float:
    """The level in dB of frames with these (frames,) `powers`; NaN if they are silent."""
    if not powers.max(initial=0) > SILENT:
        return math.nan
    while len(active := powers[powers > powers.mean() * _ratio(-MARGIN_DB)]) < len(powers):
        powers = active
    return 10 * math.log10(powers.mean())


def _speech_frames(powers: np.ndarray, timeline: list[Segment]) -> tuple[np.ndarray, np.ndarray]:
    """Which of (frames,) `powers` may be speech, and the indices of those that clearly are.

    Without labels of speech, it is any sound over the noise floor that is not labelled otherwise.
    """
    spoken = frame_mask((s.interval for s in timeline if s.label == SPEECH), len(powers))
    others = frame_mask((s.interval for s in timeline if s.label in (LAUGHTER, OTHER)), len(powers))
    allowed = (spoken if spoken.any() else True) & ~others & (powers > SILENT)
    if not allowed.any():
        return allowed, np.flatnonzero(allowed)
    floor, peak = np.percentile(powers[allowed], [5, 99])
    lowest = max(
        peak * _ratio(-UNDER_PEAK_DB), 0 if spoken.any() else floor * _ratio(OVER_FLOOR_DB)
    )
    return allowed, np.flatnonzero(allowed & (powers > lowest))


def frame_mask(intervals: Iterable[Interval], frames: int) -> np.ndarray:
    """Which of so many `frames` lie in `intervals`."""
    mask = np.zeros(frames, bool)
    for start, end in intervals:
        mask[to_frames(start, HOP) : to_frames(end, HOP)] = True
    return mask


def _ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)
