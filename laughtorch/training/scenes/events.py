"""What a scene is planned as: sounds placed in time, each with a change of voice.

Times are in frames of `bank.HOP` samples, and 0 dB is a typical talker's level.
"""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from laughtorch.hmm.mmi import UNLABELLED
from laughtorch.timeline import LAUGHTER, OTHER, SILENCE, SPEECH, to_frames
from laughtorch.training.scenes.bank import CLASSES, HOP, Sound

BANDS = 8  # equaliser points, an octave apart
SECOND = to_frames(1.0, HOP)
MASKED_DB = 14  # laughter this far under everything else is neither a positive nor a negative


class Voice(NamedTuple):
    """How a sound is changed."""

    level: float  # dB
    wet: float = 0.0  # share of the power that is reverberated
    tempo: float = 1.0  # bank samples a scene sample; negative plays backwards
    pitch: float = 1.0  # factor
    formants: float = 1.0  # factor
    glide: float = 0.0  # relative change of tempo and pitch from start to end
    fade: float = 0.0  # dB gained from start to end
    breath: float = 0.0  # share of the power that is noise
    flutter: float = 0.0  # dB of tremolo either way
    flutter_hertz: float = 0.0
    aspiration: float = 0.0  # more `breath` in the tremolo's dips
    wind: float = 0.0  # power of breath hitting the microphone, relative to the sound's
    compression: float = 0.0  # share of each change in level that is undone; negative expands
    cutoff: float = 2e4  # Hz
    colour: tuple[float, ...] = (0.0,) * BANDS  # an equaliser, in dB


# An event is one sound in one scene. `source` is the bank's sample at the frame `onset`.
EVENT_FIELDS = ("scene", "onset", "frames", "source", *Voice._fields[:-1])


class SceneEvents:
    """The events of scene number `index`, of up to `frames` frames, and what they are."""

    def __init__(self, index: int, frames: int, random: Random) -> None:
        self.index, self.length, self.random = index, frames, random
        self.events: list[tuple[float, ...]] = []  # EVENT_FIELDS, and then the colour
        self.power = np.zeros((len(CLASSES), frames))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def spread(self, deviation: float) -> float:
        """Draw a factor around 1, log-normal and cut off at two deviations."""
        return math.exp(deviation * max(-2, min(2, self.random.gauss(0, 1))))

    def play(self, source: float, at: int, frames: int, voice: Voice) -> int:
        """Play the bank from the sample `source`, and return the frame at which that ends."""
        self.events.append((self.index, at, frames, source, *voice[:-1], *voice.colour))
        return at + frames

    def place(
        self, sound: Sound, at: int, longest: int, voice: Voice, backwards: bool = False
    ) -> int:
        """Play a random part of a sound, at most `longest` frames, and return where it ends."""
        frames = max(min(int(sound.length / voice.tempo / HOP), longest), 1)
        span = frames * HOP * voice.tempo
        spare = max(sound.length - span, 0)
        # Bursts fade into breath, so their early part more reliably fits the label.
        source = sound.start + int(spare * self.random.random() ** (2 if spare < span else 1))
        voice = voice._replace(fade=voice.fade + self.random.gauss(0, 4))
        if backwards:
            voice = voice._replace(tempo=-voice.tempo, pitch=-voice.pitch)
        return self.play(source + span * backwards, at, frames, voice)

    def mark(self, label: str, start: int, end: int, level: float) -> None:
        """Note that `label` sounds at `level` dB from frame `start` to `end`."""
        self.power[CLASSES.index(label), max(start, 0) : max(end, 0)] += 10 ** (level / 10)

    def frame_targets(self, noise: float) -> np.ndarray:
        """Label the (frames,) with indices into CLASSES, given the `noise` level in dB.

        Laughter wins over speech, speech over other sounds, and those over the background.
        """
        targets = np.full(self.power.shape[1], CLASSES.index(SILENCE))
        for index in map(CLASSES.index, (OTHER, SPEECH, LAUGHTER)):
            targets[self.power[index] > 0] = index
        laughter = self.power[CLASSES.index(LAUGHTER)]
        rest = self.power.sum(axis=0) - laughter + 2 * 10 ** (noise / 10)
        targets[(laughter > 0) & (laughter * 10 ** (MASKED_DB / 10) < rest)] = UNLABELLED
        targets[self.length :] = UNLABELLED
        return targets
