"""What every corpus of stories yields."""

from dataclasses import dataclass, field

import numpy as np

from laughtorch.stories.features.voice import Contours
from laughtorch.transcripts import Transcript


@dataclass(frozen=True, eq=False)
class Programme:
    """A transcript with its reference stories.

    A boundary is the index of a story's first word. Boundaries are sorted, distinct and above 0.
    """

    name: str
    words: Transcript
    boundaries: np.ndarray
    group: str  # programmes that share it stay on one side of any split
    minor_boundaries: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # subtopics
    voice: Contours | None = None  # measured from the audio, if there is any

    @property
    def is_final(self) -> np.ndarray:
        """(words,) bool: true for each word after which a new story starts."""
        return np.isin(np.arange(1, len(self.words) + 1), self.boundaries)


@dataclass(frozen=True)
class StoryCorpus:
    """Without `test` programmes, an experiment cross-validates over the groups of `train`."""

    description: str  # one line; says so if the data is synthetic
    train: list[Programme]
    test: list[Programme] = field(default_factory=list)


def as_boundaries(first_words: np.ndarray, words: Transcript) -> np.ndarray:
    """Make boundaries of indices into `words`: sorted, distinct, in range and above 0."""
    distinct = np.unique(first_words).astype(np.int64)
    return distinct[(distinct > 0) & (distinct < len(words))]
