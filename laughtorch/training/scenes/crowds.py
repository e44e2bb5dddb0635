"""Audiences, summed once from single voices, since a scene cannot afford hundreds of its own."""

from collections.abc import Callable

import numpy as np

from laughtorch.timeline import to_samples

FEWEST, MOST = 8, 200  # people
SHORTEST, LONGEST = 1.2, 15.0  # seconds


def crowd(
    voice: Callable[[], np.ndarray] | None, applause: bool, random: np.random.Generator
) -> np.ndarray:
    """Synthesise the (samples,) of an audience that swells quickly and dies away slowly.

    Each person makes sounds that `voice` draws, if it is given. With `applause` they clap.
    """
    length = to_samples(SHORTEST * (LONGEST / SHORTEST) ** random.random() ** 1.7)
    people = round(FEWEST * (MOST / FEWEST) ** random.random())
    total = _voices(voice, people, length, random) if voice else np.zeros(length)
    if applause:
        claps = _applause(people, length, random)
        later = np.linspace(random.uniform(-0.5, 1), 1, length).clip(min=0) if voice else 1
        total += claps * later * (total.std() * random.uniform(0.2, 1.2) if voice else 1)
    time = np.linspace(0, 1, length)
    return total * 10 ** (-random.uniform(4, 18) * time**2 / 20) * np.minimum((1 - time) * 12, 1)


def _voices(
    voice: Callable[[], np.ndarray], people: int, length: int, random: np.random.Generator
) -> np.ndarray:
    total, reaction = np.zeros(length, np.float32), to_samples(random.uniform(0.08, 0.4))
    for person in range(people):
        at = int(random.gamma(2, reaction / 2)) if person else 0
        end = length * random.uniform(0.4, 1.3) if person else length
        # People sit at different distances, and laugh higher in a crowd than they do alone.
        gain, speed = random.lognormal(0, 0.6), random.lognormal(0.05, 0.12)
        while at < min(end, length):
            sound = voice()
            count = min(int((len(sound) - 1) / speed), length - at)
            total[at : at + count] += gain * sound[(np.arange(count) * speed).astype(np.int32)]
            at += count + int(random.exponential(to_samples(0.15))) + 1
    return total


def _applause(people: int, length: int, random: np.random.Generator) -> np.ndarray:
    """Synthesise claps at unit power: four clicks a second a person, through resonant hands."""
    time, spectrum = np.arange(400), np.zeros(length // 2 + 1, complex)
    for _ in range(6):
        clicks, count = np.zeros(length), 1 + people * length // to_samples(1.5)
        clicks[random.integers(length, size=count)] = random.lognormal(0, 0.7, count)
        ring = np.sin(time * random.uniform(0.25, 1.0)) + random.normal(size=len(time))
        hands = ring * np.exp(-time / random.uniform(20, 90))
        spectrum += np.fft.rfft(clicks) * np.fft.rfft(hands, length)
    claps = np.fft.irfft(spectrum, length)
    return claps / claps.std()
