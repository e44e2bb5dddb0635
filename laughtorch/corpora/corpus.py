"""What every corpus yields."""

from dataclasses import dataclass, field

import numpy as np

from laughtorch.recording import Recording


@dataclass(frozen=True)
class Corpus:
    """Training and test recordings, with a description for reports."""

    description: str  # one line; says so if the data is synthetic
    train: list[Recording]
    test: list[Recording]
    rooms: list[np.ndarray] = field(default_factory=list)  # impulse responses at 16 kHz
    account: str = ""  # one line on what its label files' names were taken for
    name: str = ""  # a word or two for what is tested on, in a table's row
