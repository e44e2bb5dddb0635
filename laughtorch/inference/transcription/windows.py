"""From a recording to the windows that Whisper hears: all but long silences, cut at pauses.

The detector gives each moment one class, so it cannot tell whether there is talk under a laugh or
music. That is left to Whisper. A window is an array of `FRAME`, and each frame remembers its time
in the recording.
"""

from collections.abc import Iterator, Sequence
from itertools import tee

import numpy as np
import torch

from laughtorch.blocks import excerpts
from laughtorch.detector import Detector
from laughtorch.io.audio import downmix
from laughtorch.recording import Recording
from laughtorch.timeline import (
    SAMPLE_RATE,
    SILENCE,
    SPEECH,
    Interval,
    frame_count,
    to_samples,
    to_seconds,
)

HOP = 320  # samples: the 20 ms between the outputs of Whisper's encoder
STEP = to_seconds(HOP)
FRAME = np.dtype(
    [
        ("samples", np.float32, HOP),
        ("time", np.float64),  # of its start, in seconds
        ("speech", np.float32),  # the detector's probability that someone is talking,
        ("sound", np.float32),  # and that there is anything but silence
    ]
)

# In frames:
LONGEST, SHORTEST = 1500, 250  # windows; Whisper takes 30 s, and guesses wildly at a short scrap
PIECE, CONTEXT = 6000, 200  # searched for speech at once, and what is heard on either side
SYLLABLE, PAUSE, MARGIN = 11, 21, 40  # the last is kept on either side of sound

SPEAKING = 0.4  # the mean probability over a syllable from which a class is there
LATE = 1.0  # dB that a pause may be louder for each second that it is later: a full window is cheap


def speech_windows(
    recording: Recording, intervals: Sequence[Interval], detector: Detector
) -> Iterator[np.ndarray]:
    """Yield the windows of the sound that `detector` hears in sorted, disjoint `intervals`."""
    held = np.zeros(0, FRAME)
    for frames, last in _sound(recording, intervals, detector):
        held = np.concatenate([held, frames])
        while len(held) > LONGEST + (0 if last else SHORTEST):
            cut = best_pause(held, 2 * LONGEST // 3, min(LONGEST, len(held) - SHORTEST))
            yield held[:cut].copy()
            held = held[cut:]
        if last and len(held):
            yield held.copy()
            held = held[:0]


def moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """The mean of (frames,) `values` over an odd `width` centred on each."""
    return np.convolve(np.pad(values, width // 2, "edge"), np.full(width, 1 / width), "valid")


def near(probabilities: np.ndarray) -> np.ndarray:
    """Mark the frames within `MARGIN` of a syllable that has high (frames,) `probabilities`."""
    return moving_mean(moving_mean(probabilities, SYLLABLE) > SPEAKING, 2 * MARGIN + 1) > 0


def _sound(
    recording: Recording, intervals: Sequence[Interval], detector: Detector
) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield the frames near sound, a piece at a time, and whether that piece ends an interval."""
    piece, context = PIECE * HOP, CONTEXT * HOP
    plan, bounds = tee(
        (first, max(first - context, start), min(first + piece + context, end), end)
        for start, end in (map(to_samples, interval) for interval in intervals)
        for first in range(start, end, piece)
    )
    mono = (downmix(block)[None] for block in recording.blocks())
    audio = excerpts(mono, (bound[1:3] for bound in bounds))
    for (first, start, _, end), (samples,) in zip(plan, audio, strict=True):
        if start + len(samples) <= first:  # the recording is over
            yield np.zeros(0, FRAME), True
            return
        frames = _frames(samples, start, detector)
        own = slice((first - start) // HOP, (first - start) // HOP + PIECE)
        yield frames[own][near(frames["sound"])[own]], first + piece >= end


def _frames(samples: np.ndarray, start: int, detector: Detector) -> np.ndarray:
    """(samples,) `samples`, the first of which is number `start` of the recording, as frames."""
    frames = np.zeros(frame_count(len(samples), HOP), FRAME)
    frames["samples"] = np.pad(samples, (0, -len(samples) % HOP)).reshape(-1, HOP)
    offsets = np.arange(len(frames)) * HOP
    frames["time"] = (start + offsets) / SAMPLE_RATE
    scores = detector(torch.tensor(samples, device=detector.device)[None])[0][0]
    likely, states = scores.softmax(dim=1).numpy(force=True), detector.decoder.states
    frames["speech"] = likely[offsets // detector.hop, states.index(SPEECH)]
    frames["sound"] = 1 - likely[offsets // detector.hop, states.index(SILENCE)]
    return frames


def best_pause(frames: np.ndarray, first: int, last: int) -> int:
    """The frame from `first` to `last` that is deepest in a pause, favouring later ones."""
    frames = frames[: last + PAUSE]
    level = 10 * np.log10(frames["samples"].var(axis=1) + 1e-12)
    level = level.clip(min=np.percentile(level, 5))  # digital silence is no better than a room's
    # In dB. The short mean finds the gap between two words where there is no longer one.
    cost = moving_mean(level + 10 * frames["speech"], PAUSE) + 0.3 * moving_mean(level, 3)
    cost -= LATE * STEP * np.arange(len(frames))
    return first + int(cost[first : last + 1].argmin())
