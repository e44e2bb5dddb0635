"""An excerpt holds the samples that decoding the whole file gives at that place."""

import random
from functools import partial

import numpy as np
import pytest

from laughtorch.errors import InputError
from laughtorch.formats.manifest import _excerpt_blocks
from laughtorch.io.audio import reader
from laughtorch.io.audio.resampling import Placer
from laughtorch.io.media import Media
from laughtorch.recording import Recording
from tests.io.media import noise, save, save_wav, tone

RATE = 16_000
CODINGS = {  # each name's codec and rate, and whether it can be sought in
    "a.wav": ("pcm_s16le", RATE, True),
    "b.wav": ("pcm_s24le", 44_100, True),
    "a.flac": ("flac", 22_050, True),
    "a.mp3": ("libmp3lame", 44_100, True),
    "a.m4a": ("alac", 44_100, True),
    "a.opus": ("libopus", RATE, True),
    "a.mka": ("flac", 22_050, False),
}


class Excerpts:
    """Opens excerpts as a manifest's rows are opened."""

    def __init__(self):
        self.readers = {}

    def open(self, path, interval):
        problems = []
        blocks = partial(_excerpt_blocks, self.readers, Media(path), *interval, problems)
        return Recording(path, blocks, problems=problems)


@pytest.fixture(scope="module", params=CODINGS)
def long(request, tmp_path_factory):
    codec, rate, seekable = CODINGS[request.param]
    path = tmp_path_factory.mktemp("long") / request.param
    return str(save(path, codec, noise(20, rate), rate=rate)), seekable


@pytest.fixture
def decoded(monkeypatch):
    """The seconds of each frame that has been decoded."""
    seconds, feed = [], Placer.push

    def counting(self, frame, time):
        seconds.append(frame.samples / frame.sample_rate)
        return feed(self, frame, time)

    monkeypatch.setattr(Placer, "push", counting)
    return seconds


def test_any_excerpts_in_any_order(long, monkeypatch):
    monkeypatch.setattr(reader, "NEAR", 2)
    monkeypatch.setattr(reader, "HELD", 3 * RATE)
    whole, opener, rng = Media(long[0]).read()[0], Excerpts(), random.Random(0)
    for _ in range(12):
        start, length = rng.randrange(19 * RATE), rng.choice([100, RATE, 7 * RATE])
        recording = opener.open(long[0], (start / RATE, (start + length) / RATE))
        np.testing.assert_allclose(recording.read(), whole[start : start + length], atol=1e-3)
        assert not recording.problems
    with pytest.raises(InputError, match="ends before the offset of 25 s"):
        opener.open(long[0], (25, 26)).read()


def test_overlapping_excerpts_in_order_decode_a_file_once(long, decoded):
    opener = Excerpts()
    for start in range(19):
        opener.open(long[0], (start, start + 2)).read()
    assert sum(decoded) < 20.5


def test_a_late_excerpt_is_sought(long, decoded):
    Excerpts().open(long[0], (18, 19)).read()
    assert (sum(decoded) < 5) == long[1]


def test_joined_ogg_files_and_late_sound_keep_their_times(tmp_path):
    parts = [
        save(tmp_path / f"{f}.opus", "libopus", tone(6, hertz=f), rate=RATE) for f in (300, 900)
    ]
    (tmp_path / "joined.opus").write_bytes(b"".join(part.read_bytes() for part in parts))
    late = save(tmp_path / "late.mp4", "alac", noise(4), rate=RATE, delay=5, video=9)
    for path in (str(tmp_path / "joined.opus"), str(late)):
        whole = Media(path).read()[0]
        for start in (3, 7):
            part = Excerpts().open(path, (start, start + 3)).read()
            np.testing.assert_allclose(part, whole[start * RATE :][: 3 * RATE], atol=1e-3)


def test_only_the_excerpts_that_damage_touches_are_told(tmp_path):
    sound = noise(12)
    sound[0, [3 * RATE + 5, 7 * RATE + 5]] = np.nan
    holed = save(tmp_path / "holed.wav", "pcm_f32le", sound, rate=RATE)
    short = save_wav(tmp_path / "short.wav", noise(20))
    short.write_bytes(short.read_bytes()[: 22 * RATE])
    for path, damaged in ((holed, [2, 6]), (short, [10])):
        opener = Excerpts()
        recordings = {at: opener.open(str(path), (at, at + 2)) for at in range(0, 12, 2)}
        assert all(len(recording.read()) for recording in recordings.values())
        assert [at for at, recording in recordings.items() if recording.problems] == damaged
