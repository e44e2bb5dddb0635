import csv
import json
import sys
import wave
from pathlib import Path

import pytest

import laughtorch
from laughtorch.cli import main
from laughtorch.transcripts.reading import read_transcript
from tests.whisper import tiny_whisper

STORED = Path(__file__).parents[1] / "stories" / "stored"
BULLETIN = STORED / "bulletin.ctm"


@pytest.fixture
def stories(capsys):
    def run(*arguments):
        status = main(["stories", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def silence(path, seconds):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(32000 * seconds))
    return path


@pytest.mark.parametrize("count", [1, 4, 30])
def test_count_stories_follow_one_another_and_start_on_words(stories, count):
    status, out, err = stories(BULLETIN, "--count", count)
    rows, words = list(csv.DictReader(out.splitlines())), read_transcript(BULLETIN)
    assert (status, err, len(rows)) == (0, "", count)
    assert [row["end"] for row in rows[:-1]] == [row["start"] for row in rows[1:]]
    for row in rows:
        assert row["text"].startswith(words.text[words.start.tolist().index(float(row["start"]))])
        assert 0 <= float(row["score"]) <= 1


def test_a_model_file_is_used(stories):
    _, out, _ = stories(BULLETIN, "--model", STORED / "trees.safetensors")
    assert out == (STORED / "trees.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("csv", "start,end,score,text\n"), ("json", "[]\n"), ("ffmpeg", ";FFMETADATA1\n")],
)
def test_an_empty_transcript_gives_a_valid_empty_result(stories, tmp_path, name, expected):
    (path := tmp_path / "quiet.json").write_text('{"segments": []}')
    assert stories(path, "--format", name, "--count", 3) == (0, expected, "")


def test_an_output_is_chosen_by_its_ending_and_not_replaced_unasked(stories, tmp_path):
    output = tmp_path / "show.chapters.json"
    assert stories(BULLETIN, "-o", output, "--count", 2) == (0, "", "")
    status, _, err = stories(BULLETIN, "-o", output, "--count", 3)
    assert status == 1 and "left alone" in err
    assert len(json.loads(output.read_text("utf-8"))["chapters"]) == 2
    stories(BULLETIN, "-o", output, "--count", 3, "--overwrite")
    assert len(json.loads(output.read_text("utf-8"))["chapters"]) == 3


def test_the_transcript_is_never_overwritten(stories, tmp_path):
    (path := tmp_path / "talk.json").write_text("[]")
    status, _, err = stories(path, "-o", path, "--overwrite")
    assert status == 1 and "one of the inputs" in err


def test_audio_sets_the_end_and_must_cover_the_words(stories, tmp_path):
    _, out, err = stories(BULLETIN, "--audio", silence(tmp_path / "a.wav", 100), "--format", "json")
    assert json.loads(out)[-1]["end"] == 100 and "trained without audio" in err
    status, _, err = stories(BULLETIN, "--audio", silence(tmp_path / "b.wav", 1))
    assert status == 1 and f"b.wav: lasts 1 s, but {BULLETIN} goes on" in err


def test_chapters_that_youtube_would_ignore_are_pointed_out(stories):
    status, out, err = stories(BULLETIN, "--format", "youtube", "--count", 2)
    assert status == 0 and out.startswith("0:00 ") and "3 or more" in err


def test_another_encoding(stories, tmp_path):
    (path := tmp_path / "gb.ctm").write_text(BULLETIN.read_text("utf-8"), "gb18030")
    status, _, err = stories(path)
    assert status == 1 and "--encoding" in err
    assert stories(path, "--encoding", "gb18030") == stories(BULLETIN)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--count", 0], "not between 1 and"),
        (["--count", 499], "words cannot make 499 stories"),
        (["--model", BULLETIN], "not a laughtorch model"),
        (["--audio", "absent.wav"], "absent.wav"),
        (["-o", "chapters.xyz"], ".chapters.json (podcast), .json (json), .txt (youtube)"),
        (["--save-transcript", "a.srt"], "--save-transcript: goes with a recording"),
    ],
)
def test_mistakes_get_one_line(stories, arguments, cause):
    status, out, err = stories(BULLETIN, *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err


def test_python_gives_the_commands_rows(command):
    rows = command("stories", BULLETIN, "--count", 3, "-o", "-").rows
    found = laughtorch.find_stories(BULLETIN, count=3)
    assert [(float(row["start"]), row["text"]) for row in rows] == [
        (s.start, s.text) for s in found
    ]


def test_chapters_have_titles_and_rows_have_opening_words(stories):
    found = laughtorch.find_stories(BULLETIN, count=3)
    chapters = json.loads(stories(BULLETIN, "--count", 3, "--format", "podcast")[1])["chapters"]
    assert [chapter["title"] for chapter in chapters] == [story.title for story in found]
    assert all(0 < len(story.title) < len(story.text) for story in found)


def test_a_recording_is_transcribed_and_its_words_are_saved_first(command, data):
    talk = data / "formats/aligned/acoustic_corpus.wav"
    options = ["--whisper", tiny_whisper(), "--save-transcript", "talk.json"]
    ran = command("stories", talk, *options, "--count", 400)
    assert ran.status == 1 and ran.err.count("\n") == 1 and "cannot make 400 stories" in ran.err
    (row,) = command("stories", "talk.json", "--audio", talk).rows
    assert "acoustic" in row["text"] and row["end"] == "26.723"
    (story,) = laughtorch.find_stories(talk, whisper=tiny_whisper())
    assert (story.start, round(story.end, 3), story.text) == (
        float(row["start"]),
        26.723,
        row["text"],
    )


def test_a_silent_or_damaged_recording_is_pointed_out(command):
    ran = command("stories", path := silence(Path("a.wav"), 2), "--whisper", tiny_whisper())
    assert (ran.status, ran.rows, ran.err) == (0, [], "laughtorch: a.wav: no speech was heard\n")
    path.write_bytes(path.read_bytes()[:40_000])
    ran = command("stories", path, "--whisper", tiny_whisper())
    assert ran.status == 1 and "a.wav: ends early" in ran.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.wav", "--save-transcript", "a.txt"], "ends in .srt, .vtt, .json"),
        (["a.wav", "--save-transcript", "mine.srt"], "was left alone"),
        (["a.wav", "--save-transcript", "b.json", "-o", "./b.json"], "is also the output"),
        (["a.wav", "--count", 0], "not between 1 and"),
        (["a.wav", "--audio", "a.wav"], "--audio: goes with a transcript"),
        (["absent.mp4"], "absent.mp4: no such file"),
        (["notes.txt"], "is no recording, and a transcript's name ends in .json"),
        (["a.wav"], "[whisper] extra, or give a transcript"),
    ],
)
def test_mistakes_are_found_before_whisper_is_needed(command, monkeypatch, arguments, cause):
    monkeypatch.setitem(sys.modules, "transformers", None)
    silence(Path("a.wav"), 1)
    for name in "mine.srt", "notes.txt":
        Path(name).write_text("mine")
    ran = command("stories", *arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1) and cause in ran.err


def test_a_transcript_far_past_the_recording_is_refused_by_detect_too(detect):
    Path("late.srt").write_text("1\n01:00:00,000 --> 01:00:02,000\nHello\n")
    ran = detect(silence(Path("a.wav"), 2), "--transcript", "late.srt", "-o", "out.srt")
    assert (ran.status, ran.err.count("\n"), Path("out.srt").exists()) == (1, 1, False)
    assert "a.wav: lasts 2 s, but late.srt goes on to 3602 s" in ran.err
