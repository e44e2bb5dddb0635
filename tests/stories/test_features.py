from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from laughtorch.features.prosody import Contour
from laughtorch.formats.subtitles import Cue
from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.features.context import context_features, unfolded_pauses
from laughtorch.stories.features.cues import WINDOWS, Cues, Vocabulary
from laughtorch.stories.features.levow import PaperFeatures
from laughtorch.stories.features.similarity import WindowPair
from laughtorch.stories.features.voice import Contours
from laughtorch.stories.features.windows import window_max, window_mean, window_sum
from laughtorch.transcripts import Transcript


def spoken(texts):
    return Transcript.of(Cue(text, 0.5 * i, 0.5 * i + 0.3) for i, text in enumerate(texts))


def bulletins(filler, opening, closing, count=6):
    rng = np.random.default_rng(0)
    texts = [
        [word for _ in range(5) for word in (opening, *rng.choice(filler, 58), closing)]
        for _ in range(count)
    ]
    return [Programme(str(n), spoken(t), np.arange(1, 5) * 60, str(n)) for n, t in enumerate(texts)]


@pytest.mark.parametrize("window", [(-3, 0), (0, 5), (-2, -1), (1, 3), (-30, 30), (-61, -1)])
def test_windows_equal_slices(window):
    values = np.random.default_rng(0).random(20)
    slices = [values[max(i + 1 + window[0], 0) : max(i + 1 + window[1], 0)] for i in range(20)]
    assert window_sum(values, window) == pytest.approx([s.sum() for s in slices])
    assert window_mean(values, window) == pytest.approx([s.sum() / max(len(s), 1) for s in slices])
    assert window_max(values, window) == pytest.approx([s.max(initial=0) for s in slices])


@pytest.mark.parametrize(("count", "width"), [(1, 50), (20, 30), (300, 30), (300, 50)])
def test_similarity_equals_comparing_each_pair_of_windows(count, width):
    rng = np.random.default_rng(count)
    words = spoken(f"w{n}" for n in rng.zipf(1.4, count))
    terms, index = words.terms
    idf = rng.uniform(0.1, 5, len(terms))
    before, after = (
        np.array([np.bincount(index[max(g + a, 0) : g + b], minlength=len(terms)) for g in gaps])
        for gaps in [range(1, count + 1)]
        for a, b in ((-width, 0), (0, width))
    )
    comparison = WindowPair(words, width)
    expected = np.diag(cosine_similarity(before * idf, after * idf))
    assert comparison.cosine(idf) == pytest.approx(expected, abs=1e-5)
    assert comparison.overlap().tolist() == (before * after > 0).sum(axis=1).tolist()


def test_prosody_of_a_worked_case():
    words = Transcript.of(
        [
            Cue("Yes,", 0.0, 0.2, "A"),
            Cue("yes", 0.5, 1.1, "A"),
            Cue("no", 1.1, 1.4, "B"),
            Cue("sh", 2.4, 2.5, "B"),
        ]
    )
    times = np.array([0.1, 0.8, 1.2, 2.45])
    pitch, intensity = np.array([100, 300, 150, np.nan]), np.array([60.0, 40, 45, 15])
    voice = Contours(Contour(times, pitch), Contour(times, intensity), 3.0)
    features = PaperFeatures(1, {}, {"no": 0.2}, [], [])
    columns = dict(zip(features.names, features(words, voice).T, strict=True))
    for name, expected in {
        "pitch": [-0.5, 0.5, 0, np.nan],
        "pitch change": [1, -0.5, np.nan, np.nan],
        "intensity": [0.2, -0.2, 0.5, -0.5],
        "intensity change": [-0.4, 0.7, -1, np.nan],
        "duration": [-0.5, 0.5, 0.5, 0],
        "duration change": [1, 0, -0.5, np.nan],
        "absolute duration": [0.2, 0.6, 0.3, 0.1],
        "silence": [0.3, 0, 1, 0],
    }.items():
        assert columns[name] == pytest.approx(expected, nan_ok=True), name
    assert np.isnan(features(words, None)[:, :4]).all()


def test_there_is_no_silence_while_another_speaker_goes_on():
    words = Transcript.of(
        [Cue("so", 0, 3, "A"), Cue("yeah", 1, 1.5, "B"), Cue("then", 3.5, 4, "A")]
    )
    assert words.silence_after.tolist() == [0, 0.5, 0]


@pytest.mark.parametrize(
    ("filler", "opening", "closing"),
    [(["the", "a", "of", "news"], "listeners", "reporting"), (list("的了在和"), "听众", "报道")],
)
def test_cue_words_come_from_training_and_reach_ten_words(filler, opening, closing):
    features = PaperFeatures.fit(bulletins(filler, opening, closing), cues=10)
    assert (features.cues_before, features.cues_after) == ([closing], [opening])
    assert (features.stories, features.containing[opening]) == (30, 30)
    values = features(spoken([filler[0]] * 20 + [closing, opening] + [filler[0]] * 20), None)
    assert np.flatnonzero(values[:, -2]).tolist() == list(range(20, 30))
    assert np.flatnonzero(values[:, -1]).tolist() == list(range(11, 21))


def test_cue_weights_count_words_at_their_offsets():
    programmes = bulletins(["the", "a", "of", "news"], "listeners", "reporting")
    vocabulary, programme = Vocabulary.fit(programmes), programmes[0]
    counts = vocabulary.count(programme.words, programme.is_final.astype(float))
    for (first, stop), row in zip(WINDOWS, counts[1:], strict=True):
        near = Counter(
            text
            for b in programme.boundaries
            for text in programme.words.text[b + first : b + stop]
        )
        assert row[1 : 1 + len(vocabulary.terms)].tolist() == [near[t] for t in vocabulary.terms]
    cues = Cues.from_counts(vocabulary, counts)
    assert cues(spoken(["a", "of", "listeners", "the", "a"]))[:, 0].argmax() == 1
    assert np.isnan(cues(spoken(["ein", "anderer", "Text", "a"]))).all()


def test_a_pause_folded_into_a_word_is_found():
    apart = Transcript.of([Cue("it", 0, 0.3), Cue("next", 2, 2.3)])
    folded = replace(apart, end=np.array([2, 2.3]))
    assert unfolded_pauses(folded) == pytest.approx([1.7, 0]) == unfolded_pauses(apart)


def test_context_does_not_depend_on_the_clock_or_on_speakers_names():
    rng = np.random.default_rng(0)
    starts = (rng.integers(1, 9, 400) / 8).cumsum()
    speakers = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    words = Transcript(
        np.array(["a", "b.", "c?"], object)[speakers], starts, starts + 0.125, speakers
    )
    moved = replace(words, start=starts + 1024, end=words.end + 1024, speaker=2 - speakers)
    assert context_features(moved) == pytest.approx(context_features(words), abs=1e-5)
