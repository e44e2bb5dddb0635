"""Steps that the corpora read from files have in common."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from laughtorch.corpora.corpus import Recording
from laughtorch.errors import InputError
from laughtorch.io.audio import downmix, read_audio, read_blocks
from laughtorch.timeline import (
    LAUGHTER,
    SILENCE,
    Seconds,
    Segment,
    difference,
    to_samples,
    to_seconds,
)

OVERHANG: Seconds = 0.5  # how far past the audio's end a label may start, through rounding


def existing(path: str | Path) -> Path:
    found = Path(str(path)).expanduser()  # Hydra makes a number of a folder named 2024
    if not found.exists():
        raise InputError(f"{path}: no such folder or file")
    return found


def load_channel(
    path: Path, duration: Seconds, channel: int | None = None, opening: bool = False
) -> np.ndarray:
    """One channel of a file, or all mixed down, as exactly `duration` of (samples,).

    That is the length that the file states, unless only its `opening` is wanted.
    """
    if channel is None:
        samples = downmix(read_audio(path))
    else:
        samples = np.concatenate([block[channel].copy() for block in read_blocks(path)])
    missing = to_samples(duration) - len(samples)  # headers can be a few milliseconds out
    if missing < -to_samples(OVERHANG) and not opening:
        cause = f"holds {to_seconds(len(samples)):.1f} s, but states {duration:.1f} s"
        raise InputError(f"{path}: {cause}; convert it to wav or flac")
    return np.pad(samples, (0, missing)) if missing > 0 else samples[: to_samples(duration)]


def note_on_unknown(names: Counter[str]) -> str:
    """For a description: a misspelt or foreign name for laughter would otherwise pass unseen."""
    listed = ", ".join(repr(name[:20]) for name, _ in names.most_common(5))
    return f" (labels such as {listed} count as other; see data.classes)" if names else ""


def within(labels: Iterable[Segment], duration: Seconds) -> list[Segment]:
    """Labels cut off where the audio ends."""
    return [replace(s, end=min(s.end, duration)) for s in labels if s.start < duration]


def with_silence(labels: Sequence[Segment], duration: Seconds) -> list[Segment]:
    """Sorted, disjoint labels, with silence wherever there was none."""
    gaps = difference([(0.0, duration)], [(s.start, s.end) for s in labels])
    return sorted([*labels, *(Segment(*gap, SILENCE) for gap in gaps)], key=lambda s: s.start)


def hold_out(
    recordings: Sequence[Recording], unit: Callable[[Recording], str], share: float, seed: int
) -> tuple[list[Recording], list[Recording]]:
    """Training and test recordings, with about `share` of the units for testing.

    Units with each mix of classes are drawn apart, so that both sides have every class that they
    can. If fewer than two units hold laughter there is nothing to test on.
    """
    if not 0 <= share < 1:
        raise InputError(f"data.test_share: must be at least 0 and below 1, not {share}")
    classes: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        classes[unit(recording)] |= {segment.label for segment in recording.labels}
    strata = defaultdict(list)
    for name in sorted(classes):
        laughs = LAUGHTER in classes[name]
        strata[(LAUGHTER,) if laughs else tuple(sorted(classes[name] - {SILENCE}))].append(name)
    if not share or len(strata[LAUGHTER,]) < 2:
        return list(recordings), []
    rng, test = random.Random(seed), set()
    for _, names in sorted(strata.items()):
        test.update(rng.sample(names, min(max(round(share * len(names)), 1), len(names) - 1)))
    return [r for r in recordings if unit(r) not in test], [
        r for r in recordings if unit(r) in test
    ]
