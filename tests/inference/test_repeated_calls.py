"""The short cuts that make a call on one clip quick change no result."""

from pathlib import Path

import pytest
import torch

import laughtorch
from laughtorch import Detector, Stream, Viterbi
from laughtorch.detector import segmentation
from laughtorch.inference.devices import open_detector
from tests.signals import noise

CLIP = Path(__file__).parents[1] / "stored/meeting.wav"


def segments(**options):
    return laughtorch.detect(CLIP, all_segments=True, **options)


@pytest.mark.parametrize("together", [1, 2, 3])
def test_a_biased_path_is_the_best_path_with_that_much_more_bonus(together, device, monkeypatch):
    scores, frames = noise(2, 300, 3).to(device), torch.tensor([300, 170], device=device)
    monkeypatch.setattr(segmentation, "STACKED", together * scores.numel())
    found = segmentation.biased_paths(Viterbi(bonus=-0.25).to(device), scores, frames, [0.5, 2])
    expected = [Viterbi(bonus=b).to(device)(scores, frames).tolist() for b in (-0.25, 0.25, 1.75)]
    assert [path.tolist() for path in found] == expected
    assert expected[0] != expected[1] != expected[2]


def test_the_default_model_is_loaded_once_and_a_stream_cannot_change_it(monkeypatch):
    expected = segments(model=Detector.load("tcn"))
    assert segments() == expected
    Stream(16_000).detector.scorer.offset += 1
    monkeypatch.setattr(Detector, "load", lambda *_: pytest.fail("it was loaded again"))
    assert segments() == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda detector: detector.emissions.blocks[0].in_time.weight.data.neg_(),
        lambda detector: setattr(detector.decoder, "bonus", 50.0),
        lambda detector: detector.scorer.offset.add_(1),
    ],
)
def test_a_change_to_a_detector_or_its_file_shows_in_the_next_call(change, tmp_path):
    detector, path = Detector.load("tcn"), tmp_path / "model.safetensors"
    detector.save(path)
    before = segments(model=detector)
    assert segments(model=path) == before
    change(detector)
    detector.save(path)
    assert segments(model=path) == segments(model=detector) != before


def test_one_layer_in_training_mode_is_noticed():
    detector = Detector.load("tcn")
    dropout = detector.emissions.blocks[-1].across[-1].train()
    assert not any(part.training for part in open_detector(detector, None).modules())
    assert dropout.training
