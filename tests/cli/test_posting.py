"""Captions, aspect and loudness, and the reels of meetings and of several episodes."""

import shutil
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import opentimelineio as otio
import pysubs2
import pytest
from scipy.signal import lfilter, resample_poly

import laughtorch
from laughtorch.formats.subtitles import Cue
from laughtorch.inference import alignment, transcription
from laughtorch.io.media import Media
from laughtorch.io.video import pacing
from laughtorch.transcripts import Transcript
from tests.cli.conftest import tree
from tests.cli.test_highlights import EXAMPLES, NEAR, column, highlights, label  # noqa: F401
from tests.io.films import FRAME, click_times, clicks, film, steady
from tests.io.footage import camera
from tests.io.media import load_wav
from tests.toy import save, scene


@pytest.fixture(autouse=True)
def small_pictures(monkeypatch):
    monkeypatch.setattr(pacing, "SHORTER_SIDE", (180, 180))


def painted(image):
    return lambda number: av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv420p")


def pictures(path, kind="gray"):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format=kind) for frame in container.decode(video=0)])


def say(*words):
    rows = "".join(f"{start},{end},{text}\n" for start, end, text in words)
    Path("w.csv").write_text(f"start,end,word\n{rows}", encoding="utf-8")


def test_captions_stay_with_their_words_through_fifty_moments(command):
    said = 0.5 + 3.013 * np.arange(50)  # a click marks each word
    black, sound = painted(np.zeros((96, 128, 3), "u1")), clicks(said, 151)
    film("a.mov", steady(151), sound, image=black, sound="pcm_s16le")
    label("a.txt", [(time + 0.3, time + 0.41, 0) for time in said])
    say(*((time, time + 0.2, "Word.") for time in said))
    choice = {"all": True, "before": 0.5, "after": 0, "captions": True}
    best = laughtorch.highlights("a.mov", "r.mov", labels=True, transcript="w.csv", **choice)
    best.save("r.srt")
    lit = pictures("r.mov").max(axis=(1, 2)) > 100
    shown, heard = np.flatnonzero(np.diff(lit * 1, prepend=0) > 0) * FRAME, click_times("r.mov")
    assert len(heard) == 50
    np.testing.assert_allclose(shown, heard, atol=FRAME + 0.006)
    np.testing.assert_allclose([c.start / 1000 for c in pysubs2.load("r.srt")], heard, atol=0.002)


def test_captions_stay_text_and_clear_of_the_buttons_and_are_never_boxes(highlights):  # noqa: F811
    texts = ["x.", "{x}.", r"x\Nx.", "\u05d5 \u05dd\u05dd\u05dd.", "w" * 60 + "."]
    say(*((9 + n / 5, 9.2 + n / 5, text) for n, text in enumerate(texts)))
    line = ["--top", 1, "--before", 3, "--transcript", "w.csv", "--captions", "--aspect", "9:16"]
    assert highlights(*line, "-o", "r.mp4").status == highlights(*line, "-o", "r.vtt").status == 0
    cues = pysubs2.load("r.vtt")
    assert [cue.text for cue in cues] == texts
    frames = pictures("r.mp4")[[(cue.start + 100) * 30 // 1000 for cue in cues]] > 110
    plain, braced, slashed, hebrew, long = (np.flatnonzero(ink.any(axis=0)) for ink in frames)
    rows = np.flatnonzero(frames.any(axis=(0, 2)))
    assert frames.shape[1:] == (320, 180) and 0.69 * 320 < rows[0] < rows[-1] < 0.75 * 320
    assert np.ptp(braced) > np.ptp(plain) + 12 and np.ptp(slashed) > np.ptp(plain) + 18
    assert hebrew[np.diff(hebrew).argmax()] > 95  # the space follows the first word, on the right
    assert 0.12 * 180 < long[0] < long[-1] < 0.88 * 180
    say((9, 10, "a\U0010ff00"))
    ran = highlights(*line, "-o", "boxes/")
    assert ran.status == 1 and "no installed font" in ran.err and not tree("boxes")


def test_a_sentence_after_a_laugh_starts_whole_and_no_caption_only_flashes(highlights):  # noqa: F811
    say((7, 7.1, '"So,"'), (7.1, 7.4, "I"), (7.4, 7.8, '"said,"'), (7.8, 7.85, "no."))
    highlights("--top", 1, "--before", 3, "--transcript", "w.csv", "-o", "r.srt")
    cues = [(cue.text, cue.duration) for cue in pysubs2.load("r.srt")]
    assert cues == [("So, I said,", 800), ("no.", 500)]


def test_an_aspect_keeps_the_whole_picture_over_a_blurred_copy(highlights):  # noqa: F811
    image = np.zeros((90, 160, 3), "u1")
    image[:, :8, 0] = image[:, -8:, 1] = image[:, 80:-8, 2] = 255
    film("a.mp4", steady(12), scene(20, rate=48_000), image=painted(image))
    assert highlights("--top", 1, "--aspect", "9:16", "-o", "r.mp4", source="a.mp4").status == 0
    frame = pictures("r.mp4", "rgb24")[-1].astype(int)
    assert frame.shape == (320, 180, 3)
    np.testing.assert_allclose(frame[160, [3, 176]], [(255, 0, 0), (0, 255, 0)], atol=20)
    sharp, soft = (np.diff(frame[row, 20:160, 2]) for row in (160, 20))
    assert sharp.max() > 150 and soft.max() < 30 and soft.sum() > 230


def test_an_upright_reel_has_the_same_bytes_each_time(highlights):  # noqa: F811
    noise = np.random.default_rng(0).integers(0, 255, (45, 500, 3), "u1").repeat(2, 0).repeat(2, 1)
    film(
        "a.mp4",
        steady(5),
        scene(5, rate=48_000),
        image=lambda n: painted(noise[:, 2 * n :][:, :160].copy())(n),
    )
    label("a.txt", [(1, 4, 0)])
    best = laughtorch.highlights("a.mp4", before=0, labels=True, aspect="9:16")
    assert len({best.save(f"{n}.mp4")[0].read_bytes() for n in range(3)}) == 1


def test_sound_alone_gets_its_cover(highlights):  # noqa: F811
    with av.open("a.flac", "w") as container:
        sound = container.add_stream("flac", 16_000, layout="mono")
        cover = container.add_stream("png", width=32, height=32, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        frame = av.AudioFrame.from_ndarray(scene(20)[None], "flt", "mono")
        frame.sample_rate, red = 16_000, painted(np.full((32, 32, 3), (200, 40, 40), "u1"))(0)
        container.mux(cover.encode(red) + cover.encode() + sound.encode(frame) + sound.encode())
    (clip,) = highlights("--top", 1, "--aspect", "4:5", "-o", "c/", source="a.flac").out.split()
    np.testing.assert_allclose(pictures(clip, "rgb24").mean(axis=(0, 1, 2)), (200, 40, 40), atol=5)


def lufs(sound):
    """ITU-R BS.1770-4, for (channels, samples) at 48 kHz."""
    shelf = [1.535124860, -2.691696189, 1.198392811], [1, -1.690659293, 0.732480774]
    weighted = lfilter([1, -2, 1], [1, -1.990047455, 0.990072250], lfilter(*shelf, sound))
    squares = (weighted**2).sum(axis=0)
    powers = np.array(
        [squares[at:][:19_200].mean() for at in range(0, len(squares) - 19_199, 4800)]
    )
    return 10 * np.log10(powers[powers > powers.mean() / 10].mean()) - 0.691


@pytest.mark.parametrize("suffix", ["wav", "m4a"])
def test_each_moment_gets_the_loudness_with_room_for_its_peaks(command, suffix):
    (speech,) = next(Media(EXAMPLES / "show.mp4").blocks(rate=48_000))[:, 48_000 * 8 :]
    rng = np.random.default_rng(0)  # the peaks of applause grow most when it is encoded
    claps = rng.normal(0, 0.005, 480_000) * lfilter([1], [1, -0.997], rng.random(480_000) < 6e-4)
    save(
        Path("a.wav"),
        np.concatenate([speech[:480_000], speech[:480_000] / 8 + claps]).astype("f4"),
        48_000,
        24,
    )
    label("a.txt", [(2, 5.5, 0), (12, 15.5, 0)])
    assert not command(
        "highlights", "a.wav", "--labels", *NEAR, "--loudness=-14", "-o", f"r.{suffix}"
    ).status
    (reel,) = Media(f"r.{suffix}").blocks(rate=48_000)
    assert [lufs(reel[:, at:][:, :192_000]) for at in (0, 192_000)] == pytest.approx(
        [-14] * 2, abs=1
    )
    assert np.abs(resample_poly(reel[0], 4, 1)).max() < 10 ** (-1 / 20)


def test_a_loudness_keeps_the_laugh_over_its_line_and_silence_is_reported(highlights):  # noqa: F811
    line = ["--top", 1, "--before", 3, "--overwrite", "-o", "r.wav"]
    highlights(*line)
    (plain,) = load_wav("r.wav")[0]
    highlights(*line, "--loudness", -9)
    gains = (load_wav("r.wav")[0][0] / np.where(abs(plain) > 1e-3, plain, np.nan))[:64_000]
    steps = np.nanmedian(gains.reshape(-1, 1600), axis=1)
    assert steps.min() > 1.5 and steps.max() / steps.min() < 1.12  # 1 dB
    save(Path("a.wav"), np.zeros(320_000, "f4"))
    ran = highlights(*line, "--loudness", -14)
    assert ran.status == 0 and "only to -70.0 LUFS" in ran.err


def test_only_keeps_the_listed_moments_as_they_were(highlights):  # noqa: F811
    rows = highlights().rows
    assert highlights("--only", "3,1").rows == [rows[0], rows[2]]
    assert highlights("--only", 2, "-o", "c/").out == "c/a_02_0h00m04s.wav\n"


@pytest.fixture
def podcast(command):
    """The example meeting. Ben began 3 s late and Cy 6 s; they share a laugh at 10 s."""
    tracks = [Media(EXAMPLES / f"meeting/{name}.opus").read()[0] for name in ("ann", "ben", "cy")]
    Path("pod").mkdir()
    for name, track, late, laughs in zip(
        ("ann", "ben", "cy"), tracks, (0, 3, 6), ([1, 30], [10], [10]), strict=True
    ):
        save(Path(f"pod/{name}.wav"), track[late * 16_000 :] / 2)
        label(f"pod/{name}.txt", [(time - late, time - late + 1, 0) for time in laughs])
    return np.sum(tracks, axis=0) / 2


def test_a_meetings_shared_laugh_adds_up_and_its_tracks_are_mixed_in_step(command, podcast):
    line = ["highlights", "pod", "--labels", *NEAR]
    apart, rows = command(*line).rows, command(*line, "--meeting").rows
    rows.sort(key=lambda row: float(row["start"]))
    assert column(rows, "laugh_start") == pytest.approx([1, 10, 30], abs=0.04)
    assert column(rows, "size")[1] == pytest.approx(sum(column(apart, "size")[2:]), abs=0.002)
    assert command(*line, "--meeting", "--only", rows[2]["rank"], "-o", "r.wav").status == 0
    mixed, true = load_wav("r.wav")[0][0][:24_000], podcast[480_000:504_000]
    levels = [sound.reshape(-1, 2400).std(axis=1) for sound in (mixed, true)]
    assert np.corrcoef(levels)[0, 1] > 0.95
    for name in "t.otio", "t.xml":
        assert command(*line, "--meeting", "-o", name).status == 0
        tracks = otio.adapters.read_from_file(name).audio_tracks()
        placed = [
            [(c.range_in_parent().start_time, c.source_range.start_time) for c in t.find_clips()]
            for t in tracks
        ]
        seconds = [time.to_seconds() for track in placed for time in track[-1]]
        assert seconds == pytest.approx([3, 30, 3, 27, 3, 24], abs=0.09)
        assert list(map(len, placed)) == [3, 2, 2]
    assert "several files at once" in command(*line, "--meeting", "-o", "t.edl").err


def test_a_meeting_with_a_video_is_cut_from_it_on_its_clock(command, podcast):
    camera(Path("pod/cam.mov"), 25, 36, sound=resample_poly(podcast[64_000:], 3, 1).astype("f4"))
    ran = command("highlights", "pod", "--labels", "--meeting", *NEAR)
    assert {row["file"] for row in ran.rows} == {"pod/cam.mov"} and ran.status == 0
    assert sorted(column(ran.rows, "laugh_start")) == pytest.approx([6, 26], abs=0.04)
    assert "cam.mov: was not recording during 1 laugh" in ran.err


def test_a_mix_begins_with_the_earliest_track_and_a_tracks_words_move_with_it(command, podcast):
    say((3.2, 3.8, "Late."))
    Path("w.csv").rename("cy.csv")
    line = [
        "highlights",
        "pod/cy.wav",
        "pod/ben.wav",
        "pod/ann.wav",
        "--labels",
        "--meeting",
        *NEAR,
    ]
    rows = sorted(command(*line, "--transcript", "cy.csv").rows, key=lambda r: float(r["start"]))
    assert column(rows, "laugh_start") == pytest.approx([1, 10, 30], abs=0.04)
    assert {row["file"] for row in rows} == {"pod/ann.wav"}
    assert [row["line"] for row in rows] == ["", "Late.", ""]
    assert "one track's" in command(*line, "--transcribe", "--save-transcript", "cy.json").err
    assert command(*line, "-o", "r.wav").status == command(*line, "-o", "t.otio").status == 0
    early = load_wav("r.wav")[0][0][800:23_000]
    assert np.corrcoef(early, Media("pod/ann.wav").read()[0, 16_800:39_000])[0, 1] > 0.99
    first = otio.adapters.read_from_file("t.otio").audio_tracks()[0]
    assert [len(clip.markers) for clip in first.find_clips()] == [1, 1, 1]


def test_a_meeting_may_be_the_channels_of_one_file(command, toy_model):
    laughs = [[(4, 5, 0.1)], [(12, 13, 0.25)]]
    save(Path("both.wav"), np.stack([scene(20, own) for own in laughs]))
    ran = command("highlights", "both.wav", "--meeting", "--model", toy_model, *NEAR)
    assert column(ran.rows, "laugh_start") == pytest.approx([12, 4], abs=0.2)
    save(Path("twice.wav"), load_wav("both.wav")[0][[0, 0, 1]])
    again = command("highlights", "twice.wav", "--meeting", "--model", toy_model, *NEAR)
    assert column(again.rows, "size") == pytest.approx(column(ran.rows, "size"), rel=0.01)


def test_a_laugh_counts_only_as_far_as_the_video_has_it(command, podcast):
    label("pod/ann.txt", [(1, 5, 0)])
    whole = column(command("highlights", "pod/ann.wav", "--labels").rows, "size")[0]
    camera(Path("pod/cam.mov"), 25, 36, sound=resample_poly(podcast[64_000:], 3, 1).astype("f4"))
    rows = command("highlights", "pod", "--labels", "--meeting", *NEAR).rows
    (cut,) = (row for row in rows if float(row["start"]) == 0)
    assert float(cut["size"]) == pytest.approx(whole / 4, rel=0.05)


@pytest.mark.parametrize("level", [0, 0.01])
def test_a_video_that_cannot_be_placed_is_refused(command, podcast, monkeypatch, level):
    monkeypatch.setattr(alignment, "SHORT", 0)
    noise = np.random.default_rng(0).normal(0, level, 480_000).astype("f4")
    camera(Path("pod/cam.mov"), 25, 10, sound=noise)
    ran = command("highlights", "pod", "--labels", "--meeting", "-o", "r.mp4")
    assert ran.status == 1 and "cam.mov: shares no sound" in ran.err and not Path("r.mp4").exists()


@pytest.mark.parametrize("flags", [[], ["--transcribe"], ["--captions"]])
def test_a_reels_subtitles_fit_the_reel_of_the_same_options(highlights, monkeypatch, flags):  # noqa: F811
    def hear(recording, intervals, progress):  # Whisper's times too depend on what it is given
        first = 6.2 if intervals[-1][1] < 12 else 6.6
        return Transcript.of([Cue("Hello.", first, 7), Cue("Bye.", 9, 9.5)])

    monkeypatch.setattr(transcription, "Transcriber", lambda *settings: hear)
    line = ["--top", 1, "--before", 3, *flags]
    (row,), _ = (
        highlights(*line).rows,
        highlights(*line, "-o", "r.srt", "--save-transcript", "w.json"),
    )
    assert pysubs2.load("r.srt")[-1].start / 1000 == pytest.approx(
        9 - float(row["start"]), abs=0.002
    )


@pytest.fixture
def season(command):
    """Episodes of two sizes and rates, and one of sound alone. A click follows each best laugh."""
    sound = scene(8, [(1, 1.5, 0.02), (5, 6, 0.05)], rate=48_000) + clicks([6.2], 8)
    for name, rate, size, grey in ("a", 25, (48, 64), 80), ("b", 30, (72, 128), 200):
        image = painted(np.full((*size, 3), grey, "u1"))
        film(f"{name}.mp4", steady(8, rate), sound, image=image, rate=rate, tick=1 / Fraction(rate))
    save(Path("c.wav"), np.stack([sound] * 2), 48_000)
    label("a.txt", [(1, 1.5, 0), (5, 6, 0)])
    for name in "bc":
        shutil.copy("a.txt", f"{name}.txt")
    return lambda *words: command(
        "highlights", "a.mp4", "b.mp4", "c.wav", "--labels", *NEAR, "--top", 3, *words
    )


def test_a_best_of_joins_episodes_of_any_size_and_rate_in_step(season):
    assert season("-o", "r.mp4").status == 0
    frames = pictures("r.mp4")
    assert frames.shape == (135, 72, 128) and Media("r.mp4").channels == 2
    np.testing.assert_allclose(frames[:, 36, 64], np.repeat([80, 200, 35], 45), atol=4)
    assert click_times("r.mp4") == pytest.approx([1.2, 2.7, 4.2], abs=0.003)
    best = laughtorch.highlights(
        ["a.mp4", "b.mp4", "c.wav"], top=3, before=0, after=0.5, labels=True
    )
    assert best.save("s.mp4")[0].read_bytes() == Path("r.mp4").read_bytes()


def test_a_best_ofs_timeline_and_page_name_each_source(season):
    for name in "t.otio", "t.xml":
        assert season("-o", name).status == 0
        timeline = otio.adapters.read_from_file(name)
        clips = [*timeline.video_tracks()[0].find_clips(), *timeline.tracks[-1].find_clips()]
        assert [Path(c.media_reference.target_url).name for c in clips] == [
            "a.mp4",
            "b.mp4",
            "c.wav",
        ]
        times = [(c.range_in_parent().start_time, c.source_range.start_time) for c in clips]
        seconds = [time.to_seconds() for pair in times for time in pair]
        assert seconds == pytest.approx([0, 5, 1.5, 5, 3, 5], abs=0.05)
    files = ElementTree.parse("t.xml").findall(".//file[pathurl]")
    assert [file.findtext("rate/timebase") for file in files] == ["25", "30", "24"]
    assert "one frame rate" in season("-o", "t.edl").err
    assert season("-o", "p.html").status == 0
    page = Path("p.html").read_text()
    assert (page.count("<video"), page.count("<audio"), page.count('class="disc"')) == (2, 1, 3)
