from itertools import combinations

import numpy as np
import pytest

from laughtorch.formats.subtitles import Cue
from laughtorch.stories.decoder import Decoder, candidates
from laughtorch.transcripts import Transcript

DECODER = Decoder(np.log(100), 1.0, shortest=10, radius=5, threshold=0.4, weight=0.3)


def steady(count, pace=0.5):
    return Transcript.of(Cue("word", pace * i, pace * (i + 1)) for i in range(count))


def peaks(count, **heights):
    probability = np.zeros(count)
    for name, height in heights.items():
        probability[int(name[3:]) - 1] = height
    return probability


@pytest.mark.parametrize("count", [None, 1, 3, 6])
@pytest.mark.parametrize("seed", range(8))
def test_the_path_is_the_best_of_all_segmentations(seed, count):
    rng = np.random.default_rng(seed)
    decoder = Decoder(np.log(8), 0.3, 3, 5, 0.4, weight=rng.uniform(0, 0.5))  # flat beyond 27 s
    times, gains = np.sort(rng.uniform(0, 120, 10)), rng.normal(-1, 2, 8)

    def worth(chosen):
        edges = times[[0, *(c + 1 for c in chosen), -1]]
        return gains[list(chosen)].sum() - decoder.length_cost(np.diff(edges)).sum()

    sizes = range(9) if count is None else [count - 1]
    best = max((chosen for size in sizes for chosen in combinations(range(8), size)), key=worth)
    assert worth(decoder.best_path(times, gains, count)) == pytest.approx(worth(best))


def test_probability_spread_over_neighbours_is_one_candidate():
    places, mass = candidates(peaks(100, at_48=0.2, at_50=0.3, at_51=0.2), radius=5)
    assert places[mass > 0].tolist() == [50]
    assert mass.max() == pytest.approx(1 - np.exp(-0.7))


def test_no_story_is_shorter_than_the_least():
    boundaries, _ = DECODER(steady(400), peaks(400, at_8=1, at_200=1, at_212=0.9, at_395=1))
    assert boundaries.tolist() == [200]


def test_faint_signs_divide_a_long_transcript_but_not_a_short_one():
    assert DECODER(steady(1400), peaks(1400, at_300=0.2, at_900=0.15))[0].tolist() == [300, 900]
    assert DECODER(steady(200), peaks(200, at_100=0.2))[0].tolist() == []
    assert DECODER(steady(1400), peaks(1400, at_700=0.001))[0].tolist() == []


@pytest.mark.parametrize(("words", "count"), [(1, 1), (2, 2), (7, 7), (40, 9), (3000, 4)])
def test_any_count_up_to_the_words_is_met(words, count):
    boundaries, _ = DECODER(steady(words), np.full(words, 0.01), count)
    assert len(set(boundaries) - {0, words}) == len(boundaries) == count - 1
