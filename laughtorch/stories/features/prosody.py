"""Each word's normalised prosody (Levow 2004, section 7.1)."""

import numpy as np

from laughtorch.stories.features.voice import Contours, span_means
from laughtorch.transcripts import Transcript


def relative(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(`values` - `means`) / `means`; NaN where the mean is 0."""
    return (values - means) / np.where(means == 0, np.nan, means)


def group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(groups,) the mean of the non-NaN `values` with each `group` number; NaN if it has none."""
    defined = np.bincount(group, ~np.isnan(values))
    return np.bincount(group, np.nan_to_num(values)) / np.where(defined > 0, defined, np.nan)


def change_to_next(values: np.ndarray) -> np.ndarray:
    """`values[i + 1] - values[i]`; NaN for the last."""
    return np.diff(values, append=np.nan)


def pitch_and_intensity(words: Transcript, voice: Contours | None) -> tuple[np.ndarray, np.ndarray]:
    """Each word's mean in `voice`, `relative` to its speaker's; (words,), NaN where unmeasured."""
    if voice is None:
        return np.full(len(words), np.nan), np.full(len(words), np.nan)
    means = [span_means(track, words.start, words.end) for track in (voice.pitch, voice.intensity)]
    pitch, intensity = (relative(m, group_means(m, words.speaker)[words.speaker]) for m in means)
    return pitch, intensity
