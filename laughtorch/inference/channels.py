"""Which of a recording's channels the model has to be run on.

Channels are never averaged, which would cancel anti-phase stereo and bury a quiet laugh. Instead,
channels that are equal up to sign count as one until they differ, and digital silence costs nothing
until it ends.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from laughtorch.placement import Placement
from laughtorch.timeline import Segment

UNUSED_BELOW = 10 ** (-70 / 20)  # of the loudest channel's peak


@dataclass
class Channel:
    """One distinct channel, on its way through the engine."""

    numbers: list[int]  # of the recording's channels that carry it
    audible: bool = False  # it has left digital silence
    peak: float = 0.0  # its largest sample so far, of either sign
    clip: np.ndarray | None = None  # all its (samples,), if it is short enough to join a batch
    state: Any = None  # or else how far it has been stepped,
    steps: tuple[Any, ...] = ()  # and the emissions of each step
    placement: Placement = Placement()  # its recording's, in a meeting
    segments: Sequence[Segment] = ()
    trials: Sequence[Segment] = ()
    states: Sequence[Segment] = ()
    probabilities: Any = None  # (frames,) float32


def distinct(channels: Sequence[Channel], block: np.ndarray) -> list[Channel]:
    """Split `channels` wherever their copies differ in the next (channels, samples) `block`."""
    return [
        replace(channel, numbers=numbers)
        for channel in channels or [Channel(list(range(len(block))))]
        for numbers in _alike(block, channel.numbers)
    ]


def in_use(channels: Sequence[Channel]) -> list[Channel]:
    """Return the `channels` that hold more than silence or a codec's faint noise.

    The models ignore gain, so they would find laughs in the noise of an unused channel.
    """
    floor = UNUSED_BELOW * max(channel.peak for channel in channels)
    return [channel for channel in channels if channel.audible and channel.peak >= floor]


def _alike(block: np.ndarray, numbers: Iterable[int]) -> list[list[int]]:
    groups: list[list[int]] = []
    for number in numbers:
        group = next((g for g in groups if _same(block[g[0]], block[number])), None)
        if group is None:
            groups.append([number])
        else:
            group.append(number)
    return groups


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    glance = slice(None, None, 997)  # settles nearly every unequal pair
    return any(
        np.array_equal(first[glance], sign * second[glance])
        and np.array_equal(first, sign * second)
        for sign in (1, -1)
    )
