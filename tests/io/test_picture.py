"""A video's rate, start and timecode."""

from fractions import Fraction
from itertools import count, islice

import numpy as np
import pytest
from opentimelineio import opentime

from laughtorch.io.media import Media
from laughtorch.io.video.timecode import Timebase
from tests.io.footage import FILM, NTSC, NTSC_60, camera, halve_timecode


@pytest.mark.parametrize(
    ("rate", "drop", "frame", "timecode"),
    [
        (FILM, False, 86_400, "01:00:00:00"),
        (25, False, 90_024, "01:00:00:24"),
        (NTSC, False, 107_892, "00:59:56:12"),
        (NTSC, True, 1_799, "00:00:59;29"),
        (NTSC, True, 1_800, "00:01:00;02"),
        (NTSC, True, 17_982, "00:10:00;00"),
        (NTSC, True, 107_892, "01:00:00;00"),
        (NTSC_60, True, 3_600, "00:01:00;04"),
        (NTSC_60, True, 215_784, "01:00:00;00"),
        (120, False, 432_119, "01:00:00:119"),
    ],
)
def test_timecodes_worked_by_hand(rate, drop, frame, timecode):
    timebase = Timebase(Fraction(rate), drop)
    assert (timebase.timecode(frame), timebase.frame(timecode)) == (timecode, frame)


def test_drop_frame_skips_just_two_labels_in_nine_minutes_of_ten():
    labels = (
        f"00:{minute:02}:{second:02};{frame:02}"
        for minute in count()
        for second in range(60)
        for frame in range(30)
        if second or frame >= 2 or minute % 10 == 0
    )
    timebase = Timebase(NTSC, True)
    for frame, label in enumerate(islice(labels, 22_000)):
        assert timebase.timecode(frame) == label and timebase.frame(label) == frame


@pytest.mark.parametrize(("rate", "drop"), [(FILM, False), (NTSC, True), (NTSC_60, True)])
def test_opentimelineio_agrees_through_the_day_and_past_midnight(rate, drop):
    for frame in np.random.default_rng(0).integers(0, int(25 * 3600 * rate), 500).tolist():
        theirs = opentime.to_timecode(opentime.RationalTime(frame, float(rate)), float(rate), drop)
        assert Timebase(rate, drop).timecode(frame) == theirs


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".ts"])
@pytest.mark.parametrize("rate", [Fraction(25, 2), 15, FILM, 25, NTSC, 30, 50, NTSC_60, 60, 120])
def test_a_constant_rate_is_exact(tmp_path, suffix, rate):
    assert Media(camera(tmp_path / f"a{suffix}", rate)).picture.rate == rate


@pytest.mark.parametrize("suffix", [".mov", ".mkv"])
def test_a_rate_that_varies_is_the_one_that_was_set(tmp_path, suffix):
    wavering = np.arange(120) / 30 + np.random.default_rng(0).uniform(0, 0.003, 120)
    in_the_dark = [t for n, t in enumerate(wavering.tolist()) if n < 60 or n % 3 == 0]
    assert Media(camera(tmp_path / f"a{suffix}", 30, times=in_the_dark)).picture.rate == 30


@pytest.mark.parametrize("suffix", [".mov", ".mp4", ".mkv", ".mxf"])
@pytest.mark.parametrize(("rate", "timecode"), [(25, "10:00:00:20"), (NTSC, "01:01:00;02")])
def test_the_start_timecode_of_each_container(tmp_path, suffix, rate, timecode):
    assert Media(camera(tmp_path / f"a{suffix}", rate, 1, timecode)).picture.timecode == timecode


@pytest.mark.parametrize(("rate", "timecode"), [(50, "10:00:00:40"), (NTSC_60, "10:01:00;44")])
def test_a_timecode_at_half_the_rate_is_given_at_the_pictures(tmp_path, rate, timecode):
    path = halve_timecode(camera(tmp_path / "a.mov", rate, 1, timecode))
    assert Media(path).picture.timecode == timecode


@pytest.mark.parametrize(
    ("tag", "timecode"),
    [("noon", ""), ("01:75:00:00", ""), ("1:00:00;05", "01:00:00:05")],  # 25 has no drop-frame
)
def test_odd_timecode_tags(tmp_path, tag, timecode):
    assert Media(camera(tmp_path / "a.mkv", 25, 1, tag)).picture.timecode == timecode


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".ts"])
@pytest.mark.parametrize("late", [0, 1, 9])
def test_a_picture_that_starts_after_the_sound(tmp_path, suffix, late):
    times = [late + n / 25 for n in range(25)]
    picture = Media(camera(tmp_path / f"a{suffix}", 25, late + 1, times=times)).picture
    assert picture.start == pytest.approx(late, abs=0.015)  # MPEG audio has a lead-in of 10 ms
    assert (picture.width, picture.height, picture.rate) == (32, 16, 25)
