import copy
import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

import laughtorch
from laughtorch import Detector, InputError, Stream, Viterbi
from laughtorch.corpora.demo import demo
from laughtorch.features.logmel import LogMel, MelContrast
from laughtorch.io.audio import open_recording
from laughtorch.links import Chain
from laughtorch.metrics.evaluation import evaluate
from tests.toy import HOP, RATE, scene, spans, toy_detector

STORED = Path(__file__).parents[1] / "stored"
LAUGHS = [(0, 0.6), (1.37, 2.11), (3, 4.43), (5.2, 5.81), (8, 9)]


def toy_looking_ahead(frames):
    toy = copy.deepcopy(toy_detector())
    features = Chain([LogMel(512, 256, 8), MelContrast(memory=32, ahead=frames)])
    return Detector(features, toy.emissions, toy.decoder, toy.scorer)


def streamed(audio, size, rate=RATE, **settings):
    stream = Stream(rate, **{"model": toy_detector(), **settings})
    chunks = (audio[start : start + size] for start in range(0, len(audio), size))
    return [laugh for chunk in chunks for laugh in stream.push(chunk)] + stream.finish()


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_the_chunk_size_changes_no_digit(rate, device):
    audio = scene(9, LAUGHS, rate=rate)
    model = toy_looking_ahead(4).to(device)
    first, *others = (streamed(audio, size, rate, model=model) for size in (97, 7680, 10**6))
    assert len(first) == 5 and others == [first, first]
    assert spans(first) == pytest.approx(spans(laughtorch.detect(audio, rate, model=model)))


def delays(stream, audio):
    """For each laugh, the seconds from its end until the 10 ms chunk that brought it."""
    return [
        (start + 160) / RATE - laugh.end
        for start in range(0, len(audio), 160)
        for laugh in stream.push(audio[start : start + 160])
    ]


@pytest.mark.parametrize("ahead", [0, 55, 70])
def test_each_laugh_comes_within_the_stated_delay(ahead):
    stream = Stream(RATE, model=toy_looking_ahead(ahead))
    waits = delays(stream, scene(11, LAUGHS))
    assert len(waits) == 5 and max(waits) <= stream.delay + 0.01 <= 1.5


@pytest.mark.parametrize("threshold", [0.0005, 0.005, 0.05, 0.5])
def test_joining_laughs_keeps_to_the_delay(threshold):
    stream = Stream(RATE, threshold=threshold)
    waits = delays(stream, demo(1, 0, 1, 60).train[0].read())
    assert len(waits) > 3 and max(waits) <= stream.delay + 0.01


@pytest.mark.parametrize("threshold", [0, 0.0005, 0.005, 0.05, 0.5, 0.9])
@pytest.mark.parametrize("model", ["tcn", STORED / "hmm_subunit.safetensors"])
def test_given_time_a_stream_finds_the_laughs_of_detect(model, threshold, monkeypatch):
    """So whatever differs at the usual delay is forced by that delay."""
    monkeypatch.setattr("laughtorch.inference.stream.MAX_DELAY", 15.0)
    audio = np.stack([recording.read() for recording in demo(1, 0, 2, 40).train])
    settings = {"model": Detector.load(model), "threshold": threshold}
    live = sorted(streamed(audio.T, 5000, channels=2, **settings), key=lambda s: s.channel)
    offline = laughtorch.detect(audio, RATE, channels="each", **settings)
    assert offline and spans(live) == spans(offline)
    assert [s.llr for s in live] == pytest.approx([s.llr for s in offline], abs=1e-3)


@pytest.mark.parametrize("threshold", [0.005, 0.05, 0.5])
def test_at_the_usual_delay_they_are_nearly_the_same(threshold):
    audio = demo(1, 0, 1, 120).train[0].read()
    live = streamed(audio, 5000, model="tcn", threshold=threshold)
    offline = laughtorch.detect(audio, RATE, threshold=threshold)
    assert evaluate([offline], [live], [[(0, 120)]], replicates=0).figures["f1"] > 0.9
    assert all(earlier.end <= later.start for earlier, later in pairwise(live))


def test_a_laugh_that_proves_to_go_on_is_continued():
    """No lag shows that a pause of 3 s is too short to pay for two changes of class."""
    toy = toy_detector()
    audio = scene(20, [(1, 5), (8, 12)])
    scores = toy.observe(torch.from_numpy(audio)[None]).log_likelihood[0]
    pause = float((scores[:, 1] - scores[:, 0])[round(5 / HOP) : round(8 / HOP)].sum())
    model = Detector(toy.features, toy.emissions, Viterbi(toy.decoder.classes, penalty=0.6 * pause))
    (whole,) = laughtorch.detect(audio, RATE, model=model)
    first, rest = streamed(audio, 5000, model=model)
    assert (first.start, first.end) == (whole.start, rest.start) and rest.end >= whole.end
    assert "continues" not in first.to_dict() and rest.to_dict()["continues"] is True


@pytest.mark.parametrize("threshold", [None, 0.05])
@pytest.mark.parametrize("name", ["hkcancor-d2", "hkcancor-m", "icsi-Bro017-excerpts"])
def test_real_talk_has_as_many_laughs_as_detect_finds(data, name, threshold):
    audio = open_recording(data / f"more/conversation/{name}.opus").read()
    live = streamed(audio, 5000, model="tcn", threshold=threshold)
    offline = laughtorch.detect(audio, RATE, threshold=threshold)
    assert sum(not laugh.continues for laugh in live) == len(offline) > 0


def test_a_laugh_may_outlast_what_is_held():
    assert spans(streamed(scene(75, [(2, 72)]), 5000)) == pytest.approx([2, 72], abs=0.1)


def test_a_model_that_looks_too_far_ahead_is_refused():
    with pytest.raises(InputError, match="too far ahead"):
        Stream(RATE, model=toy_looking_ahead(90))


def test_memory_is_constant():
    stream, minute, sizes = Stream(RATE, model=toy_detector()), scene(67.2, LAUGHS), []
    for _ in range(2):
        assert len(stream.push(minute)) == 5
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] < sizes[0] + 100


def test_silence_and_a_click_have_no_laughs():
    assert streamed(np.zeros(2 * RATE), 1000, threshold=0) == []
    assert streamed(scene(0.01, [(0, 1)]), 1000) == []


def test_misuse_is_named():
    stream = Stream(RATE, model=toy_detector())
    with pytest.raises(InputError, match="channel"):
        stream.push(np.zeros((2, 100)))
    stream.finish()
    with pytest.raises(InputError, match="finished"):
        stream.push(np.zeros(100))


@pytest.mark.parametrize("threshold", [None, 0.05])
def test_not_decoding_calm_channels_changes_no_laugh(monkeypatch, threshold):
    show = open_recording(Path(__file__).parents[2] / "examples/show.mp4").read()
    audio = np.stack([show[: 40 * 16_000], show[50 * 16_000 : 90 * 16_000]])

    def laughs():
        stream = Stream(16_000, 2, threshold=threshold)
        return [laugh.to_dict() for laugh in stream.push(audio) + stream.finish()]

    sparing = laughs()
    monkeypatch.setattr(Stream, "_stirring", lambda self, emissions: [0, 1])
    assert sparing == laughs() and {laugh["channel"] for laugh in sparing} == {0, 1}
