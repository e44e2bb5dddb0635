"""What one talker does in a turn: speak, laugh, laugh while speaking, or make another sound."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

from laughtorch.timeline import LAUGHTER, OTHER, SPEECH
from laughtorch.training.scenes.bank import HOP, Bank, Sound
from laughtorch.training.scenes.events import SECOND, SceneEvents, Voice

GROUP_FACTOR = {LAUGHTER: 1.0, OTHER: 0.5, SPEECH: 0.3}  # scales the odds of `crowd` and `chain`


@dataclass(frozen=True)
class Mix:
    """How often each thing happens, as a probability."""

    laughter: float = 0.2  # of turns
    other: float = 0.3  # of turns; the rest are speech
    company: float = 0.5  # more than one talker
    crowd: float = 0.35  # others join in a laugh, when there is company
    chain: float = 0.4  # a laugh is followed by another
    inside: float = 0.2  # a laugh comes between words
    pulsed: float = 0.12  # a laugh is built from a vowel of speech
    snicker: float = 0.12  # a laugh is only puffs of air; half as many other sounds are one breath
    speech_laugh: float = 0.25  # the words beside such a laugh are laughed too
    clip: float = 0.2  # a batch is of short scenes of one sound, as in a folder of clips
    show: float = 0.1  # a scene has an audience
    leak: float = 0.15  # other talkers leak into a headset
    as_recorded: float = 0.4  # a scene is a stretch of a recording, if there are long ones
    voice: float = 0.75  # pitch, tempo and formants are changed
    breathy: float = 0.25  # a turn is partly or wholly whispered
    flutter: float = 0.05  # a turn has tremolo, faster and shallower than a laugh's pulses
    wind: float = 0.1  # a turn's breath hits the microphone
    phone: float = 0.4  # a turn has a band limit and dynamics of its own, as if from a phone
    drawl: float = 0.2  # a turn of speech has one long syllable, like a filled pause
    bed: float = 0.3  # music, noise or chatter throughout
    far: float = 0.4  # the microphone is across a room
    channel: float = 1.0  # scales the odds of band limits, codecs, gates and distortion


class Talkers(SceneEvents):
    """A scene in which talkers take turns, with sounds from `bank` and by the odds `mix`.

    Each method adds its sounds from the frame `at`, and returns the frame at which they end.
    """

    def __init__(self, bank: Bank, mix: Mix, index: int, frames: int, random: Random) -> None:
        super().__init__(index, frames, random)
        self.bank, self.mix = bank, mix

    def turn(self, label: str, at: int, voice: Voice) -> int:
        """Add a stretch of one class in one voice, or of speech with a laugh in it."""
        voice = self.vary(voice)
        if label == SPEECH:
            return self.drawl(at, voice) if self.chance(self.mix.drawl) else self.speak(at, voice)
        if self.bank.sounds[SPEECH]:
            if self.chance(self.mix.snicker * GROUP_FACTOR[label]):
                return self.exhale(label, at, voice)
            # Other sounds come between words too, or any interruption would pass for a laugh.
            if self.chance(self.mix.inside * GROUP_FACTOR[label]):
                return self.interrupt(label, at, voice)
            if label == LAUGHTER and self.chance(self.mix.pulsed):
                return self.pulses(self.bank.draw(SPEECH, self.random), at, voice)
        return self.bout(label, at, voice)

    def vary(self, voice: Voice) -> Voice:
        """Vary the level, breath, tremolo, wind and band of `voice` for one turn."""
        random, mix = self.random, self.mix
        breath = min(random.uniform(0.2, 1.5), 1) if self.chance(mix.breathy) else 0.0
        voice = voice._replace(level=voice.level + random.gauss(0, 4) - 5 * breath, breath=breath)
        if self.chance(mix.flutter):
            voice = voice._replace(
                flutter=random.uniform(1, 4), flutter_hertz=random.uniform(10, 16)
            )
        if self.chance(mix.wind) and voice.wet < 0.2:
            wind = random.uniform(-10, 20)
            voice = voice._replace(wind=10 ** (wind / 10), level=voice.level - max(wind, 0) / 2)
        if self.chance(mix.phone):
            cutoff = random.uniform(3500, 10_000)
            voice = voice._replace(compression=random.uniform(-0.3, 0.6), cutoff=cutoff)
        return voice

    def bout(self, label: str, at: int, voice: Voice) -> int:
        """Add one recorded sound, or several in a row."""
        random, bank = self.random, self.bank
        sound, start = bank.draw(label, random), at
        repeat = self.mix.chain * random.choice([0.3, 0.8, 1.8]) * GROUP_FACTOR[label] ** 0.5
        while True:
            longest = random.uniform(0.5, 1.5) if self.chance(0.2) else 5.0
            backwards = label == OTHER and self.chance(0.1)  # a sigh becomes an inhalation
            end = self.place(sound, at, int(longest * SECOND), voice, backwards)
            self.mark(label, start, end, voice.level)
            if end >= self.length or not self.chance(repeat):
                return end
            at = end + random.randint(-4, 16)
            if self.chance(0.25):  # drawing breath is part of a long laugh
                at = self.gasp(at, voice)
            start = min(end, at)
            voice = voice._replace(level=voice.level + random.gauss(-1.5, 3))
            sound = bank.draw_like(label, sound, random)

    def gasp(self, at: int, voice: Voice) -> int:
        random = self.random
        if not self.bank.sounds[OTHER]:
            return at
        voice = voice._replace(level=voice.level - random.uniform(4, 18), breath=0.95)
        return self.place(self.bank.draw(OTHER, random), at, random.randint(12, 30), voice, True)

    def interrupt(self, label: str, at: int, voice: Voice) -> int:
        """Add words, a short sound of the class `label` with no pause around it, and more words."""
        random, said = self.random, self.bank.draw(SPEECH, self.random)
        talking = voice._replace(breath=0.0, level=voice.level + random.uniform(-2, 6))
        laughed = self.mix.speech_laugh * (label == LAUGHTER)
        at = self.words(said, at, random.randint(20, 100), talking)
        if self.chance(laughed):
            at = self.speech_laugh(said, at, talking)
        at += random.randint(-2, 5)
        if label == LAUGHTER and self.chance(2 * self.mix.pulsed):
            at = self.pulses(said, at, voice)
        else:
            start, sound = at, self.bank.draw(label, random)
            at = self.place(sound, at, random.randint(25, 80), voice)
            self.mark(label, start, at, voice.level)
        if self.chance(laughed / 2):
            at = self.speech_laugh(said, at, talking)
        if self.chance(0.7):
            at = self.words(said, at + random.randint(-2, 10), random.randint(20, 100), talking)
        return at

    def words(self, said: Sound, at: int, longest: int, voice: Voice) -> int:
        end = self.place(said, at, longest, voice)
        self.mark(SPEECH, at, end, voice.level)
        return end

    def speech_laugh(self, said: Sound, at: int, voice: Voice) -> int:
        """Add words at a raised pitch, shaken at a laugh's rate, with breath between pulses."""
        random, rise = self.random, self.random.uniform(1.0, 1.3)
        voice = _raised(voice, rise)._replace(
            flutter=random.uniform(5, 11),
            flutter_hertz=random.uniform(4.5, 7),
            breath=random.uniform(0.05, 0.3),
            aspiration=random.uniform(0.5, 1),
            level=voice.level - 4,
        )
        end = self.place(said, at, random.randint(25, 60), voice)
        self.mark(LAUGHTER, at, end, voice.level)
        return end

    def pulses(self, said: Sound, at: int, voice: Voice) -> int:
        """Add a laugh in the voice of `said`: its vowels as a run of falling, aspirated calls."""
        random, start = self.random, at
        period = random.triangular(8.5, 24, 11)  # 2.6 to 7 calls a second
        duty = random.uniform(0.35, 0.8)
        rise, fall = random.uniform(1.0, 1.75), random.uniform(0.93, 1.01)
        decay, glide = random.uniform(-0.3, 2.5), random.uniform(-0.35, 0.1)
        breath, puff = max(voice.breath, random.random() ** 2), random.uniform(-26, -6)
        vowel = self.vowel(said, int(0.7 * period * HOP * voice.pitch * rise))
        for call in range(2 + int(8 * random.random() ** 1.5)):
            if self.chance(0.15):
                vowel = self.vowel(said, vowel.length)
            level = voice.level - min(decay * call, 14) + random.gauss(0, 2.5)
            this = _raised(voice, max(rise * fall**call, 0.9) * self.spread(0.07))
            frames = round(period * (1 + 0.025 * call) * self.spread(0.1))
            voiced = min(max(round(frames * duty * self.spread(0.2)), 3), frames)
            self.play(vowel.start, at, frames, _air(this, level + puff + random.gauss(0, 3)))
            this = this._replace(
                formants=this.formants * self.spread(0.03),
                glide=glide + random.gauss(0, 0.12),
                breath=min(max(breath + random.gauss(0.02 * call, 0.12), 0), 1),
            )
            source = vowel.start + random.randint(0, 2 * HOP)
            at = self.call(source, at + frames - voiced, voiced, this._replace(level=level + 2))
        if self.chance(0.3):
            at = self.gasp(at + random.randint(0, 8), voice)
        self.mark(LAUGHTER, start, at, voice.level - 3)
        return at

    def call(self, source: int, at: int, frames: int, voice: Voice) -> int:
        """Add one pulse of a laugh, whose level is an arch: half a cycle of tremolo."""
        depth, fade = self.random.uniform(3, 14), self.random.uniform(-12, 2)
        voice = voice._replace(flutter=depth, flutter_hertz=SECOND / frames / 2, fade=fade)
        return self.play(source, at, frames, voice._replace(level=voice.level - depth))

    def exhale(self, label: str, at: int, voice: Voice) -> int:
        """Add air alone, often through the nose onto a headset. In puffs, it is laughter."""
        random, start = self.random, at
        source = self.vowel(self.bank.draw(SPEECH, random), 3 * HOP).start + HOP
        level = voice.level - random.uniform(0, 12)
        wind = random.uniform(0, 25) if voice.wet < 0.2 and self.chance(0.7) else -30
        air = _air(voice, level - max(wind, 0) * 0.7)._replace(
            wind=10 ** (wind / 10), formants=random.uniform(0.8, 1.6), flutter=0.0
        )
        period = random.uniform(6.5, 13)  # 5 to 10 puffs a second
        periods = [round(period * self.spread(0.15)) for _ in range(random.randint(3, 7))]
        if label != LAUGHTER:
            at = self.call(source, at, sum(periods) + random.randint(-10, 30), air)
        else:
            steady = air._replace(level=air.level - random.uniform(4, 22), fade=-10)
            self.play(source, at, sum(periods) + 4, steady)
            decay = random.uniform(-0.5, 2.5)
            for number, frames in enumerate(periods):
                puff = air._replace(level=air.level + 4 - decay * number + random.gauss(0, 2))
                self.call(source, at, max(round(frames * random.uniform(0.5, 0.9)), 3), puff)
                at += frames
        self.mark(label, start, at, level)
        return at

    def vowel(self, said: Sound, span: int) -> Sound:
        """Find a loud and steady `span` samples of `said`."""
        span = min(span, said.length)
        starts = [said.start + self.random.randint(0, said.length - span) for _ in range(8)]

        def steady_level(start: int) -> float:
            samples = np.abs(self.bank.samples[start:][:span:4].astype(np.float32))
            return min(part.mean() for part in np.array_split(samples, 3))

        return replace(said, start=max(starts, key=steady_level), length=span)

    def drawl(self, at: int, voice: Voice) -> int:
        """Add a syllable held for up to a second, often low and creaky, and maybe more speech."""
        random, said = self.random, self.bank.draw(SPEECH, self.random)
        pitch = voice.pitch * (random.uniform(0.5, 0.9) if self.chance(0.5) else 1)
        tempo = pitch if pitch < 0.65 and self.chance(0.5) else random.uniform(0.2, 0.55)
        formants = voice.formants * voice.pitch / pitch
        frames = random.randint(20, 65)
        held = voice._replace(tempo=tempo, pitch=pitch, formants=formants, level=voice.level - 4)
        end = self.words(self.vowel(said, int(frames * HOP * tempo)), at, frames, held)
        return self.speak(end + random.randint(0, 20), voice) if self.chance(0.5) else end

    def speak(self, at: int, voice: Voice) -> int:
        """Add a backchannel or a sentence, at times excited, or begun with a stammer."""
        random, said = self.random, self.bank.draw(SPEECH, self.random)
        if self.chance(0.1):  # or a raised voice alone would mark a laugh
            voice = _raised(voice, random.uniform(1.0, 1.5))
        if self.chance(0.06):
            start, opening = at, random.randint(14, 28)
            for _ in range(random.randint(2, 4)):
                again = voice._replace(pitch=voice.pitch * self.spread(0.03))
                at = self.play(said.start, at, opening, again) + random.randint(0, 8)
            self.mark(SPEECH, start, at, voice.level)
        return self.words(said, at, int(0.25 * 28 ** (random.random() ** 0.6) * SECOND), voice)


def _raised(voice: Voice, factor: float) -> Voice:
    """Resample `voice` to `factor` times its pitch, keeping its formants nearly in place."""
    pitch = voice.pitch * factor
    return voice._replace(pitch=pitch, tempo=pitch, formants=voice.formants * factor**-0.85)


def _air(voice: Voice, level: float) -> Voice:
    """Turn `voice` into a whisper of one held moment, at `level` dB."""
    return voice._replace(level=level, breath=1.0, tempo=0.02)
