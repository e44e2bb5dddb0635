"""Model files that were saved once must go on loading, and giving what they gave then."""

import json
from pathlib import Path

import pytest
import torch

from laughtorch.detector import Detector
from laughtorch.io.media import Media

STORED = Path(__file__).with_name("stored")
GIVEN = [[(0.0, 1.0), (1.0, 2.5), (2.5, 4.0)]]


def output(model, device="cpu"):
    """Given and then decoded segments of four seconds of the synthetic demo."""
    detector = Detector.load(STORED / f"{model}.safetensors", device)
    waveforms = torch.from_numpy(Media(STORED / "meeting.wav").read()).to(device)
    (segments,) = detector.segment(waveforms, reference=GIVEN)
    if detector.can_detect:
        segments = [*segments, *detector.segment(waveforms)[0]]
    return [[s.start, s.end, s.label, s.score, s.llr] for s in segments]


@pytest.mark.parametrize(
    "model",
    ["gmm_plp", "lda_praat", "fusion", "hmm_subunit", "gmm_mmi", "tcn", "whisper", "whisper_head"],
)
def test_a_stored_model_gives_its_stored_output(model, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if model.startswith("whisper"):
        try:
            pytest.importorskip("transformers").WhisperConfig.from_pretrained("openai/whisper-tiny")
        except OSError:
            pytest.skip("the model hub cannot be reached")
    expected = json.loads((STORED / f"{model}.json").read_text())
    for found, row in zip(output(model, device), expected, strict=True):
        assert found.pop(2) == row.pop(2)
        assert found == pytest.approx(row, rel=1e-3, abs=2e-3)
