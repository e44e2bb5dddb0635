"""Audio in, as (channels, samples) float32 in ±1."""

from pathlib import Path

import numpy as np

from laughtorch.blocks import joined
from laughtorch.errors import InputError
from laughtorch.io.source import LOWEST_RATE
from laughtorch.recording import Recording
from laughtorch.timeline import SAMPLE_RATE


def open_recording(path: str | Path) -> Recording:
    """Open the audio or video file at `path` as a `Recording`. It is read only when it is used."""
    from laughtorch.io.media import Media  # which imports this package

    return Media(path).recording()


def resample(audio: np.ndarray, rate: float, name: str = "waveform") -> np.ndarray:
    """Convert (samples,) or (channels, samples) `audio` at `rate` Hz to 2-D float32 at 16 kHz.

    Integers are PCM at their type's full scale, which is at most 32 bits: Python's own integers
    arrive as 64. The result is what a file of them would give. Errors start with `name`.
    """
    audio = np.atleast_2d(audio)
    if audio.ndim != 2 or audio.dtype.kind not in "fiu":
        raise InputError(f"{name}: {audio.dtype} {audio.shape} is not (channels, samples) audio")
    if not LOWEST_RATE <= rate <= 1_000_000:
        raise InputError(f"{name}: {rate} is not a sample rate in Hz")
    scaled = audio.astype(np.float32, copy=False)
    if audio.dtype.kind != "f":
        scaled = scaled / 2 ** (8 * min(audio.itemsize, 4) - 1) - (audio.dtype.kind == "u")
    if not np.isfinite(scaled).all():
        raise InputError(f"{name}: holds NaN or infinite samples")
    if round(rate) == SAMPLE_RATE or not scaled.size:
        return scaled
    from laughtorch.io.audio.resampling import Resampler

    resampler = Resampler(round(rate), len(scaled))
    return joined([resampler.push(scaled), resampler.flush()])


def downmix(audio: np.ndarray) -> np.ndarray:
    """Mix (channels, samples) `audio` to (samples,): the mean of the live channels, in phase."""
    if len(audio) == 1 or not audio.shape[1]:
        return audio[0]
    means = audio.mean(axis=1)
    covariance = audio @ audio.T / audio.shape[1] - np.outer(means, means)
    power = covariance.diagonal()
    weights = np.where(covariance[power.argmax()] < 0, -1, 1) * (power > 1e-4 * power.max())
    return (weights / max(np.abs(weights).sum(), 1)).astype(np.float32) @ audio
