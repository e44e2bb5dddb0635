"""The labelled sounds that scenes are mixed from, in one array."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import numpy as np

from laughtorch.detector.batching import prefetch_audio
from laughtorch.hmm.mmi import UNLABELLED
from laughtorch.recording import Recording
from laughtorch.timeline import (
    LAUGHTER,
    OTHER,
    SAMPLE_RATE,
    SILENCE,
    SPEECH,
    Segment,
    crop,
    laughter_in,
    to_frames,
    to_samples,
)
from laughtorch.training.scenes.crowds import crowd

HOP = 256  # samples between the frames that scenes are planned and labelled on
CLASSES = (LAUGHTER, SPEECH, SILENCE, OTHER)
GUARD = 2 * HOP  # zeros between sounds, so that a grain never reaches into the next
FADE = np.linspace(0, 1, 80, dtype=np.float32)
SHORTEST_SOUND, LONGEST_SOUND, SHORTEST_BED, PASSAGE = 0.1, 30.0, 3.0, 16.0  # seconds
PASSAGES = ("passage with laughter", "passage")  # unedited; kept apart, since few have laughter
CROWD_KINDS = ("crowd", "audience", "applause")  # a clip's kind has one of these words


@dataclass(frozen=True)
class Sound:
    """Samples [start, start + length) of the bank, at unit power."""

    start: int
    length: int
    speaker: str
    kind: str
    targets: np.ndarray | None = None  # (frames,) indices into CLASSES, for a passage


class Bank:
    """Each labelled sound of `recordings`, and unedited passages of those with several labels.

    At most `hours` of each class are kept, sampled with `seed`. `emphasis` maps a kind of sound to
    a factor on its sampling weight. Up to `crowds` laughing audiences are summed from the laughs,
    and half as many that only clap, cheer or murmur.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        seed: int = 0,
        hours: float = 4.0,
        emphasis: Mapping[str, float] | None = None,
        crowds: int = 200,
    ) -> None:
        self.sounds: dict[str, list[Sound]] = defaultdict(list)
        self.crowds: dict[str, list[Sound]] = defaultdict(list)
        self._alike: dict[tuple[str, str], list[Sound]] = defaultdict(list)
        self._arrays, self._end = {0: np.zeros(GUARD, np.float16)}, GUARD
        chosen = _choose(recordings, Random(seed), hours)
        wanted = [pair for pair in zip(recordings, chosen, strict=True) if pair[1]]
        audios = prefetch_audio(recording for recording, _ in wanted)
        for (recording, parts), audio in zip(wanted, audios, strict=True):
            for part in parts:
                samples = audio[to_samples(part.start) : to_samples(part.end)]
                self._add_part(recording, part, samples)
        self._weights = {k: _weights(k, group, emphasis or {}) for k, group in self.sounds.items()}
        self._add_crowds(min(crowds, len(self.sounds[LAUGHTER])), seed)
        self.samples = np.concatenate(list(self._arrays.values()))  # (samples,) float16
        self._arrays.clear()
        lasting = self.sounds[OTHER] + self.sounds[SILENCE]
        self.beds = [sound for sound in lasting if sound.length >= to_samples(SHORTEST_BED)]

    def draw(self, label: str, random: Random) -> Sound:
        """Draw a sound of the class `label` by the sampling weights."""
        return random.choices(self.sounds[label], cum_weights=self._weights[label])[0]

    def draw_like(self, label: str, sound: Sound, random: Random) -> Sound:
        """Draw a sound to follow `sound`: often the same person's laugh, or of the same kind."""
        alike = self._alike[_likeness(label, sound)]
        return random.choice(alike) if random.random() < 0.6 else self.draw(label, random)

    def _keep(self, samples: np.ndarray, speaker: str = "", kind: str = "") -> Sound:
        samples = (samples - samples.mean()) / samples.std()
        samples[: len(FADE)] *= FADE
        samples[-len(FADE) :] *= FADE[::-1]
        sound = Sound(self._end, len(samples), speaker, kind)
        self._arrays[sound.start] = np.pad(samples.astype(np.float16), (0, GUARD))
        self._end += len(samples) + GUARD
        return sound

    def _add_part(self, recording: Recording, part: Segment, samples: np.ndarray) -> None:
        if len(samples) < SHORTEST_SOUND * SAMPLE_RATE or not samples.std() > 0:
            return
        label, sound = part.label, self._keep(samples, recording.speaker, recording.kind)
        if label in PASSAGES:
            sound = replace(sound, targets=_targets(recording, part))
        self.sounds[label].append(sound)
        self._alike[_likeness(label, sound)].append(sound)
        if label in (LAUGHTER, OTHER) and set(sound.kind.split()) & set(CROWD_KINDS):
            self.crowds[label].append(sound)

    def _add_crowds(self, count: int, seed: int) -> None:
        random, generator = Random(seed), np.random.default_rng(seed)

        def voice(label: str) -> np.ndarray:
            sound = self.draw(label, random)
            return self._arrays[sound.start][: min(sound.length, to_samples(4.0))]

        for label, number in ((LAUGHTER, count), (OTHER, count // 2)):
            # Recorded audiences are few, but are drawn a fifth as often as ours.
            recorded = self.crowds[label]
            recorded *= max(number // 5 // max(len(recorded), 1), 1)
            for _ in range(number):
                heard = label if label == LAUGHTER else random.choice([SPEECH, OTHER, ""])
                voices = partial(voice, heard) if self.sounds.get(heard) else None
                applause = not voices or random.random() < 0.25
                recorded.append(self._keep(crowd(voices, applause, generator)))


def has_passages(recording: Recording) -> bool:
    """Whether `recording` has several labelled sounds, and so is more than a clip."""
    return sum(label.label != SILENCE for label in recording.labels) > 1


def _likeness(label: str, sound: Sound) -> tuple[str, str]:
    """Return the key that consecutive sounds share: the speaker of a laugh, or else the kind."""
    return label, sound.speaker if label == LAUGHTER else sound.kind


def _weights(label: str, sounds: list[Sound], emphasis: Mapping[str, float]) -> list[float]:
    """Accumulate weights. A kind's share is the square root of its count, to favour rare ones.

    Laughs are too scarce for that, so each counts alike.
    """
    counts, power = Counter(sound.kind for sound in sounds), 0.0 if label == LAUGHTER else 0.5
    weights = [emphasis.get(sound.kind, 1.0) / counts[sound.kind] ** power for sound in sounds]
    return np.cumsum(weights).tolist()


def _candidates(recording: Recording) -> Iterator[Segment]:
    for label in recording.labels:
        for start in np.arange(label.start, label.end - SHORTEST_SOUND, LONGEST_SOUND).tolist():
            yield Segment(start, min(start + LONGEST_SOUND, label.end), label.label)
    if has_passages(recording):
        laughs = laughter_in(recording.all_labels or recording.labels)
        laughing = {int((start + end) / 2 // PASSAGE) for start, end in laughs}
        for number in range(math.ceil(recording.duration / PASSAGE - 0.25)):
            start, name = number * PASSAGE, PASSAGES[number not in laughing]
            yield Segment(start, min(start + PASSAGE, recording.duration), name)


def _choose(recordings: Sequence[Recording], random: Random, hours: float) -> list[list[Segment]]:
    parts = [(index, part) for index, one in enumerate(recordings) for part in _candidates(one)]
    random.shuffle(parts)
    seconds: dict[str, float] = defaultdict(float)
    chosen: list[list[Segment]] = [[] for _ in recordings]
    for index, part in parts:
        seconds[part.label] += part.duration
        if seconds[part.label] <= hours * 3600:
            chosen[index].append(part)
    return chosen


def _targets(recording: Recording, passage: Segment) -> np.ndarray:
    targets = np.full(to_frames(passage.duration, HOP), UNLABELLED)
    for s in crop(recording.all_labels or recording.labels, *passage.interval):
        targets[to_frames(s.start, HOP) : to_frames(s.end, HOP)] = CLASSES.index(s.label)
    return targets
