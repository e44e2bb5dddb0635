import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from laughtorch.cli import main
from laughtorch.corpora.demo import demo
from laughtorch.detector import Detector
from laughtorch.evaluation.conditions import Conditions, chains, predict
from laughtorch.inference import engine
from laughtorch.metrics.evaluation import evaluate
from laughtorch.timeline import Segment, overlay
from laughtorch.training.results import RESULTS, error_table

MODELS = ["gmm_plp", "lda_praat", "fusion", "hmm_subunit", "gmm_mmi"]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_the_demo_and_leaves_a_run_folder(trained, model, device):
    folder = trained(model, *["trainer.accelerator=cuda"] * (device.type == "cuda"))
    assert {path.name for path in folder.iterdir()} == {*RESULTS, ".hydra"}
    figures = metrics(folder)
    assert figures["world_size"] == 1
    assert "synthetic" in figures["data"]
    assert figures["discrimination"]["eer"] < 0.15
    page = (folder / "report.html").read_text()
    assert "the paper on ICSI" in page
    assert ("fraction of unvoiced frames" in page) == (model in ("lda_praat", "fusion"))
    if model == "lda_praat":
        assert not {"concatenated", "meetings"} & set(figures)
    else:
        assert figures["meetings"]["eer"] < 0.15
        assert figures["meetings"]["f1"] > 0.6
        assert 0 <= figures["concatenated"]["min_dcf"] < 0.4


@pytest.mark.parametrize(
    ("model", "meetings"), [("gmm_plp", False), ("fusion", False), ("hmm_subunit", True)]
)
def test_detect_gives_the_scores_that_were_measured(
    train, save_recordings, tmp_path, capsys, model, meetings
):
    corpus = demo(train_meetings=2, test_meetings=1, channels=3, seconds=20, meetings=meetings)
    training = save_recordings(tmp_path / "train", corpus.train)
    test = save_recordings(tmp_path / "test", corpus.test)
    data = [f"data.train={training}", f"data.test={test}", f"data.meetings={meetings}"]
    run = train(tmp_path / "run", model, "data=folder", *data)
    assert "Table 1" in capsys.readouterr().out
    files = sorted(map(str, test.rglob("*.wav")))
    options = ["--model", str(run / "model.safetensors"), "--all-segments"]
    assert main(["detect", *files, *options, *["--meeting"] * meetings]) == 0
    detected, measured = rows(capsys.readouterr().out), rows((run / "segments.csv").read_text())
    assert len(detected) == len(measured) > 10
    for found, kept in zip(detected, measured, strict=True):
        assert found["file"].endswith(kept["file"])
        for key in ("channel", "start", "end", "label"):
            assert found[key] == kept[key]
        for key in ("score", "llr"):
            assert float(found[key]) == pytest.approx(float(kept[key]), abs=1e-4)


def test_the_size_of_batches_changes_no_score(trained, corpus, monkeypatch, device):
    detector = Detector.load(trained("gmm_plp") / "model.safetensors", device)
    uneven = [
        replace(r, labels=r.labels[:3]).with_samples(r.read(0, 0, 15 - n))
        for n, r in enumerate(corpus.test)
    ]
    together = predict(detector, uneven, "testing")
    monkeypatch.setattr(engine, "BLOCK", [64_000] * 2)
    apart = predict(detector, uneven, "testing")
    for whole, parts in zip(together, apart, strict=True):
        expected = [
            (s.start, s.end, pytest.approx(s.llr, abs=1e-3))
            for s in [*whole.trials, *whole.segments]
        ]
        assert [(s.start, s.end, s.llr) for s in [*parts.trials, *parts.segments]] == expected


def test_a_channel_of_digital_silence_is_no_laughter(trained, corpus):
    detector = Detector.load(trained("gmm_plp") / "model.safetensors")
    mute = corpus.test[0].with_samples(np.zeros_like(corpus.test[0].read()))
    silent, sounding = predict(detector, [mute, corpus.test[1]], "testing")
    assert len(silent.trials) == len(mute.trials)
    assert {s.score for s in [*silent.trials, *silent.segments]} == {0}
    assert any(s.label == "laughter" for s in sounding.segments)


def test_chains_hold_each_trial_once_with_its_label(corpus, monkeypatch):
    def pieces(recordings):
        return [
            (s.label, r.read()[round(s.start * 16_000) : round(s.end * 16_000)].tobytes())
            for r in recordings
            for s in r.labels
            if s.label in ("laughter", "speech")
        ]

    monkeypatch.setattr("laughtorch.evaluation.conditions.CHAIN", 15.0)
    joined = list(chains(corpus.test, seed=0))
    assert len(joined) > 1
    assert pieces(joined) != pieces(corpus.test)
    assert sorted(pieces(joined)) == sorted(pieces(corpus.test))


def test_a_second_run_in_a_folder_keeps_the_first_ones_results(train, tmp_path):
    first = (train(tmp_path, "lda_praat") / "model.safetensors").read_bytes()
    second = (train(tmp_path, "lda_praat", "seed=1") / "model.safetensors").read_bytes()
    assert first != second
    assert (tmp_path / "earlier/1/model.safetensors").read_bytes() == first


def test_a_sweep_runs_each_model(arguments, tmp_path):
    words = arguments(tmp_path, "lda_praat", "model=lda_praat,gmm_plp", "data.channels=2")
    words.remove("model=lda_praat")
    assert main(["train", "-m", *words[1:]]) == 0  # into hydra.run.dir
    assert [metrics(tmp_path / job)["model"] for job in "01"] == ["lda_praat", "gmm_plp"]


@pytest.mark.parametrize("count", [1, 2])
def test_adapting_to_a_recording_or_two_raises_their_likelihood(
    trained, train, save_recordings, corpus, tmp_path, count
):
    start = trained("gmm_plp") / "model.safetensors"
    # Muffled, and with only the laughs marked.
    own = [
        r.with_samples(np.convolve(r.read(), np.ones(6, np.float32) / 6, "same"))
        for r in corpus.train[:count]
    ]
    folder = save_recordings(tmp_path / "own", own, labels=["laughter"])
    run = train(
        tmp_path / "run", "gmm_plp", f"model.init={start}", "data=folder", f"data.train={folder}"
    )
    before, after = Detector.load(start), Detector.load(run / "model.safetensors")
    waveforms = torch.from_numpy(np.stack([r.read() for r in own]))
    assert after(waveforms)[0].amax(dim=2).mean() > before(waveforms)[0].amax(dim=2).mean() + 0.5
    assert after.threshold == before.threshold  # too few laughs to calibrate anew
    assert torch.equal(after.emissions.used, before.emissions.used)
    assert ("meetings" in metrics(run)) == (count == 2)


def test_a_model_file_in_the_run_folder_is_not_written_over(train, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"the user's own")
    train(tmp_path, "gmm_plp", "seed=7")
    assert (tmp_path / "earlier/1/model.safetensors").read_bytes() == b"the user's own"
    assert "\n  seed: 7\n" in (tmp_path / "settings.yaml").read_text()  # the data's, resolved


def test_the_users_own_checkpoints_are_left_alone(train, tmp_path):
    own = [tmp_path / "checkpoints" / name for name in ("em-1f.ckpt", "best/weights.pt")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    train(tmp_path, "gmm_plp")
    assert {path for path in tmp_path.glob("checkpoints/**/*") if path.is_file()} == set(own)


def test_a_starting_models_settings_stand_unless_the_command_changes_them(
    trained, arguments, tmp_path
):
    start = trained("gmm_plp", "model.bonus=0.5", "model.penalty=2") / "model.safetensors"
    changes = ["model.penalty=30", "+model.detector.crosstalk.margin=6"]
    words = arguments(tmp_path, "gmm_plp", f"model.init={start}", *changes)
    words.remove("model.components=4")
    assert main(words) == 0
    saved = Detector.load(tmp_path / "model.safetensors")
    assert (saved.decoder.bonus, saved.decoder.penalty, saved.crosstalk.margin) == (0.5, 30, 6)
    recorded = yaml.safe_load((tmp_path / "settings.yaml").read_text())["model"]
    assert recorded["penalty"] == 30 and not {"bonus", "components"} & set(recorded)


def test_the_normaliser_is_fitted_by_its_own_stage(trained):
    def spread(*overrides):
        path = trained("gmm_plp", *overrides) / "model.safetensors"
        return Detector.load(path).features.links[1].spread

    assert (spread("model.fit.normalise=null") == 1).all()
    assert (spread() != 1).all() and torch.equal(spread("model.fit.em=null"), spread())


def test_a_review_of_little_but_laughs_is_refused_or_keeps_the_threshold(
    trained, arguments, save_recordings, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("laughtorch.training.experiment.ENOUGH_SPEECH", 15.0)
    own = demo(train_meetings=2, test_meetings=1, channels=8, seconds=15, seed=2).train
    start = trained("gmm_plp") / "model.safetensors"

    def adapt(checked):
        """With every laugh accepted, and so many recordings checked from end to end."""
        reviewed = own[:checked]
        for r in own[checked:]:
            laughs = [s for s in r.labels if s.label == "laughter"]
            reviewed.append(replace(r, labels=overlay(laughs, [Segment(0, r.duration, "unsure")])))
        folder = save_recordings(tmp_path / "own", reviewed, labels=["laughter", "unsure"])
        words = "data=folder", f"data.train={folder}", "data.test_share=0", "model.set_aside=0.5"
        status = main(arguments(tmp_path / "run", "gmm_plp", f"model.init={start}", *words))
        return status, capsys.readouterr().err

    status, said = adapt(0)
    assert status == 1 and "have 0 s of checked speech" in said
    status, said = adapt(5)
    assert status == 0 and "since most time between laughs is unsure" in said, said
    before, after = (Detector.load(f).scorer for f in (start, tmp_path / "run/model.safetensors"))
    assert list(after.buffers()) == list(before.buffers())


def test_a_test_set_of_nothing_but_laughter_has_no_error_rate():
    laughs = [Segment(1, 2, "laughter", llr=1.0)]
    outcome = Conditions({"meetings": evaluate([laughs], [laughs], [[(1, 2)]])}, [])
    assert error_table("tcn", outcome, "mine").rows[0] == ["tcn, this run on mine", "–", "–", "–"]
