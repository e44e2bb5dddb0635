"""Energy-based voice activity detection, to fill in labels that a corpus lacks."""

import numpy as np

from laughtorch.timeline import Interval, Seconds, to_seconds, union

HOP = 256  # samples
SHORTEST_PAUSE: Seconds = 0.25
SHORTEST_SOUND: Seconds = 0.1


def energy_vad(samples: np.ndarray) -> list[Interval]:
    """Find the intervals of (samples,) at 16 kHz that are well above the noise floor."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    power = np.einsum("ij,ij->i", frames, frames) / HOP - frames.mean(axis=1) ** 2
    runs = loud_runs(power, HOP)
    return [run for run in union(runs, SHORTEST_PAUSE) if run[1] - run[0] >= SHORTEST_SOUND]


def loud_runs(power: np.ndarray, hop: int, quietest: float = 5) -> list[Interval]:
    """Find the intervals where (frames,) `power`, `hop` samples apart, is well above the floor.

    The floor is the level under which the `quietest` per cent of frames lie.
    """
    level = 10 * np.log10(np.maximum(power, 1e-20))
    live = level[level > -120]
    if not len(live):
        return []
    # Percentiles, so that neither one bang nor an edited-in silence moves the threshold.
    floor, peak = np.percentile(live, [quietest, 99])
    floor = max(floor, peak - 60)
    loud = level > floor + max(6, 0.3 * (peak - floor))
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2) * hop
    return [(to_seconds(start), to_seconds(end)) for start, end in edges.tolist()]
