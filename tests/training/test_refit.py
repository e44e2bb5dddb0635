"""The saved model has learnt from all the data, and is calibrated on data that it had not heard."""

import pytest
import torch

from laughtorch.corpora.demo import demo
from laughtorch.detector import Detector
from laughtorch.timeline import to_frames

ASIDE = "model.set_aside=0.4"  # the small demo has too few laughs for the usual share
FIRST_FIT = "model.refit=false"
UNTESTED = "data.test_meetings=0"  # testing would take half of each run


@pytest.fixture
def load(trained):
    return lambda *words: Detector.load(trained(*words, UNTESTED) / "model.safetensors")


@pytest.mark.parametrize("share", [0.4, 0.5], ids=["by speaker", "by time"])
def test_single_gaussians_have_the_mean_of_every_labelled_frame(
    train, save_recordings, tmp_path, capsys, share
):
    channels, seconds = (8, 15) if share == 0.4 else (2, 60)
    recordings = demo(train_meetings=1, test_meetings=1, channels=channels, seconds=seconds).train
    folder = save_recordings(tmp_path / "data", recordings)
    data = ["data=folder", f"data.train={folder}", "data.test_share=0", f"model.set_aside={share}"]
    run = train(tmp_path / "run", "gmm_plp", *data, "model.components=1")
    assert "none could be set aside" not in capsys.readouterr().err
    detector = Detector.load(run / "model.safetensors")
    frames = []
    for recording in recordings:
        samples = torch.from_numpy(recording.read())[None]
        features = detector.features(samples, torch.tensor([samples.shape[1]]))[0][0]
        laughs = [s for s in recording.labels if s.label == "laughter"]
        frames += [features[to_frames(s.start, 256) : to_frames(s.end, 256)] for s in laughs]
    expected = torch.cat(frames).mean(dim=0)
    torch.testing.assert_close(detector.emissions.means[0, 0], expected, atol=5e-3, rtol=0)


def test_the_arcs_and_the_lda_are_those_of_all_the_data(load):
    for model, name in (("gmm_plp", "decoder"), ("lda_praat", "scorer.lda")):
        refitted, whole = (
            load(model, share).get_submodule(name) for share in (ASIDE, "model.set_aside=0")
        )
        torch.testing.assert_close(refitted.state_dict(), whole.state_dict())


@pytest.mark.parametrize("model", ["gmm_plp", "lda_praat", "fusion"])
def test_the_calibration_is_that_of_the_first_fit(load, model):
    first, final = load(model, ASIDE, FIRST_FIT), load(model, ASIDE)
    kept = [dict(d.scorer.named_buffers(recurse=False)) for d in (first, final)]
    torch.testing.assert_close(*kept, atol=0, rtol=0)
    assert final.scorer.slope != 1
    learnt = "scorer.lda.coefficients" if model == "lda_praat" else "emissions.means"
    assert not torch.equal(first.state_dict()[learnt], final.state_dict()[learnt])


def test_adaptation_counts_no_frame_twice(trained):
    start = trained("gmm_plp", "model.components=1", "seed=1", UNTESTED) / "model.safetensors"
    words = ["gmm_plp", "model.components=1", f"model.init={start}", "+model.fit.em.relevance=500"]
    refitted, whole = (
        Detector.load(trained(*words, share, UNTESTED) / "model.safetensors").emissions
        for share in (ASIDE, "model.set_aside=0")
    )
    torch.testing.assert_close(refitted.state_dict(), whole.state_dict())
