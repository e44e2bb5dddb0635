"""The peers that speed.py times, each given our model's parameters and wrapped as a plain call.

Each is imported where it is used, so that a missing one costs only its row.
"""

import shutil
import subprocess
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from laughtorch.features.plp import HOP, PLP, WINDOW, with_deltas
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import full_lengths
from laughtorch.models.gmm import DiagonalGMM, expand

Work = Callable[[], object]


def kaldi_plp(wav: Path) -> Work:
    """Kaldi's PLP at our window and hop, from a WAV file; it makes no deltas."""
    program = shutil.which("compute-plp-feats")
    if program is None:
        raise ImportError("compute-plp-feats is not on the PATH")
    options = ["--frame-length=32", "--frame-shift=16", "--dither=0", "scp:-", "ark:/dev/null"]
    listing = f"hour {wav}\n".encode()
    return lambda: subprocess.run(
        [program, *options], input=listing, capture_output=True, check=True
    )


def _sklearn_mixture(gmm: DiagonalGMM, state: int, dtype: np.dtype):
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(gmm.components, covariance_type="diag", reg_covar=1e-3)
    fitted = (gmm.logits.softmax(1), gmm.means, (-gmm.log_variances / 2).exp())
    mixture.weights_, mixture.means_, mixture.precisions_cholesky_ = (
        value[state].detach().numpy().astype(dtype) for value in fitted
    )
    return mixture


def sklearn_scores(gmm: DiagonalGMM, frames: np.ndarray) -> Work:
    mixtures = [_sklearn_mixture(gmm, state, frames.dtype) for state in range(gmm.states)]
    return lambda: [mixture.score_samples(frames) for mixture in mixtures]


def sklearn_em(gmm: DiagonalGMM, state: int, frames: np.ndarray) -> Work:
    """Its two steps alone: `fit` would add a start and a closing E-step."""
    mixture = _sklearn_mixture(gmm, state, frames.dtype)
    return lambda: mixture._m_step(frames, mixture._e_step(frames)[1])


def hmmlearn_viterbi(decoder: Viterbi, log_likelihood: np.ndarray) -> Work:
    from hmmlearn import _hmmc

    model = [x.double().exp().numpy() for x in (decoder.log_initial, decoder.log_transitions)]
    return lambda: _hmmc.viterbi(*model, log_likelihood.astype(np.float64))


def compiled_plp(plp: PLP, waveforms: Tensor) -> Work:
    """Our PLP's arithmetic as one graph under torch.compile, nine channels at a time."""
    weights = functional.pad(plp.filterbank, (0, 1), value=1)

    @torch.compile(dynamic=False)
    def features(group: Tensor) -> Tensor:
        windows = functional.pad(group / 32768, (HOP // 2, HOP // 2)).unfold(1, WINDOW, HOP)
        power = torch.view_as_real(torch.fft.rfft(windows * plp.window)).square().sum(dim=3)
        statics = plp.statics((power.flatten(0, 1) @ weights).T).T.unflatten(0, (len(group), -1))
        return with_deltas(statics, full_lengths(statics))

    warnings.filterwarnings("ignore", ".*(complex operators|TensorFloat32)")
    return lambda: [features(group) for group in waveforms.split(9)]


def compiled_gmm(gmm: DiagonalGMM, features: Tensor) -> Work:
    """A float32 matrix product and a log-sum-exp under torch.compile, a channel at a time."""
    centre, coefficients = gmm.quadratic()
    matrix = coefficients.flatten(0, 1).T.float().contiguous()

    @torch.compile(dynamic=False)
    def scores(frames: Tensor) -> Tensor:
        return (expand(frames, centre) @ matrix).unflatten(1, gmm.logits.shape).logsumexp(dim=2)

    return lambda: [scores(frames) for frames in features]


def torbi_viterbi(decoder: Viterbi, log_likelihood: Tensor) -> Work:
    import torbi

    lengths, arcs = full_lengths(log_likelihood).int(), decoder.log_transitions.T.contiguous()
    return lambda: torbi.decode(log_likelihood, lengths, arcs, decoder.log_initial)


def torchgmm_em(gmm: DiagonalGMM, state: int, frames: Tensor) -> Work:
    """Its training step and epoch end on frames already on the device, without a Trainer."""
    from torchgmm.bayes.gmm import GaussianMixtureModel, GaussianMixtureModelConfig
    from torchgmm.bayes.gmm.lightning_module import GaussianMixtureLightningModule

    model = GaussianMixtureModel(GaussianMixtureModelConfig(gmm.components, gmm.dims, "diag"))
    model.component_probs.copy_(gmm.logits[state].softmax(0))
    model.means.copy_(gmm.means[state])
    model.precisions_cholesky.copy_((-gmm.log_variances[state] / 2).exp())
    module = GaussianMixtureLightningModule(model, covariance_regularization=1e-3).to(frames.device)
    module.log = lambda *_, **__: None

    def iteration() -> None:
        module.on_train_epoch_start()
        module.nonparametric_training_step(frames, 0)
        module.nonparametric_training_epoch_end()

    return iteration
