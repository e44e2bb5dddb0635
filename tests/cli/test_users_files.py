"""We replace or delete only what we wrote, unless asked, and never an input."""

import shutil
import sys
from pathlib import Path

import pytest

from laughtorch.inference import engine
from tests.cli.conftest import tree
from tests.toy import save, scene

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")
WRITERS = {
    "out.csv": ["detect"],
    "out.wav": ["cut", "--mute"],
    "out.html": ["review"],
}


@pytest.fixture
def write(command, toy_model):
    """Runs the command that writes a file of this name."""
    save(Path("a.wav"), scene(4, [(0.5, 1.5), (2.5, 3)]))
    return lambda name, *more: command(
        *WRITERS[name], "a.wav", "--model", toy_model, "-o", name, *more
    )


def meanwhile(monkeypatch, action):
    read = engine.Engine.read
    monkeypatch.setattr(engine.Engine, "read", lambda *a: (action(), read(*a))[1])


@pytest.mark.parametrize("edited", [False, True])
def test_the_users_labels_are_reported_with_no_advice_to_overwrite(detect, edited):
    for name in ("in/a.wav", "in/b.wav"):
        save(Path(name), scene(2, [(0.5, 1.5)]))
    own, words = Path("in/a.txt"), ("in", "-o", "in", "--format", "audacity")
    if edited:
        detect(*words)
    own.write_text("a week's work")
    for line in (words, words, (*words, "--resume"), ("in/a.wav", "-o", own, "--resume")):
        ran = detect(*line)
        assert ran.status == 1 and f"{own}: exists, is not as" in ran.err
        assert "--overwrite" not in ran.err
    assert detect("gone.wav", "-o", own, "--overwrite").status == 1
    assert own.read_text() == "a week's work"
    assert "laughter" in Path("in/b.txt").read_text()
    assert detect(*words, "--overwrite").status == 0
    assert "laughter" in own.read_text()
    ran = detect(*words)
    assert ran.status == 1 and "--overwrite" in ran.err and "--resume" in ran.err


def test_review_does_not_advise_overwriting_labels(command):
    save(Path("a.wav"), scene(1))
    Path("a.csv").write_text("mine")
    ran = command("review", "a.wav", "-o", "a.csv")
    assert ran.status == 1 and "--overwrite" not in ran.err


@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--resume"]])
@pytest.mark.parametrize(
    "words",
    [
        ["--transcript", "a.srt", "-o", "."],
        ["--transcript", "a.srt", "-o", "a.srt"],
        ["-o", "model", "--format", "csv"],
        pytest.param(["-o", "links"], marks=posix),
    ],
)
def test_an_input_is_never_replaced(command, toy_model, words, flags):
    save(Path("a.wav"), scene(3, [(1, 2)]))
    Path("a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nA joke.\n")
    shutil.copy(toy_model, "model")
    if "links" in words:
        Path("links").mkdir()
        Path("links/a.csv").symlink_to("../a.wav")
    before = [Path(name).read_bytes() for name in tree()]
    ran = command("detect", "a.wav", "--model", "model", *words, *flags)
    assert ran.status == 1 and "one of the inputs" in ran.err and "--overwrite" not in ran.err
    assert [Path(name).read_bytes() for name in tree()] == before


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_appears_meanwhile_is_kept(write, monkeypatch, name):
    meanwhile(monkeypatch, lambda: Path(name).write_text("mine"))
    assert write(name).status == 1
    assert Path(name).read_text() == "mine" and tree() == ["a.wav", name]


@pytest.mark.parametrize("name", ["metrics.json", "det.png", "report.html"])
def test_evaluate_keeps_a_file_that_appears_meanwhile(command, toy_model, monkeypatch, name):
    save(Path("a.wav"), scene(4, [(1, 2)]))
    Path("a.txt").write_text("1\t2\tlaugh\n")
    meanwhile(monkeypatch, lambda: Path(name).write_text("mine"))
    ran = command("evaluate", "a.wav", "--model", toy_model, "-o", ".")
    assert ran.status == 1 and f"{name}: has appeared" in ran.err
    assert Path(name).read_text() == "mine"


def test_a_stale_file_that_is_edited_meanwhile_is_kept(detect, monkeypatch):
    for name in ("in/a.wav", "in/b.wav"):
        save(Path(name), scene(2, [(0.5, 1.5)]))
    detect("in", "-o", "out")
    stale = Path("out/b.csv").read_text()
    meanwhile(monkeypatch, lambda: Path("out/a.csv").write_text("mine"))
    ran = detect("in", "-o", "out", "--resume", "--pad", 0.2)
    assert ran.status == 1 and "out/a.csv" in ran.err
    assert Path("out/a.csv").read_text() == "mine" and Path("out/b.csv").read_text() != stale


@posix
@pytest.mark.parametrize("name", WRITERS)
def test_overwriting_keeps_a_link_and_a_private_mode(write, name):
    real = Path("private", name)
    real.parent.mkdir()
    real.touch(0o600)
    Path(name).symlink_to(real)
    assert write(name, "--overwrite").status == 0
    assert Path(name).is_symlink() and real.stat().st_size > 0
    assert real.stat().st_mode & 0o777 == 0o600


def test_cutting_again_replaces_our_clips_and_nothing_else(command, toy_model):
    save(Path("a.wav"), scene(6, [(0.5, 1.5), (2.5, 3), (4, 5)]))
    words = "cut", "a.wav", "--model", toy_model
    edited, *_ = map(Path, command(*words).out.splitlines())
    edited.write_bytes(edited.read_bytes()[:-2])
    own = save(Path("a.laughs/a_best.wav"), scene(1))
    before = tree()
    assert command(*words, "--pad", 0.1).status == 1 and tree() == before
    new = command(*words, "--pad", 0.1, "--overwrite").out.splitlines()
    assert len(new) == 3
    assert {Path("a.laughs", name) for name in tree("a.laughs")} == {edited, own, *map(Path, new)}


def test_the_clips_of_a_namesake_are_kept(command, toy_model):
    for number in (1, 2):
        path = save(Path(f"ep{number}/host.wav"), scene(4, [(number, number + 0.5)]))
        assert command("cut", path, "--model", toy_model, "-o", "all", "--overwrite").status == 0
    assert len(tree("all")) == 2
