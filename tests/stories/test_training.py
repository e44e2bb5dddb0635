import json
import wave
from dataclasses import replace

import numpy as np
import pytest
import torch

from laughtorch.cli import main
from laughtorch.formats.tables import csv_text
from laughtorch.stories.api import find_stories
from laughtorch.stories.corpora.broadcast import synthesise
from laughtorch.stories.training.experiment import split_by_group
from laughtorch.stories.training.network import fit_network
from laughtorch.stories.training.trees import balanced_rows
from laughtorch.training.context import Context
from laughtorch.training.gradient import GradientStage

QUICK = ["model.scorer.steps=150", "model.scorer.members=1", "model.scorer.learning_rate=0.02"]


def train(folder, *overrides):
    assert main(["train", *overrides, f"hydra.run.dir={folder}"]) == 0
    return json.loads((folder / "metrics.json").read_text())


def bulletin(seed):
    return synthesise(f"show{seed}", np.random.default_rng(seed), stories=6)


def save(folder, seed, with_audio=False):
    programme, sound = bulletin(seed)
    words, stem = programme.words, folder / programme.name
    folder.mkdir(exist_ok=True)
    rows = [("word", "start", "end"), *zip(words.text, words.start, words.end, strict=True)]
    stem.with_suffix(".csv").write_text(csv_text(rows), "utf-8")
    marks = words.start[programme.boundaries]
    stem.with_suffix(".stories.txt").write_text("\n".join(map(str, marks)))
    if with_audio:
        with wave.open(f"{stem}.wav", "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return stem, marks


def test_the_papers_experiments_run_with_no_data_given(tmp_path):
    metrics = train(tmp_path, "model=story_c45")
    assert "synthetic" in metrics["data"]
    assert min(figures["accuracy"] for figures in metrics["balanced"].values()) > 0.8
    assert {"high", "rising", "low", "falling"} <= metrics["tones"].keys()
    tested = metrics["balanced"]["prosody"]["words"]
    assert sum(figures["words"] for figures in metrics["tones"].values()) == tested == 48
    steps = metrics["removal"]["prosody"]
    assert [step["removed"] for step in steps] == [None, *(step["root"] for step in steps[:-1])]
    assert {step["root"] for step in steps} == {"pitch", "intensity", "duration", "silence"}
    natural = metrics["natural"]
    assert natural["vote"]["false_alarms"] < natural["combined"]["false_alarms"]
    first_test = (tmp_path / "tree.txt").read_text("utf-8").split(" <= ")[0]
    assert f"<pre>{first_test} &lt;= " in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")

    stem, marks = save(tmp_path / "new", 50, with_audio=True)
    found = find_stories(f"{stem}.csv", f"{stem}.wav", tmp_path / "model.safetensors", count=6)
    assert np.isin([story.start for story in found[1:]], marks).sum() >= 4


def test_the_network_learns_from_a_users_folder_with_some_audio(tmp_path):
    for seed in range(6):
        save(tmp_path / "train", seed, with_audio=seed < 3)
    stem, marks = save(tmp_path / "test", 6, with_audio=True)
    data = ["data=folder", f"data.train={tmp_path / 'train'}", f"data.test={tmp_path / 'test'}"]
    figures = train(tmp_path / "run", "model=story", *QUICK, *data)["segmentation"]["as given"]
    assert figures["model"]["pk"] < 0.1 < figures["longest pauses"]["pk"]
    for audio in (f"{stem}.wav", None):
        found = find_stories(f"{stem}.csv", audio, tmp_path / "run" / "model.safetensors")
        assert np.isin([story.start for story in found[1:]], marks).sum() >= 4


@pytest.mark.parametrize(("files", "folds"), [(1, 0), (3, 3)])
def test_without_a_test_folder_transcripts_take_turns(tmp_path, files, folds):
    for seed in range(files):
        save(tmp_path / "train", seed)
    metrics = train(tmp_path, "model=story_c45", "data=folder", f"data.train={tmp_path / 'train'}")
    tested = metrics.get("segmentation", {}).get("as given", {}).get("model", {}).get("folds", [])
    assert [fold["boundaries"] for fold in tested] == [5] * folds
    assert (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["model=story", "data=folder"], "data.train"),
        (["model=story", "data=ami_topics", "data.root=absent"], "absent: no topics"),
        (["model=gmm_plp", "data=ami_topics"], "has no audio"),
        (["model=story", "model.scorer.steps=0"], "model.scorer.steps"),
        (["model=story_c45", "model.scorer.confidence=2"], "model.scorer.confidence"),
        (["model=story_c45", "model.decoder.threshold=0"], "model.decoder.threshold"),
    ],
)
def test_mistakes_get_one_line(tmp_path, capsys, overrides, cause):
    assert main(["train", *overrides, f"hydra.run.dir={tmp_path}"]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_folds_keep_a_group_together_and_test_everything_once():
    programme = bulletin(0)[0]
    programmes = [replace(programme, name=str(n), group=str(n // 3)) for n in range(20)]
    splits = split_by_group(programmes, 5)
    assert sorted(int(p.name) for _, test in splits for p in test) == list(range(20))
    assert all(not {p.group for p in a} & {p.group for p in b} for a, b in splits)


@pytest.mark.parametrize(("per_class", "expected"), [(4, 4), (3500, 10)])
def test_the_sample_is_balanced(per_class, expected):
    is_final = np.arange(100) % 10 == 0
    assert np.bincount(is_final[balanced_rows(is_final, per_class, 0)]).tolist() == [expected] * 2


@pytest.mark.filterwarnings("ignore")
def test_interrupted_training_resumes_to_the_same_model(tmp_path, monkeypatch):
    programmes, steps_run = [bulletin(seed)[0] for seed in range(2)], []
    step = GradientStage.training_step

    def fit(folder, fail_at=None):
        def counted(self, batch):
            if self.global_step == fail_at:
                raise MemoryError
            steps_run.append(self.global_step)
            return step(self, batch)

        monkeypatch.setattr(GradientStage, "training_step", counted)
        return fit_network(programmes, Context(tmp_path / folder), 8, 1, 20, 16, 0.01, 0.1, 0.4)

    whole = fit("whole")
    with pytest.raises(MemoryError):
        fit("broken", fail_at=12)
    steps_run.clear()
    resumed = fit("broken")
    assert steps_run == list(range(10, 20))
    torch.testing.assert_close(resumed.ensemble.state_dict(), whole.ensemble.state_dict())


def test_a_run_keeps_the_results_that_were_in_its_folder(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"an earlier model")
    save(tmp_path / "shows", 0)
    train(tmp_path, "model=story_c45", "data=folder", f"data.train={tmp_path / 'shows'}")
    assert (tmp_path / "earlier/1/model.safetensors").read_bytes() == b"an earlier model"
