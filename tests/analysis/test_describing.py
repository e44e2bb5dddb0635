"""Descriptions of sounds that were made to measure, and hand-worked meetings."""

import math
import tracemalloc

import numpy as np
import pytest

from laughtorch.analysis.acoustics import measure_laughs
from laughtorch.analysis.company import Turns, as_meeting, shared_laughs
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import Segment

RATE = 16_000


def voice(seconds, f0, decibels):
    """A steady voice with this RMS level."""
    time = np.arange(round(seconds * RATE)) / RATE
    sound = sum(np.sin(2 * np.pi * k * f0 * time) / k for k in range(1, 6))
    return sound / sound.std() * 10 ** (decibels / 20)


def pulsed(sound, rate):
    """`sound`, switched on for half of each of `rate` periods a second."""
    return sound * (np.arange(len(sound)) * rate / RATE % 1 < 0.5)


def track(seconds, *sounds):
    """Faint noise with each (start, sound) added."""
    audio = np.random.default_rng(0).normal(0, 1e-4, seconds * RATE)
    for start, sound in sounds:
        audio[round(start * RATE) :][: len(sound)] += sound
    return audio.astype(np.float32)


def measure(audio, *segments, channels=1):
    audio = np.atleast_2d(audio)
    recording = Recording("a", lambda: [audio], audio.shape[1] / RATE)
    labels = [Segment(*s, "laughter") if isinstance(s, tuple) else s for s in segments]
    return measure_laughs(Detection(recording, labels, channels))


@pytest.mark.parametrize(("f0", "rate", "gain"), [(140, 4, 1), (320, 5, 0.01), (750, 7, 3)])
def test_a_laugh_made_to_measure(f0, rate, gain):
    laugh = pulsed(voice(2, f0, -20), rate)
    audio = gain * track(20, (2, voice(3, 120, -32)), (8, laugh), (14, voice(3, 120, -32)))
    (found,) = measure(audio, (8, 10))
    assert (found.pulses, found.pulse_rate) == (2 * rate, pytest.approx(rate, rel=0.06))
    assert found.f0_hz == pytest.approx(f0, rel=0.02)
    assert found.voiced == pytest.approx(0.55, abs=0.1)
    assert found.level_db == pytest.approx(11, abs=1)  # 12, but frames straddle the pulses


def test_a_breathy_laugh_has_pulses_and_no_pitch():
    breath = pulsed(np.random.default_rng(1).normal(0, 0.05, RATE), 5)
    (found,) = measure(track(3, (1, breath)), (1, 2))
    assert (found.voiced, found.pulses) == (0, 5)
    assert math.isnan(found.f0_hz) and math.isnan(found.level_db)  # nobody speaks


def test_level_is_over_the_nearest_speech_of_the_wearer():
    loud, quiet, leak = voice(8, 120, -20), voice(8, 120, -35), voice(8, 200, -52)
    laugh = voice(1, 300, -26)
    audio = track(70, (0, loud), (9, laugh), (30, quiet), (39, laugh), (50, leak), (59, laugh))
    levels = [found.level_db for found in measure(audio, (9, 10), (39, 40), (59, 60))]
    assert levels == pytest.approx([-6, 9, 9], abs=0.3)
    music = Segment(30, 38, "other")
    assert measure(audio, (9, 10), music, (39, 40), (59, 60))[1].level_db == pytest.approx(
        -6, abs=0.3
    )


def test_the_channel_is_the_laughs_own_or_the_loudest():
    audio = np.stack([track(3, (1, voice(1, 200, -40))), track(3, (1, voice(1, 400, -20)))])
    assert measure(audio, (1, 2))[0].f0_hz == pytest.approx(400, abs=1)
    own = [Segment(1.2, 2, "laughter"), Segment(1, 2, "laughter", channel=1)]
    assert [round(found.f0_hz) for found in measure(audio, *own, channels=2)] == [200, 400]


def test_what_is_too_short_silent_or_past_the_end_is_unknown():
    tiny, silent, late = measure(np.zeros(3 * RATE, np.float32), (0, 0.01), (1, 2), (4, 5))
    assert all(map(math.isnan, [*tiny, *late, silent.level_db])) and silent.pulses == 0


def test_memory_does_not_grow_with_the_recording():
    block = track(20, (0, pulsed(voice(20, 200, -20), 4)))[None]
    recording = Recording("a", lambda: (block.copy() for _ in range(180)), 3600.0)
    laughs = [Segment(10, 50, "laughter"), Segment(3500, 3501, "laughter")]
    tracemalloc.start()
    found = measure_laughs(Detection(recording, laughs))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [laugh.pulses for laugh in found] == [160, 4] and peak < 30e6  # of 230 MB


def test_shared_laughs_are_chains_of_overlaps():
    laughs = {"a": [(1, 3), (9, 10), (20, 21)], "b": [(2, 5), (10, 11), (20, 22)], "c": [(4, 6)]}
    found = [
        Detection(Recording(name), [Segment(*laugh, "laughter") for laugh in own])
        for name, own in laughs.items()
    ]
    shared = shared_laughs(as_meeting(found, list(laughs)))
    assert [[tuple(row.values()) for row in own] for own in shared] == [
        [(["b", "c"], "a"), ([], None), (["b"], None)],
        [(["a", "c"], "a"), ([], None), (["a"], None)],
        [(["a", "b"], "a")],
    ]


def test_whose_turn():
    spoken = [(1, 3, "a"), (3.2, 6, "a"), (4, 4.6, "b"), (7, 8, "b")]
    turns = Turns(Segment(*turn) for turn in spoken)
    times = (0.5, 3.1, 4.5, 6, 7.02, 7.5, 10.5, 11.5)
    assert [" ".join(turns.at(time)).strip() for time in times] == [
        *("", "a during", "a during", "a after", "a after", "b during", "b after", "")
    ]
