"""Meetings whose recorders drift or were paused. Their audio is really aligned."""

from functools import cache
from pathlib import Path

import numpy as np
import opentimelineio as otio
import pytest
from scipy.signal import correlate, resample_poly

from tests.cli.test_highlights import NEAR, column, label
from tests.io.footage import camera
from tests.io.media import load_wav
from tests.toy import RATE, save

PAUSE = 70, 78  # by the room's clock, as are the laughs
LAUGHS = {"ann": [20, 120], "ben": [73, 120.5]}


@cache
def room(seconds):
    """Ann's and Ben's voices, which are noise in syllables, and take turns of 3 s."""
    rng = np.random.default_rng(0)
    syllables = (10 ** rng.normal(0, 0.3, seconds * 8)).astype("f4").repeat(RATE // 8)
    turn = rng.integers(2, size=seconds // 3).repeat(3 * RATE)
    noise = rng.standard_normal((2, seconds * RATE), "f4")
    return 0.02 * noise * syllables * (turn == np.arange(2)[:, None])


def heard(voices):
    return dict(zip(LAUGHS, voices + 0.1 * voices[::-1], strict=True))


def without_pause(sound):
    return np.delete(sound, slice(*(time * RATE for time in PAUSE)))


def record(paused=""):
    Path("m").mkdir()
    for name, sound in heard(room(150)).items():
        laughs = LAUGHS[name]
        if name == paused:
            sound, laughs = without_pause(sound), [t - 8 * (t > 70) for t in laughs if t != 73]
        save(Path(f"m/{name}.wav"), sound)
        label(f"m/{name}.txt", [(time, time + 1, 0) for time in laughs])


def found_at(reel, voice, near):
    """Return the time, within 10 s of `near`, from which `reel` has this `voice`."""
    part = voice[(near - 10) * RATE : (near + 10) * RATE]
    return near - 10 + correlate(part, reel, "valid", "fft").argmax() / RATE


@pytest.mark.parametrize("paused", LAUGHS)
def test_a_laugh_is_still_shared_after_a_recorder_was_paused(command, paused):
    record(paused)
    rows = command("detect", "m", "--meeting", "--labels", "--describe").rows
    ann, ben = (row for row in rows if float(row["start"]) > 100)
    assert column([ann, ben], "meeting_start") == pytest.approx([120, 120.5], abs=0.04)
    assert ann["meeting_laugh"] == ben["meeting_laugh"]
    assert (ann["shared_with"], ben["begun_by"]) == ("ben", "ann")


@pytest.mark.parametrize("paused", LAUGHS)
def test_a_paused_track_is_mixed_in_step_and_is_silent_meanwhile(command, paused):
    record(paused)
    line = ["highlights", "m", "--meeting", "--labels", "--before", 0, "--after", 11]
    label("m/ann.txt", [(68, 69, 0)])
    label("m/ben.txt", [])
    assert command(*line, "-o", "r.wav").status == command(*line, "-o", "t.otio").status == 0
    reel, sounds = load_wav("r.wav")[0][0], heard(room(150))
    sounds[paused][PAUSE[0] * RATE : PAUSE[1] * RATE] = 0
    true = sum(sounds.values())[68 * RATE : 80 * RATE]
    levels = [sound.reshape(-1, RATE // 2).std(axis=1) for sound in (reel, true)]
    assert np.median(np.abs(levels[0] / levels[1] - 1)) < 0.1
    tracks = otio.adapters.read_from_file("t.otio").audio_tracks()
    for name, track in zip(LAUGHS, tracks, strict=True):
        clips = [(c.range_in_parent(), c.source_range) for c in track.find_clips()]
        lags = [(own.start_time - at.start_time).to_seconds() for at, own in clips]
        assert lags == pytest.approx([68, 60] if name == paused else [68], abs=0.09)
        length = sum(own.duration.to_seconds() for _, own in clips)
        assert length == pytest.approx(4 if name == paused else 12, abs=0.15)


def test_a_drifting_track_is_mixed_without_an_echo(command):
    voices, seconds = room.__wrapped__(900), 900
    Path("m").mkdir()
    for name, sound in heard(voices).items():
        if name == "ben":  # 200 parts per million slow, which comes to 0.18 s
            sound = np.delete(sound, slice(None, None, 5000))
        save(Path(f"m/{name}.wav"), sound)
        label(f"m/{name}.txt", [(seconds - 160, seconds - 159, 0)] * (name == "ann"))
    line = ["highlights", "m", "--meeting", "--labels", "--before", 0, "--after", 8]
    assert command(*line, "-o", "r.wav").status == 0
    reel = load_wav("r.wav")[0][0]
    assert [found_at(reel, voice, 740) for voice in voices] == pytest.approx([740, 740], abs=0.04)


def test_a_camera_that_was_paused_is_cut_and_marked_by_its_own_times(command):
    record()
    sound = resample_poly(without_pause(room(150).sum(axis=0)), 3, 1).astype("f4")
    camera(Path("m/cam.mov"), 2, 142, sound=sound)
    ran = command("highlights", "m", "--meeting", "--labels", *NEAR)
    assert sorted(column(ran.rows, "laugh_start")) == pytest.approx([20, 112], abs=0.04)
    assert "cam.mov: was not recording during 1 laugh" in ran.err
    label("m/cam.txt", [])
    marks = command("detect", "m", "--meeting", "--labels", "--format", "reaper").rows
    assert [(row["Name"], row["Start"][:6]) for row in marks] == [
        ("laughter by ann", "0:20.0"),
        ("laughter by ann, ben", "1:52.0"),
    ]


def test_a_paused_tracks_words_follow_it(command):
    record("ben")
    Path("ben.csv").write_text("word,start,end\nEarly.,19,19.5\nLate.,111,111.5\n")
    line = ["highlights", "m", "--meeting", "--labels", "--transcript", "ben.csv"]
    rows = sorted(command(*line, *NEAR).rows, key=lambda row: float(row["start"]))
    assert [row["line"] for row in rows] == ["Early.", "Late."]
