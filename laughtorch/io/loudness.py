"""Bringing mono or stereo sound to a loudness, which is measured as in ITU-R BS.1770."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from laughtorch.io.filters import filtered, sound_frames

SILENT = -70.0  # LUFS: what the meter gives for silence, and for less than 0.4 s
CEILING = -2.0  # dB of true peak, since a lossy encoder raises the peaks again
OVERSAMPLING = 4  # which shows the limiter the peaks between samples
NEAR = 0.3  # LU
ROUNDS = 6
MOST_MAKE_UP = 12.0  # dB of gain for what the limiter takes; more would only distort


def at_loudness(
    sound: Callable[[], Iterable[np.ndarray]], rate: int, target: float
) -> tuple[Iterator[np.ndarray], float]:
    """Return the blocks of `sound()` at about `target` LUFS, and the loudness that they have.

    One gain serves all of it, so nothing pumps, and a fast limiter takes off the peaks. That costs
    some loudness, so the result is measured and the gain corrected, reading `sound` each time.
    """

    def louder(gain: float) -> Iterator[np.ndarray]:
        limit = f"limit={10 ** (CEILING / 20)}:attack=5:release=40:level=0:latency=1"
        filters = [("volume", f"{gain}dB"), ("aresample", f"{OVERSAMPLING * rate}")]
        filters += [("alimiter", limit), ("aresample", f"{rate}:osf=fltp")]
        return (frame.to_ndarray() for frame in filtered(sound_frames(sound(), rate), filters))

    if (reached := _loudness(sound(), rate)) <= SILENT:
        return iter(sound()), reached
    gain = plain = target - reached
    for left in reversed(range(ROUNDS)):
        reached = _loudness(louder(gain), rate)
        if abs(target - reached) < NEAR or not left:
            break
        gain = min(gain + 1.3 * (target - reached), plain + MOST_MAKE_UP)
    return louder(gain), reached


def _loudness(blocks: Iterable[np.ndarray], rate: int) -> float:
    metered = filtered(sound_frames(blocks, rate), [("ebur128", "metadata=1")])
    readings = deque(filter(None, (frame.metadata.get("lavfi.r128.I") for frame in metered)), 1)
    return float(readings[0]) if readings else SILENT
