import math

import numpy as np
import pytest

from laughtorch.editing import EditList, Shot
from laughtorch.editing.sound import edited_sound, kept
from laughtorch.io.media import Media
from laughtorch.io.muxing import AUDIO_ENCODINGS, write_audio
from laughtorch.io.probing import Track
from tests.io.media import noise, tone

RATE = 8_000
HUM = np.stack([tone(4, RATE, 53), 0.3 + tone(4, RATE, 41) / 2])
STEEPEST = 0.05  # the hum itself moves by 0.02 a sample, and a bare cut by up to 1


def sound(audio, count, *edit):
    """The sound of an edit of `audio`, which is read in so many blocks."""

    def read(start, end):
        return np.array_split(audio[:, start:end], count, axis=1)

    blocks = edited_sound(EditList(None, *edit), read, RATE, pad=False)
    return np.hstack([audio[:, :0], *blocks])


def left(laughs, duration):
    return [Shot(a, b if b < duration else math.inf) for a, b in kept(laughs, duration)]


@pytest.mark.parametrize(
    "laughs",
    [[], [(1.0, 1.51)], [(0.0, 0.507), (1.0, 1.3), (1.3, 2.013), (3.204, 4.0)], [(0.0, 4.0)]],
)
def test_edits_have_no_clicks_and_do_not_depend_on_blocks(laughs):
    original, laughing = HUM.copy(), np.zeros(4 * RATE, bool)
    for start, end in laughs:
        laughing[round(start * RATE) : round(end * RATE)] = True
    results = []
    for count in (1, 997):
        edits = [(None, True, laughs), (left(laughs, 4.0), True)]
        edits += [([Shot(*laugh)],) for laugh in laughs]
        results.append([sound(HUM, count, *edit) for edit in edits])
    for whole, in_blocks in zip(*results, strict=True):
        np.testing.assert_array_equal(whole, in_blocks)
        assert np.abs(np.diff(whole)).max(initial=0) < STEEPEST
    silenced, shortened, *clips = results[0]
    far = np.convolve(laughing, np.ones(161), "same") == 0
    assert not silenced[:, laughing].any()
    np.testing.assert_array_equal(silenced[:, far], HUM[:, far])
    np.testing.assert_array_equal(shortened[:, far[~laughing]], HUM[:, far])
    assert [clip.shape[1] for clip in clips] == [round((b - a) * RATE) for a, b in laughs]
    assert not any(clip[:, [0, -1]].any() for clip in clips)
    np.testing.assert_array_equal(HUM, original)


def test_a_join_does_not_dip():
    steady = np.ones((1, RATE), "f4")
    np.testing.assert_allclose(sound(steady, 1, left([(0.3, 0.6)], 1), True), 1, 1e-6)


@pytest.mark.parametrize("suffix", AUDIO_ENCODINGS)
@pytest.mark.parametrize(("rate", "channels"), [(8_000, 1), (44_100, 2), (96_000, 2)])
def test_every_coding_can_be_written(tmp_path, suffix, rate, channels):
    path = tmp_path / f"a{suffix}"
    write_audio(path, np.array_split(np.stack([tone(0.5, rate)] * channels), 3, axis=1), rate)
    (audio,) = Media(path).blocks()
    assert len(audio) == channels
    assert np.abs(np.fft.rfft(audio[0, 2000:6000]))[110] == pytest.approx(1000, rel=0.1)  # 440 Hz


@pytest.mark.parametrize(
    ("suffix", "depth", "channels"),
    [(".wav", 16, 9), (".wav", 24, 2), (".wav", 32, 1), (".flac", 24, 6), (".aiff", 16, 2)],
)
def test_lossless_codings_lose_nothing(tmp_path, suffix, depth, channels):
    audio = np.round(noise(0.2, 48_000, channels) * 2 ** (depth - 1)) / 2 ** (depth - 1)
    write_audio(path := tmp_path / f"a{suffix}", [audio], 48_000, depth)
    assert Media(path).header().sound.depth == depth
    np.testing.assert_array_equal(next(Media(path).blocks(rate=48_000)), audio)


def test_a_failure_midway_leaves_the_earlier_file(tmp_path):
    def blocks():
        yield noise(1)
        raise KeyboardInterrupt

    (path := tmp_path / "a.wav").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_audio(path, blocks(), 16_000)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    assert AUDIO_ENCODINGS[".mp3"].sound_codec(Track(6, 16_000)) is None
