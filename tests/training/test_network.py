"""The networks, trained through the real command on the synthetic demo."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from laughtorch.cli import main
from laughtorch.detector import Detector
from laughtorch.features.prosody import LAUGHTER_CEILING, pitch_track
from laughtorch.models.tcn import TCN
from laughtorch.training import distillation
from laughtorch.training.checkpoints import AtomicCheckpoints
from laughtorch.training.scenes.mixer import Mixer
from tests.test_stored_models import STORED
from tests.whisper import tiny_whisper

DEMO = ["data.train_meetings=1", "data.test_meetings=1", "data.channels=3", "data.seconds=15"]
MORE = "data.channels=8"  # to learn from, or to set some aside
NARROW = ["model.detector.emissions.stem=[4,4,8]", "model.detector.emissions.width=24"]


def command(folder, model, *overrides, **network):
    settings = {"steps": 3, "scenes": 2, "mixer.seconds": 3} | network
    words = [f"++model.fit.network.{key}={value}" for key, value in settings.items()]
    data = [] if "data=folder" in overrides else DEMO
    return ["train", f"model={model}", f"hydra.run.dir='{folder}'", *data, *words, *overrides]


def weights(folder):
    return Detector.load(folder / "model.safetensors").state_dict()


def test_whisper_is_the_shipped_tcn_and_adapts_both_opinions(tmp_path):
    scorer = "model.detector.scorer"
    tiny = [f"{scorer}.whisper='{tiny_whisper()}'", f"{scorer}.width=384"]
    words = command(tmp_path / "new", "whisper", *tiny)
    assert main([w for w in words if "fit.network" not in w] + ["model.fit.network=null"]) == 0
    new, tcn = weights(tmp_path / "new"), Detector.load("tcn").state_dict()
    torch.testing.assert_close({name: new[name] for name in tcn}, tcn, atol=0, rtol=0)
    assert set(new) - set(tcn) == {"scorer.weight", "scorer.shift"} and new["scorer.weight"] > 0
    adapting = f"model.init='{tmp_path}/new'", "data.seconds=30", "model.set_aside=0.5"
    assert main(command(tmp_path / "own", "whisper", "data.channels=5", *adapting)) == 0
    own = weights(tmp_path / "own")
    moved = {name for name in new if not torch.equal(new[name], own[name])}
    assert {"emissions.classify.weight", "scorer.slope", "scorer.shift"} < moved


def test_each_batch_is_mixed_once_and_trained_on_in_every_epoch(tmp_path, monkeypatch):
    mixed, trained, render, embed = [], [], Mixer.render, TCN.embed

    def counted(self, features, lengths):
        if self.training and torch.is_grad_enabled():
            trained.append(float(features.sum()))
        return embed(self, features, lengths)

    monkeypatch.setattr(Mixer, "render", lambda m, *a: mixed.append(a[0]) or render(m, *a))
    monkeypatch.setattr(TCN, "embed", counted)
    words = [*NARROW, "model.set_aside=0"]
    assert main(command(tmp_path, "tcn", *words, steps=8, epochs=3, cache=2)) == 0
    assert [trained.index(batch) for batch in trained] == [0, 1, 0, 1, 0, 1, 6, 7]
    assert len(mixed) == len(set(mixed)) == 4


def test_sub_unit_states_start_from_the_shipped_network_and_follow_voicing(tmp_path, corpus):
    assert main(command(tmp_path, "tcn_subunit", MORE)) == 0
    detector, shipped = Detector.load(tmp_path / "model.safetensors"), Detector.load("tcn")
    voiced, unvoiced = (detector.decoder.states.index(f"laughter.{s}voiced") for s in ("", "un"))
    agree, raised, leaning, pitched = [], [], [], []
    for recording in corpus.test:
        audio = torch.from_numpy(recording.read())[None]
        (scores,), (original,) = (model(audio)[0].detach() for model in (detector, shipped))
        agree.append(detector.decoder.state_class[scores.argmax(1)] == original.argmax(1))
        laughter = scores[:, detector.decoder.laughter_states].logsumexp(1)
        raised.append((laughter - original[:, 0])[original.argmax(1) != 0])
        times, hertz = pitch_track(recording.read(), LAUGHTER_CEILING)
        for s in (s for s in recording.labels if s.label == "laughter"):
            frames = np.arange(round(s.start / 0.032), round(s.end / 0.032))
            leaning += (scores[frames, voiced] - scores[frames, unvoiced]).tolist()
            pitched += (np.interp((frames + 0.5) * 0.032, times, hertz > 0) > 0.5).tolist()
    assert torch.cat(agree).float().mean() > 0.9
    assert -2 < torch.cat(raised).mean() < 0.5  # nats, where the shipped network hears no laugh
    assert roc_auc_score(pitched, leaning) > 0.8


@pytest.mark.parametrize(
    "override",
    [
        "model.detector.decoder.classes=[speech,laughter]",
        "+model.topologies={speech:{states:[a,b]}}",
    ],
)
def test_a_network_trains_under_any_decoder(tmp_path, override):
    assert main(command(tmp_path, "tcn", *NARROW, override.replace("+", "++"))) == 0
    decoder = Detector.load(tmp_path / "model.safetensors").decoder
    assert decoder.states in (
        ["speech", "laughter"],
        ["laughter", "speech.a", "speech.b", "silence", "other"],
    )


def test_the_convolutional_network_learns_the_demo(tmp_path, device):
    easy = {f"mixer.{odds}": 0 for odds in ("company", "far", "bed", "channel", "breathy")}
    words = [*NARROW, MORE, f"trainer.accelerator={device.type}"]
    assert (
        main(command(tmp_path, "tcn", *words, steps=80, scenes=4, learning_rate=0.01, **easy)) == 0
    )
    assert json.loads((tmp_path / "metrics.json").read_text())["meetings"]["eer"] < 0.25


def test_a_taught_network_resumes_to_the_same_weights(small_whisper, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(distillation, "ENCODER", (small_whisper, [1, 2]))

    def run(folder):
        lesson = "{model:tcn,share:0.5,feature_matching:1}"
        words = [*NARROW, "trainer.accelerator=cpu"]
        settings = {"teacher": lesson, "muon": True, "masking": 0.3, "epochs": 2, "cache": 1}
        return main(command(tmp_path / folder, "tcn", *words, **settings))

    save = AtomicCheckpoints.save_checkpoint

    def save_and_stop(*args, **kwargs):
        save(*args, **kwargs)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(AtomicCheckpoints, "save_checkpoint", save_and_stop)
        run("stopped")
    assert run("stopped") == run("whole") == 0
    assert "resuming after step 1" in capsys.readouterr().err
    stopped, whole = weights(tmp_path / "stopped"), weights(tmp_path / "whole")
    torch.testing.assert_close(stopped, whole, atol=0, rtol=0)


def test_two_ranks_equal_one(tmp_path, capfd):
    def words(folder):
        return command(tmp_path / folder, "tcn", *NARROW, "trainer.accelerator=cpu", batches=2)

    assert main(words("one")) == 0
    subprocess.run([sys.executable, "-m", "laughtorch", *words("two"), "trainer=ddp"], check=True)
    assert "Warning" not in capfd.readouterr().err
    one, two = weights(tmp_path / "one"), weights(tmp_path / "two")
    torch.testing.assert_close(two, one, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("start", [["tcn", "model.init=tcn"], ["tcn_subunit"]])
def test_adapting_to_one_recording_stays_near_the_shipped_weights(
    save_recordings, corpus, tmp_path, start
):
    folder = save_recordings(tmp_path / "mine", corpus.train[:1], labels=["laughter"])
    assert main(command(tmp_path / "run", *start, "data=folder", f"data.train='{folder}'")) == 0
    shipped, adapted = Detector.load("tcn").state_dict(), weights(tmp_path / "run")
    hidden = (name for name in shipped if "emissions" in name and "classify" not in name)
    moved = max((adapted[name] - shipped[name]).abs().max() for name in hidden)
    # Adam moves a weight by up to its rate, 0.0002 and falling, in each of the three steps.
    laughs = sum(label.label == "laughter" for label in corpus.train[0].labels)
    assert moved == pytest.approx(0.0002 * (1 + 2 / 3 + 1 / 3) * laughs / (laughs + 40), rel=0.1)


def test_mixed_precision(tmp_path):
    words = [*NARROW, "trainer.accelerator=cpu", "+trainer.precision=bf16-mixed"]
    assert main(command(tmp_path, "tcn", *words, steps=1, **{"mixer.channel": 9})) == 0


@pytest.mark.parametrize("setting", [{"teacher": "{model:whisper}"}, {"mixer.lauhgter": 1}])
def test_a_misspelt_setting_of_the_stage_is_named(tmp_path, capsys, setting):
    assert main(command(tmp_path, "tcn", **setting)) == 1
    assert next(iter(setting)) in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("model", "start", "advice"),
    [
        ("whisper", STORED / "whisper.safetensors", "no longer trains"),
        ("whisper", STORED / "whisper_head.safetensors", "no longer trains"),
        ("tcn_subunit", "tcn", "model.fit.start.model"),
    ],
)
def test_a_start_that_does_not_fit_is_told_what_would(tmp_path, capsys, model, start, advice):
    assert main(command(tmp_path, model, f"model.init='{start}'")) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line
