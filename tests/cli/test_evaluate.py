import json
from pathlib import Path

import numpy as np
import pytest

from laughtorch.io.atomic import write_file
from tests.formats.test_labels import STORED
from tests.toy import FAINT, save, scene


@pytest.fixture
def evaluate(command):
    def run(*words):
        ran = command("evaluate", *words, "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    return run


@pytest.fixture
def corpus(command):
    """Of 5 s of laughter in 20 s, the toy finds 4; it also takes a faint 1 s tone for one."""
    save(Path("ref/x/my talk.wav"), scene(10, [(1, 3), (6, 7, FAINT)]))
    save(Path("ref/y/my talk.wav"), scene(10, [(2, 4)]))
    Path("ref/x/my talk.csv").write_text("start,end,label\n1,3,laugh\n4,5,speech\n")
    Path("ref/y/my talk.txt").write_text("2\t4\tLaughter\n8\t9\t<laugh>\n")


def test_a_model(corpus, command, evaluate, toy_model):
    figures = evaluate("ref", "--model", toy_model, "-o", "out")
    assert figures["f1"] == pytest.approx(0.8, abs=0.02)
    assert figures["event_f1"] == pytest.approx(2 / 3)
    assert figures["false_laughs_per_hour"] == 180
    assert json.loads(Path("out/metrics.json").read_text()) == figures
    assert Path("out/det.png").read_bytes().startswith(b"\x89PNG")
    assert evaluate("ref", "--model", toy_model, "--threshold", "0.9")["false_laughs"] == 0
    assert "false laughs an hour" in command("evaluate", "ref", "--model", toy_model).out
    again = command("evaluate", "ref", "--model", toy_model, "-o", "out")
    assert again.status == 1 and "exists" in again.err


@pytest.mark.parametrize("output", ["all.csv", "all.json", "each/"])
def test_saved_segments_measure_as_the_model_does(corpus, detect, evaluate, toy_model, output):
    detect("ref", "--all-segments", "-o", output)
    saved, direct = evaluate("ref", "--labels", output), evaluate("ref", "--model", toy_model)
    for name in ("eer", "min_dcf", "f1", "event_f1"):
        assert saved[name] == pytest.approx(direct[name])


@pytest.mark.parametrize(("output", "form"), [("each/", "textgrid"), ("all.rttm", "rttm")])
def test_labels_in_other_formats(corpus, detect, evaluate, output, form):
    detect("ref", "-o", output, "--format", form)
    assert evaluate("ref", "--labels", output)["f1"] == pytest.approx(0.8, abs=0.02)


def test_another_tools_table_with_scores(corpus, evaluate):
    rows = ["file;onset;offset;confidence", "x/my talk.mp3;1;3;0,9", "x/my talk.mp3;7;10;0,4"]
    Path("theirs.csv").write_text("\n".join(rows))
    figures = evaluate("ref", "--labels", "theirs.csv")
    assert (figures["precision"], figures["recall"]) == (0.4, 0.4)
    assert figures["min_dcf"] == pytest.approx(0.3)
    assert evaluate("ref", "--labels", "theirs.csv", "--threshold", "0.5")["precision"] == 1


def test_label_files_without_audio(command, evaluate):
    Path("true.txt").write_text("0\t4\tlachen\n")
    Path("found.txt").write_text("1\t6\n")
    words = "true.txt", "--labels", "found.txt", "--laugh", "lachen"
    assert evaluate(*words, "--duration", "24")["false_alarm"] == 0.1
    assert "last label" in command("evaluate", *words).err
    assert "no audio" in command("evaluate", "found.txt").err


@pytest.mark.parametrize("reference", ["a.wav", "a.csv"])
def test_labels_that_name_channels(evaluate, toy_model, reference):
    save(Path("a.wav"), np.stack([scene(5, [(1, 2)]), scene(5, [(3, 4)], seed=1)]))
    Path("a.csv").write_text("channel,start,end,label\n1,1,2,laugh\n1,3,4,laugh\n")
    figures = evaluate(reference, "--model", toy_model)
    assert (figures["event_f1"], figures["scored_seconds"]) == (0.5, 10)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "file,start,end\nmy talk.wav,1,2\n", "unclear"),
        ("t.csv", "file,start,end\nanother.wav,1,2\n", "labels another.wav, but not"),
        (
            "t.csv",
            "file,start,end\nx/my talk,1,2\ny/mytalk,1,2\n",
            "labels y/mytalk, but not y/my talk",
        ),
        ("t.csv", "file,start,end\nx/my talk,1000,3000\n", "x/my talk.wav lasts 10.0 s"),
        ("t.csv", "file,start,end\nx/my talk,0,3000\n", "ends at 3000 s"),
        ("t.csv", "file,start,end,label\nx/my talk,1,3,lol\n", "--laugh NAME"),
        ("t.csv", "start,end\n1,2\n", "neither a `file` column"),
        ("t/x/my talk.csv", "start,end\n1,2\n", "y/my talk.wav: has no label file"),
    ],
)
def test_labels_that_cannot_be_paired(corpus, command, name, text, cause):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    ran = command("evaluate", "ref", "--labels", Path(name).parts[0])
    assert ran.status == 1 and cause in ran.err


def test_two_label_files_of_one_recording_must_agree(corpus, command, detect):
    detect("ref", "-o", "t/")
    Path("t/x/my talk.txt").write_text("1\t2\tlaugh\n")
    ran = command("evaluate", "ref", "--labels", "t")
    assert ran.status == 1 and "differently" in ran.err


def test_one_line_says_what_was_taken_on_each_side(corpus, command):
    Path("t.csv").write_text("file,start,end,label\nx/my talk,1,3,laugh\nx/my talk,4,5,door\n")
    lines = command("evaluate", "ref", "--labels", "t.csv").err.splitlines()
    (line,) = (line for line in lines if "took as laughter" in line)
    assert "'<laugh>' (1); not laughter: 'speech' (1). t.csv:" in line and "'door' (1)" in line


def test_unsure_time_and_points_are_not_scored(corpus, evaluate, toy_model):
    Path("ref/x/my talk.csv").write_text("start,end,label\n1,3,laugh\n2,4,unsure\n6.5,6.5,laugh\n")
    figures = evaluate("ref", "--model", toy_model)
    assert (figures["scored_seconds"], figures["laughs"], figures["false_laughs"]) == (17, 3, 0)
    Path("true.txt").write_text("5\t5\tlaugh\n")
    Path("found.txt").write_text("4.5\t5.5\n8\t9\n")
    figures = evaluate("true.txt", "--labels", "found.txt", "--duration", 12)
    assert (figures["scored_seconds"], figures["false_laughs_per_hour"]) == (10, 360)


@pytest.mark.parametrize("form", ["csv", "audacity"])
def test_a_model_is_not_measured_against_its_own_output(command, detect, toy_model, form):
    save(Path("own/a.wav"), scene(10, [(1, 3)]))
    detect("own", "-o", "own/", "--format", form)
    ran = command("evaluate", "own", "--model", toy_model)
    assert ran.status == 1 and "the very output" in ran.err


def test_nor_are_labels_that_we_wrote_measured_against_themselves(command):
    write_file(Path("own/a.txt"), "1.0000000\t2.0000000\tlaughter\n")
    assert "the very output" in command("evaluate", "own", "--labels", "own").err


def test_labels_without_channels_meet_all_of_the_references(evaluate):
    Path("true.csv").write_text("channel,start,end\n0,1,2\n1,3,4\n")
    Path("found.csv").write_text("start,end\n1,2\n3,4\n")
    assert evaluate("true.csv", "--labels", "found.csv")["f1"] == 1
    Path("found.csv").write_text("channel,start,end\n1,1,2\n1,3,4\n")
    assert evaluate("true.csv", "--labels", "found.csv")["f1"] == 0.5


@pytest.mark.parametrize("form", ["csv", "audacity"])
def test_a_list_of_laughs_that_misses_some_has_no_eer(corpus, detect, evaluate, form):
    detect("ref", "-o", "each/", "--format", form)
    figures = evaluate("ref", "--labels", "each", "-o", "out")
    assert figures["eer"] is None and "eer" not in figures["intervals"]


def test_a_table_is_not_of_a_namesake(corpus, command):
    Path("t.csv").write_text("file,start,end\nref/x/my talk.wav,1,3\n")
    for reference in ("ref/y", "ref/y/my talk.wav", "ref/y/my talk.txt"):
        assert "path must end with" in command("evaluate", reference, "--labels", "t.csv").err


def test_label_folders_without_audio_are_matched_by_name(evaluate):
    for folder, text in (("true", "1,3\n"), ("found", "file,start,end\n/far/x/a.wav,1,2\n")):
        Path(folder, "x").mkdir(parents=True)
        Path(folder, "x/a.csv").write_text(text)
    for labels in ("found", "found/x/a.csv"):
        assert evaluate("true", "--labels", labels)["recall"] == 0.5


def test_dates_are_no_times(command):
    path = STORED / "unix-times.csv"
    assert "starts at 1700000000 s" in command("evaluate", path, "--labels", path).err


def test_no_option_is_dropped_in_silence(corpus, command, capsys):
    assert "--model" in command("evaluate", "ref", "--labels", "ref", "--model", "tcn").err
    with pytest.raises(SystemExit):
        command("evaluate", "ref", "--threshold", "0.1", "--threshold", "0.2")
    assert "--threshold: is given twice" in capsys.readouterr().err


def test_recordings_that_the_labels_leave_out_are_named(corpus, command, detect):
    detect("ref/x", "-o", "half.json")
    ran = command("evaluate", "ref", "--labels", "half.json")
    assert "no rows for 1 of 2 recordings, such as y/my talk.wav" in ran.err
