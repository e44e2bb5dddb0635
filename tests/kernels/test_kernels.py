"""Each kernel against its torch module, which runs in float64."""

import copy

import pytest
import torch

from laughtorch.features.plp import PLP, SILENT
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.kernels import choice
from laughtorch.links import valid
from laughtorch.models import em
from laughtorch.models.gmm import UNUSED
from tests.signals import babble, fitted_normaliser, noise, random_gmm, stepped

pytestmark = pytest.mark.real_gpu("runs no Triton kernel")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def assert_equals_module(with_kernels, link, inputs, lengths, atol, rtol=0):
    wide = inputs.double() if inputs.is_floating_point() else inputs
    expected, counts = copy.deepcopy(link).double()(wide, lengths)
    found, found_counts = with_kernels(link, inputs, lengths)
    assert torch.equal(found_counts, counts) and found.isfinite().all()
    inside = valid(counts, found.shape[1])
    torch.testing.assert_close(found[inside].double(), expected[inside], atol=atol, rtol=rtol)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16])
def test_plp(dtype, with_kernels, device):
    waveforms = torch.stack([babble(40001, seed) for seed in range(4)])
    waveforms[0, 5000:9000] = 0
    waveforms[0] += 0.1
    if dtype == torch.int16:
        waveforms = (waveforms * 32768).to(dtype)
    else:
        waveforms[3] *= torch.logspace(-5, 4, 40001)
    plp = PLP(trainable=True)
    plp.log_gain.copy_(0.3 * noise(257, 19))
    lengths = torch.tensor([40000, 0, 1, 32896], device=device)
    assert_equals_module(with_kernels, plp.to(device), waveforms.to(device)[:, 1:], lengths, 1e-4)


@pytest.mark.parametrize(
    ("settings", "kernels"),
    [
        ({"order": 15}, {"plp", "normalise"}),
        ({"order": 3, "max_frequency": 4000}, {"plp", "normalise"}),
        ({"order": 12, "hop": 160}, {"normalise"}),
        ({"order": 16}, set()),
    ],
)
def test_other_settings_take_only_the_kernels_that_fit(
    settings, kernels, with_kernels, device, monkeypatch
):
    waveforms, lengths = babble(9000)[None].to(device), torch.tensor([8000], device=device)
    plp, normalise = PLP(**settings), fitted_normaliser(order=settings["order"])
    for name, link in (("plp", plp.to(device)), ("normalise", normalise.to(device))):
        if name in kernels:
            assert_equals_module(with_kernels, link, waveforms, lengths, 1e-4)
        else:
            with monkeypatch.context() as patch:
                patch.setattr(choice, "_runs_on", lambda _: pytest.fail("a kernel was considered"))
                link(waveforms, lengths)
        waveforms, lengths = link(waveforms, lengths)


@pytest.mark.parametrize("whole", [False, True])
def test_normalisation(whole, with_kernels, device):
    frames = PLP()(torch.stack([babble(256 * 101, seed) for seed in range(3)]))[0].to(device)
    frames[0, 30:47, 12] = SILENT
    normalise, lengths = fitted_normaliser(whole=whole).to(device), torch.tensor([101, 0, 33])
    assert_equals_module(with_kernels, normalise, frames, lengths.to(device), 2e-5)
    in_blocks = with_kernels(stepped, normalise, frames[:1], [50])
    torch.testing.assert_close(in_blocks, normalise(frames[:1])[0], atol=2e-5, rtol=0)


@pytest.mark.parametrize("shape", [(3, 256, 26), (2, 131, 26), (1, 1, 3), (2, 5, 31)])
def test_gmm_scores(shape, with_kernels, device):
    gmm, frames = random_gmm(*shape).to(device), noise(2, 99, shape[2]).to(device)
    gmm.logits[0, : shape[1] * 2 // 3] = UNUSED
    gmm.log_variances[~gmm.used] = -23
    frames[0, 0] *= 1e4  # far past float16
    frames[0, 1] = gmm.quadratic()[0]
    lengths = torch.tensor([99, 50], device=device)
    assert_equals_module(with_kernels, gmm, frames, lengths, 5e-5, 2e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_em_statistics(weighted, with_kernels, device):
    gmm, frames = random_gmm(2, 70, 26).to(device), noise(1301, 26).to(device)
    gmm.logits[1, 5] = UNUSED
    weights = noise(1301).abs().to(device) if weighted else None
    expected = em.gather(copy.deepcopy(gmm).double(), frames, 1, weights)
    found = with_kernels(em.gather, gmm, frames, 1, weights)
    torch.testing.assert_close(found.moments, expected.moments, atol=2e-3, rtol=5e-5)
    torch.testing.assert_close(found.log_likelihood, expected.log_likelihood, atol=0, rtol=1e-6)


@pytest.mark.parametrize("laughter_states", [1, 3])
def test_viterbi_and_the_forward_algorithm(laughter_states, with_kernels, device):
    states = list("abc")[:laughter_states]
    chain = {
        "states": states,
        "arcs": dict(zip(states, states[1:], strict=False)),
        "exits": states[-1],
    }
    decoder = Viterbi(topologies={"laughter": chain}).to(device)
    emitted = (4 * noise(3, 43, len(decoder.states)) - 30).to(device)
    emitted[0, 20:25, 0] = -torch.inf
    lengths = torch.tensor([43, 0, 18], device=device)
    assert torch.equal(with_kernels(decoder, emitted, lengths), decoder(emitted, lengths))
    found = with_kernels(decoder.expectations, emitted, lengths)
    torch.testing.assert_close(vars(found), vars(decoder.expectations(emitted, lengths)))


def test_no_kernel_is_chosen_where_a_gradient_is_needed(monkeypatch):
    monkeypatch.setattr(choice, "_runs_on", lambda _: True)
    plain, trained = torch.ones(3), torch.ones(3, requires_grad=True)
    assert choice.fused(plain, trained)
    with torch.enable_grad():
        assert choice.fused(plain) and not choice.fused(plain, trained)
