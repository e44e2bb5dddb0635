import csv
import json

import pytest

from laughtorch.cli import main
from laughtorch.corpora.combined import combine
from laughtorch.corpora.demo import demo
from laughtorch.recording import by_meeting
from tests.io.media import save_wav


def test_equal_names_in_two_corpora_stay_apart():
    twin = demo(1, 1, channels=2, seconds=5, meetings=True)
    both = combine({"a": twin, "b": twin})
    assert len({r.name for r in both.train}) == len({r.speaker for r in both.train}) == 4
    assert [len(meeting) for meeting in by_meeting(both.test)] == [2, 2]


def test_a_run_on_meetings_and_two_folders_of_clips(train, corpus, save_recordings, tmp_path):
    talk = demo(1, 1, channels=3, seconds=15, meetings=True)
    for number, recording in enumerate(corpus.train):
        for s in recording.trials[:2]:
            path = tmp_path / "ab"[number % 2] / s.label / f"s{number // 2}" / "1.wav"
            save_wav(path, recording.read(0, s.start, s.end))
    run = train(
        tmp_path / "run",
        "gmm_plp",
        "data=combined",
        f"data.clips.root=['{tmp_path / 'a'}','{tmp_path / 'b'}']",
        f"data.folder.train='{save_recordings(tmp_path / 'train', talk.train)}'",
        f"data.folder.test='{save_recordings(tmp_path / 'test', talk.test)}'",
        "data.folder.meetings=true",
    )
    with (run / "segments.csv").open() as table:
        tested = {row["file"] for row in csv.DictReader(table)}
    from_clips = {name for name in tested if name.startswith("clips://")}
    assert tested - from_clips == {f"folder://test0/channel{n}.wav" for n in range(3)}
    assert len(from_clips) == 4 and len({name.split("/")[-2] for name in from_clips}) == 1
    assert "12 clips" in json.loads((run / "metrics.json").read_text())["data"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed=0", "data.ami.root, data.icsi.root, data.clips.root, data.folder.train"),
        ("data.icsi.download=true", "data.icsi.root: needs a value, since data.icsi.download"),
        ("data.icsi.root=.", "data.icsi.download=true gets them"),
        ("data.clips.root=[]", "data.clips.root: the list is empty"),
        ("data.folder=talks", "as in data.folder.train=..."),
        ("model=story", "data=combined: has no stories"),
    ],
)
def test_refusals_name_the_corpus(override, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "data=combined", override]) != 0
    assert message in capsys.readouterr().err
