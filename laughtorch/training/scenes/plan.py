"""Random scene plans: who is there, and who takes a turn when.

Every class gets the same voices and levels, and is repeated and overlapped, so that none of these
predicts the label.
"""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

from laughtorch.hmm.mmi import UNLABELLED
from laughtorch.timeline import LAUGHTER, OTHER, SILENCE, SPEECH
from laughtorch.training.scenes.bank import CLASSES, HOP, PASSAGES, Bank
from laughtorch.training.scenes.events import BANDS, EVENT_FIELDS, SECOND, Voice
from laughtorch.training.scenes.talkers import GROUP_FACTOR, Mix, Talkers

CLIPS_A_SCENE = 4  # a batch of clips has this many times the scenes, each that much shorter


@dataclass
class ScenePlan:
    """A batch of scenes, ready to render."""

    events: np.ndarray  # (events, EVENT_FIELDS) float64
    colours: np.ndarray  # (events, BANDS), dB
    targets: np.ndarray  # (scenes, frames): indices into CLASSES, or UNLABELLED
    lengths: np.ndarray  # (scenes,), frames
    noise: np.ndarray  # (scenes,), dB


def plan_scenes(bank: Bank, mix: Mix, scenes: int, frames: int, seed: int) -> ScenePlan:
    """Draw `scenes` scenes of `frames` frames from `bank`, or as much time in shorter ones.

    `mix` has the odds, and `seed` fixes the draw.
    """
    random = Random(seed)
    if clips := random.random() < mix.clip:
        scenes, frames = scenes * CLIPS_A_SCENE, frames // CLIPS_A_SCENE
    planned = [_Scene(bank, mix, index, frames, random, clips) for index in range(scenes)]
    events = [event for scene in planned for event in scene.events]
    table = np.array(events, np.float64).reshape(-1, len(EVENT_FIELDS) + BANDS)
    return ScenePlan(
        table[:, :-BANDS],
        table[:, -BANDS:].astype(np.float32),
        np.stack([scene.targets for scene in planned]),
        np.array([scene.length for scene in planned]),
        np.array([scene.noise for scene in planned], np.float32),
    )


class _Scene(Talkers):
    def __init__(
        self, bank: Bank, mix: Mix, index: int, frames: int, random: Random, clip: bool
    ) -> None:
        super().__init__(bank, mix, index, frames, random)
        self.far = self.chance(mix.far)
        self.noise = random.triangular(-60, -5, -25) if self.chance(0.9) else -120.0
        self.targets = np.full(frames, UNLABELLED)
        leaked = np.zeros(frames, bool)
        passages = [label for label in PASSAGES if bank.sounds[label]]
        if passages and self.chance(mix.as_recorded):
            self.replay(random.choice(passages))
            return
        if clip:
            self.one_sound()
        elif self.chance(mix.show):
            self.perform()
        else:
            if self.chance(mix.leak):
                leaked = self.leak()
            self.converse()
        if self.chance(mix.bed):
            self.add_background()
        self.targets = self.frame_targets(self.noise)
        self.targets[leaked & (self.targets == CLASSES.index(SILENCE))] = UNLABELLED

    def label(self, speech: float = 1.0) -> str:
        """Draw the class of a turn; `speech` scales the odds of speech."""
        odds = {LAUGHTER: self.mix.laughter, OTHER: self.mix.other}
        odds[SPEECH] = (1 - sum(odds.values())) * speech
        present = [name for name in odds if self.bank.sounds[name]]
        return self.random.choices(present, [odds[name] for name in present])[0]

    def voice(self, level: float) -> Voice:
        random = self.random
        wet = random.uniform(0.2, 1) if self.far else random.random() ** 3 * 0.2
        tilt, ripple = random.gauss(0, 1.2), random.uniform(0, 4)
        colour = tuple(tilt * (band - 4) + random.gauss(0, ripple) for band in range(BANDS))
        if not self.chance(self.mix.voice):
            return Voice(level, wet, colour=colour)
        pitch = self.spread(0.15) * 0.97
        # Where tempo equals pitch the sound is plainly resampled, with no granular artefacts.
        tempo = self.spread(0.22) * 0.95 if self.chance(0.3) else pitch
        return Voice(level, wet, tempo, pitch, self.spread(0.07) * pitch**-0.5, colour=colour)

    def one_sound(self) -> None:
        lead, trail = (min(int(self.random.expovariate(1 / 10)), self.length // 2) for _ in "ab")
        if self.chance(self.mix.show):
            end = self.react(lead, self.voice(0))
        else:
            end = self.turn(self.label(speech=0.3), lead, self.voice(0))
        self.length = min(end + trail, self.length)

    def converse(self) -> None:
        random = self.random
        talkers = random.choice([2, 2, 2, 3, 3, 4]) if self.chance(self.mix.company) else 1
        for talker in range(talkers):
            voice = self.voice(random.uniform(-12, 3) if talker else 0)
            pause = SECOND * (random.uniform(1.5, 8) if talker else self.spread(0.9))
            at = int(random.uniform(-2 * SECOND, pause))
            while at < self.length:
                label = self.label()
                end = self.turn(label, at, voice)
                if talkers > 1 and self.chance(self.mix.crowd * GROUP_FACTOR[label]):
                    self.join_in(label, at, voice.level)
                at = end + int(random.expovariate(1 / (5 if self.chance(0.4) else pause)))

    def join_in(self, label: str, at: int, level: float) -> None:
        size = int(math.exp(self.random.random() ** 2 * math.log(8)))
        for _ in range(size):
            voice = self.voice(level - self.random.uniform(0, 6) - 5 * math.log10(size))
            self.turn(label, at + int(self.random.expovariate(3 / SECOND)), voice)

    def perform(self) -> None:
        """Add a performer's lines, and an audience that reacts as each ends and into the next."""
        random = self.random
        performer, hall = self.voice(0), self.voice(random.uniform(-16, 4))
        performer = performer._replace(wet=performer.wet * random.random())
        at = random.randint(-5 * SECOND, 0)
        while at < self.length:
            for _ in range(random.randint(1, 2) * bool(self.bank.sounds[SPEECH])):
                at = self.turn(SPEECH, at + random.randint(0, 25), performer)
            end = self.react(at + random.randint(-10, 25), hall)
            at += int((end - at) * random.uniform(0.3, 1.2)) + 1

    def react(self, at: int, voice: Voice) -> int:
        """Add a crowd that laughs, or else claps, cheers or murmurs."""
        random = self.random
        label = LAUGHTER if self.chance(0.65) or not self.bank.crowds[OTHER] else OTHER
        sound = random.choice(self.bank.crowds[label])
        voice = voice._replace(level=voice.level + random.gauss(0, 3), wet=random.uniform(0.4, 1))
        frames = max(int(sound.length / voice.tempo / HOP), 1)
        end = self.play(sound.start, at, frames, voice)
        self.mark(label, at, end, voice.level)
        return end

    def leak(self) -> np.ndarray:
        """Add far talkers as background, and return the (frames,) in which one of them laughs."""
        random, self.far = self.random, False
        for _ in range(random.randint(1, 3)):
            voice = self.voice(random.uniform(-34, -20))._replace(wet=random.uniform(0.3, 1))
            at = random.randint(-SECOND, SECOND)
            while at < self.length:
                at = self.turn(self.label(), at, voice) + random.randint(1, SECOND)
        laughing, total = self.power[CLASSES.index(LAUGHTER)] > 0, self.power.sum(axis=0)
        self.power[:] = 0
        self.power[CLASSES.index(SILENCE)] = total
        self.noise = min(self.noise, random.uniform(-55, -30))
        return laughing

    def add_background(self) -> None:
        chatter = bool(self.bank.sounds[SPEECH]) and self.chance(0.3)
        if not chatter and not self.bank.beds:
            return
        level, layers = self.random.uniform(-28, -2), self.random.randint(2, 4) if chatter else 1
        for _ in range(layers):
            voice, at = self.voice(level - 10 * math.log10(layers)), 0
            while at < self.length:
                sounds = self.bank.sounds[SPEECH] if chatter else self.bank.beds
                at = self.place(self.random.choice(sounds), at, self.length, voice)
        self.mark(SILENCE, 0, self.length, level)

    def replay(self, label: str) -> None:
        passage = self.bank.draw(label, self.random)
        assert passage.targets is not None
        self.length = min(len(passage.targets), self.length)
        first = self.random.randint(0, len(passage.targets) - self.length)
        self.targets[: self.length] = passage.targets[first : first + self.length]
        self.play(passage.start + first * HOP, 0, self.length, Voice(0))
        self.noise -= 30  # it has noise of its own
