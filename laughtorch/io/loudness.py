"""Bringing mono or stereo sound to a loudness, which is measured as in ITU-R BS.1770."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO

import numpy as np

from laughtorch.io.filters import filtered, sound_frames
from laughtorch.io.media import Media
from laughtorch.io.muxing import Encoding, muxing
from laughtorch.io.probing import Track
from laughtorch.io.source import MemoryFile

SILENT = -70.0  # LUFS: what the meter gives for silence, and for less than 0.4 s
CEILING, HIGHEST = -2.0, -1.5  # dB of true peak: the limiter's at first, and a trial encoding's
OVERSAMPLING = 4  # which shows the limiter the peaks between samples
NEAR, NEAR_ENCODED = 0.15, 0.6  # LU
ROUNDS = 4
MOST_MAKE_UP = 12.0  # dB of gain for what the limiter takes; more would only distort

Sound = Callable[[], Iterable[np.ndarray]]  # gives (channels, samples) blocks, afresh each time


def at_loudness(
    sound: Sound, track: Track, encoding: Encoding, target: float
) -> tuple[Iterable[np.ndarray], float]:
    """Return the blocks of `sound` at about `target` LUFS, and their loudness once encoded.

    One gain serves all of it, so nothing pumps, and a fast limiter takes off the peaks. An encoder
    raises those again, by up to 3 dB for applause, so a trial shows how low the limiter must be.
    """
    if (own := _measured(sound(), track.rate)[0]) <= SILENT:
        return sound(), own
    ceiling, aim = CEILING, target
    for _ in range(ROUNDS):
        limited, bare = _limited_at(sound, track.rate, ceiling, aim, target - own)
        with muxing(file := BytesIO(), encoding) as muxer:
            muxer.add_sound(track, limited())
            muxer.write()
        trial = Media(MemoryFile("", file.getvalue())).blocks(rate=track.rate)
        reached, peak = _measured(trial, track.rate, "true")
        if peak < HIGHEST and abs(reached - target) < NEAR_ENCODED:
            break
        ceiling, aim = ceiling + min(HIGHEST - 0.3 - peak, 0), target + bare - reached
    return limited(), reached


def _limited_at(
    sound: Sound, rate: int, ceiling: float, target: float, gain: float
) -> tuple[Sound, float]:
    """Correct `gain` until `sound` has the `target` loudness under `ceiling`, or comes nearest."""

    def louder(gain: float) -> Iterator[np.ndarray]:
        limit = f"limit={10 ** (ceiling / 20)}:attack=5:release=40:level=0:latency=1"
        filters = [("volume", f"{gain}dB"), ("aresample", f"{OVERSAMPLING * rate}")]
        filters += [("alimiter", limit), ("aresample", f"{rate}:osf=fltp")]
        return (frame.to_ndarray() for frame in filtered(sound_frames(sound(), rate), filters))

    (reached, _), most, slope = _measured(louder(gain), rate), gain + MOST_MAKE_UP, 0.8  # LU a dB
    for _ in range(ROUNDS):
        step = min((target - reached) / slope, most - gain)
        if min(abs(target - reached), abs(step)) < NEAR:
            break
        gain, before = gain + step, reached
        reached, _ = _measured(louder(gain), rate)
        slope = max((reached - before) / step, 0.1)
    return partial(louder, gain), reached


def _measured(blocks: Iterable[np.ndarray], rate: int, peak: str = "none") -> tuple[float, float]:
    """Return the loudness in LUFS, and with `peak="true"` the true peak in dB."""
    read = {"lavfi.r128.I": str(SILENT), "lavfi.r128.true_peak": "0"}
    for frame in filtered(sound_frames(blocks, rate), [("ebur128", f"metadata=1:peak={peak}")]):
        read |= frame.metadata
    return float(read["lavfi.r128.I"]), 20 * math.log10(float(read["lavfi.r128.true_peak"]) or 1e-9)
