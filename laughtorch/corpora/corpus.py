"""What every corpus yields."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from laughtorch.timeline import Interval, Seconds, Segment


@dataclass(frozen=True)
class Recording:
    """One channel with its reference labels.

    `labels` are sorted and disjoint, and each is laughter, speech, silence or other. Time that
    they leave out is scored as non-laughter in whole meetings and not trained on. `unscored` time
    overlaps no label and counts nowhere.
    """

    name: str
    load: Callable[[], np.ndarray]  # (samples,) float32 at 16 kHz; safe to call from any thread
    duration: Seconds
    labels: list[Segment]
    speaker: str  # recordings that share it stay on one side of any split
    meeting: str | None = None  # recordings that share it are microphones in one room at one time
    unscored: list[Interval] = field(default_factory=list)
    kind: str = ""  # a finer name for a clip's sound, such as cough; scenes favour rare kinds


@dataclass(frozen=True)
class Corpus:
    """Training and test recordings, and what to tell the reader of the results about them."""

    description: str  # one line; says so if the data is synthetic
    train: list[Recording]
    test: list[Recording]
    rooms: list[np.ndarray] = field(default_factory=list)  # impulse responses at 16 kHz
