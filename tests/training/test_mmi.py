import itertools

import pytest
import torch

from laughtorch.corpora.demo import demo
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.hmm.mmi import UNMODELLED, mmi_loss
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.timeline import to_frames


@pytest.mark.parametrize(("scale", "margin", "penalty"), [(1.0, 0.0, 0.0), (0.3, 0.5, 2.0)])
def test_the_loss_equals_a_sum_over_every_path(device, scale, margin, penalty):
    topologies = {"laughter": {"states": ["a", "b"], "entries": ["a"]}}
    decoder = Viterbi(["laughter", "speech", "silence"], topologies, penalty=penalty)
    scores = torch.randn(1, 4, 4, generator=torch.manual_seed(0), dtype=torch.float64)
    truth, owner = [0, 0, UNMODELLED, 1], [0, 0, 1, 2]
    every, agreeing = [], []
    for path in itertools.product(range(4), repeat=4):
        total = decoder.log_initial[path[0]] + scores[0, range(4), path].sum()
        for a, b in itertools.pairwise(path):
            total = total + decoder.log_transitions[a, b] - penalty * (owner[a] != owner[b])
        pairs = [(owner[state], label) for state, label in zip(path, truth, strict=True)]
        every.append(scale * total + margin * sum(a != 0 and b == 0 for a, b in pairs))
        if all(a == b or (b == UNMODELLED and a != 0) for a, b in pairs):
            agreeing.append(every[-1])
    expected = torch.stack(every).logsumexp(0) - torch.stack(agreeing).logsumexp(0)
    batch = scores.to(device), torch.tensor([truth]), torch.tensor([4])  # these may stay behind
    loss = mmi_loss(decoder.to(device), *batch, scale, margin)
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)


def test_the_loss_passes_gradcheck():
    decoder, classes = Viterbi(), torch.tensor([[0, 0, 1, 2, 2], [1, UNMODELLED, 0, 0, 0]])
    scores = torch.randn(2, 5, 3, generator=torch.manual_seed(0), dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda x: mmi_loss(decoder, x, classes, torch.tensor([5, 3]), 0.5, 0.1),
        scores.requires_grad_(),
    )


def test_training_moves_gaussians_and_transitions_to_a_lower_loss(trained):
    start = Detector.load(trained("gmm_mmi", "model.fit.mmi=null") / "model.safetensors")
    end = Detector.load(trained("gmm_mmi") / "model.safetensors")
    for name, weight in end.named_parameters():
        assert not torch.equal(weight, start.get_parameter(name)), name
    recordings = demo(train_meetings=1, test_meetings=0, channels=8, seconds=15).train
    waveforms = torch.stack([torch.from_numpy(r.read()) for r in recordings])

    def loss(detector):
        log_likelihood, frames = detector(waveforms)
        classes = torch.zeros(log_likelihood.shape[:2], dtype=torch.int64)
        for row, recording in zip(classes, recordings, strict=True):
            for s in recording.labels:
                row[to_frames(s.start, 256) :] = detector.decoder.classes.index(s.label)
        return mmi_loss(detector.decoder, log_likelihood, classes, frames, 0.1).sum()

    assert loss(end) < loss(start)


def test_the_filterbank_is_trained_by_option(trained, device):
    options = ["model.filterbank=true", f"trainer.accelerator={device.type}"]
    plp = Detector.load(trained("gmm_mmi", *options) / "model.safetensors").features.links[0]
    assert 0 < plp.log_gain.abs().max() < 1


@pytest.mark.parametrize("classes", [[[0, 3]], [[0, -2]], [[0]]])
def test_classes_that_fit_no_frame_or_state_are_refused(classes):
    with pytest.raises(InputError, match="classes"):
        mmi_loss(Viterbi(), torch.zeros(1, 2, 3), torch.tensor(classes), torch.tensor([2]))


def test_an_unlabelled_frame_may_be_of_any_class():
    scores, lengths = (
        torch.randn(1, 2, 3, generator=torch.Generator().manual_seed(0)),
        torch.tensor([2]),
    )
    each = [mmi_loss(Viterbi(), scores, torch.tensor([[0, c]]), lengths) for c in (-100, 0, 1, 2)]
    assert (-each[0]).exp().item() == pytest.approx(sum((-loss).exp().item() for loss in each[1:]))
