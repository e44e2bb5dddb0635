import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GaussianHMM
from lightning_fabric import Fabric

from laughtorch.cli import main
from laughtorch.detector import Detector
from laughtorch.features.normalise import Normalise
from laughtorch.features.plp import PLP
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import Chain
from laughtorch.models.gmm import DiagonalGMM
from laughtorch.recording import Recording
from laughtorch.timeline import Segment
from laughtorch.training import experiment, frames
from laughtorch.training.context import Context
from laughtorch.training.cues import first_guess
from laughtorch.training.em import fit_em
from laughtorch.training.frames import Example, examples

UNITS = {"laughter": {"states": ["voiced", "unvoiced"]}}


def detector_of(components=1, topologies=None, dims=26, classes=("laughter", "speech")):
    decoder = Viterbi(classes, topologies)
    gmm = DiagonalGMM(len(decoder.states), components, dims)
    return Detector(Chain([PLP(), Normalise()]), gmm, decoder)


def holding(tmp_path, device, labelled, **fields):
    """A context whose frames are already extracted."""
    found = [Example(0, 0, label, torch.tensor(x).float()) for label, x in labelled]
    fabric, options = (
        Fabric(accelerator=device.type, devices=1),
        {"accelerator": device.type, "devices": 1},
    )
    return Context(tmp_path, 0, fabric, options, shared={"examples": found}, **fields)


def test_em_finds_the_mixture_that_made_the_frames(tmp_path, device):
    generator = np.random.default_rng(0)
    laughter = generator.normal(size=(4000, 2)) * 0.5 + np.repeat(
        [[-3, 0], [3, 2]], [1000, 3000], 0
    )
    labelled = [("laughter", laughter), ("speech", laughter + 20), ("other", laughter - 50)]
    context, detector = holding(tmp_path, device, labelled), detector_of(2, dims=2).to(device)
    fit_em(detector, [], context, final=25, variance_floor=1e-4)
    gmm = detector.emissions.cpu().requires_grad_(False)
    order = gmm.means[0, :, 0].argsort()
    assert gmm.means[0, order].numpy() == pytest.approx(np.array([[-3, 0], [3, 2]]), abs=0.05)
    assert gmm.log_variances[0].exp().numpy() == pytest.approx(0.25, abs=0.03)
    assert gmm.logits[0, order].softmax(0).tolist() == pytest.approx([0.25, 0.75], abs=0.01)
    assert (np.diff(context.curves["training"][1:]) > -1e-4).all()  # never falls, but for float32


def test_baum_welch_reaches_hmmlearns_fixed_point(tmp_path, device):
    source = GaussianHMM(
        2, "diag", init_params="", params="tmc", n_iter=200, tol=1e-8, covars_prior=0
    )
    source.startprob_, source.transmat_ = np.array([0.5, 0.5]), np.array([[0.9, 0.1], [0.3, 0.7]])
    source.means_, source.covars_ = np.array([[0.0, 0], [2.5, 1]]), np.array([[1, 1], [0.5, 2]])
    laughs = [source.sample(20 + 7 * n, random_state=n)[0] for n in range(30)]
    source.fit(np.concatenate(laughs), [len(laugh) for laugh in laughs])
    labelled = [("laughter", laugh) for laugh in laughs] + [("speech", laughs[-1])]
    detector = detector_of(1, UNITS, dims=2).to(device)
    fit_em(detector, [], holding(tmp_path, device, labelled), final=60)
    detector.cpu().requires_grad_(False)
    order = detector.emissions.means[:2, 0, 0].argsort()
    assert detector.emissions.means[order, 0].numpy() == pytest.approx(source.means_, abs=0.01)
    arcs = detector.decoder.log_transitions[order][:, order].softmax(dim=1)
    assert arcs.numpy() == pytest.approx(source.transmat_, abs=0.005)


def test_adaptation_weighs_the_model_against_new_frames(tmp_path):
    detector = detector_of(1, dims=2)  # standard Gaussians
    labelled = [("laughter", np.full((30, 2), 4.0))]
    context = holding(tmp_path, torch.device("cpu"), labelled, adapting=True)
    fit_em(detector, [], context, relevance=10.0)
    expected = torch.tensor([[[3.0, 3]], [[0, 0]]])  # 30 frames at 4 and 10 at 0; no new speech
    torch.testing.assert_close(detector.emissions.means.detach(), expected)


def test_states_start_where_their_cues_hold():
    time = np.arange(16 * 256) / 16_000
    hiss = np.random.default_rng(0).normal(0, 0.05, len(time))
    vowel = 0.1 * np.sin(2 * np.pi * 300 * time)
    audio = np.concatenate([hiss, vowel, hiss, vowel, hiss]).astype(np.float32)
    recording = Recording.from_samples("laugh", audio)
    cues = {"a": ["opening"], "b": ["voiced"], "c": ["unvoiced", "middle"], "d": ["closing"]}
    cues["e"] = ["breathed"]
    example = Example(0, 0, "laughter", torch.zeros(80, 26))
    (guess,) = first_guess([example], [torch.zeros(80)], [recording], list(cues), cues, 256)
    assert guess[8::16].argmax(dim=1).tolist() == [0, 1, 2, 1, 3]
    assert guess[:, 4].max() < 0.01


def test_examples_are_the_labelled_frames_of_whole_channels(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "PRIOR", 20.0)  # some are held for the normaliser, some streamed
    loads = []

    def counted(recording):
        labels = [Segment(1.6, 3.2, "speech"), Segment(8.0, 8.001, "laughter")]
        return replace(
            recording, labels=labels, blocks=lambda: loads.append(1) or recording.blocks()
        )

    recordings, detector = [counted(r) for r in corpus.train], detector_of()
    context = Context(tmp_path)
    frames.fit_normaliser(detector, recordings, context)
    found = examples(detector, recordings, context)
    assert examples(detector, recordings, context) is found
    assert len(loads) == len(found) == len(recordings)
    for recording, example in zip(corpus.train, found, strict=True):
        whole, _ = detector.features(
            torch.from_numpy(recording.read())[None], torch.tensor([240_000])
        )
        torch.testing.assert_close(example.features, whole[0, 100:200], atol=1e-3, rtol=0)


@pytest.mark.parametrize(("voicing", "states"), [("joint", 7), ("separate", 9)])
def test_the_sub_unit_model_has_the_states_of_its_topology(trained, voicing, states):
    extra = ["model.voicing=separate"] * (voicing == "separate")
    detector = Detector.load(trained("hmm_subunit", *extra) / "model.safetensors")
    assert detector.decoder.classes == ["laughter", "speech", "silence", "other"]
    assert len(detector.emissions.means.flatten(1).unique(dim=0)) == states


OWN = "{states:[ha,voiced],arcs:{ha:[voiced]}}"


@pytest.mark.parametrize(("model", "stage"), [("hmm_subunit", "em"), ("tcn_subunit", "start")])
@pytest.mark.parametrize(
    "given",
    [
        [f"model.topologies.laughter={OWN}"],
        [f"+model.topologies.laughter={OWN}"],
        [f"model.topologies={{laughter:{OWN}}}"],
        [
            f"model.topologies.laughter.{part}"
            for part in ("states=[ha,voiced]", "arcs.ha=[voiced]")
        ],
        ["model=mine"],
    ],
)
def test_a_topology_of_ones_own_replaces_the_recipes(tmp_path, monkeypatch, model, stage, given):
    topologies = {"laughter": {"states": ["ha", "voiced"], "arcs": {"ha": ["voiced"]}}}
    (tmp_path / "model").mkdir()
    recipe = {"defaults": [model, "_self_"], "topologies": topologies}
    (tmp_path / "model/mine.yaml").write_text(json.dumps(recipe))
    used = []
    monkeypatch.setattr(experiment, "run", lambda config, _: used.append(config.model))
    words = [f"model={model}", *given, f"hydra.run.dir='{tmp_path}/run'", "trainer.accelerator=cpu"]
    assert main(["train", "--config-dir", str(tmp_path), *words]) == 0
    assert used[0].detector.decoder.topologies == topologies
    assert used[0].fit[stage].cues == {"laughter.voiced": ["voiced"]}


def test_a_topology_of_ones_own_trains(trained):
    detector = Detector.load(trained("hmm_subunit", f"model.topologies.laughter={OWN}"))
    assert detector.decoder.states == [
        "laughter.ha",
        "laughter.voiced",
        "speech",
        "silence",
        "other",
    ]
    assert len(detector.emissions.means.flatten(1).unique(dim=0)) == 5


def test_the_fourth_class_needs_no_labels(train, save_recordings, corpus, tmp_path):
    folder = save_recordings(tmp_path / "data", corpus.train, labels=["laughter", "speech"])
    run = train(tmp_path / "run", "hmm_subunit", "data=folder", f"data.train={folder}")
    assert json.loads((run / "metrics.json").read_text())["meetings"]["eer"] < 0.15
