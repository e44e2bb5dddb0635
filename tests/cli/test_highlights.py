import csv
import json
import shutil
from pathlib import Path

import numpy as np
import opentimelineio as otio
import pytest

from laughtorch.io.media import Media
from tests.cli.conftest import tree
from tests.cli.test_processes import imported
from tests.io import media
from tests.io.films import assert_in_step, clicks, film, seen, steady
from tests.io.media import load_wav, noise, save_wav
from tests.toy import save, scene
from tests.whisper import tiny_whisper

EXAMPLES = Path(__file__).parents[2] / "examples"
# Start, end and amplitude. The second is the biggest, and the longest is too faint to win.
LAUGHS = [(4, 5, 0.1), (10, 11, 0.25), (16, 17.5, 0.02)]
NEAR = ["--before", 0, "--after", 0.5]
MOMENTS = [(4, 5.5), (10, 11.5), (16, 18)]


def label(path, laughs=LAUGHS):
    Path(path).write_text("".join(f"{start}\t{end}\tlaugh\n" for start, end, _ in laughs))


@pytest.fixture
def highlights(command):
    """Runs on `a.wav`, which has `LAUGHS` and their labels, unless a `source` is given."""
    save(Path("a.wav"), scene(20, LAUGHS))
    label("a.txt")
    return lambda *words, source="a.wav": command("highlights", source, "--labels", *NEAR, *words)


@pytest.fixture
def video(highlights):
    film("a.mp4", steady(20), scene(20, LAUGHS, rate=48_000) + clicks([5.2, 11.2, 17.7], 20))
    Path("a.wav").unlink()
    return lambda *words: highlights(*words, source="a.mp4")


def column(rows, name):
    return [float(row[name]) for row in rows]


def test_the_list_is_ranked_by_size_and_is_the_same_in_every_form(highlights):
    ran = highlights()
    assert ran.out.startswith("file,rank,start,end,laugh_start,laugh_end,size,line\na.wav,1,")
    assert column(ran.rows, "laugh_start") == [10, 4, 16] and column(ran.rows, "rank") == [1, 2, 3]
    assert column(ran.rows, "end") == [11.5, 5.5, 18]
    first, second, _ = column(ran.rows, "size")
    assert first / second == pytest.approx(2 ** (2 * np.log10(0.25 / 0.1)), rel=0.02)
    assert ran.status == 0 and ran.err.endswith("a.wav: 3 laughs; 3 moments, 0:05 in all\n")
    assert highlights("-o", "l.csv").out == "l.csv\n" and Path("l.csv").read_text() == ran.out
    highlights("--top", 2, "-o", "l.json")
    listed = json.loads(Path("l.json").read_text())
    assert column(listed, "size") == [first, second] and listed[0]["line"] is None
    assert json.loads(highlights("--top", 2, "--format", "json").out) == listed


def test_a_model_finds_what_the_labels_say_and_a_runs_folder_stands_for_it(command, toy_model):
    save(Path("a.wav"), scene(20, [(4, 5), (10, 12)]))
    Path("run").mkdir()
    assert "not a finished run's" in command("highlights", "a.wav", "--model", "run").err
    shutil.copy(toy_model, "run/model.safetensors")
    rows = command("highlights", "a.wav", "--model", "run", *NEAR).rows
    assert column(rows, "laugh_start") == pytest.approx([10, 4], abs=0.1)


@pytest.mark.parametrize("name", ["detect", "highlights", "cut"])
def test_an_unknown_model_lists_the_laughter_models(command, name):
    ran = command(name, save(Path("a.wav"), scene(1)), "--model", "tnc")
    assert ran.status == 1 and ran.err.endswith("a run's folder, nor tcn or whisper\n")


def test_an_audio_reel_is_the_moments_in_time_order(highlights):
    assert highlights("-o", "reel.wav").status == 0
    (whole,), (reel,) = load_wav("a.wav")[0], load_wav("reel.wav")[0]
    parts = [whole[round(16_000 * start) : round(16_000 * end)] for start, end in MOMENTS]
    faded = np.concatenate([np.isin(np.arange(len(p)), np.r_[160 : len(p) - 160]) for p in parts])
    np.testing.assert_array_equal(reel[faded], np.concatenate(parts)[faded])


def test_a_video_reel_keeps_the_picture_in_step(video):
    assert video("-o", "reel.mp4").out == "reel.mp4\n"
    assert_in_step("reel.mp4", steady(20), MOMENTS, [5.2, 11.2, 17.7])


def test_clips_sort_by_rank_and_a_second_run_replaces_only_its_own(video):
    assert video("-o", "best").status == 0
    assert tree("best") == ["a_01_0h00m10s.mp4", "a_02_0h00m04s.mp4", "a_03_0h00m16s.mp4"]
    assert seen("best/a_02_0h00m04s.mp4")[1][0] == pytest.approx(4 * 29.97, abs=1)
    Path("best/a_notes.txt").write_text("mine")
    assert video("-o", "best", "--top", 1).status == 1 and len(tree("best")) == 4
    assert video("-o", "best", "--top", 1, "--overwrite").status == 0
    assert tree("best") == ["a_01_0h00m10s.mp4", "a_notes.txt"]


@pytest.mark.parametrize("name", ["t.otio", "t.xml", "t.edl"])
def test_a_timeline_holds_the_moments_of_the_original(video, name):
    assert video("-o", name).status == 0
    settings = {"rate": 30_000 / 1001} if name == "t.edl" else {}
    clips = otio.adapters.read_from_file(name, **settings).video_tracks()[0].find_clips()
    spans = [(c.source_range.start_time, c.source_range.end_time_exclusive()) for c in clips]
    seconds = [[time.to_seconds() for time in span] for span in spans]
    np.testing.assert_allclose(seconds, MOMENTS, atol=1 / 29.97)


def test_a_folder_gives_one_list_or_a_file_each_and_a_bad_recording_stops_no_other(command):
    for name in "in/one/a", "in/two/a":
        save_wav(Path(f"{name}.wav"), scene(20, LAUGHS))
        label(f"{name}.txt")
    Path("in/bad.mp4").write_text("no video")
    ran = command("highlights", "in", "--labels", "--top", 1)
    assert [row["file"] for row in ran.rows] == ["in/one/a.wav", "in/two/a.wav"]
    assert ran.status == 1 and ran.err.count("in/bad.mp4") == 1
    assert command("highlights", "in", "--labels", "-o", "out", "--format", "mp3").status == 1
    assert tree("out") == ["one/a.highlights.mp3", "two/a.highlights.mp3"]
    assert "a picture is of one recording" in command("highlights", "in", "-o", "r.png").err


def test_a_bad_or_missing_transcript_stops_no_other_and_labels_are_not_taken_for_one(command):
    for name in "abc":
        save_wav(Path(f"in/{name}.wav"), scene(20, LAUGHS))
        Path(f"in/{name}.csv").write_text("start,end,label\n10,11,laugh\n")
    Path("in/a.json").write_text("{")
    Path("in/c.srt").write_text("1\n00:00:07,000 --> 00:00:09,800\nOur Q & A made $ 5 , really .\n")
    ran = command("highlights", "in", "--labels", "--transcript", "in")
    assert [(r["file"], r["line"]) for r in ran.rows] == [
        ("in/c.wav", "Our Q & A made $ 5, really.")
    ]
    assert ran.status == 1 and "a.json" in ran.err and "for in/b.wav" in ran.err


@pytest.mark.parametrize("words", [["-o", "in/clips/"], ["-o", "in/", "--format", "mp3"]])
def test_a_second_run_does_not_take_its_own_outputs_for_episodes(command, toy_model, words):
    save_wav(Path("in/a.wav"), scene(20, LAUGHS))
    line = ["highlights", "in", "--model", toy_model, "--overwrite", *words]
    first, files = command(*line), tree()
    assert first.status == 0 and command(*line).out == first.out and tree() == files


def test_a_video_and_its_sound_share_a_transcript(command, toy_model):
    save_wav(Path("in/a.wav"), scene(20, LAUGHS))
    film("in/a.mkv", steady(20), scene(20, LAUGHS, rate=48_000), sound="flac")
    Path("in/a.srt").write_text("1\n00:00:08,000 --> 00:00:09,800\nThe best joke.\n")
    ran = command("highlights", "in", "--model", toy_model, "--transcript", "in", *NEAR)
    assert ran.status == 0
    assert [r["file"] for r in ran.rows if r["laugh_start"][:2] in ("9.", "10") and r["line"]] == [
        "in/a.mkv"
    ]


def test_labels_past_the_end_of_a_truncated_video_give_no_moment(highlights, command):
    film("whole.mkv", steady(20), scene(20, LAUGHS, rate=48_000))
    content = Path("whole.mkv").read_bytes()
    Path("part.mkv").write_bytes(content[: round(0.7 * len(content))])
    ran = command("highlights", "part.mkv", "--labels", "a.txt", *NEAR)
    assert ran.status == 1 and column(ran.rows, "laugh_start") == [10, 4]
    assert command("cut", "part.mkv", "--labels", "a.txt", "-o", "cut").status == 1
    assert len(tree("cut")) == 2


def test_a_video_with_four_channels_gives_clips_that_hold_them(highlights):
    media.save(Path("a.mov"), "pcm_s16le", noise(20, 8000, channels=4), rate=8000, video=20)
    assert highlights("--top", 1, "-o", "best", source="a.mov").status == 0
    (clip,) = Path("best").glob("a_*")
    assert clip.suffix == ".mov" and Media(clip).channels == 4


def test_without_laughs_a_list_and_a_page_say_so_and_no_reel_is_written(highlights):
    label("a.txt", [])
    ran = highlights()
    assert (ran.status, ran.rows) == (0, []) and ran.err.endswith("a.wav: no laughs\n")
    assert [highlights("-o", n).status for n in ("r.mp3", "t.edl", "best")] == [1, 1, 0]
    assert [highlights("-o", n).status for n in ("p.html", "p.png")] == [0, 0]
    assert tree() == ["a.txt", "a.wav", "p.html", "p.png"]
    assert "No laughs were found" in Path("p.html").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "r.gif"], ".csv .json for a list; .mp4"),
        (["--format", "gif"], ".html .png for a page"),
        (["--format", "mp3"], "is not written to stdout"),
        (["-o", "r.mp3", "--format", "wav"], "does not end in .wav"),
        (["-o", "a.wav", "--overwrite"], "input"),
        (["-o", "a.txt", "--format", "csv", "--overwrite"], "input"),
        (["-o", "mine.html"], "mine.html"),
        (["--top", 0], "not 1 or more"),
        (["--before", "nan"], "not 0 or more seconds"),
        (["--after", -1], "not 0 or more seconds"),
        (["--max-length", 0], "not 1 or more seconds"),
        (["--only", "1-3"], "no list of ranks"),
        (["--only", "2,4"], "no moment 4 among 3"),
        (["--aspect", "9:0"], "such as 9:16"),
        (["--loudness", 14], "as -14 is"),
        (["--captions", "-o", "r.mp3"], "has no picture for --captions"),
        (["--language", "de"], "goes with --transcribe"),
        (
            [
                "--transcribe",
                "--save-transcript",
                "o/a.highlights.json",
                "-o",
                "o/",
                "--format",
                "json",
            ],
            "is also the output",
        ),
        (["--transcript", "absent.srt"], "absent.srt"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(highlights, words, cause):
    Path("mine.html").write_text("mine")
    before = {name: Path(name).read_bytes() for name in tree()}
    ran = highlights(*words)
    assert (ran.status, ran.out) == (1, "") and cause in ran.err.splitlines()[-1]
    assert {name: Path(name).read_bytes() for name in tree()} == before


def test_a_line_stays_text_in_a_spreadsheet(highlights):
    Path("a.srt").write_text("1\n00:00:08,000 --> 00:00:09,800\n=cmd() is what, she said.\n")
    highlights("--transcript", "a.srt", "-o", "l.csv")
    with Path("l.csv").open() as table:
        assert next(csv.DictReader(table))["line"] == "'=cmd() is what, she said."


def test_the_example_shows_punch_lines_are_found_from_subtitles_or_by_whisper(command):
    show = ["highlights", EXAMPLES / "show.mp4", "--top", 2, "--before", 5]
    rows = command(*show, "--transcript", EXAMPLES / "show.srt").rows
    assert [row["line"] for row in rows] == [
        "And I said, you have reached your destination.",
        "I would ask her more about it, but I am number nine in line.",
    ]
    assert 49.4 < float(rows[0]["start"]) < 49.96  # the pause before "In the end"
    heard = command(
        *show, "--transcribe", "--whisper", tiny_whisper(), "--save-transcript", "w.srt"
    )
    assert "reached your destination" in heard.rows[0]["line"]
    assert "Good evening" not in Path("w.srt").read_text()  # which leads up to no chosen laugh
    assert "destination" in Path("w.srt").read_text()


def test_labels_need_no_torch(highlights):
    _, modules = imported("-m", "laughtorch", "highlights", "a.wav", "--labels", "-o", "r.mp3")
    assert "av" in modules and not {"torch._C", "matplotlib"} & modules


def test_a_file_without_a_command_suggests_two(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        command("my show.mp4")
    advice = capsys.readouterr().err
    assert "laughtorch detect 'my show.mp4'" in advice and "laughtorch highlights 'my" in advice
