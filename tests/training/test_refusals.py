import subprocess
import sys
from pathlib import Path

import pytest

from laughtorch.cli import main


@pytest.fixture
def refusal(arguments, tmp_path, capsys):
    """The one line that a run is refused with, before any training."""

    def run(*overrides, model="gmm_plp"):
        capsys.readouterr()
        assert main(arguments(tmp_path / "run", model, *overrides)) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert not (tmp_path / "run/checkpoints").exists()
        return line

    return run


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model=gmm", "choose from"),
        ("model.component=3", "model.component: no such setting"),
        ("model.components=0", "at least 1"),
        ("model.components=many", "components: many is not a whole number"),
        ("model.whole_channel=no", "whole: no is not true or false"),
        ("model.bonus=some", "bonus: some is not a number"),
        ("model.penalty=nan", "nan is not within"),
        ("data.seconds=long", "data.seconds: long is not a number"),
        ("model.fit.em.final=-1", "model.fit.em.final: -1"),
        ("model.set_aside=half", "model.set_aside"),
        ("model.calibration=null", "model.calibration: must be a stage"),
        ("model.experiment=mine.run", "model.experiment: cannot import mine.run"),
        ("model.detector.emissions._target_=mine.Net", "cannot import mine.Net"),
        ("model.detector.emissions.states=5", "(1, 16, 5), not (1, 16, 3)"),
        ("model.classes=[laughter,speech,music]", "have no music"),
        ("--model=tcn", "write it as model=tcn"),
        ("model.set_aside=1.5", "model.set_aside"),
        ("model.refit=no", "model.refit: no is not true or false"),
        ("model.init=nowhere", "nowhere"),
        ("model.classes=[speech,silence]", "laughter"),
        ("model.topologies={laughter:{states:[a],exits:[b]}}", "'b' is not one of its states"),
        ("model.topologies.laughter.state=[a]", "must have states"),
        ("+model.fit.em.cues={laughter.a:[voiced]}", "laughter.a is not one of the states"),
        ("+model.fit.em.rounds=3", "rounds"),
        ("trainer.accelerator=abacus", "abacus"),
        ("+trainer.speed=3", "speed"),
        ("seed=-1", "seed"),
        ("+trainer.max_steps=some", "trainer.max_steps: some is not a whole number"),
        ("+trainer.callbacks=[quick]", "trainer.callbacks: needs the _target_ of a Callback"),
        ("+trainer.logger._target_=pytorch_lightning.loggers.CSVLogger", "save_dir"),
        ("+trainer.precision=64", "would change the weights' type"),
        ("logger=paper", "choose from csv, tensorboard"),
        ("data=ami_topics", "data=ami_topics: has no audio"),
        ("data=folder", "data.train"),
    ],
)
def test_a_wrong_setting(refusal, override, cause):
    assert cause in refusal(override)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model.fit.mmi.learning_rate=1e6", "model.fit.mmi: diverged"),
        ("model.fit.mmi.pieces=0", "at least 1"),
        ("+trainer.precision=17", "trainer: Precision 17"),
    ],
)
def test_a_stage_that_cannot_work_leaves_no_model(arguments, tmp_path, capsys, override, cause):
    assert main(arguments(tmp_path, "gmm_mmi", override)) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize("name", ["take (2)", "a,b", "café", "it's", "x=y", "R&D #1"])
def test_the_quoting_shown_for_a_path_works(refusal, tmp_path, name):
    advice = refusal("data=folder", f"data.train={tmp_path / name}").split('"')[1]
    assert f"{tmp_path / name}: no such folder" in refusal("data=folder", advice)


def test_a_class_with_no_data(refusal, save_recordings, corpus, tmp_path):
    whole = save_recordings(tmp_path / "whole", corpus.train[:2])
    solemn = save_recordings(tmp_path / "solemn", corpus.test[:2], labels=["speech"])
    line = refusal("data=folder", f"data.train={solemn}", f"data.test={whole}")
    assert "solemn" in line and "training recordings have no laughter" in line
    line = refusal("data=folder", f"data.train={whole}", f"data.test={solemn}")
    assert "solemn" in line and "test recordings have no laughter" in line


def test_a_test_recording_cut_short(refusal, save_recordings, corpus, tmp_path):
    training = save_recordings(tmp_path / "train", corpus.train[:2])
    test = save_recordings(tmp_path / "test", corpus.test[:2])
    path = test / "channel1.wav"
    path.write_bytes(path.read_bytes()[:-9000])
    assert "channel1.wav" in refusal("data=folder", f"data.train={training}", f"data.test={test}")


@pytest.mark.parametrize(
    ("saved", "model", "overrides", "cause"),
    [
        ("lda_praat", "gmm_plp", [], "not a gmm_plp model"),
        ("hmm_subunit", "gmm_plp", [], "not a gmm_plp model"),
        ("gmm_plp", "hmm_subunit", ["model.penalty=30"], "not a hmm_subunit model"),
        ("fusion", "gmm_plp", [], "not a gmm_plp model"),
        ("gmm_plp", "fusion", [], "not a fusion model"),
        ("gmm_plp", "gmm_plp", ["model.components=8"], "weights do not fit the settings"),
        ("hmm_subunit", "hmm_subunit", ["model.voicing=separate"], "do not fit the settings"),
    ],
)
def test_starting_from_a_model_of_another_kind(refusal, trained, saved, model, overrides, cause):
    start = trained(saved) / "model.safetensors"
    assert cause in refusal(f"model.init={start}", *overrides, model=model)


@pytest.mark.parametrize("name", ["2024_01", "1.10", "1e3", "true"])
def test_a_folder_named_like_a_number_keeps_its_name(refusal, name):
    assert f" {name}: no such folder" in refusal("data=folder", f"data.train={name}")


def test_train_py_lists_the_choices_without_importing_torch(tmp_path):
    script = Path(__file__).parents[2] / "train.py"
    command = [sys.executable, "-X", "importtime", script, "model=lda_praat", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert "hmm_subunit" in shown.stdout
    assert " torch\n" not in shown.stderr
