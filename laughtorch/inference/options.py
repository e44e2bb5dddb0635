"""What a user can choose about detection."""

import math
from dataclasses import dataclass
from typing import Literal

from laughtorch.errors import InputError
from laughtorch.timeline import Seconds


@dataclass(frozen=True)
class Options:
    """`min_gap` is applied first, then `min_duration`, then `pad`."""

    threshold: float | None = None  # the probability from which a segment is laughter
    min_gap: Seconds = 0.0  # laughs at most this far apart become one
    min_duration: Seconds = 0.0  # shorter laughs are dropped
    pad: Seconds = 0.0  # added at both ends of each laugh
    # "mix" gives a file one timeline. So does None, unless its channels are a meeting's.
    channels: Literal["mix", "each"] | None = None
    meeting: bool = False  # the channels are one room's microphones; files are aligned first
    probabilities: bool = False  # keep each frame's probability
    states: bool = False  # keep the decoder's best path

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold: {self.threshold} is not a probability from 0 to 1")
        for name in ("min_gap", "min_duration", "pad"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise InputError(f"{name.replace('_', '-')}: {value} is not 0 or more seconds")
        if self.channels not in ("mix", "each", None):
            raise InputError(f"channels: {self.channels!r} is neither 'mix' nor 'each'")
