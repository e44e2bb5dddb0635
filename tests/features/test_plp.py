import math

import numpy as np
import pytest
import torch
from scipy.linalg import solve_toeplitz
from scipy.signal import resample

from laughtorch.errors import InputError
from laughtorch.features.plp import ORDER, PLP, SILENT
from tests.signals import assert_batch_equals_items, babble, noise, stepped


def test_cepstra_equal_rastamat(data, device):
    oracle = np.load(data / "plp" / "rastamat.npz")
    power = torch.from_numpy(oracle["power"]).to(device)
    exact = PLP().to(device).double().cepstra(power)
    np.testing.assert_allclose(exact.cpu(), oracle["cepstra"], atol=1e-6)
    np.testing.assert_allclose(
        PLP().to(device).cepstra(power.float()).cpu(), exact.cpu(), atol=1e-4
    )


@pytest.mark.parametrize(
    ("rate", "order", "size", "hop", "bands"),  # the bands are as many as rastamat's
    [(16000, 12, 512, 256, 21), (8000, 8, 200, 80, 17), (44100, 20, 1103, 440, 27)],
)
def test_a_frame_equals_the_textbook_steps(rate, order, size, hop, bands):
    """The all-pole fit by a linear solve, and its cepstrum by an FFT, not by recursions."""
    waveform = babble(6000).double()
    plp = PLP(sample_rate=rate, order=order, window=size, hop=hop).double()
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    power = np.abs(np.fft.rfft(waveform[7 * hop - (size - hop) // 2 :][:size].numpy() * window))
    power = np.r_[0, 0, power[2:] ** 2]
    centres = np.linspace(0, 6 * np.arcsinh(rate / 1200), bands)[1:-1]
    z = 6 * np.arcsinh(np.fft.rfftfreq(size, 1 / rate) / 600)[:, None] - centres
    masking = np.select([z < -0.5, z > 0.5], [10 ** (z + 0.5), 10 ** (1.25 - 2.5 * z)], 1)
    square = (600 * np.sinh(centres / 6)) ** 2
    loudness = square**2 * (square + 1200**2) / (square + 400**2) ** 2 / (square + 3100**2)
    lags = np.fft.irfft(np.pad((power @ masking * loudness) ** 0.33, 1, mode="edge"))
    denominator = np.r_[1, -solve_toeplitz(lags[:order], lags[1 : order + 1])]
    cepstrum = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft(denominator, 4096))))[1 : order + 1]
    expected = np.r_[cepstrum * np.arange(1, order + 1) ** 0.6, np.log(power.sum())]
    features = plp(waveform[None])[0]
    assert features.shape == (1, math.ceil(6000 / hop), plp.dims)
    np.testing.assert_allclose(features[0, 7, : order + 1], expected, atol=1e-5)


def test_max_frequency_gives_the_features_of_the_lower_rate():
    narrow = babble(8000)
    wide = torch.from_numpy(resample(narrow.numpy(), 16000))
    wide += 0.05 * torch.sin(2 * math.pi * 6000 / 16000 * torch.arange(16000))
    expected = PLP(sample_rate=8000)(narrow[None])[0]
    expected[..., ORDER] += math.log(4)  # twice the samples in a window
    found = PLP(max_frequency=4000)(wide[None])[0]
    assert found.shape == expected.shape == (1, 63, 26)
    torch.testing.assert_close(found[:, 4:-4], expected[:, 4:-4], atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"order": 0}, "above 0"),
        ({"window": 0.025}, "whole numbers"),
        ({"sample_rate": 8000, "order": 17}, "at most 16"),
        ({"hop": 513}, "from 513"),
        ({"window": 25, "hop": 10}, "from 42"),
        ({"max_frequency": 8001}, "to 8000 Hz"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        PLP(**settings)


def test_deltas_are_the_slope_of_a_line_through_five_frames():
    features = PLP()(babble(8000)[None])[0][0].numpy()
    for frame in (2, 11, 29):
        slope = np.polyfit(np.arange(5), features[frame - 2 : frame + 3, :13], 1)[0]
        np.testing.assert_allclose(features[frame, 13:], slope, atol=1e-5)


def test_a_click_is_loudest_in_the_frame_that_stands_for_it():
    for sample in (10 * 256 + 2, 11 * 256 - 3):
        waveform = 1e-4 * noise(1, 8000)
        waveform[0, sample] = 1
        assert PLP()(waveform)[0][0, :, ORDER].argmax() == 10


@pytest.mark.parametrize("gain", [1e-5, 0.03, 3e4])
def test_gain_only_shifts_the_log_energy(gain, device):
    waveform, plp = babble(16000)[None].to(device), PLP().to(device)
    expected = plp(waveform)[0]
    expected[..., ORDER] += 2 * math.log(gain)
    torch.testing.assert_close(plp(gain * waveform)[0], expected, atol=2e-4, rtol=0)


def test_an_offset_changes_nothing_even_at_the_edges_or_in_silence(device):
    waveform = torch.cat([babble(5000), torch.zeros(3000), babble(5001)])[None].to(device)
    plp = PLP().to(device)
    torch.testing.assert_close(plp(waveform + 0.25)[0], plp(waveform)[0], atol=1e-3, rtol=0)


def test_int16_is_read_at_full_scale(device):
    whole = (babble(9000)[None] * 32768).to(device, torch.int16)
    plp = PLP().to(device)
    torch.testing.assert_close(plp(whole)[0], plp(whole / 32768)[0], atol=1e-5, rtol=0)


def test_digital_silence_has_finite_values_and_gradients(device):
    waveform = torch.cat([torch.zeros(3000), babble(3000), torch.zeros(3000)])[None].to(device)
    plp = PLP(trainable=True).to(device)
    features, _ = plp(waveform.requires_grad_())
    features.square().sum().backward()
    assert features[0, 3].tolist() == [0] * 12 + [SILENT] + [0] * 13
    for gradient in (waveform.grad, plp.log_gain.grad):
        assert gradient.isfinite().all() and gradient.any()


def test_gradients_reach_the_waveform_and_the_filterbank():
    plp = PLP(trainable=True).double()

    def features(waveform, log_gain):
        return torch.func.functional_call(plp, {"log_gain": log_gain}, (waveform,))[0]

    inputs = (noise(2, 900, dtype=torch.float64), 0.1 * noise(257, 19, dtype=torch.float64))
    assert torch.autograd.gradcheck(features, [x.requires_grad_() for x in inputs], fast_mode=True)


def test_a_padded_batch_equals_its_items(device):
    lengths = torch.tensor([70000, 0, 1, 255, 256, 257, 5000], device=device)
    for width in (70000, 5000):
        waveforms = torch.stack([babble(width, seed) for seed in range(7)]).to(device)
        assert_batch_equals_items(PLP().to(device), waveforms, lengths.clamp(max=width), 1e-4)


@pytest.mark.parametrize("settings", [{}, {"order": 5, "window": 401, "hop": 160}])
@pytest.mark.parametrize("sizes", [[1, 700, 3000], [256], [20000]])
def test_blocks_equal_the_whole(sizes, settings, device):
    waveforms = torch.stack([babble(9001, seed) for seed in range(2)]).to(device)
    plp = PLP(**settings).to(device)
    torch.testing.assert_close(stepped(plp, waveforms, sizes), plp(waveforms)[0], atol=1e-4, rtol=0)
