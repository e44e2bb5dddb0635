from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from laughtorch.errors import InputError
from laughtorch.io import muxing
from laughtorch.io.audio import decoding
from laughtorch.io.media import Media
from laughtorch.io.video import reader
from tests.editing.rendering import check_reel, clip_suffix, write_clips, write_reel
from tests.io import films
from tests.io.films import FRAME, assert_in_step, click_times, clicks, film, seen, steady, varying
from tests.io.media import load_wav, noise, programmes, save, save_wav, tone


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("source", "reel", "times"),
    [
        ("a.mp4", "r.mp4", steady(60)),
        ("a.mkv", "r.mkv", steady(60)),
        ("a.mp4", "r.mkv", varying(60)),
        ("a.mkv", "r.mp4", varying(60)),
    ],
    ids=["mp4", "mkv", "varying mp4", "varying mkv"],
)
def test_fifty_moments_stay_in_step(source, reel, times):
    starts = 1.17 * np.arange(50) + np.random.default_rng(0).uniform(0, 0.3, 50)
    moments = [(start, start + 0.31) for start in starts]  # each 9.3 frames: rounding would add up
    film(source, times, clicks(starts + 0.15, 60), options={"g": "20"})
    if late := -films.origin(source):  # Matroska counts from the start of the encoder's padding
        times, starts, moments = times + late, starts + late, np.add(moments, late).tolist()
    assert write_reel(source, moments, Path(reel), False) == []
    with av.open(reel) as container:
        frame = 1 / float(container.streams.video[0].guessed_rate)
    assert frame == pytest.approx(FRAME, rel=0.002)
    assert_in_step(reel, times, moments, starts + 0.15, frame)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.ts", {"start": 5000.0, "options": {"g": "150"}}),
        ("a.ts", {"codec": "mpeg2video", "sound": "mp2", "options": {"bf": "2"}, "tick": None}),
        ("a.mpg", {"codec": "mpeg2video", "sound": "mp2", "options": {"bf": "2"}, "tick": None}),
        ("a.mp4", {"options": {"g": "45", "x264-params": "open-gop=1:scenecut=0:b-adapt=0"}}),
        ("a.mkv", {"options": {"g": "45", "x264-params": "intra-refresh=1"}}),
        ("a.mkv", {"options": {"g": "9999", "x264-params": "scenecut=0"}, "start": 100.0}),
        ("a.mov", {"codec": "libx265", "sound": "pcm_s16le", "options": {"g": "45"}}),
        ("a.mp4", {"start": -1.5}),  # an edit list hides what is before 0
        ("a.mp4", {"delay": 1.2}),
        ("a.flv", {}),
        ("a.avi", {"codec": "mpeg4", "sound": "pcm_s16le", "options": {"bf": "2"}, "tick": None}),
        ("a.avi", {"sound": "pcm_s16le", "options": {"g": "45"}, "tick": None}),
        ("a.webm", {"codec": "libvpx", "sound": "libopus", "options": {"g": "45"}}),
    ],
    ids=str,
)
def test_every_kind_of_source_stays_in_step(name, how):
    times, clicked = steady(30), np.array([2.1, 4.5, 15.7, 27.3])
    delay = how.get("delay", 0)
    film(name, times, clicks(clicked - delay, 29 - delay), **how)
    # A muxer may move the clock, so the file itself says where its frames and clicks are.
    origin = films.origin(name)
    stamps, numbers = seen(name)
    times = times + stamps[0] - times[numbers[0]] - origin
    clicked = click_times(name) - origin
    moments = [(0.0, 0.4), *((t - 0.4, t + 0.33) for t in clicked)]
    moments[1] = (max(moments[1][0], 0.45), moments[1][1])
    assert write_reel(name, moments, Path("r.mp4"), False) == []
    numbers = assert_in_step("r.mp4", times, moments, clicked)
    assert (np.diff(numbers[2:]) != 1).sum() < len(moments)  # no frame is repeated or dropped


def test_rounded_timestamps_do_not_make_the_picture_judder():
    film("a.mkv", steady(6), clicks([], 6), sound="flac")
    write_reel("a.mkv", [(30.5 * FRAME, 5.0)], Path("r.mp4"), False)
    assert set(np.diff(seen("r.mp4")[1])[1:]) == {1}


def test_one_wild_timestamp_does_not_freeze_the_picture():
    film("a.mkv", steady(4), clicks([], 4), sound="flac")
    with av.open("a.mkv") as old, av.open("b.mkv", "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in (packet for packet in old.demux() if packet.size):
            packet.pts += 2000 * (packet.stream_index == 0 and packet.pts == 1001)
            packet.stream = streams[packet.stream_index]
            new.mux(packet)
    write_reel("b.mkv", [(0.0, 2.0)], Path("r.mp4"), False)
    assert set(seen("r.mp4")[1]) == set(range(60)) - {30}


def test_a_screen_recording_holds_its_frames_and_moves_smoothly():
    times = np.array([*range(0, 100, 4), *(100 + steady(2, 30)), 110])
    film("a.mkv", times, clicks([9.5, 101], 115), sound="flac", rate=Fraction(1, 4))
    moments = [(9.0, 10.0), (99.0, 103.0), (112.0, 113.0)]
    write_reel("a.mkv", moments, Path("r.mp4"), False)
    numbers = assert_in_step("r.mp4", times, moments, [9.5, 101], 1 / 30)
    assert set(numbers) == {2, *range(24, 86)}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_only_the_moments_are_decoded(name, monkeypatch):
    film(name, steady(300, 5), clicks([], 300), sound="mp2", rate=5, options={"g": "10"})
    decoded = []

    def counting(method):
        return lambda *given: (decoded.append(method) or frame for frame in method(*given))

    sound, picture = decoding.TrackReader._frames, reader.FrameReader._decoded
    monkeypatch.setattr(decoding.TrackReader, "_frames", counting(sound))
    monkeypatch.setattr(reader.FrameReader, "_decoded", counting(picture))
    write_reel(name, [(100.0, 101.0), (290.0, 291.0)], Path("r.mp4"), False)
    assert 2 < decoded.count(sound) * 1152 / 48_000 < 15 and 2 < decoded.count(picture) / 5 < 10


def corners(width, height, form="yuv420p", **tags):
    """Dark grey, with a light top left quarter."""
    image = np.full((height, width, 3), 40, "u1")
    image[: height // 2, : width // 2] = 220

    def frame(_):
        made = av.VideoFrame.from_ndarray(image).reformat(format=form)
        for name, value in tags.items():
            setattr(made, name, value)
        return made

    return frame


def reel_of(source, name="r.mp4", end=0.3):
    """The codec and the last frame of a short reel."""
    write_reel(source, [(0.0, end)], Path(name), True)
    with av.open(name) as container:
        codec = container.streams.video[0].codec_context
        return (codec.codec.canonical_name, codec.codec_tag), list(container.decode(video=0))[-1]


def levels(frame):
    return frame.to_ndarray(format="rgb24")[[4, 4, -4, -4], [4, -4, 4, -4], 1].astype(int)


@pytest.mark.parametrize(
    ("turn", "size", "corner"),
    [
        ((90,), (48, 64), 2),
        ((180,), (64, 48), 3),
        ((-90,), (48, 64), 1),
        ((0, True), (64, 48), 1),
        ((90, False, True), (48, 64), 0),
    ],
)
def test_a_reel_is_upright(turn, size, corner):
    def prepare(_, picture):
        picture.set_display_rotation(*turn)

    film("a.mov", steady(1), tone(1), image=corners(64, 48), prepare=prepare)
    _, frame = reel_of("a.mov")
    assert ((frame.width, frame.height), levels(frame).argmax(), frame.rotation) == (
        size,
        corner,
        0,
    )


@pytest.mark.parametrize(
    ("codec", "form", "width", "pixel", "size"),
    [
        ("libx264", "yuv444p", 65, 1, (64, 48)),
        ("libx264", "yuv420p", 48, Fraction(4, 3), (64, 48)),
        ("mjpeg", "yuvj422p", 64, 1, (64, 48)),
        ("png", "rgb24", 65, 1, (64, 48)),
        ("prores", "yuv422p10le", 64, 1, (64, 48)),
    ],
)
def test_a_reel_is_plain_h264_that_looks_the_same(codec, form, width, pixel, size):
    def prepare(_, picture):
        picture.codec_context.sample_aspect_ratio = Fraction(pixel)

    image = corners(width, 48 + width % 2, form)
    film("a.mov", steady(1), tone(1), codec=codec, image=image, prepare=prepare)
    (name, _), frame = reel_of("a.mov")
    assert (name, frame.format.name, (frame.width, frame.height)) == ("h264", "yuv420p", size)
    np.testing.assert_allclose(levels(frame), [220, 40, 40, 40], atol=4)
    content = Path("r.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_hdr_stays_hdr():
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1}

    def prepare(_, picture):
        for key, value in tags.items():
            setattr(picture.codec_context, key, value)

    image = corners(64, 64, "yuv420p10le", **tags)
    film("a.mp4", steady(1), tone(1), codec="libx265", image=image, prepare=prepare)
    coding, frame = reel_of("a.mp4")
    assert (coding, frame.format.name) == (("hevc", "hvc1"), "yuv420p10le")
    assert {key: getattr(frame, key) for key in tags} == tags
    with pytest.raises(InputError, match="HDR"):
        check_reel("a.mp4", Path("r.webm"))


def test_interlacing_is_taken_out():
    def combed(number):  # a bar that moves between one field and the next
        image = np.zeros((48, 128, 3), "u1")
        for field in (0, 1):
            image[field::2, 4 * (2 * number + field) :][:, :16] = 255
        return av.VideoFrame.from_ndarray(image).reformat(format="yuv420p")

    film("a.ts", steady(0.5), tone(1), image=combed, options={"x264-params": "tff=1"})
    rows = reel_of("a.ts")[1].to_ndarray(format="gray")[8:40].astype(int)
    assert rows.max() > 200 and np.abs(np.diff(rows, axis=0)).max() < 100


def test_a_change_of_size_keeps_its_proportions():
    parts = [
        film("a.ts", steady(1), tone(1, 48_000), image=corners(*size), start=start).read_bytes()
        for size, start in (((96, 48), 10.0), ((64, 64), 11.05))
    ]
    Path("a.ts").write_bytes(b"".join(parts))
    row = reel_of("a.ts", end=1.8)[1].to_ndarray(format="rgb24")[10, :, 1]
    np.testing.assert_allclose(row[[10, 36, 60, 86]], [0, 220, 40, 0], atol=5)


def test_sound_that_ends_early_is_followed_by_silence():
    film("a.mp4", steady(20), clicks([1.5], 2))
    moments = [(1.0, 3.0), (18.0, 19.0)]
    assert write_reel("a.mp4", moments, Path("r.mp4"), False) == []
    assert_in_step("r.mp4", steady(20), moments, [1.5])
    assert len(films.heard("r.mp4")[1]) == pytest.approx(3 * 48_000, abs=1024)


def test_a_truncated_file_gives_what_it_has():
    whole = film("a.mkv", steady(20), noise(20, 48_000)[0], sound="flac").read_bytes()
    Path("a.mkv").write_bytes(whole[: len(whole) // 2])
    assert write_reel("a.mkv", [(1.0, 2.0)], Path("r.mp4"), False) == []
    (problem,) = write_reel("a.mkv", [(9.0, 11.0), (15.0, 16.0)], Path("s.mp4"), False)
    assert "a.mkv: ends early" in problem and seen("s.mp4")[1][0] == 270


def test_a_broadcast_whose_clock_restarts_gives_only_sound():
    part = film("a.ts", steady(15), clicks([7], 15), sound="mp2").read_bytes()
    Path("a.ts").write_bytes(2 * part)
    with pytest.raises(InputError, match="its clock restarts"):
        check_reel("a.ts", Path("r.mp4"))
    write_reel("a.ts", [(21.0, 23.0)], Path("r.wav"), False)
    np.testing.assert_allclose(click_times("r.wav"), [1.0], atol=0.1)


def test_a_broadcast_is_followed_through_a_change_of_programme():
    parts = ("mp2", clicks([], 20), 0.0), ("ac3", clicks([15], 20), 20.0)
    write_reel(programmes(Path("a.ts"), *parts), [(34.0, 36.0)], Path("r.wav"), False)
    np.testing.assert_allclose(click_times("r.wav"), [1.0], atol=0.05)


def test_a_reel_of_sound_is_its_samples_without_clicks():
    sound = np.stack([tone(40, 8000, 53), tone(40, 8000, 41)])
    save_wav(Path("a.wav"), sound, 8000)
    write_reel("a.wav", [(1.004, 2.0), (30.005, 31.0), (39.5, 45.0)], Path("r.wav"), False)
    reel, rate = load_wav("r.wav")
    assert (reel.shape, rate) == ((2, 7968 + 7960 + 4000), 8000)
    np.testing.assert_allclose(reel[:, 8068:15_800], sound[:, 240_140:247_872], atol=1e-4)
    assert np.abs(np.diff(reel)).max() < 0.05


@pytest.mark.parametrize("name", ["r.mp4", "r.webm", "r.mkv", "r.MP3"])
def test_any_name_takes_a_recording_without_a_picture(name):
    write_reel(save_wav(Path("a.wav"), tone(3)), [(0.5, 1.0), (2.0, 2.5)], Path(name), False)
    assert next(Media(name).blocks()).shape[1] == pytest.approx(16_000, abs=2100)
    assert (clip_suffix(Media("a.wav")), clip_suffix(Media(name))) == (".wav", ".wav")


@pytest.mark.parametrize("gains", [(0, 0, 0, 1), (1, 1, 1, 1), (1, -1, 1, -1), (1, 0.1, 0.1, 0.1)])
def test_too_many_channels_for_a_format_are_mixed_at_their_level(gains):
    four = np.outer(gains, tone(1))
    write_reel(save_wav(Path("four.wav"), four), [(0.0, 1.0)], Path("r.mp3"), False)
    (mixed,) = next(Media("r.mp3").blocks())
    assert mixed[2000:14000].std() == pytest.approx(tone(1).std(), rel=0.1)


def test_a_video_is_known_by_its_content_whatever_its_extension():
    assert (
        clip_suffix(Media(save(Path("a.mkv"), "flac", tone(1), video=1).rename("a.divx"))) == ".mp4"
    )


def test_what_cannot_be_written_is_refused():
    save_wav(Path("six.wav"), noise(1, channels=6))
    for name, cause in [("r.gif", r"one of \.mp4, .*\.wav"), ("r.mp4", "cannot hold 6 channels")]:
        with pytest.raises(InputError, match=cause):
            check_reel("six.wav", Path(name))
    with pytest.raises(InputError, match="itself one of the inputs"):
        write_reel("six.wav", [(0.0, 0.5)], Path("six.wav"), True)


def test_clips_may_overlap_and_come_in_any_order():
    film("a.mp4", steady(20), clicks([3, 15], 20), options={"g": "30"})
    clips = {Path("c/1.mp4"): (14, 16), Path("c/2.mp4"): (2, 4), Path("c/3.mp4"): (2.5, 3.5)}
    assert write_clips("a.mp4", clips, False) == []
    assert write_clips("a.mp4", {Path("c/4.wav"): (14.5, 16)}, False) == []
    assert write_clips("a.mp4", {Path("c/5.webm"): (2.5, 3.5)}, False) == []
    clips[Path("c/5.webm")] = 2.5, 3.5
    for path, moment in clips.items():
        assert_in_step(path, steady(20), [moment], [3, 15])
    np.testing.assert_allclose(click_times("c/4.wav"), [0.5], atol=0.001)
    assert clip_suffix(Media("a.mp4")) == ".mp4"


def test_a_picture_that_drops_many_frames_keeps_its_stated_rate():
    times = np.cumsum([0, *[1] * 320, *np.tile([1, 2, 2], 60)]) / 25
    film("a.mp4", times, clicks([], 25), rate=25)
    write_reel("a.mp4", [(15.0, 19.0)], Path("r.mp4"), False)
    assert len(seen("r.mp4")[0]) == 100


def test_an_interrupt_leaves_the_earlier_file(monkeypatch):
    def interrupted(*given):
        yield from list(coded(*given))[:20]
        raise KeyboardInterrupt

    coded = muxing.sound_frames
    monkeypatch.setattr(muxing, "sound_frames", interrupted)
    film("a.mp4", steady(3), clicks([], 3))
    Path("r.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_reel("a.mp4", [(0.0, 3.0)], Path("r.mp4"), True)
    assert sorted(path.name for path in Path().iterdir()) == ["a.mp4", "r.mp4"]
    assert Path("r.mp4").read_text() == "earlier"
