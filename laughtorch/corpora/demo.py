"""`data=demo`: synthetic meetings, so that training can be tried with no data at hand."""

from dataclasses import dataclass

import numpy as np

from laughtorch.corpora.assembly import with_silence
from laughtorch.corpora.corpus import Corpus
from laughtorch.errors import InputError
from laughtorch.recording import Recording
from laughtorch.timeline import (
    LAUGHTER,
    OTHER,
    SAMPLE_RATE,
    SPEECH,
    Seconds,
    Segment,
    to_samples,
    to_seconds,
)

# The first three formants, in Hz. Laughs keep to the first two, open vowels.
VOWELS = np.array(
    [[750, 1200, 2600], [580, 1550, 2550], [300, 2250, 2950], [450, 850, 2500], [330, 900, 2300]]
)
TURNS = [SPEECH, LAUGHTER, SPEECH, OTHER, LAUGHTER, SPEECH]


def demo(
    train_meetings: int = 3,
    test_meetings: int = 3,
    channels: int = 9,
    seconds: Seconds = 20.0,
    meetings: bool = False,
    seed: int = 0,
) -> Corpus:
    """Synthesise `train_meetings` and `test_meetings` meetings from `seed`.

    Each lasts `seconds`, with a speaker on each of `channels`. `meetings` adds crosstalk.
    """
    if min(train_meetings, channels) < 1 or test_meetings < 0 or seconds < 5:
        raise InputError("data: the demo needs a training meeting, a channel and 5 seconds")
    sides: tuple[list[Recording], list[Recording]] = [], []
    for side, (name, count) in enumerate([("train", train_meetings), ("test", test_meetings)]):
        for number in range(count):
            rng = np.random.default_rng([seed, side, number])
            sides[side].extend(_meeting(f"{name}{number}", channels, seconds, meetings, rng))
    description = "synthetic demo meetings: the figures say nothing of real laughter"
    return Corpus(description, *sides, name="synthetic data")


def _meeting(
    name: str, channels: int, seconds: Seconds, crosstalk: bool, rng: np.random.Generator
) -> list[Recording]:
    length = to_samples(seconds)
    voices = [
        Synthesiser(rng, rng.uniform(95, 230), rng.uniform(0.9, 1.15)) for _ in range(channels)
    ]
    tracks = [voice.take_turns(length) for voice in voices]
    everyone = sum(track for track, _ in tracks)
    recordings = []
    for index, (track, labels) in enumerate(tracks):
        noisy = track + _gain(rng.uniform(-36, -22)) * rng.standard_normal(length, np.float32)
        leak, gain = _gain(rng.uniform(-30, -22)), _gain(rng.uniform(-42, -28))
        samples = gain * (noisy + leak * (everyone - track) if crosstalk else noisy)
        channel, duration = f"{name}/chan{index}", to_seconds(length)
        labels = with_silence(labels, duration)
        meeting = name if crosstalk else None
        recording = Recording(channel, labels=labels, speaker=channel, meeting=meeting)
        recordings.append(recording.with_samples(samples))
    return recordings


@dataclass
class Synthesiser:
    """A source-filter model: a pulse train and noise through three formants."""

    rng: np.random.Generator
    pitch: float  # Hz
    size: float  # scales the formants

    def take_turns(self, length: int) -> tuple[np.ndarray, list[Segment]]:
        track, at = np.zeros(length, np.float32), 0
        labels: list[Segment] = []
        sounds = {SPEECH: self.speak, LAUGHTER: self.laugh, OTHER: self.sigh_or_cough}
        while True:
            label = TURNS[len(labels) % len(TURNS)]
            at += to_samples(self.rng.uniform(0.2, 0.5 + 0.4 * min(len(labels), 5)))
            sound = sounds[label]()
            if at + len(sound) > length:
                return track, labels
            track[at : at + len(sound)] = sound / sound.std() * _gain(self.rng.normal(0, 3))
            labels.append(Segment(to_seconds(at), to_seconds(at + len(sound)), label))
            at += len(sound)

    def speak(self) -> np.ndarray:
        draw, pieces = self.rng.uniform, []
        pitch = self.pitch * draw(0.9, 1.5)
        for _ in range(self.rng.integers(4, 9)):
            if draw() < 0.4:
                pieces.append(0.3 * self.sound(draw(0.04, 0.09), pitch, [3500, 4800, 6000], 1.0))
            vowel = self.rng.choice(VOWELS)
            pieces.append(self.sound(draw(0.1, 0.22), pitch * draw(0.9, 1.1), vowel, draw(0, 0.35)))
        return np.concatenate(pieces)

    def laugh(self) -> np.ndarray:
        draw, pieces = self.rng.uniform, []
        vowel, pitch = self.rng.choice(VOWELS[:2]), self.pitch * draw(1.2, 2.2)
        period, breath = draw(0.18, 0.24), draw(0.15, 0.6)
        for call in range(self.rng.integers(4, 8)):
            hiss = 0.25 * self.sound(0.55 * period, pitch, vowel, 1.0)
            voiced = self.sound(0.45 * period, pitch * 0.96**call, vowel, breath)
            pieces += [0.9**call * hiss, 0.9**call * voiced]
        return np.concatenate(pieces)

    def sigh_or_cough(self) -> np.ndarray:
        draw, vowel = self.rng.uniform, self.rng.choice(VOWELS)
        if draw() < 0.5:
            return self.sound(draw(0.5, 1.0), self.pitch * 1.2, vowel, 0.7)
        burst = self.sound(draw(0.3, 0.5), self.pitch, [400, 1700, 3400], 0.9)
        return burst * np.geomspace(1, 0.05, len(burst))

    def sound(
        self, seconds: Seconds, pitch: float, formants: np.ndarray | list[int], breath: float
    ) -> np.ndarray:
        """Make a syllable of unit power, from voiced at `breath` 0 to whispered at 1."""
        length = to_samples(seconds) // 64 * 64  # quick to transform
        cycles = np.cumsum(np.linspace(1.05, 0.95, length) * pitch / SAMPLE_RATE)
        pulses = np.diff(cycles // 1, prepend=0) * np.sqrt(SAMPLE_RATE / pitch)
        source = (1 - breath) * pulses + breath * self.rng.standard_normal(length)
        hertz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE)
        centres = self.size * np.asarray(formants)[:, None] * self.rng.uniform(0.93, 1.07, (3, 1))
        resonances = [[1], [0.5], [0.2]] / (1 + 1j * (hertz - centres) / (0.1 * centres))
        response = resonances.sum(axis=0)
        response[0] = 0
        syllable = np.fft.irfft(np.fft.rfft(source) * response) * np.hanning(length) ** 0.3
        return syllable / syllable.std()


def _gain(decibels: float) -> float:
    return 10 ** (float(decibels) / 20)
