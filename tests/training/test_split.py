import numpy as np
import pytest

from laughtorch.corpora.combined import by_corpus, combine
from laughtorch.corpora.corpus import Corpus
from laughtorch.recording import Recording
from laughtorch.timeline import Segment
from laughtorch.training.split import set_aside


def recording(speaker, laughs=10, meeting=None, seconds=100):
    starts = np.arange(laughs) * seconds / max(laughs, 1)
    labels = [Segment(start + 0.5, start + 1.5, "laughter") for start in starts]
    audio = np.arange(seconds * 16_000, dtype=np.float32)
    return Recording(
        f"{meeting}/{speaker}", lambda: [audio[None]], seconds, labels, speaker, meeting
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_speaker_is_on_both_sides(seed):
    recordings = [recording(f"s{n % 20}", laughs=3 * (n % 2), seconds=9) for n in range(60)]
    kept, aside = set_aside(recordings, 0.2, seed)
    assert (len(kept), len(aside)) == (48, 12)
    assert not {r.speaker for r in kept} & {r.speaker for r in aside}
    assert sum(len(r.labels) for r in aside) == 18


def test_meetings_stay_whole_when_their_speakers_are_their_own():
    recordings = [recording(f"s{n}", 2, f"m{n // 3}", 9) for n in range(15)]
    _, aside = set_aside(recordings, 0.2, 0)
    assert len(aside) == 3 and len({r.meeting for r in aside}) == 1


def test_of_one_recording_the_end_goes_aside():
    ((kept,), (aside,)) = set_aside([recording("s", laughs=25)], 0.2, 0)
    assert (len(kept.labels), len(aside.labels)) == (20, 5)
    assert (kept.duration, len(kept.read())) == (80, 80 * 16_000)
    assert aside.read()[0] == 80 * 16_000
    assert (aside.labels[0].start, aside.labels[0].end) == (0.5, 1.5)


def test_with_few_laughs_nothing_goes_aside():
    only = recording("s", laughs=12)
    assert set_aside([only], 0.2, 0) == ([only], [])


@pytest.mark.parametrize("seed", range(5))
def test_each_combined_corpus_gives_its_share(seed):
    sizes = {"few": 5, "many": 100, "one": 1}
    corpora = {
        name: Corpus("", [recording(f"s{n}", 5, seconds=9) for n in range(size)], [])
        for name, size in sizes.items()
    }
    kept, aside = set_aside(combine(corpora).train, 0.2, seed)
    assert {name: len(part) for name, part in by_corpus(aside).items()} == {"few": 1, "many": 20}
    assert len(kept) == 85


def test_teams_that_meet_again_go_aside_with_all_their_meetings():
    seats = [(f"s{team}{n}", f"m{team}{day}") for team in range(5) for day in "ab" for n in "12"]
    _, aside = set_aside([recording(speaker, 2, meeting, 9) for speaker, meeting in seats], 0.2, 0)
    assert len(aside) == 4 and len({r.meeting[:2] for r in aside}) == 1
