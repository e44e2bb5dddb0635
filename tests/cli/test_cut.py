from pathlib import Path

import av
import numpy as np
import pytest

from laughtorch.io.media import Media
from tests.io.media import load_wav, noise, remux, save, save_wav
from tests.toy import scene

RATE = 44_100
LAUGHS = [(2, 3), (11, 12.5)]


@pytest.fixture
def cut(command, toy_model):
    sound = scene(15, LAUGHS, rate=RATE)
    save_wav(Path("a b.wav"), [sound, -sound / 2], RATE)
    return lambda *words: command("cut", "--model", toy_model, *words)


def test_clips_keep_the_rate_and_the_channels(cut):
    ran = cut("a b.wav", "--pad", 0.25)
    paths = sorted(Path("a b.laughs").glob("a*"))
    assert (ran.status, ran.out.splitlines()) == (0, [str(path) for path in paths])
    assert "2 laughs" in ran.err
    for path, (start, end) in zip(paths, LAUGHS, strict=True):
        clip, rate = load_wav(path)
        assert (len(clip), rate) == (2, RATE)
        assert clip.shape[1] / rate == pytest.approx(end - start + 0.5, abs=0.05)
        assert float(path.stem[4:13]) == pytest.approx(start - 0.25, abs=0.03)


def test_muting_changes_nothing_but_the_laughs(cut):
    assert cut("a b.wav", "--mute", "--pad", 0.02).status == 0
    before, after = load_wav("a b.wav")[0], load_wav("a b.muted.wav")[0]
    assert np.abs(after).max() < 0.02
    np.testing.assert_array_equal(after[:, 4 * RATE : 10 * RATE], before[:, 4 * RATE : 10 * RATE])
    assert after.shape == before.shape


def test_removing_from_a_video(cut):
    save(Path("talk.mp4"), "aac", scene(15, LAUGHS, rate=48_000), video=15)
    ran = cut("talk.mp4", "--remove", "-o", "new/talk.mp3")
    assert ran.status == 0 and "no longer lines up with the picture" in ran.err
    assert Media("new/talk.mp3").duration == pytest.approx(12.5, abs=0.1)
    assert "0 laughs" in cut("new/talk.mp3").err


@pytest.mark.parametrize(("channels", "seconds"), [(1, 2), (2, 5)])
def test_an_mp3_of_a_low_rate_keeps_its_times(cut, channels, seconds):
    sound = noise(seconds, channels=channels)
    save_wav(Path("n.wav"), sound)
    Path("none.csv").touch()
    assert cut("n.wav", "--mute", "--labels", "none.csv", "-o", "n.mp3").status == 0
    assert (written := Media("n.mp3").read()).shape == sound.shape
    assert np.correlate(written[0, :9000], sound[0, 2000:6000]).argmax() == 2000


def test_labels_take_the_place_of_a_model(cut):
    Path("l.txt").write_text(
        "0\t1\tlaugh\n5\t6\tspeech\n7\t8\tlaugh\n8.1\t9\tlaugh\n10\t10.1\tlaugh\n"
    )
    ran = cut("a b.wav", "--remove", "--labels", "l.txt", "--min-gap", 0.2, "--min-duration", 0.5)
    assert (ran.status, load_wav("a b.cut.wav")[0].shape) == (0, (2, 12 * RATE))
    Path("l.txt").write_text("7000\t8000\tlaugh\n")
    assert "l.txt: a laugh starts at 7000 s" in cut("a b.wav", "--labels", "l.txt").err


def test_nothing_is_replaced_unasked(cut):
    original = Path("a b.wav").read_bytes()
    Path("mine.wav").write_text("mine")
    assert "--overwrite" in cut("a b.wav", "--mute", "-o", "mine.wav").err
    assert "itself" in cut("a b.wav", "--mute", "-o", "a b.wav", "--overwrite").err
    assert "must end in" in cut("a b.wav", "--mute", "-o", "x.avi").err
    assert "need a folder" in cut("a b.wav", "-o", "x.wav").err
    assert (Path("mine.wav").read_text(), Path("a b.wav").read_bytes()) == ("mine", original)
    assert [cut("a b.wav", *more).status for more in ([], [], ["--overwrite"])] == [0, 1, 0]


@pytest.mark.parametrize("mode", ["--clips", "--mute"])
def test_a_file_cut_short_is_reported(cut, mode):
    Path("short.wav").write_bytes(Path("a b.wav").read_bytes()[:2_000_000])
    ran = cut("short.wav", mode)
    assert (ran.status, ran.err.count("ends early")) == (1, 1)


def test_an_output_that_ends_in_a_slash_is_a_folder(cut, command, toy_model):
    assert cut("a b.wav", "--mute", "-o", "new/").status == 0
    assert command("review", "a b.wav", "--model", toy_model, "-o", "pages/").status == 0
    assert Path("new/a b.muted.wav").is_file() and Path("pages/a b.review.html").is_file()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--clips", "-o", "reel.mp4"], "need a folder"),
        (["-o", "new/reel.MKV"], "need a folder"),
        (["-o", "clips.zip"], "need a folder"),
        (["-o", "-"], "stdout"),
        (["--mute", "-o", "-"], "stdout"),
    ],
)
def test_an_output_that_was_not_meant_as_a_folder_is_refused(cut, words, cause):
    ran = cut("a b.wav", *words)
    assert (ran.status, ran.err.count("\n")) == (1, 1) and cause in ran.err
    assert [path.name for path in Path().iterdir()] == ["a b.wav"]
    assert cut("a b.wav", "-o", "reel.mp4/").status == cut("a b.wav", "-o", "x.laughs").status == 0


@pytest.mark.parametrize(("hours", "cause"), [(23, "23.0 hours of gaps"), (49, "limit of 48")])
def test_labels_do_not_lift_the_limits(cut, hours, cause):
    whole = save(Path("whole.mka"), "flac", noise(2), rate=16_000)
    remux(whole, Path("gap.mka"), lambda time: time + 3600 * hours * (time > 1))
    Path("l.txt").write_text("0.2\t0.6\tlaugh\n")
    ran = cut("gap.mka", "--mute", "--labels", "l.txt", "-o", "out/a.wav")
    assert ran.status == 1 and cause in ran.err and not list(Path().glob("out/*"))


def master(path, codec, layout="5.1(side)", **options):
    """Noise in every bit that `codec` has, with a title and an artist."""
    with av.open(path, "w") as container:
        container.metadata.update(title="Épisode 1", artist="Ann")
        stream = container.add_stream(codec, 48_000, layout=layout, options=options)
        if codec == "flac":
            stream.codec_context.format = "s32"
        samples = np.random.default_rng(0).uniform(
            -0.5, 0.5, (1, 48_000 * av.AudioLayout(layout).nb_channels)
        )
        frame = av.AudioFrame.from_ndarray(samples, "dbl", layout)
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    Path("l.txt").write_text("0.7\t0.9\tlaugh\n")


def stored(path):
    """The codec, the layout, the title and artist, and the first half second as it is decoded."""
    with av.open(str(path)) as container:
        stream = container.streams.audio[0]
        tags = container.metadata | stream.metadata
        resampler = av.AudioResampler("dbl")
        frames = [resampler.resample(frame)[0].to_ndarray() for frame in container.decode(stream)]
        codec = stream.codec_context
        coding = codec.name, codec.layout.name, tags.get("title"), tags.get("artist")
        return coding, np.hstack(frames)[0, : 24_000 * codec.channels]


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        *[("wav", f"pcm_{coding}", {}) for coding in ("u8", "s24le", "s32le", "f32le", "f64le")],
        ("wav", "pcm_s16le", {"layout": "quad"}),
        ("flac", "flac", {}),
        ("flac", "flac", {"bits_per_raw_sample": "32", "strict": "-2"}),
    ],
)
@pytest.mark.parametrize("mode", ["--mute", "--remove"])
def test_depth_layout_and_tags_are_kept(cut, suffix, codec, options, mode):
    master(f"in.{suffix}", codec, **options)
    assert cut(f"in.{suffix}", mode, "--labels", "l.txt", "-o", f"out.{suffix}").status == 0
    np.testing.assert_equal(stored(f"out.{suffix}"), stored(f"in.{suffix}"))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.aiff", "pcm_f32be"), ("a.m4a", "aac"), ("a.opus", "opus")]
)
def test_other_formats_keep_what_they_can(cut, name, codec):
    master("in.wav", "pcm_f32le", "5.1")
    assert cut("in.wav", "--mute", "--labels", "l.txt", "-o", name).status == 0
    layout = "5.1(side)" if name == "a.aiff" else "5.1"  # AIFF has one name for both
    assert stored(name)[0] == (codec, layout, "Épisode 1", "Ann")
    clip = cut("in.wav", "--labels", "l.txt").out.strip()
    assert stored(clip)[0] == ("pcm_f32le", "5.1", None, None)


def test_microphones_are_not_coded_as_loudspeakers(cut):
    save_wav(Path("six.wav"), noise(1, channels=6))
    assert "cannot hold 6 channels" in cut("six.wav", "--mute", "-o", "six.m4a").err
