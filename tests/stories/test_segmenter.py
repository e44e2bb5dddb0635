from pathlib import Path

import numpy as np
import pytest

from laughtorch.errors import InputError
from laughtorch.formats.model_file import read_model, write_model
from laughtorch.formats.subtitles import Cue
from laughtorch.stories.api import find_stories
from laughtorch.stories.chapters import as_csv
from laughtorch.stories.features.levow import PaperFeatures
from laughtorch.stories.segmenter import Segmenter
from laughtorch.stories.trees.tree import LEAF, Tree
from laughtorch.stories.trees.voting import COMBINED, VOTERS, TreeScorer
from laughtorch.transcripts import Transcript

STORED = Path(__file__).parent / "stored"
MODELS = ["story", STORED / "network.safetensors", STORED / "trees.safetensors"]


@pytest.mark.parametrize("kind", ["network", "trees"])
def test_stored_models_give_what_they_gave(kind):
    stories = find_stories(STORED / "bulletin.ctm", model=STORED / f"{kind}.safetensors")
    assert as_csv(stories) == (STORED / f"{kind}.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("network", lambda model, arrays: arrays.pop("cues")),
        ("network", lambda model, arrays: arrays.update(centre=arrays["centre"] * np.nan)),
        ("network", lambda model, arrays: model["settings"]["ensemble"].update(hidden=10**8)),
        ("network", lambda model, arrays: model["settings"]["terms"].pop()),
        ("network", lambda model, arrays: model.update(scorer="os.system")),
        ("network", lambda model, arrays: model["decoder"].update(radius=10**12)),
        ("trees", lambda model, arrays: model["decoder"].update(log_spread=0)),
        ("trees", lambda model, arrays: model["decoder"].update(weight=float("nan"))),
        ("trees", lambda model, arrays: arrays["combined.branches"].fill(0)),
        ("trees", lambda model, arrays: arrays["combined.feature"].fill(999)),
        ("trees", lambda model, arrays: model["settings"].clear()),
    ],
)
def test_a_damaged_model_is_refused_in_one_line(tmp_path, kind, damage):
    description, arrays = read_model(STORED / f"{kind}.safetensors", "story")
    damage(description, arrays)
    write_model(path := tmp_path / "bad.safetensors", "story", description, arrays)
    with pytest.raises(InputError, match=r"bad.safetensors: a damaged story model: [^\n]+$"):
        Segmenter.load(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", MODELS, ids=["shipped", "network", "trees"])
@pytest.mark.parametrize(("count", "pace"), [(0, 1), (1, 1), (2, 1), (15, 0.4), (300, 0)])
def test_a_few_words_are_one_story(source, count, pace):
    words = Transcript.of(Cue("okay", pace * i, pace * (i + 1), str(i)) for i in range(count))
    assert len(Segmenter.load(source)(words)) == min(count, 1)


def test_the_combined_tree_needs_two_voters():
    def stump(column):
        branches = np.array([[1, 2], [LEAF, LEAF], [LEAF, LEAF]])
        counts = np.array([[5.0, 5], [5, 0], [0, 5]])
        return Tree(np.array([column, LEAF, LEAF]), np.zeros(3), branches, counts)

    trees = {name: stump(column) for column, name in enumerate([COMBINED, *VOTERS])}
    scorer = TreeScorer(PaperFeatures(0, {}, {}, [], []), trees, 0.01)
    says = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [1, 1, 1, 0], [1, 0, 0, 1], [0, 1, 1, 1]], float)
    assert scorer.vote(says).tolist() == [True, True, True, False, False]


def test_the_shipped_model_finds_the_parts_of_an_earnings_call(data):
    stories = find_stories(data / "formats" / "ctm" / "earnings21" / "4386541.ctm")
    starts = np.array([story.start for story in stories])
    assert 3 <= len(stories) <= 8
    for part in (485, 869):  # the second speaker's report, and the first question
        assert np.abs(starts - part).min() < 10
