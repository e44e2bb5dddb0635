import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from laughtorch.errors import InputError
from laughtorch.models import em
from laughtorch.models.gmm import UNUSED, DiagonalGMM
from tests.signals import assert_batch_equals_items, noise, random_gmm, stepped


def as_sklearn(gmm, state):
    weights, means, variances = (
        value[state].detach().cpu().numpy()
        for value in (
            gmm.logits.double().softmax(1),
            gmm.means.double(),
            gmm.log_variances.double().exp(),
        )
    )
    peer = GaussianMixture(
        len(weights), covariance_type="diag", reg_covar=0, max_iter=1, init_params="random",
        weights_init=weights, means_init=means, precisions_init=1 / variances,
    )  # fmt: skip
    peer.weights_, peer.means_, peer.precisions_cholesky_ = weights, means, variances**-0.5
    return peer


def fit(gmm, frames, seed=0, **settings):
    return gmm.fit(frames, per_size=6, final=25, seed=seed, **settings)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (300, 1), (0, 1e3), (0, 1e-3)])
def test_scores_equal_sklearn(offset, scale, device):
    gmm = random_gmm(3, 37, 26)
    gmm.means.data.mul_(scale).add_(offset)
    gmm.log_variances.data.add_(2 * np.log(scale))
    frames = noise(1, 700, 26) * 1.5 * scale + offset
    with torch.no_grad():
        scores = gmm.to(device)(frames.to(device))[0][0].cpu()
    for state in range(3):
        expected = as_sklearn(gmm, state).score_samples(frames[0].double().numpy())
        np.testing.assert_allclose(scores[:, state], expected, atol=2e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_step_equals_sklearn(device):
    gmm, frames = random_gmm(2, 5, 4).to(device), 2 * noise(5000, 4, seed=9) + 1
    peer, untouched = as_sklearn(gmm, 1), gmm.means[0].clone()
    before = peer.score(frames.double().numpy())
    peer.fit(frames.double().numpy())
    statistics = em.gather(gmm, frames, 1)
    em.maximise(gmm, statistics, variance_floor=0, min_frames=0)
    ours = as_sklearn(gmm, 1)
    assert statistics.log_likelihood[1].item() / 5000 == pytest.approx(before, abs=1e-5)
    for name in ("weights_", "means_", "precisions_cholesky_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=2e-5)
    assert torch.equal(gmm.means[0], untouched)


def test_statistics_add_up_and_a_weight_is_a_count(device):
    gmm, frames = random_gmm(2, 6, 3).to(device), noise(3000, 3, seed=5)
    counts = torch.arange(3000) % 3
    repeated = frames.repeat_interleave(counts, dim=0)
    parts = em.gather(gmm, repeated[:7], 1) + em.gather(gmm, repeated[7:], 1)
    parts += em.gather(gmm, repeated[:0], 1)
    weighted = em.gather_posteriors(gmm, frames, torch.stack([0.0 * counts, 1.0 * counts], dim=1))
    torch.testing.assert_close(weighted.moments, parts.moments, atol=1e-2, rtol=1e-5)
    torch.testing.assert_close(weighted.log_likelihood, parts.log_likelihood, atol=0, rtol=1e-6)
    assert weighted.frames.tolist() == pytest.approx([0, 3000], rel=1e-5)


def test_growth_finds_the_clusters_and_never_loses_likelihood_at_full_size(device):
    centres = torch.tensor([[0.0, 0], [8, 1], [17, -1], [30, 5], [45, 0]])
    frames = (centres[:, None] + noise(5, 400, 2)).flatten(0, 1)
    gmm = DiagonalGMM(1, 6, 2).to(device)
    history = fit(gmm, frames, variance_floor=1e-4)
    assert gmm.used.all()
    assert np.diff(history[-25:]).min() > -1e-4
    truth = -np.log(5) - np.log(2 * np.pi) - 1
    assert history[-1] == pytest.approx(truth, abs=0.08)


def test_the_seed_alone_decides_the_model():
    frames, models = noise(600, 6), [DiagonalGMM(1, 4, 6) for _ in range(3)]
    for gmm, seed in zip(models, (1, 1, 2), strict=True):
        fit(gmm, frames, seed)
    assert torch.equal(models[0].means, models[1].means)
    assert not torch.equal(models[0].means, models[2].means)


def test_identical_frames_meet_the_variance_floor():
    frames, gmm = torch.cat([noise(500, 2) + 9, torch.zeros(500, 2)]), DiagonalGMM(1, 2, 2)
    fit(gmm, frames, variance_floor=0.01)
    floor = 0.01 * frames.var(dim=0, correction=0)
    torch.testing.assert_close(gmm.log_variances[0].exp().amin(dim=0), floor)


def test_a_starved_component_is_replaced_by_a_split(device):
    gmm, frames = random_gmm(1, 4, 3).to(device), noise(2000, 3)
    gmm.means.data[0, 2] = 500
    em.maximise(gmm, em.gather(gmm, frames, 0))
    assert gmm.used.all() and gmm.means.abs().max() < 3
    assert gmm.logits.exp().sum().item() == pytest.approx(1)


@pytest.mark.parametrize("count", [1, 30, 200])
def test_few_frames_keep_a_mixture_small_and_finite(count, device):
    gmm, frames = DiagonalGMM(1, 64, 3).to(device), noise(count, 3)
    fit(gmm, frames)
    assert 1 <= gmm.used.sum() <= max(count // 10, 1)
    assert gmm(noise(1, 9, 3).to(device))[0].isfinite().all()


def test_gradients_of_features_and_parameters():
    gmm = random_gmm(2, 3, 2).double()
    names = [name for name, _ in gmm.named_parameters()]

    def scores(frames, *values):
        return torch.func.functional_call(gmm, dict(zip(names, values, strict=True)), frames)[0]

    frames = noise(2, 3, 2, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(scores, (frames, *gmm.parameters()))


def test_a_mixture_is_built_the_same_on_the_default_device(device):
    with device:  # as Lightning's `init_module` does
        gmm = DiagonalGMM(components=4)
    assert gmm.means.device.type == device.type
    assert torch.equal(gmm.means.cpu(), DiagonalGMM(components=4).means)


def test_a_new_mixture_learns_every_component_by_gradient():
    corners = torch.tensor([[-2.0, -2], [-2, 2], [2, -2], [2, 2]])
    frames, gmm = corners[:, None] + 0.5 * noise(4, 100, 2), DiagonalGMM(1, 8, 2)
    start, adam = gmm.means.detach().clone(), torch.optim.Adam(gmm.parameters(), 0.05)
    for _ in range(150):
        adam.zero_grad()
        (loss := -gmm(frames)[0].mean()).backward()
        adam.step()
    truth = np.log(4) + np.log(2 * np.pi * 0.25) + 1  # one Gaussian would give 4.3
    assert loss.item() == pytest.approx(truth, abs=0.1)
    assert (gmm.means - start).norm(dim=2).min() > 0.1


def test_fit_gives_each_state_its_own_frames_and_leaves_out_negative_labels():
    labels = torch.tensor([0, 2, -1]).repeat_interleave(300).view(2, -1)
    frames = noise(2, 450, 2) + 10 * labels[..., None]
    frames[labels < 0] = torch.nan
    gmm = DiagonalGMM(3, 1, 2)
    gmm.fit(frames, labels)
    for state in (0, 2):
        torch.testing.assert_close(gmm.means[state, 0], frames[labels == state].mean(dim=0))
    assert not gmm.means[1].any()
    gmm.fit(frames[labels == 2])
    torch.testing.assert_close(gmm.means[:, 0], frames[labels == 2].mean(dim=0).expand(3, 2))


def test_em_grows_a_new_mixture_from_one_gaussian_but_keeps_means_that_were_given():
    frames, new, given = noise(900, 2), DiagonalGMM(1, 4, 2), DiagonalGMM(1, 4, 2)
    given.means.data[0] = frames[:4]
    for gmm in (new, given):
        em.maximise(gmm, em.gather(gmm, frames, 0))
    assert (new.used.sum(), given.used.sum()) == (1, 4)


@pytest.mark.parametrize(
    ("frames", "labels", "cause"),
    [
        (noise(9, 4), None, "frames have 4"),
        (noise(0, 2), None, "at least one"),
        (noise(9, 2) / 0, None, "finite"),
        (noise(9, 2), torch.zeros(8).long(), "shape"),
        (noise(9, 2), torch.arange(9), "8 is not one of the 3 states"),
    ],
)
def test_fit_refuses_what_it_cannot_use(frames, labels, cause):
    with pytest.raises(InputError, match=cause):
        DiagonalGMM(3, 2, 2).fit(frames, labels)


def test_unused_components_take_no_gradient():
    gmm = DiagonalGMM(2, 4, 3)
    gmm.logits.data[:, 1:] = UNUSED
    gmm(noise(1, 20, 3))[0].sum().backward()
    assert gmm.means.grad[:, 0].all()
    assert all(parameter.grad[:, 1:].abs().max() < 1e-15 for parameter in gmm.parameters())


@torch.no_grad()
def test_padded_batches_and_blocks(device):
    gmm, frames = random_gmm(2, 9, 5).to(device), noise(4, 50, 5).to(device)
    assert_batch_equals_items(gmm, frames, torch.tensor([50, 0, 1, 17], device=device), 1e-5)
    torch.testing.assert_close(stepped(gmm, frames, [1, 13]), gmm(frames)[0])


@pytest.mark.parametrize("components", [0, 10**9])
def test_an_impossible_size_is_refused(components):
    with pytest.raises(InputError, match="components"):
        DiagonalGMM(3, components)
