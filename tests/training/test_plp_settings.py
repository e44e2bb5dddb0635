from laughtorch import Detector
from laughtorch.cli import main


def test_the_features_settings_reach_every_link_and_the_model_file(train, tmp_path):
    settings = ["model.order=5", "model.window=400", "model.hop=320", "model.max_frequency=4000"]
    small = ["model.fit.em.final=1", "model.refit=false"]
    detector = Detector.load(
        train(tmp_path, "hmm_subunit", *settings, *small) / "model.safetensors"
    )
    plp, normalise = detector.features.links
    assert (plp.order, normalise.order, detector.emissions.dims, detector.hop) == (5, 5, 12, 320)
    assert plp.filterbank.shape == (201, 15)


def test_a_detector_refuses_plp_at_another_rate(arguments, tmp_path, capsys):
    rate = "+model.detector.features.links.0.sample_rate=8000"
    assert main(arguments(tmp_path, "gmm_plp", rate)) == 1
    assert "give it a max_frequency" in capsys.readouterr().err
