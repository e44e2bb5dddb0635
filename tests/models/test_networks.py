"""What holds for every network, on small untrained ones."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.features.logmel import LogMel, MelContrast
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import Chain, LayerCache
from laughtorch.models.ensemble import EmissionEnsemble
from laughtorch.models.head import EncoderHead
from laughtorch.models.network import Block
from laughtorch.models.tcn import TCN
from laughtorch.models.whisper import FrozenWhisper, frozen_encoder, layer_outputs
from laughtorch.models.whisper_adapters import WhisperEmissions
from tests.signals import stepped


@pytest.fixture(params=["tcn", "whisper", "adapters"])
def detector(request, device):
    torch.manual_seed(0)
    features = Chain([LogMel(512, 256, 20), MelContrast(memory=30)])
    emissions = TCN(3, 20, 2, [4, 4, 4], 8, [[1, 2], [4, 1]])
    if request.param == "whisper":
        encoder = FrozenWhisper(request.getfixturevalue("small_whisper"), [1, 2])
        members = [[encoder, EncoderHead(3, 2 * encoder.width, 8, [[2, 2]])], [features, emissions]]
        features, emissions = Chain([]), EmissionEnsemble(list(map(Chain, members)), [0.7, 0.3])
    elif request.param == "adapters":
        features = LogMel(400, 160, 80)
        emissions = WhisperEmissions(3, request.getfixturevalue("small_whisper"), rank=2, width=8)
        for weight in emissions.adapters.parameters():
            torch.nn.init.normal_(weight, std=0.1)
    return Detector(features, emissions, Viterbi()).to(device).eval()


def sound(items, samples, device):
    loudness = torch.rand(items, samples // 800 + 1).repeat_interleave(800, dim=1)[:, :samples]
    return (0.1 * torch.randn(items, samples) * loudness).to(device)


def assert_same(found, expected):
    # A GPU's convolutions round their inputs to ten bits.
    torch.testing.assert_close(found, expected, atol=1e-2 if found.is_cuda else 1e-4, rtol=0)


@torch.no_grad()
def test_a_padded_batch_gives_what_its_items_give_alone(detector, device):
    lengths = torch.tensor([290_001, 130_000, 12_345, 160, 1, 0], device=device)
    batch = sound(len(lengths), int(lengths[0]), device)
    together, frames = detector(batch, lengths)
    for item, length in enumerate(lengths):
        alone, _ = detector(batch[item, None, :length])
        assert_same(together[item, : frames[item]], alone[0])


@torch.no_grad()
def test_blocks_give_what_the_whole_gives(detector, device):
    audio = sound(2, 420_003, device)
    chain = Chain([detector.features, detector.emissions])
    assert_same(stepped(chain, audio, [33_333, 1, 300, 4096]), detector(audio)[0])


@torch.no_grad()
def test_a_saved_network_gives_the_same_at_another_gain(detector, device, tmp_path):
    audio = sound(1, 40_000, device)
    detector.save(tmp_path / "model.safetensors")
    loaded = Detector.load(tmp_path / "model.safetensors", device)
    assert_same(loaded(0.03 * audio)[0], detector(audio)[0])


def test_gradients_reach_the_waveform_through_digital_silence(detector, device):
    audio = sound(1, 16_000, device)
    audio[:, :6000] = 0
    detector(audio.requires_grad_())[0][..., 0].sum().backward()
    assert audio.grad.isfinite().all()
    assert audio.grad.abs().sum() > 0


@torch.no_grad()
def test_the_shipped_network_looks_less_than_a_second_ahead():
    detector, audio = Detector.load("tcn"), sound(1, 64_000, "cpu")
    changed = torch.cat([audio[:, :48_000], 5 * audio[:, 48_000:]], dim=1)
    first = (detector(audio)[0] != detector(changed)[0]).any(dim=2)[0].nonzero().min()
    assert 0 < 48_000 - (first + 1) * detector.hop <= detector.lookahead < 16_000


@torch.no_grad()
def test_the_frozen_layers_are_whispers_own(small_whisper):
    from transformers import WhisperModel

    scaled = torch.rand(1, 1000, 80) - 0.5
    scaled[..., 0] = 1  # every frame's peak, and so the level that is taken off
    encoder = frozen_encoder(small_whisper, "main")
    *_, encoded = layer_outputs(encoder, 4 * scaled - 11, torch.tensor([1000]))
    expected = WhisperModel.from_pretrained(small_whisper).encoder(scaled.mT).last_hidden_state
    torch.testing.assert_close(encoded, expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_whispers_frames_are_interpolated_to_their_own_times(small_whisper):
    audio, lengths = sound(1, 64_000, "cpu"), torch.tensor([64_000])
    link = FrozenWhisper(small_whisper, [2])
    *_, encoded = layer_outputs(link.encoder, *link.mel(audio, lengths))
    # The encoder's frame k is centred on its mel frame 2k, whose 160 samples begin at 320 k.
    theirs, ours = 320 * np.arange(200) + 80, 512 * np.arange(125) + 256
    expected = [np.interp(ours, theirs, channel) for channel in encoded[0].T]
    np.testing.assert_allclose(link(audio, lengths)[0][0].T, expected, atol=1e-4)


def test_an_ensemble_is_the_weighted_sum_of_its_members():
    members = [Chain([LogMel(512, 256, 3)]), Chain([LogMel(256, 256, 3)])]
    inputs = sound(2, 4000, "cpu"), torch.tensor([4000, 900])
    first, second = (member(*inputs)[0] for member in members)
    assert_same(EmissionEnsemble(members, [2, -1])(*inputs)[0], 2 * first - second)
    with pytest.raises(InputError, match="members of one hop"):
        EmissionEnsemble([members[0], Chain([LogMel(512, 128, 3)])], [1, 1])


@pytest.mark.parametrize("dilation", [1, 3, 8])
def test_a_block_in_training_is_the_same_convolution(dilation):
    block, hidden = Block(6, dilation, 1, 0.0), torch.randn(2, 101, 6)
    assert_same(*(block.train(mode)(hidden, None, LayerCache()) for mode in (True, False)))


def test_a_folder_without_an_encoder_is_refused_in_one_line(small_whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("LAUGHTORCH_WHISPER", str(tmp_path))
    with pytest.raises(InputError, match=f"{tmp_path}: cannot be loaded"):
        FrozenWhisper(small_whisper, [1])


def test_a_folder_without_the_encoders_weights_is_refused(small_whisper, tmp_path):
    shutil.copytree(small_whisper, tmp_path, dirs_exist_ok=True)
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    del weights["encoder.layers.1.fc1.weight"]
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="lacks weights .* encoder.layers.1.fc1.weight"):
        FrozenWhisper(str(tmp_path), [1])


def test_threads_can_share_a_network(detector, device):
    audio = sound(1, 40_000, device)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda _: detector(audio)[0], range(40)))
    for output in outputs:
        assert_same(output, detector(audio)[0])
