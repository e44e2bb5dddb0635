"""An output is done only if this input, this model and these options made it."""

import csv
import os
import random
import shutil
from pathlib import Path

import pytest

from laughtorch import detect_files
from laughtorch.errors import InputError
from laughtorch.inference import engine
from laughtorch.io.paths import find_files
from laughtorch.tasks.batch.journal import Journal
from tests.cli.conftest import tree
from tests.toy import FAINT, save, scene, toy_detector


@pytest.fixture
def heard(monkeypatch):
    """The names of the recordings that have been analysed."""
    names, real = [], engine.detect_recordings

    def noting(detector, recordings, *rest):
        names.extend(recording.name for recording in recordings)
        return real(detector, recordings, *rest)

    monkeypatch.setattr(engine, "detect_recordings", noting)
    return names


def contents(folder):
    return {name: Path(folder, name).read_text() for name in tree(folder)}


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def test_one_file_gains_the_rows_of_an_older_folder(detect, heard):
    for day in ("day1", "day2"):
        save(Path(day, "rec.wav"), scene(3, [(1, 2)]))
    assert detect("day1", "-o", "all.csv").status == 0
    for _ in range(2):
        assert detect("day1", "day2", "-o", "all.csv", "--resume").status == 0
    assert column("all.csv", "file") == ["day1/rec.wav", "day2/rec.wav"]
    assert len(heard) == 3


def test_a_namesake_is_not_taken_for_done(detect):
    save(Path("day1/rec.wav"), scene(3, [(1, 2)]))
    save(Path("day2/rec.wav"), scene(3, [(0.5, 1), (2, 2.5)]))
    detect("day1", "-o", "out/")
    assert detect("day2", "-o", "out/", "--resume").status == 0
    assert column("out/rec.csv", "file") == ["day2/rec.wav"] * 2


def test_only_what_has_changed_is_done_again(detect, heard):
    for name in "abc":
        save(Path(f"in/{name}.wav"), scene(3, [(1, 2)]))
    detect("in", "-o", "out")
    heard.clear()
    before = Path("in/b.wav").stat()
    save(Path("in/b.wav"), scene(3))
    os.utime("in/b.wav", ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` could leave it
    save(Path("in/d.wav"), scene(3))
    assert detect("in", "-o", "out", "--resume").status == 0
    assert heard == ["in/b.wav", "in/d.wav"] and column("out/b.csv", "file") == []


def test_a_new_microphone_redoes_its_meeting_and_no_other(detect, heard):
    for seed, name in enumerate(("x/a", "x/b", "y/a", "y/b")):
        save(Path(f"in/{name}.wav"), scene(2, seed=seed))
    detect("in", "--meeting", "-o", "out")
    heard.clear()
    save(Path("in/y/c.wav"), scene(2, seed=9))
    assert detect("in", "--meeting", "-o", "out", "--resume").status == 0
    assert heard == ["in/y/a.wav", "in/y/b.wav", "in/y/c.wav"]


@pytest.mark.parametrize("output", ["out", "out/all.csv"])
def test_resuming_always_gives_what_a_fresh_run_gives(command, output):
    rng, detector = random.Random(0), toy_detector()
    options = [[], ["--threshold", "0.9"], ["--pad", "0.2"], ["--all-segments"], ["--meeting"]]
    words = []
    detector.save("model")
    save(Path("in/0.wav"), scene(4, [(0.5, 1), (2, 3, FAINT)]))
    for step in range(16):
        change = rng.choice(["audio", "options", "model"])
        if change == "audio":
            laughs = [(0.5, rng.uniform(1, 1.8)), (2, 3, FAINT)]
            save(Path(f"in/{rng.randrange(3)}.wav"), scene(4, laughs, seed=step))
        elif change == "options":
            words = rng.choice(options)
        else:
            detector.scorer.threshold.fill_(0.9 if detector.threshold < 0.7 else 0.5)
            detector.save("model")
        line = "detect", "in", "--model", "model", *words, "-o"
        assert command(*line, output, "--resume").status == 0
        command(*line, Path("fresh", output))
        assert contents("out") == contents("fresh/out")
        shutil.rmtree("fresh")


@pytest.mark.parametrize("output", ["out", "all.csv"])
@pytest.mark.parametrize("length", [10, 30_000])
def test_a_recording_that_was_not_read_whole_is_never_done(detect, output, length):
    whole = save(Path("in/good.wav"), scene(3, [(1, 2)])).read_bytes()
    Path("in/bad.wav").write_bytes(whole[:length])
    for _ in range(2):
        ran = detect("in", "-o", output, "--resume")
        assert ran.status == 1 and "in/bad.wav" in ran.err


def test_another_transcript_is_another_input(detect):
    save(Path("a.wav"), scene(3, [(1, 2)]))
    for word in ("Before", "Corrected"):
        Path("a.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{word}\n")
        assert detect("a.wav", "--transcript", "a.srt", "-o", "b.srt", "--resume").status == 0
        assert word in Path("b.srt").read_text()


@pytest.mark.parametrize(
    "words", [["-o", "out/all.csv"], ["-o", "out"], ["-o", "out/p.csv", "--probabilities"]]
)
def test_an_interrupted_batch_carries_on(detect, monkeypatch, words):
    for number in range(5):
        save(Path(f"in/{number}.wav"), scene(2, [(0.5, 1 + number / 10)], seed=number))
    monkeypatch.setattr(engine, "TASK_BYTES", 1)
    record, recorded = Journal.record, []

    def interrupting(self, key, analysis):
        recorded.append(Path(analysis.file).stem)
        if len(recorded) == 4:
            with self.path.open("a") as file:
                file.write(f'\n{key} {{"file": "cut short')
            raise KeyboardInterrupt
        record(self, key, analysis)

    monkeypatch.setattr(Journal, "record", interrupting)
    assert detect("in", *words).status == 130
    shown = [name for name in tree("out") if not name.endswith(".progress")]
    assert shown == (["0.csv", "1.csv", "2.csv"] if words[1] == "out" else [])
    if not shown:  # a recording that has changed since is done again
        save(Path("in/1.wav"), scene(3, [(1, 2)]))
    assert detect("in", *words).status == 0
    assert recorded[4:] == (["3", "4"] if shown else ["1", "3", "4"])
    resumed = contents("out")
    assert detect("in", *words, "--overwrite").status == 0
    assert resumed == contents("out")


def test_the_journal_is_read_back_where_text_files_get_crlf(tmp_path, monkeypatch, toy_model):
    (found,) = detect_files(save(tmp_path / "a.wav", scene(2, [(0.5, 1)])), model=toy_model)
    real = Path.open

    def as_on_windows(path, mode="r", *rest, **named):
        return real(path, mode, *rest, **named | ({} if "b" in mode else {"newline": "\r\n"}))

    monkeypatch.setattr(Path, "open", as_on_windows)
    Journal(tmp_path, "name", 0).record("key", found)
    assert Journal(tmp_path, "name", 0).recall(["key"])[0].laughs == found.laughs != []


def test_a_folder_that_cannot_be_read_is_named(detect, monkeypatch):
    for name in ("in/a.wav", "in/locked/b.wav"):
        save(Path(name), scene(3, [(1, 2)]))
    real = os.scandir

    def scandir(path):  # permissions would not stop root
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    ran = detect("in")
    assert (ran.status, ran.err) == (
        1,
        "laughtorch: in/locked: cannot be read: Permission denied\n",
    )
    assert [row["file"] for row in ran.rows] == ["in/a.wav"]
    with pytest.raises(InputError, match="in/locked: cannot be read"):
        find_files("in")


@pytest.mark.parametrize("given", ["in", "in/*"])
def test_files_that_might_be_audio_are_read_or_named(detect, toy_model, given):
    sound = save(Path("in/a.wav"), scene(3, [(1, 2)])).read_bytes()
    for name in ("b.3ga", "c.rec", "d", "notes.txt"):
        Path("in", name).write_bytes(sound)
    ran = detect(given)
    assert [row["file"] for row in ran.rows] == ["in/a.wav", "in/b.3ga"]
    assert ran.status == 0 and "in/c.rec (and 1 more): passed over" in ran.err
    assert len(detect("in/c.rec").rows) == 1
    with pytest.warns(UserWarning, match="passed over"):
        assert len(list(detect_files(given, model=toy_model))) == 2
