"""However audio reaches a model, the segments are those of one pass over all of it."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

import laughtorch
from laughtorch import Detector, InputError, Options, Segment, Stream
from laughtorch.corpora.demo import demo
from laughtorch.detector import batching
from laughtorch.detector.emissions import Emissions
from laughtorch.evaluation.conditions import predict
from laughtorch.inference import engine
from laughtorch.links import Chain
from laughtorch.models.ensemble import EmissionEnsemble
from laughtorch.models.head import EncoderHead
from laughtorch.models.whisper import FrozenWhisper
from laughtorch.recording import Recording
from tests.toy import RATE, save, scene, toy_detector

STORED = Path(__file__).parents[1] / "stored"
MODELS = ["gmm_plp", "fusion", "hmm_subunit", "gmm_mmi", "tcn", "whisper"]


@pytest.fixture(scope="module", params=MODELS)
def detector(request):
    if request.param == "tcn":
        return Detector.load("tcn")
    if request.param != "whisper":
        return Detector.load(STORED / f"{request.param}.safetensors")
    encoder = request.getfixturevalue("small_whisper")
    torch.manual_seed(0)
    tcn, head = Detector.load("tcn"), EncoderHead(4, 32, 8, [[2, 2]], dropout=0.5)
    torch.nn.init.normal_(head.classify.weight, std=5)
    members = [[FrozenWhisper(encoder, [1, 2]), head], [tcn.features, tcn.emissions]]
    emissions = EmissionEnsemble(list(map(Chain, members)), [0.5, 0.5])
    return Detector(Chain([]), emissions, tcn.decoder, doubts=[0.3]).eval()


@cache
def recordings(seed):
    """16-bit audio of random lengths. One starts in digital silence, and one is nothing else."""
    random = np.random.default_rng(seed)
    lengths = [*random.integers(2000, 4 * RATE, 3), *random.integers(9 * RATE, 20 * RATE, 2)]
    voices = demo(1, 0, len(lengths), 20, seed=seed).train
    audio = [np.round(r.read()[-n:] * 32768) / 32768 for r, n in zip(voices, lengths, strict=True)]
    audio[-1][: random.integers(3 * RATE, 6 * RATE)] = 0
    return [*audio, np.zeros(3 * RATE, np.float32), audio[0][:900]]


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert [(*s.interval, s.label) for s in ours] == [(*s.interval, s.label) for s in theirs]
        assert [s.llr for s in ours] == pytest.approx([s.llr for s in theirs], abs=2e-3)


@pytest.mark.parametrize("seed", range(2))
def test_every_route_gives_the_same_segments(detector, seed, tmp_path, monkeypatch):
    audio, random = recordings(seed), np.random.default_rng(seed)
    files = [save(tmp_path / f"{number}.wav", samples) for number, samples in enumerate(audio)]
    expected = [detector.segment(torch.from_numpy(samples)[None])[0] for samples in audio]
    assert sum(map(len, expected)) > 15

    def check_the_interfaces():
        settings = {"model": detector, "all_segments": True}
        assert_same([laughtorch.detect(file, **settings) for file in files], expected)
        assert_same([laughtorch.detect(x, RATE, **settings) for x in audio], expected)
        assert_same(detector.segment(*batching.padded(audio)), expected)
        corpus = [Recording.from_samples("", samples) for samples in audio]
        assert_same([found.segments for found in predict(detector, corpus, "")], expected)
        for count in (1, 3):
            with threads(count):
                both = [*files, *((samples, RATE) for samples in audio)]
                found = laughtorch.detect_files(both, model=detector)
                assert_same([result.segments for result in found], expected * 2)

    monkeypatch.setattr(engine, "TASK_BYTES", 1 << 20)
    check_the_interfaces()
    monkeypatch.setattr(engine, "BLOCK", [int(random.integers(RATE, 3 * RATE))])
    monkeypatch.setattr(batching, "ON_CPU", int(random.integers(RATE, 3 * RATE)))
    check_the_interfaces()


@pytest.mark.parametrize("seed", range(3))
def test_any_cutting_into_blocks_gives_the_same_segments(detector, seed):
    audio, random = recordings(seed)[4], np.random.default_rng(seed)
    # Among them are blocks of no samples, of one, and of less than a frame.
    cuts = np.sort([0, 1, 1, 100, *random.integers(len(audio), size=4**seed), len(audio)])
    blocks, state, steps = torch.from_numpy(audio)[None].tensor_split(cuts.tolist(), 1), None, []
    for block in blocks:
        emissions, state = detector.step(block, state, last=block is blocks[-1])
        steps.append(emissions)
    found = detector.decode(Emissions.concatenate(steps))
    scored = detector.score(found, [Recording.from_samples("", audio)])
    assert_same(scored, detector.segment(torch.from_numpy(audio)[None]))


def test_a_meeting_is_the_same_as_files_as_one_array_and_as_a_batch(detector, tmp_path):
    audio = np.round([r.read() * 32768 for r in demo(1, 0, 3, 12, True).train]) / 32768
    audio = np.concatenate([audio, 0 * audio[:1]])
    expected = detector.segment(torch.from_numpy(audio), meeting=True)
    files = [save(tmp_path / f"{number}.wav", samples) for number, samples in enumerate(audio)]
    found = laughtorch.detect_files(files, Options(meeting=True), model=detector)
    assert_same([result.segments for result in found], expected)
    found = laughtorch.detect(audio, RATE, model=detector, meeting=True, all_segments=True)
    assert_same([[s for s in found if s.channel == channel] for channel in range(4)], expected)


def test_digital_silence_is_one_segment_that_is_never_laughter():
    (found,) = toy_detector().segment(torch.zeros(1, RATE), threshold=0)
    assert found == [Segment(0.0, 1.0, "silence", 0.0, -100.0)]


def test_a_detector_in_training_is_left_so_and_drops_nothing_out():
    detector, audio = Detector.load("tcn"), recordings(0)[3]
    expected = laughtorch.detect(audio, RATE, model=detector, all_segments=True)
    detector.train()
    assert laughtorch.detect(audio, RATE, model=detector, all_segments=True) == expected
    assert detector.segment(torch.from_numpy(audio)[None]) == [expected]
    Stream(RATE, model=detector).push(audio)
    assert all(module.training for module in detector.modules())
    assert all(weight.requires_grad for weight in detector.parameters())


def test_a_callers_detector_stays_on_its_device(device):
    detector = copy.deepcopy(toy_detector())
    assert laughtorch.detect(scene(3, [(1, 2)]), RATE, model=detector, device=device)
    assert {tensor.device.type for tensor in detector.state_dict().values()} == {"cpu"}


def test_workers_change_no_other_threads_share_of_torchs_threads(monkeypatch):
    monkeypatch.setattr(engine, "TASK_BYTES", 1)
    detector, seen = copy.deepcopy(toy_detector()), set()
    detector.emissions.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    with threads(4):
        for _ in laughtorch.detect_files([scene(1)] * 2, model=detector, sample_rate=RATE):
            assert torch.get_num_threads() == 4
        assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == 4
    assert seen == {2}


def test_a_bad_waveform_is_named_and_the_rest_are_done():
    good = scene(3, [(1, 2)], rate=8000)
    first, second, third = laughtorch.detect_files(
        [(good, 8000), np.full(9, np.nan), torch.from_numpy(good)],
        model=toy_detector(),
        sample_rate=8000,
    )
    assert isinstance(second, InputError) and str(second).startswith("waveform 1: holds NaN")
    assert (first.file, first.duration, len(first.laughs)) == ("waveform 0", 3, 1)
    assert third.segments == first.segments


def test_a_generator_may_fill_one_array_again_and_results_are_plain_data():
    def refilled():
        buffer = scene(3)
        for laughs in ([(1, 2)], []):
            buffer[:] = scene(3, laughs)
            yield buffer, RATE

    found = list(laughtorch.detect_files(refilled(), model=toy_detector()))
    assert [len(result.laughs) for result in found] == [1, 0]
    assert pickle.loads(pickle.dumps(found)) == found


def test_a_mixed_timeline_splits_no_segment_that_one_channel_decides():
    audio = np.stack([r.read() for r in demo(1, 0, 2, 20).train])
    found = laughtorch.detect(audio, RATE, all_segments=True)
    assert all((a.llr, a.label) != (b.llr, b.label) for a, b in pairwise(found))


def test_a_gpu_that_cannot_compute_leaves_the_work_to_the_cpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this GPU works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("laughtorch.inference.devices.GPU_FROM_BYTES", 0)
    assert laughtorch.detect(np.zeros(RATE), RATE) == []
    for name in ("cuda", "mps"):
        with pytest.raises(InputError, match=f"device {name}: "):
            laughtorch.detect(np.zeros(RATE), RATE, device=name)
