"""What goes into `detect`, with a detector whose right answers are known."""

import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch

from laughtorch import Detector
from laughtorch.inference import engine
from laughtorch.io.media import Media
from tests.io import media
from tests.toy import FAINT, HOP, RATE, save, scene, spans, toy_detector


def near(times, frames=1.5):
    return pytest.approx(times, abs=frames * HOP)


def video(path, audio=None, late=0.0):
    with av.open(str(path), "w") as container:
        pictures = container.add_stream("mpeg4", 5, width=32, height=32)
        if audio is not None:
            sound = container.add_stream("aac", RATE, layout="mono")
        for index in range(25):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            frame.pts = index
            container.mux(pictures.encode(frame))
        container.mux(pictures.encode(None))
        if audio is not None:
            frame = av.AudioFrame.from_ndarray(audio[None], format="fltp", layout="mono")
            frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
            frame.pts = round(late * RATE)
            container.mux([*sound.encode(frame), *sound.encode(None)])


def test_files_folders_and_patterns_keep_their_names(detect):
    names = ["in/a, é [1].wav", "in/sub/b.FLAC", "c[1].wav", "c1.wav", "more/d.wav", "=cmd.wav"]
    for name in names:
        save(Path(name), scene(2, [(0.5, 1.5)]))
    Path("in/notes.txt").write_text("not audio")
    Path("more/notes.txt").write_text("not audio")
    ran = detect("./in", "c[1].wav", "m*/*", "in/sub/b.FLAC", "=cmd.wav")
    assert (ran.status, ran.err) == (0, "")
    assert ran.out.startswith("file,channel,start,end,label,score,llr\n")
    given = ["./in/a, é [1].wav", "./in/sub/b.FLAC", "c[1].wav", "more/d.wav", "'=cmd.wav"]
    assert [row["file"] for row in ran.rows] == given
    assert spans(ran.rows) == near([0.5, 1.5] * 5)


def test_a_name_that_is_not_utf8_is_written_as_it_is(detect):
    name = os.fsdecode(b"caf\xe9.wav")
    save(Path("a.wav"), scene(1, [(0.2, 0.8)])).rename(name)
    assert detect(".", "-o", "out.csv").status == 0
    assert b"./caf\xe9.wav,0," in Path("out.csv").read_bytes()


@pytest.mark.parametrize("seconds", [4, 40])
def test_a_laugh_in_any_channel_counts_once(detect, seconds):
    sound = scene(seconds, [(1, 2)])
    sixteen = np.zeros((16, len(sound)), np.float32)
    sixteen[11] = sound
    louder = np.random.default_rng(1).normal(0, 0.25, len(sound)).astype(np.float32)
    layouts = [[sound, sound], [sound, -sound], sixteen, [louder, sound]]
    for number, channels in enumerate(layouts):
        save(Path(f"{number}.wav"), np.stack(channels))
    rows = detect(".").rows
    assert spans(rows) == near([1, 2] * 4)
    assert {(row["channel"], round(float(row["llr"]), 3)) for row in rows} == {
        ("0", round(float(rows[0]["llr"]), 3))
    }
    apart = detect(".", "--channels", "each").rows
    assert [row["channel"] for row in apart] == ["0", "1", "0", "1", "11", "1"]


def test_overlapping_laughs_of_two_channels_are_one_on_a_whole_timeline(detect):
    save(Path("a.wav"), np.stack([scene(5, [(1, 2.5, FAINT)]), scene(5, [(2, 3)], seed=1)]))
    rows = detect("a.wav", "--all-segments").rows
    assert [row["start"] for row in rows[1:]] == [row["end"] for row in rows[:-1]]
    assert (rows[0]["start"], rows[-1]["end"]) == ("0.000", "5.000")
    (laugh,) = (row for row in rows if row["label"] == "laughter")
    assert spans([laugh]) == near([1, 3]) and float(laugh["score"]) > 0.9


@pytest.mark.parametrize(("decibels", "laughs"), [(-50, [1, 2, 3, 4]), (-90, [1, 2])])
def test_the_faint_noise_of_an_unused_channel_holds_no_laughs(detect, decibels, laughs):
    faint = scene(5, [(3, 4)], seed=1) * 10 ** (decibels / 20)
    save(Path("a.wav"), np.stack([scene(5, [(1, 2)]), faint]), depth=32)
    assert spans(detect("a.wav").rows) == near(laughs)
    assert spans(detect("a.wav", "--channels", "each").rows) == near([1, 2, 3, 4])


def test_blocks_give_the_result_of_the_whole(detect, monkeypatch):
    """Channel 1 copies channel 0 and then leaves it; channel 2 is silent at first."""
    audio = np.stack([scene(20, [(1, 2), (5.9, 6.4), (17, 20)])] * 3)
    audio[1, 9 * RATE :] = scene(11, [(2, 4)], seed=1)
    audio[2, : 12 * RATE] = 0
    save(Path("a.wav"), audio)
    monkeypatch.setattr(engine, "BLOCK", [27_200])
    rows = detect("a.wav", "--channels", "each", "--all-segments").rows
    whole = [
        s for row in toy_detector().segment(torch.from_numpy(Media("a.wav").read())) for s in row
    ]
    assert spans(rows) == pytest.approx(spans(whole))
    assert [float(row["llr"]) for row in rows] == pytest.approx([s.llr for s in whole], abs=1e-4)


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_and_workers_give_what_each_file_gives_alone(detect, monkeypatch, threads):
    lengths = [1.3, 0.6, 35, 2.2, 0.9, 3.1, 1.0]
    paths = [save(Path(f"{n}.wav"), scene(s, [(0.2, s)], seed=n)) for n, s in enumerate(lengths)]
    alone = [row for path in paths for row in detect(path).rows]
    monkeypatch.setattr(engine, "TASK_BYTES", 400_000)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        together = detect(*paths).rows
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert [row["file"] for row in together] == [str(path) for path in paths]
    assert spans(together) == spans(alone)
    for one, other in zip(alone, together, strict=True):
        assert float(one["llr"]) == pytest.approx(float(other["llr"]), abs=1e-4)


def test_what_a_gpu_cannot_hold_is_split(detect, monkeypatch):
    for number, seconds in enumerate([12, 12, 13, 70]):
        save(Path(f"{number}.wav"), scene(seconds, [(0.5, 1.5)], seed=number))
    expected = spans(detect(".").rows)
    link = type(toy_detector().features.links[0])
    forward = link.forward

    def cramped(self, waveforms, lengths):
        if waveforms.numel() > 20 * RATE:
            raise torch.OutOfMemoryError
        return forward(self, waveforms, lengths)

    monkeypatch.setattr(link, "forward", cramped)
    assert spans(detect(".").rows) == expected == near([0.5, 1.5] * 4)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_times_are_the_players_when_audio_starts_late(detect, suffix):
    video(Path(f"a.{suffix}"), scene(3, [(1, 2)]), late=1.5)
    assert spans(detect(f"a.{suffix}").rows) == near([2.5, 3.5])


def test_times_do_not_drift_at_another_rate(detect):
    save(Path("a.flac"), scene(300, [(298, 299)], rate=22_050), 22_050)
    assert spans(detect("a.flac").rows) == near([298, 299])


def test_shorten_sphere(detect, data):
    ran = detect(data / "formats/sphere/123_2pcle_shn.sph", "--summary", "--channels", "each")
    assert ran.status == 0 and [row["channel"] for row in ran.rows] == ["0", "1"]


@pytest.mark.parametrize("options", [[], ["--meeting"], ["--threshold", "0.000001"]])
def test_tiny_and_silent_files_have_no_laughs(detect, options):
    save(Path("tiny.wav"), scene(0.01, [(0, 0.01)]))
    save(Path("empty.wav"), np.zeros(0))
    save(Path("silent.wav"), np.zeros((2, 40 * RATE)))
    ran = detect(".", *options)
    assert (ran.status, ran.rows, ran.err) == (0, [], "")


def test_bad_files_are_named_and_the_rest_done(detect):
    Path("text.wav").write_text("not audio")
    video(Path("mute.mp4"))
    Path("nothing").mkdir()
    save(Path("good.wav"), scene(2, [(0.5, 1.5)]))
    ran = detect("text.wav", "mute.mp4", "gone.wav", "*.ogg", "nothing", "good.wav")
    assert ran.status == 1 and [row["file"] for row in ran.rows] == ["good.wav"]
    causes = dict(line.split(": ", 2)[1:] for line in ran.err.splitlines())
    assert causes.keys() == {"text.wav", "mute.mp4", "gone.wav", "*.ogg", "nothing"}
    assert "no audio track" in causes["mute.mp4"] and "no such file" in causes["gone.wav"]


def test_an_flv_cut_short_anywhere_does_not_end_the_batch(detect):
    whole = media.save(Path("0.flv"), "aac", scene(4, [(0.5, 1.5)]), rate=RATE).read_bytes()
    for number in range(60):
        Path(f"{number}.flv").write_bytes(whole[: len(whole) // 2 + 11 * number])
    save(Path("good.wav"), scene(2, [(0.5, 1.5)]))
    ran = detect(".")
    assert (ran.status, ran.err.count("ends early"), len(ran.rows)) == (1, 60, 61)


@pytest.mark.parametrize(
    "place", ["av.open", "av.filter.Graph", "laughtorch.io.audio.decoding.packets_of"]
)
@pytest.mark.parametrize("error", [IndexError, ValueError, MemoryError, OSError])
def test_whatever_pyav_raises_is_one_files_error(detect, monkeypatch, place, error):
    def fail(*_, **__):
        raise error("odd")

    save(Path("bad.flac"), scene(2))
    save(Path("good.wav"), scene(2, [(0.5, 1.5)]))
    monkeypatch.setattr(place, fail)
    ran = detect("bad.flac", "good.wav")
    assert ran.status == 1 and [row["file"] for row in ran.rows] == ["good.wav"]
    assert ran.err.count("\n") == 1 and "bad.flac: " in ran.err


@pytest.mark.parametrize(("suffix", "seconds"), [("wav", 6), ("flac", 6), ("mp3", 6), ("wav", 70)])
def test_a_file_that_ends_early_is_reported_and_read(detect, suffix, seconds):
    path = save(Path(f"a.{suffix}"), scene(seconds, [(0.5, 1.5)]))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    ran = detect(path, "--summary")
    assert ran.status == 1 and f"{path}: " in ran.err
    assert ran.rows[0]["count"] == "1" and ran.rows[0]["problem"]


def test_nan_is_reported(detect):
    sound = scene(3, [(0.5, 1.5)])
    sound[2 * RATE] = np.nan
    ran = detect(save(Path("a.wav"), sound, depth=32))
    assert ran.status == 1 and "NaN" in ran.err and spans(ran.rows) == near([0.5, 1.5])


def test_a_file_past_the_limit_is_refused_from_its_header(detect, monkeypatch):
    monkeypatch.setattr("laughtorch.io.source.MAX_HOURS", 0.05)
    monkeypatch.setattr(engine.Engine, "step", None)  # no block may be analysed
    ran = detect(save(Path("a.wav"), scene(200)))
    assert ran.status == 1 and "a.wav: longer than the limit" in ran.err


def test_in_a_meeting_a_laugh_goes_to_who_laughed(detect):
    """Ann laughs, then Bob, then both; each microphone hears the other 23 dB down."""
    ann, bob = (scene(20, [(at, at + 1, 0.9), (12, 13, 0.9)], seed=at) for at in (2, 7))
    heard = np.stack([ann + bob / 14, bob + ann / 14])
    for room in ("monday", "tuesday"):
        save(Path(f"all/{room}/ann.wav"), heard[0])
        save(Path(f"all/{room}/bob.wav"), heard[1, : 16 * RATE])
        heard = heard[::-1]
    save(Path("both.wav"), heard)
    first, second = [2, 3, 12, 13], [7, 8, 12, 13]
    assert len(detect("all/monday").rows) == 6
    assert spans(detect("all", "--meeting").rows) == near(first + second + second + first)
    rows = detect("both.wav", "--meeting").rows
    assert spans(rows) == near(first + second)
    assert [row["channel"] for row in rows] == ["0", "0", "1", "1"]
    assert "only microphone" in detect("all/monday/ann.wav", "--meeting").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--threshold", "50"], "not a probability"),
        (["--pad", "-1"], "pad"),
        (["--min-gap", "nan"], "min-gap"),
        (["--device", "abacus"], "device abacus"),
        (["--model", "nothing"], "nothing: neither"),
        (["--model", "scorer.safetensors"], "cannot detect"),
    ],
)
def test_bad_options_get_one_line(detect, words, cause):
    Detector().save("scorer.safetensors")
    ran = detect(save(Path("a.wav"), scene(1)), *words)
    assert (ran.status, ran.out) == (1, "") and cause in ran.err and ran.err.count("\n") == 1


def test_brackets_in_a_pattern_may_be_part_of_a_name(detect):
    for name in ("day [2]/a.wav", "take1.wav", "take[1].wav"):
        save(Path(name), scene(3, [(1, 2)]))
    ran = detect("day [2]/*.wav", "take[12].wav")
    assert [row["file"] for row in ran.rows] == ["day [2]/a.wav", "take1.wav"]
