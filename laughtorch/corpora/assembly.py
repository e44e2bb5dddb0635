"""Steps that the corpora read from files have in common."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.labels import OVERHANG
from laughtorch.formats.labels.classes import disjoint
from laughtorch.io.audio import downmix
from laughtorch.io.media import Media
from laughtorch.recording import AudioSource, Recording, classes_of
from laughtorch.timeline import (
    LAUGHTER,
    SILENCE,
    UNSURE,
    Seconds,
    Segment,
    crop,
    overlay,
    to_samples,
    to_seconds,
)

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group `items` by `key`, keeping their order."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def durations_of(recordings: Iterable[Recording], label: str) -> list[Seconds]:
    """Return the duration of each segment of the class `label` in `recordings`."""
    return [s.duration for recording in recordings for s in recording.labels if s.label == label]


def channel_of(
    path: Path, duration: Seconds, channel: int | None = None, opening: bool = False
) -> AudioSource:
    """Make a reader of one `channel` of `path`, or of the mix, padded or cut to `duration`.

    Audio that runs well past `duration` is refused, unless only its `opening` is wanted.
    """

    def blocks() -> list[np.ndarray]:
        if channel is None:
            samples = downmix(Media(path).read())
        else:
            samples = np.concatenate([block[channel].copy() for block in Media(path).blocks()])
        missing = to_samples(duration) - len(samples)  # headers can be a few milliseconds out
        if missing < -to_samples(OVERHANG) and not opening:
            cause = f"holds {to_seconds(len(samples)):.1f} s, but states {duration:.1f} s"
            raise InputError(f"{path}: {cause}; convert it to wav or flac")
        padded = np.pad(samples, (0, missing)) if missing > 0 else samples
        return [padded[None, : to_samples(duration)]]

    return blocks


def labelled(recording: Recording, labels: Sequence[Segment]) -> Recording:
    """Give `recording` the timeline of `labels`, and leave their unsure time unscored."""
    timeline = crop(disjoint(labels), 0.0, recording.duration)
    unsure = [s.interval for s in timeline if s.label == UNSURE]
    sure = [s for s in timeline if s.label != UNSURE]
    return replace(recording, labels=sure, unscored=unsure, has_unsure=bool(unsure))


def with_silence(labels: Sequence[Segment], duration: Seconds) -> list[Segment]:
    """Sort disjoint `labels`, and fill the gaps up to `duration` with silence."""
    return overlay(labels, [Segment(0.0, duration, SILENCE)])


def teams(seats: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Map each meeting to its team, given (speaker, meeting) `seats`.

    A team is the meetings that shared speakers link together, and has the name of the first.
    """
    linked: dict[str, set[str]] = {}
    first: dict[str, str] = {}
    for speaker, meeting in seats:
        own, other = linked.setdefault(meeting, {meeting}), first.setdefault(speaker, meeting)
        if other not in own:
            own |= linked[other]
            linked |= dict.fromkeys(own, own)
    return {meeting: min(team) for meeting, team in linked.items()}


def hold_out(
    recordings: Sequence[Recording], unit: Callable[[Recording], str], share: float, seed: int
) -> tuple[list[Recording], list[Recording]]:
    """Split `recordings` into training and test, with about `share` of the units for testing.

    `unit` names a recording's unit, such as its speaker. The draw, from `seed`, is stratified by
    the classes in each unit. If fewer than two units hold laughter, the test set is empty.
    """
    if not 0 <= share < 1:
        raise InputError(f"data.test_share: must be at least 0 and below 1, not {share}")
    classes = {name: classes_of(own) for name, own in grouped(recordings, unit).items()}
    strata = defaultdict(list)
    for name in sorted(classes):
        laughs = LAUGHTER in classes[name]
        strata[(LAUGHTER,) if laughs else tuple(sorted(classes[name] - {SILENCE}))].append(name)
    if not share or len(strata[LAUGHTER,]) < 2:
        return list(recordings), []
    rng, test = random.Random(seed), set()
    for _, names in sorted(strata.items()):
        test.update(rng.sample(names, min(max(round(share * len(names)), 1), len(names) - 1)))
    training = [r for r in recordings if unit(r) not in test]
    return training, [r for r in recordings if unit(r) in test]
