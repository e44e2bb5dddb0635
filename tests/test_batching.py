"""However a batch reaches the model, the result is that of one pass over all of it."""

import pytest
import torch

from laughtorch.detector import Detector, batching
from laughtorch.errors import InputError
from laughtorch.features.plp import PLP
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import Chain, valid
from laughtorch.models.crosstalk import FrameEnergy
from tests.signals import babble, fitted_normaliser, noise, random_gmm

LENGTHS = torch.tensor([40000, 0, 1, 25601, 9000])


@pytest.fixture
def detector(device):
    return Detector(Chain([PLP(), fitted_normaliser()]), random_gmm(3, 4, 26), Viterbi()).to(device)


@pytest.fixture(scope="module")
def batch():
    return (torch.stack([babble(40000, seed) for seed in range(5)]) * 32768).to(torch.int16)


def assert_same_segments(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert [(s.start, s.end, s.label) for s in ours] == [
            (s.start, s.end, s.label) for s in theirs
        ]
        assert ours.llr == pytest.approx(theirs.llr, abs=2e-3)


@pytest.mark.parametrize("size", [7000, 40000, 90000, 10**6])
@pytest.mark.parametrize("form", ["int16", "float", "pinned"])
@torch.no_grad()
def test_pieces_of_any_size_equal_one_pass(size, form, detector, batch, device, monkeypatch):
    if form == "pinned" and device.type == "cpu":
        pytest.skip("pinning needs a GPU")
    floats = (batch / 32768).to(device)
    expected, frames = detector(floats, LENGTHS.to(device))
    energy = FrameEnergy(detector.hop)(floats, LENGTHS.to(device))[0][..., 0]
    for name in ("ON_CPU", "TO_GPU", "ON_GPU"):
        monkeypatch.setattr(batching, name, size)
    given = floats if form == "float" else batch.pin_memory() if form == "pinned" else batch
    emissions = detector.observe(given, LENGTHS, meeting=True)
    frames[2] = 0  # too short to analyse
    assert torch.equal(emissions.frames, frames) and emissions.samples.tolist() == LENGTHS.tolist()
    inside = valid(frames, expected.shape[1])
    torch.testing.assert_close(
        emissions.log_likelihood[inside], expected[inside], atol=5e-3, rtol=0
    )
    torch.testing.assert_close(emissions.energy[inside], energy[inside])


def test_running_out_of_memory_leads_to_smaller_pieces(detector, batch):
    def refuse_over(limit):
        def hook(_, inputs):
            if inputs[0].numel() > limit:
                raise torch.OutOfMemoryError

        return hook

    expected = detector.segment(batch, LENGTHS)
    detector.features.links[0].register_forward_pre_hook(refuse_over(20000))
    detector.decoder.register_forward_pre_hook(refuse_over(500))
    assert_same_segments(detector.segment(batch, LENGTHS), expected)
    detector.features.links[0].register_forward_pre_hook(refuse_over(10))
    with pytest.raises(torch.OutOfMemoryError):
        detector.segment(batch, LENGTHS)


def test_autocast_changes_nothing(detector, batch, device):
    expected, _ = detector(batch.to(device))
    with torch.autocast(device.type, torch.bfloat16):
        assert torch.equal(detector(batch.to(device))[0], expected)


def test_a_sample_that_is_no_number_spoils_only_its_own_frames(detector):
    waveform = babble(40000)[None]
    waveform[0, 9000] = torch.nan
    assert detector.observe(waveform).log_likelihood.isfinite().all()


def test_segments_read_as_a_list_and_as_arrays(detector, batch):
    found = detector.segment(batch, LENGTHS)
    segments = list(found[3])
    assert len(segments) == len(found[3]) > 2 and not found[1]
    assert (found[3][-1], found[3][1:3]) == (segments[-1], segments[1:3])
    assert found[3].score.tolist() == [segment.score for segment in segments]
    assert (segments[0].channel, segments[0].start, segments[-1].end) == (3, 0, 25601 / 16000)
    with pytest.raises(IndexError):
        found[3][len(segments)]


@pytest.mark.parametrize("shape", [(0, 500), (2, 0)])
def test_an_empty_batch_has_no_segments(shape, detector):
    assert detector.segment(torch.zeros(shape)) == [[]] * shape[0]


@pytest.mark.parametrize(
    ("waveforms", "lengths"),
    [
        (torch.zeros(500), None),
        (torch.zeros(1, 500, dtype=torch.int32), None),
        (torch.zeros(1, 500), torch.tensor([501])),
        (torch.zeros(2, 500), torch.tensor([500])),
    ],
)
def test_a_malformed_batch_is_refused(waveforms, lengths):
    with pytest.raises(InputError, match="must be"):
        Detector(PLP(), random_gmm(3, 1, 26), Viterbi()).observe(waveforms, lengths)


@pytest.mark.real_gpu("never runs out of memory")
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_gpu_with_little_memory_gives_the_same_segments(detector):
    waveforms = babble(1 << 22).repeat(4, 16)
    expected = detector.segment(waveforms)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (200 << 20)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        found = detector.segment(waveforms)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert [len(row) for row in found] == pytest.approx([len(row) for row in expected], rel=1e-3)


@pytest.mark.real_gpu("runs no Triton kernel")
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@torch.no_grad()
def test_more_samples_than_32_bits_can_count(detector, device):
    if torch.cuda.mem_get_info()[0] < 12 << 30:
        pytest.skip("needs 12 GiB")
    channel = (3000 * noise(1 << 20)).to(device, torch.int16).repeat(50)[:-77]
    scores, _ = detector(channel.repeat(43, 1))
    assert torch.equal(scores[-1], scores[0]) and scores[0].std() > 0
    del scores
    features, _ = detector.features.links[0](channel[None, : 1 << 20].repeat(1, 2049))
    torch.testing.assert_close(features[0, -4000:-10], features[0, 96 : 4096 - 10])


@pytest.mark.real_gpu("runs no Triton kernel")
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_new_length_compiles_nothing(detector, device, monkeypatch):
    triton = pytest.importorskip("triton")
    detector.segment(noise(2, 50000).to(device))
    compiled = []
    monkeypatch.setattr(
        triton.knobs.runtime, "jit_cache_hook", lambda **k: compiled.append(k["repr"])
    )
    for shape in [(1, 1), (1, 4096), (3, 77777), (16, 1 << 20)]:
        detector.segment(noise(*shape).to(device)[:, shape[1] % 7 :])
    assert not compiled
