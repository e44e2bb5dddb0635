"""Only what we wrote and nobody changed is replaced or deleted, and it is not taken for input."""

from pathlib import Path

import pytest

import laughtorch
from tests.cli.conftest import tree
from tests.toy import save, scene

LAUGHS = [(2, 4), (10, 11)]
CLIPS = {"cut": ["cut"], "highlights": ["highlights", "--before", 1]}


@pytest.fixture
def run(command, toy_model):
    Path("eps").mkdir()
    save(Path("eps/a.wav"), scene(14, LAUGHS))
    return lambda *words: command(*words, "--model", toy_model)


@pytest.mark.parametrize("name", CLIPS)
def test_a_clip_that_was_edited_is_not_replaced(run, name):
    first, second = map(Path, run(*CLIPS[name], "eps/a.wav", "-o", "clips/").out.split())
    trimmed = save(Path("trimmed.wav"), scene(1)).replace(first).read_bytes()
    second.unlink()
    ran = run(*CLIPS[name], "eps/a.wav", "-o", "clips/", "--overwrite")
    assert ran.status == 1 and f"{first}: exists, is not as laughtorch wrote it" in ran.err
    assert first.read_bytes() == trimmed and second.exists()


@pytest.mark.parametrize("name", CLIPS)
def test_only_this_recordings_earlier_clips_are_deleted_and_they_are_named(run, name):
    last_weeks = run(*CLIPS[name], "eps/a.wav", "-o", "clips/").out.split()
    save(Path("eps/a.wav"), scene(14, [(6, 8), (12, 12.5)]))
    ours = run(*CLIPS[name], "eps/a.wav", "-o", "clips/", "--overwrite").out.split()
    Path("eps").rename("moved")
    ran = run(*CLIPS[name], "moved/a.wav", "-o", "clips/", "--overwrite", "--min-duration", 1)
    assert f"{ours[1]}: deleted" in ran.err
    assert [f"clips/{file}" for file in tree("clips")] == sorted([*last_weeks, ours[0]])


def test_our_clips_reels_and_cuts_are_not_episodes(run, toy_model):
    for line in ("cut", "cut --duck 3", "highlights"):
        assert run(*line.split(), "eps/a.wav", "-o", "eps/").status == 0
    assert run("highlights", "eps/a.wav", "-o", "eps/r.mp3").status == 0
    assert run("cut", "eps/a.wav", "-o", "eps/laughs/").status == 0
    Path("eps").rename("moved")
    for name in ("detect", "highlights"):
        ran = run(name, "moved")
        assert {row["file"] for row in ran.rows} == {"moved/a.wav"}
        assert "(and 6 more): passed over, since laughtorch made it" in ran.err
    with pytest.warns(UserWarning, match="passed over"):
        assert len(list(laughtorch.detect_files("moved", model=toy_model))) == 1
    named = run("highlights", "moved/a.wav", "moved/a.ducked.wav", "moved/r.mp3").rows
    assert {row["file"] for row in named} == {"moved/a.wav", "moved/a.ducked.wav"}
    assert len(run("detect", "moved/laughs", "--summary").rows) == 2
    assert len(run("detect", "moved/a.wav", "moved/r.mp3", "--summary").rows) == 2


@pytest.mark.parametrize("words", [["highlights", "--format", "csv"], ["review"]])
def test_a_users_tiers_are_never_replaced_by_something_else(run, words):
    Path("a.csv").write_text("start,end\n1,2\n")
    run("detect", "eps/a.wav", "--labels", "a.csv", "-o", "x.TextGrid")
    Path("mine.TextGrid").write_bytes(mine := Path("x.TextGrid").read_bytes())
    ran = run(*words, "eps/a.wav", "-o", "mine.TextGrid", "--overwrite")
    assert ran.status == 1 and Path("mine.TextGrid").read_bytes() == mine
