import math

import pytest
import torch

from laughtorch.errors import InputError
from laughtorch.features.normalise import CHUNK, MEMORY, Normalise
from laughtorch.features.plp import PLP
from laughtorch.links import Chain, full_lengths
from tests.signals import assert_batch_equals_items, babble, fitted_normaliser, noise, stepped


def normalised(waveform, **settings):
    return fitted_normaliser(**settings)(*PLP()(waveform[None]))[0][0]


def test_a_hand_worked_channel():
    """Three quarters at level 0, steady; then a quarter 4 nats louder, lively and coloured."""
    frames = torch.zeros(1, 64, 26)
    frames[0, 48:, 0], frames[0, 48:, 12], frames[0, 48:, 25] = 0.5, 4, 1
    outputs = Normalise(prior_frames=48)(frames)[0][0]
    loud, first = 16 * math.exp(-2), math.exp(-10)  # the first frame follows silence
    assert outputs[:48].abs().max() == 0
    assert outputs[-1, 12] == pytest.approx(4 - 4 * loud / (47 + first + loud))
    assert outputs[-1, 0] == pytest.approx(0.5 - 0.5 * 16 / (16 + 48))


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("gain", [1e-4, 0.03, 30])
def test_gain_does_not_matter_even_around_digital_silence(gain, whole):
    waveform = torch.cat([torch.zeros(2000), babble(20000), torch.zeros(5000), babble(12800, 1)])
    expected = normalised(waveform, whole=whole)
    torch.testing.assert_close(
        normalised(gain * waveform, whole=whole), expected, atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("kind", ["beep", "hiss"])
def test_one_loud_sound_hardly_moves_what_follows(kind):
    waveform = torch.cat([babble(48000), 1e-3 * noise(32000), babble(32000, 1)])
    loud = waveform.clone()
    loud[56000:72000] += torch.sin(torch.arange(16000) * 0.4) if kind == "beep" else noise(16000)
    after = slice(80000 // 256, None)
    assert (normalised(loud) - normalised(waveform))[after].abs().max() < 0.12  # deviations


@pytest.mark.parametrize("gap", [600, 700, 760, 900, 4096, 160000])
def test_digital_silence_hardly_moves_what_follows(gap):
    waveform = babble(96000)
    filler = torch.zeros(-(-gap // 4096) * 4096)  # whole chunks, so that frames line up
    filler[gap:] = 1e-3 * noise(len(filler) - gap)
    broken = torch.cat([waveform[:40960], filler, waveform[40960:]])
    assert (normalised(broken) - normalised(waveform)[-1])[-1].abs().max() < 0.15


def test_digital_silence_looks_like_the_background():
    background = normalised(1e-3 * noise(32000)).mean(dim=0)
    assert (normalised(torch.zeros(1000)) - background).abs().max() < 0.6


def test_a_clip_that_is_all_voice_is_not_taken_for_background():
    voice = babble(12800)
    in_context = normalised(torch.cat([1e-3 * noise(81920), voice]))[-50:]
    assert (normalised(voice) - in_context)[16:-3, :12].abs().max() < 0.2
    assert normalised(voice)[:, 12].median() > normalised(1e-3 * noise(12800))[:, 12].max() + 0.5


def test_colouring_is_mostly_removed():
    frames, normalise = noise(1, 4000, 26), Normalise()
    coloured = frames.clone()
    coloured[..., :12] += 0.8
    assert (normalise(coloured)[0] - normalise(frames)[0])[0, -1].abs().max() < 0.15


def test_the_future_beyond_the_lookahead_has_no_effect():
    frames, normalise = noise(1, 200, 26), Normalise()
    changed = frames.clone()
    changed[:, 96 + 1 + normalise.lookahead :] += 1
    assert torch.equal(normalise(changed)[0][:, :97], normalise(frames)[0][:, :97])


def test_statistics_add_up_and_standardise():
    waveforms = torch.stack([babble(50000, seed) for seed in range(3)])
    frames, lengths = PLP()(waveforms, torch.tensor([50000, 0, 30001]))
    normalise = Normalise(prior_frames=1e9)
    together = normalise.statistics(frames, lengths)
    apart = sum(normalise.statistics(frames[i, None], lengths[i, None]) for i in range(3))
    torch.testing.assert_close(together, apart)
    normalise.fit(together)
    outputs = torch.cat([row[:n] for row, n in zip(*normalise(frames, lengths), strict=True)])
    torch.testing.assert_close(outputs.mean(dim=0), torch.zeros(26), atol=1e-4, rtol=0)
    torch.testing.assert_close(outputs.std(dim=0, correction=0), torch.ones(26), atol=1e-4, rtol=0)


def test_gradients():
    frames = noise(2, 21, 26, dtype=torch.float64).requires_grad_()
    normalise, lengths = Normalise().double(), torch.tensor([21, 9])
    assert torch.autograd.gradcheck(lambda x: normalise(x, lengths)[0], frames, fast_mode=True)


def test_gradients_are_finite_on_digital_silence():
    waveform = torch.cat([torch.zeros(9000), babble(3000), torch.zeros(3000)])[None]
    fitted_normaliser()(*PLP()(waveform.requires_grad_()))[0].square().sum().backward()
    assert waveform.grad.isfinite().all()


@pytest.mark.parametrize("whole", [False, True])
def test_a_padded_batch_equals_its_items(whole, device):
    lengths = torch.tensor([100, 0, 1, 16, 17, 63], device=device)
    normalise = Normalise(whole).to(device)
    assert_batch_equals_items(normalise, noise(6, 100, 26).to(device), lengths, 1e-5)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("sizes", [[1, 40, 333], [4000]])
def test_blocks_equal_the_whole(sizes, whole, device):
    frames = noise(2, CHUNK * MEMORY + 1003, 26).to(device)
    frames[:, 300:340, 12] = -50
    normalise = Normalise(whole).to(device)
    expected = normalise(frames)[0]
    torch.testing.assert_close(stepped(normalise, frames, sizes), expected, atol=1e-5, rtol=0)


def test_a_chain_runs_in_blocks_too():
    chain, waveform = Chain([PLP(), fitted_normaliser()]), babble(30001)[None]
    expected = chain(waveform, full_lengths(waveform))[0]
    torch.testing.assert_close(stepped(chain, waveform, [100, 5000]), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("order", [4, 18])
def test_any_order_cancels_gain_and_runs_in_blocks(order):
    chain = Chain([PLP(order=order), fitted_normaliser(order=order)])
    waveform, lengths = babble(20001)[None], torch.tensor([20001])
    quiet = stepped(chain, 0.01 * waveform, [3000])
    torch.testing.assert_close(quiet, chain(waveform, lengths)[0], atol=2e-3, rtol=0)
    with pytest.raises(InputError, match="of order 12"):
        Normalise()(quiet)
