"""Praat's pitch and intensity, and the six utterance features of Truong & van Leeuwen §3.1.1.

`samples` is always (samples,) at 16 kHz. What Praat cannot measure is NaN, never an error.
"""

from typing import Any, NamedTuple

import numpy as np

from laughtorch.errors import import_praat
from laughtorch.timeline import SAMPLE_RATE, Seconds, to_samples, to_seconds

STEP: Seconds = 0.01
PITCH_FLOOR = 75.0  # Hz
INTENSITY_FLOOR = 100.0  # Hz: the lowest pitch whose periods intensity smooths away
LAUGHTER_CEILING = 1000.0  # Hz; laughs go well past the 600 that suits speech
SILENT_DB = -300.0  # Praat's intensity for digital silence
SILENCE_THRESHOLD = 0.03  # Praat's default: a frame under this share of the peak is unvoiced
CLICK_RATIO = 3.0  # a click peaks at least this many times as high as the rest of the sound
CLICK_FRAMES = 3  # steps that clicks may fill, or one in a thousand if that is more

UTTERANCE_FEATURES = (
    "mean log F0",
    "standard deviation of log F0",
    "range of log F0",
    "mean absolute slope of F0",
    "slope of the LTAS",
    "fraction of unvoiced frames",
)


class Contour(NamedTuple):
    """Measurements every `STEP`; each field is (frames,) float64. Too short a sound has none."""

    times: np.ndarray  # of the frames' centres, seconds
    values: np.ndarray


def pitch_track(samples: np.ndarray, ceiling: float = 600.0) -> Contour:
    """F0 of `samples` in Hz, up to `ceiling`, by Praat's autocorrelation; NaN where unvoiced."""
    pitch = _pitch(_sound(samples), ceiling)
    if pitch is None:
        return Contour(np.empty(0), np.empty(0))
    hertz = pitch.selected_array["frequency"]
    return Contour(pitch.xs(), np.where(hertz > 0, hertz, np.nan))


def intensity_track(samples: np.ndarray) -> Contour:
    """Intensity of `samples` in dB, with 1 as 1 Pa as in Praat; NaN in digital silence."""
    if to_seconds(len(samples)) <= 6.4 / INTENSITY_FLOOR:  # the length of Praat's window
        return Contour(np.empty(0), np.empty(0))
    intensity = _sound(samples).to_intensity(INTENSITY_FLOOR, STEP)
    decibels = intensity.values[0]
    return Contour(intensity.xs(), np.where(decibels > SILENT_DB, decibels, np.nan))


def utterance_features(samples: np.ndarray) -> np.ndarray:
    """The (6,) float64 `UTTERANCE_FEATURES` of `samples`; neither gain nor DC offset matters.

    F0 is in Hz and its slope in semitones a second, octave jumps left out. The slope of the
    long-term average spectrum is the level of 1 to 4 kHz less that of 0 to 1 kHz, in dB.
    """
    call = import_praat("measuring pitch").praat.call
    features = np.full(len(UTTERANCE_FEATURES), np.nan)
    sound = _sound(samples)
    pitch = _pitch(sound, LAUGHTER_CEILING)
    if pitch is None:
        return features
    hertz = pitch.selected_array["frequency"]
    voiced = np.log(hertz[hertz > 0])
    if len(voiced):
        features[0] = voiced.mean()
    if len(voiced) > 1:
        features[1:4] = voiced.std(ddof=1), np.ptp(voiced), pitch.get_slope_without_octave_jumps()
    if np.ptp(samples) > 0:
        sound.subtract_mean()
        features[4] = call(call(sound, "To Ltas", 100), "Get slope", 0, 1000, 1000, 4000, "energy")
    features[5] = 1 - len(voiced) / len(hertz)
    return features


def _sound(samples: np.ndarray) -> Any:
    parselmouth = import_praat("measuring pitch")
    return parselmouth.Sound(samples if len(samples) else np.zeros(1), SAMPLE_RATE)


def _pitch(sound: Any, ceiling: float) -> Any:
    """Praat's Pitch object, or None for a sound shorter than its window of three periods."""
    if sound.duration <= 3 / PITCH_FLOOR:
        return None
    silence = SILENCE_THRESHOLD * _peak_without_clicks(sound.values[0])
    return sound.to_pitch_ac(STEP, PITCH_FLOOR, silence_threshold=silence, pitch_ceiling=ceiling)


def _peak_without_clicks(samples: np.ndarray) -> float:
    """Return the peak of `samples` without clicks, as a share of the peak with them; 1 if none.

    Praat measures silence against the peak, so a click would make a quiet voice count as silence.
    """
    starts = np.arange(0, len(samples), to_samples(STEP))
    peaks = np.sort(np.maximum.reduceat(np.abs(samples - samples.mean()), starts))
    clicks = min(max(CLICK_FRAMES, len(peaks) // 1000), len(peaks) // 4)
    rest = peaks[peaks <= CLICK_RATIO * peaks[-1 - clicks]]
    return float(rest[-1] / peaks[-1]) if rest[-1] else 1.0
