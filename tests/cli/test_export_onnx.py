import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import laughtorch
from laughtorch import PLP, Detector, Options, Viterbi, detect_files
from laughtorch.cli import main
from laughtorch.io.media import Media
from laughtorch.links import Chain, FrameLink
from laughtorch.timeline import union
from tests.signals import babble, fitted_normaliser, random_gmm
from tests.test_manual import run_page

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"


@pytest.fixture(scope="module")
def tcn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert main(["export", "tcn", "-o", str(folder)]) == 0
    return folder / "tcn.onnx"


def assert_agrees(graph, model, samples):
    """With the engine's probabilities, which are what `detect --probabilities` prints."""
    (found,) = graph.run(["probability"], {"samples": samples})
    results = detect_files(
        list(samples), Options(probabilities=True), model=model, sample_rate=16000
    )
    expected = np.concatenate([result.probabilities for result in results])
    np.testing.assert_allclose(found, expected, atol=1e-3, equal_nan=False, strict=True)
    return found


def test_any_length_and_batch_with_digital_silence(tcn):
    graph, detector = onnxruntime.InferenceSession(tcn), Detector.load("tcn")
    meeting = Media(STORED / "meeting.wav").read()[0]
    audio = np.concatenate([meeting * gain for gain in [0, 1, 0.1, 0, 0.5] * 8])
    for batch, length in [(1, 1), (2, 1599), (1, 1600), (3, 5121), (40, 16000)]:
        assert_agrees(graph, detector, audio[len(meeting) :][: batch * length].reshape(batch, -1))
    found = assert_agrees(graph, detector, audio[None])  # several blocks
    assert found.min() < 0.1 and found.max() > 0.3
    facts = graph.get_modelmeta().custom_metadata_map
    assert float(facts["threshold"]) == pytest.approx(detector.threshold, abs=1e-6)
    assert (float(facts["hop"]), facts["sample_rate"]) == (detector.hop / 16000, "16000")
    assert str(Path(laughtorch.__file__).parent).encode() not in tcn.read_bytes()


def test_real_meetings_as_the_command_prints_them(tcn, data, command):
    path = data / "field" / "meetings" / "ES2004a_600-660.opus"
    printed = [float(row["probability"]) for row in command("detect", path, "--probabilities").rows]
    (found,) = onnxruntime.InferenceSession(tcn).run(None, {"samples": Media(path).read()})
    np.testing.assert_allclose(found[0], printed, atol=1e-3)


def test_the_pages_program_finds_the_laughs_of_detect(tcn, data, command):
    Path("tcn.onnx").symlink_to(tcn)
    Path("talk.wav").symlink_to(STORED / "meeting.wav")
    page, names = (ROOT / "docs/export.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)

    def f1(found, samples):
        true = [laugh.interval for laugh in laughtorch.detect(samples, 16000)]
        seconds = [sum(b - a for a, b in own) for own in (found, true, union([*found, *true]))]
        assert len(true) > 2
        return 2 * (1 - seconds[2] / sum(seconds[:2]))

    talk = [Media(path).read()[0] for path in sorted(data.glob("more/conversation/*.opus"))]
    whole = np.concatenate(talk)
    assert f1(list(map(tuple, names["find_laughs"](whole))), whole) >= 0.98
    ended = np.pad(talk[-1], (0, 48000))
    assert f1(list(names["live"](np.array_split(ended, len(ended) // 1600))), talk[-1]) >= 0.9
    assert not len(names["find_laughs"](np.zeros(16000, "f4")))


def test_the_pages_examples_run_on_the_graph_that_was_traced(tcn, tmp_path, monkeypatch, capfd):
    graph = pytest.importorskip("onnx").load(tcn)  # tracing it again would take 8 s
    monkeypatch.setattr("laughtorch.inference.onnx_graph.to_onnx", lambda detector: graph)
    run_page("docs/export.md", tmp_path, monkeypatch, capfd)


def test_mixtures_with_several_states_a_class(command):
    features = Chain([PLP(order=2), fitted_normaliser(order=2)])
    decoder = Viterbi(topologies={"laughter": {"states": ["a", "b"], "entries": ["a"]}})
    Detector(features, random_gmm(4, 2, 6), decoder).save("units.safetensors")
    assert command("export", "units.safetensors").out == "units.onnx\n"
    graph = onnxruntime.InferenceSession("units.onnx")
    assert "decoder" not in graph.get_modelmeta().custom_metadata_map
    audio = np.tile(np.pad(babble(16000 * 14).numpy(), (0, 9999)), 40)[None]
    audio *= np.linspace(1, 0.01, audio.shape[1], dtype=np.float32)
    for samples in (audio[:, :1], audio[0, :9000].reshape(3, -1), audio):  # the last is two blocks
        assert_agrees(graph, "units.safetensors", samples)


class Wayward(FrameLink):
    """Two scores a frame, by a rule that no trace can hold."""

    stride = 160

    def __init__(self, reads_lengths):
        super().__init__(reads_lengths=reads_lengths)
        self.reads_lengths = reads_lengths

    def forward(self, samples, lengths):
        long = lengths.tolist()[0] > 5000 if self.reads_lengths else samples.shape[1] > 5000
        level = samples[:, :: self.stride, None] + (1 if long else 2)
        return torch.cat([level, -level], dim=2), (lengths + 159) // 160


@pytest.mark.parametrize(("reads_lengths", "cause"), [(True, "Wayward"), (False, "does not give")])
def test_a_model_that_cannot_be_traced_is_refused(reads_lengths, cause, command):
    Detector(Wayward(reads_lengths), Chain([]), Viterbi(["laughter", "speech"])).save("m")
    ran = command("export", "m")
    assert (ran.status, ran.err.count("\n"), Path("m.onnx").exists()) == (1, 1, False)
    assert "m: cannot be exported" in ran.err and cause in ran.err


def test_other_refusals_lose_nothing(command, monkeypatch):
    Path("tcn.onnx").write_text("mine")
    assert "--overwrite" in command("export", "tcn").err
    assert "only scores" in command("export", STORED / "lda_praat.safetensors").err
    detector = Detector.load("tcn")
    detector.scorer = Detector.load(STORED / "lda_praat.safetensors").scorer
    with pytest.raises(laughtorch.InputError, match="its scorer, PraatLDA, listens"):
        laughtorch.export(detector, "other.onnx")
    monkeypatch.setitem(sys.modules, "laughtorch.inference.onnx_graph", None)
    assert "[export] extra" in command("export", "tcn", "--overwrite").err
    assert Path("tcn.onnx").read_text() == "mine"
