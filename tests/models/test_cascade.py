"""The second opinion: its candidates and sums by hand, and its answers beside transformers'."""

import copy

import numpy as np
import pytest
import torch

import laughtorch
from laughtorch.detector import Detector
from laughtorch.detector.emissions import Emissions
from laughtorch.errors import InputError
from laughtorch.io.audio import open_recording
from laughtorch.models import cascade, whisper_passes
from laughtorch.models.cascade import Cascade
from laughtorch.models.whisper_hub import open_whisper
from laughtorch.recording import Recording
from tests.whisper import tiny_whisper

SHOW, RATE = "examples/show.mp4", 16_000
QUIET_START = np.random.default_rng(0).normal(size=60 * RATE) * (np.arange(60 * RATE) > 800)


def log_odds(monkeypatch, segments, answers, sound=QUIET_START):
    """Score (start, end, log-odds) `segments` with 2 × answer + 4, given Whisper's `answers`."""
    heard, scorer = [], Cascade("", 0)
    scorer.weight.fill_(2), scorer.shift.fill_(4), scorer.slope.fill_(0.5)
    monkeypatch.setattr(scorer, "prepare", lambda: None)
    monkeypatch.setattr(cascade, "ask", lambda _, windows: heard.extend(windows) or answers)
    bounds = np.array([(0, a * RATE, b * RATE) for a, b, _ in segments], int).reshape(-1, 3)
    ratio = 2.0 * torch.tensor([value for *_, value in segments])
    llr = scorer(ratio, bounds, [Recording.from_samples("", sound.astype(np.float32))])
    return pytest.approx(llr.div(2).tolist()), [len(window) / RATE for window in heard]


def test_a_peak_gains_all_and_its_shoulders_a_third_or_lose_all(monkeypatch):
    segments = [(1, 2, -3), (2, 3, -1), (3, 4, -2), (4, 9, -6), (9, 10, 1), (10, 11, -1)]
    found, heard = log_odds(monkeypatch, segments, [-0.5, -4.0])
    assert found == [-2, 2, -1, -6, -3, -5]
    assert heard == [2.2, 2.2]


def test_a_shoulder_between_two_peaks_goes_with_the_likelier(monkeypatch):
    segments = [(1, 2, -1), (2, 3, -3), (3, 4, -1)]
    assert log_odds(monkeypatch, segments, [-0.5, -4.0])[0] == [2, -2, -5]
    assert log_odds(monkeypatch, segments, [-4.0, -0.5])[0] == [-5, -2, 2]


def test_touching_laughter_is_one_question(monkeypatch):
    found, heard = log_odds(monkeypatch, [(1, 2, 2), (2, 2.5, 0.5), (2.5, 3.5, 1)], [-1.5])
    assert (found, heard) == ([3, 1.5, 2], [3.7])


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([], []),
        ([(1, 2, -4)], [-4]),  # surely none
        ([(1, 2, 5)], [7]),  # surely a laugh
        ([(1, 9, -2)], [-2]),  # talk
        ([(1, 3, 1), (3, 3.5, -6), (3.5, 5, 0.5)], [3, -6, 2.5]),  # a long laugh stays whole
    ],
)
def test_whisper_is_not_asked_about(monkeypatch, segments, expected):
    assert log_odds(monkeypatch, segments, []) == (expected, [])


def test_a_sound_without_its_onset_can_only_lose(monkeypatch):
    cut = QUIET_START[1000:]
    assert log_odds(monkeypatch, [(0, 1, -1)], [-0.5])[0] == [2]
    assert log_odds(monkeypatch, [(0, 1, -1)], [-0.5], cut)[0] == [-1]
    assert log_odds(monkeypatch, [(0, 1, 1)], [-4.0], cut)[0] == [-3]


@pytest.fixture(scope="module")
def windows():
    return list(open_recording(SHOW).excerpts([(1.0, 3.0), (5.1, 7.5), (5.6, 7.6), (21.0, 22.1)]))


@torch.no_grad()
def test_answers_are_those_of_transformers_on_whole_windows(windows, monkeypatch):
    transformers = pytest.importorskip("transformers")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(tiny_whisper())
    words = transformers.WhisperTokenizer.from_pretrained(tiny_whisper())
    ours = whisper_passes.Whisper(model, words.backend_tokenizer)
    mels = torch.cat([ours._mels(window, 1500) for window in windows])
    features = whisper_passes.whisper_scale(mels, torch.ones(mels.shape[:2], dtype=bool)).mT
    prompt, laughs = cascade._tokens(ours.tokenizer)
    assert {"laughter", "LAUGHS", " chuckles"} < set(words.batch_decode([[t] for t in laughs]))
    logits = model(features, decoder_input_ids=prompt.repeat(len(windows), 1)).logits[:, -1]
    expected = logits.log_softmax(dim=1)[:, laughs].logsumexp(dim=1).tolist()
    monkeypatch.setattr(cascade, "PADDED", 1500)
    assert np.corrcoef(cascade.ask(ours, windows), expected)[0, 1] > 0.95
    monkeypatch.setattr(cascade, "STEP", 1500)  # so that no frame stands for others
    assert cascade.ask(ours, windows[:2]) == pytest.approx(expected[:2], abs=0.01)


def test_an_answer_does_not_depend_on_the_batch_or_the_gain(windows, device):
    whisper = open_whisper(tiny_whisper(), "main", device, "", "")
    alone = [cascade.ask(whisper, [0.01 * window])[0] for window in windows]
    assert cascade.ask(whisper, windows) == pytest.approx(alone, abs=0.2)


@pytest.fixture
def detector():
    detector = Detector.load("whisper")
    scorer = Cascade(tiny_whisper(), 384)
    scorer.load_state_dict(detector.scorer.state_dict())
    detector.scorer = scorer
    return detector


def test_only_the_scores_change_and_whisper_is_neither_copied_nor_saved(detector, device, tmp_path):
    first = laughtorch.detect(SHOW, all_segments=True)
    second = laughtorch.detect(SHOW, model=detector, device=device, all_segments=True)
    assert [s.interval for s in first] == [s.interval for s in second]
    changed = [a.score for a, b in zip(first, second, strict=True) if abs(a.llr - b.llr) > 0.05]
    assert changed and min(changed) >= cascade.FAINTEST
    loaded = detector.scorer.prepare()
    assert copy.deepcopy(detector).scorer.prepare() is loaded
    detector.save(tmp_path / "m.safetensors")
    assert (tmp_path / "m.safetensors").stat().st_size < 3e6


def test_a_neighbours_laugh_is_not_raised_again(detector, monkeypatch):
    monkeypatch.setattr(cascade, "ask", lambda _, windows: [0.0] * len(windows))
    ratio = torch.full([1, 300, 4], -9.0)
    ratio[..., 1], ratio[:, 50:80, 0], ratio[:, 200:230, 0] = 0, -2, -2
    leak = torch.zeros(1, 300).index_fill(1, torch.arange(200, 230), 2.0)
    emissions = Emissions(ratio, torch.tensor([300]), torch.tensor([300 * 512]), leak=leak)
    audio = Recording.from_samples("", QUIET_START.astype(np.float32))
    (segments,) = detector.score(detector.decode(emissions), [audio])
    assert [s.start for s in segments if s.llr == -2] == [6.4]
    assert [s.start for s in segments if s.label == "laughter"] == [1.6]


def test_another_whisper_in_its_place_is_refused(monkeypatch):
    monkeypatch.setenv("LAUGHTORCH_WHISPER", tiny_whisper())
    with pytest.raises(InputError, match="is not openai/whisper-small"):
        laughtorch.detect(SHOW, model="whisper")


def test_it_does_not_stream(detector):
    with pytest.raises(InputError, match="takes too long over a laugh to stream"):
        laughtorch.Stream(RATE, model=detector)
