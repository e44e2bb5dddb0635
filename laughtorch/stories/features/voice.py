"""A recording's pitch and intensity, smoothed and averaged over words (Levow 2004, section 7.1)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from laughtorch.features.prosody import Contour, intensity_track, pitch_track
from laughtorch.timeline import Seconds, to_seconds
from laughtorch.transcripts import Transcript

MEDIAN_POINTS = 5
BLOCK: Seconds = 600.0  # how much sound to give Praat at a time


@dataclass(frozen=True)
class Contours:
    """Praat's tracks after the median filter: pitch in Hz and intensity in dB."""

    pitch: Contour
    intensity: Contour
    duration: Seconds

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> "Contours":
        """Measure one or more consecutive (samples,) blocks of a recording at 16 kHz."""
        pitch: list[Contour] = []
        intensity: list[Contour] = []
        samples = 0
        for block in blocks:
            for tracks, track in ((pitch, pitch_track(block)), (intensity, intensity_track(block))):
                times = track.times + to_seconds(samples)
                tracks.append(Contour(times, median_filter(track.values)))
            samples += len(block)
        return cls(Contour(*np.hstack(pitch)), Contour(*np.hstack(intensity)), to_seconds(samples))


def median_filter(values: np.ndarray) -> np.ndarray:
    """Smooth (frames,) `values` by a running median that ignores NaN; NaN frames stay NaN."""
    if not len(values):
        return values
    padded = np.pad(values, MEDIAN_POINTS // 2, constant_values=np.nan)
    defined, smooth = ~np.isnan(values), values.copy()
    smooth[defined] = np.nanmedian(sliding_window_view(padded, MEDIAN_POINTS)[defined], axis=1)
    return smooth


def span_means(track: Contour, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Average `track` from each (spans,) `start` to `end`, in seconds; NaN if undefined."""
    defined = ~np.isnan(track.values)
    times, running = track.times[defined], np.append(0.0, track.values[defined].cumsum())
    first, stop = np.searchsorted(times, start), np.searchsorted(times, end)
    return (running[stop] - running[first]) / np.where(stop > first, stop - first, np.nan)


def relative(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(`values` - `means`) / `means`; NaN where the mean is 0."""
    return (values - means) / np.where(means == 0, np.nan, means)


def group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Average the non-NaN `values` by `group` number, as (groups,); NaN if it has none."""
    defined = np.bincount(group, ~np.isnan(values))
    return np.bincount(group, np.nan_to_num(values)) / np.where(defined > 0, defined, np.nan)


def change_to_next(values: np.ndarray) -> np.ndarray:
    """`values[i + 1] - values[i]`; NaN for the last."""
    return np.diff(values, append=np.nan)


def pitch_and_intensity(words: Transcript, voice: Contours | None) -> tuple[np.ndarray, np.ndarray]:
    """Average `voice` over each word, `relative` to its speaker: (words,), NaN if unmeasured."""
    if voice is None:
        return np.full(len(words), np.nan), np.full(len(words), np.nan)
    means = [span_means(track, words.start, words.end) for track in (voice.pitch, voice.intensity)]
    pitch, intensity = (relative(m, group_means(m, words.speaker)[words.speaker]) for m in means)
    return pitch, intensity
