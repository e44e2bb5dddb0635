import copy

import numpy as np
import pytest
import torch

import laughtorch
from laughtorch import InputError, Stream
from laughtorch.inference import engine
from laughtorch.io.media import Media
from laughtorch.models.scorer import RatioScorer, segment_audio
from laughtorch.recording import Recording
from laughtorch.tasks.batch.ranks import Ranks
from tests.toy import HOP, RATE, save, scene, spans, toy_detector


@pytest.mark.parametrize(
    "given",
    [
        lambda sound: sound,
        lambda sound: sound.astype(np.float64)[::-1][::-1],
        lambda sound: (sound * 32767).astype(np.int16),
        lambda sound: torch.from_numpy(sound).requires_grad_(),
        lambda sound: np.stack([sound, -sound]),
        lambda sound: np.stack([0 * sound, sound], axis=1),
    ],
)
@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_arrays_and_tensors(given, rate, device):
    model = copy.deepcopy(toy_detector())
    found = laughtorch.detect(
        given(scene(3, [(1, 2)], rate=rate)), rate, model=model, device=device
    )
    assert spans(found) == pytest.approx([1, 2], abs=1.5 * HOP)
    assert found[0].label == "laughter" and found[0].score > 0.9


def test_an_empty_waveform_has_no_laughs():
    assert laughtorch.detect(np.zeros(0), RATE, model=toy_detector(), all_segments=True) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((np.zeros(9),), "rate is needed"), ((np.full(9, np.nan), RATE), "NaN"), (("gone",), "gone")],
)
def test_bad_input_raises(arguments, cause):
    with pytest.raises(InputError, match=cause):
        laughtorch.detect(*arguments, model=toy_detector())


def test_a_damaged_file_is_never_passed_off_as_whole(tmp_path):
    path = save(tmp_path / "a.wav", scene(4, [(1, 2)]))
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(InputError, match="ends early"):
        laughtorch.detect(path, model=toy_detector())
    part, missing = laughtorch.detect_files([tmp_path, "gone.wav"], model=toy_detector())
    assert len(part.laughs) == 1 and part.problems and isinstance(missing, InputError)


class PeakScorer(RatioScorer):
    """Listens: a segment's `llr` is its loudest sample."""

    def forward(self, ratio, bounds, recordings):
        return torch.tensor([float(abs(part).max()) for part in segment_audio(bounds, recordings)])


@pytest.mark.parametrize("how", ["clip", "blocks", "meeting", "stream"])
def test_a_scorer_hears_each_segments_own_audio(tmp_path, monkeypatch, how):
    detector = copy.deepcopy(toy_detector())
    detector.scorer = PeakScorer()
    channels = [scene(8, [(1, 2, 0.3), (5, 7, 0.5)]), scene(8, [(3, 4, 0.7)], seed=1)]
    path = save(tmp_path / "a.wav", np.stack(channels))
    audio = Media(path).read()
    if how == "stream":
        stream = Stream(RATE, 2, model=detector, threshold=0.55)
        segments = stream.push(audio) + stream.finish()
    else:
        monkeypatch.setattr(engine, "BLOCK", [RATE * (30 if how == "clip" else 2)])
        options = {"channels": "each", "meeting": how == "meeting", "all_segments": True}
        segments = laughtorch.detect(path, model=detector, **options)
    heard = [audio[s.channel, round(s.start * RATE) : round(s.end * RATE)] for s in segments]
    assert len(segments) >= (3 if how == "stream" else 8)
    assert [s.llr for s in segments] == [abs(part).max() for part in heard]


def test_ranks_share_units_evenly_and_each_once(monkeypatch):
    units = [[Recording(str(size), duration=1000 * size)] for size in (9, 1, 4, 2, 3, 5, 6)]
    measured = []
    monkeypatch.setattr(Ranks, "gather", lambda _, item, to_all: measured.append(item) or measured)
    shares = [[r.name for (r,) in Ranks(rank, 3).share(units)] for rank in range(3)]
    assert sorted(name for share in shares for name in share) == list("1234569")
    assert [sum(map(int, share)) for share in shares] == [11, 10, 9]
