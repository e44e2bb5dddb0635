"""The chain from words to stories, and its model file."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import get_args

from laughtorch.errors import InputError
from laughtorch.formats.model_file import read_model, refusing, write_model
from laughtorch.formats.subtitles import Cue
from laughtorch.stories.chapters import Story
from laughtorch.stories.decoder import Decoder, edge_times
from laughtorch.stories.features.voice import Contours
from laughtorch.stories.network import NetworkScorer
from laughtorch.stories.titles import titles_of
from laughtorch.stories.trees.voting import TreeScorer
from laughtorch.transcripts import Transcript

DEFAULT_MODEL = "story"
MAX_COUNT = 500
OPENING_WORDS = 12
# Called with words and any voice, a scorer gives the probability that a story ends after each word.
WordScorer = NetworkScorer | TreeScorer
SCORERS = {scorer.__name__: scorer for scorer in get_args(WordScorer)}


def check_count(count: int | None) -> None:
    """Refuse a number of stories that no transcript could be given."""
    if count is not None and not 1 <= count <= MAX_COUNT:
        raise InputError(f"count: {count} is not between 1 and {MAX_COUNT}")


@dataclass(frozen=True)
class Segmenter:
    """A story model: a word scorer, and the decoder that turns its scores into boundaries."""

    scorer: WordScorer
    decoder: Decoder

    def __call__(
        self, words: Transcript, voice: Contours | None = None, count: int | None = None
    ) -> list[Story]:
        """Find the stories in `words`, exactly `count` if given, helped by any `voice`."""
        check_count(count)
        if not len(words):
            return []
        if count is not None and count > len(words):
            raise InputError(f"count: {len(words)} words cannot make {count} stories")
        boundaries, scores = self.decoder(words, self.scorer(words, voice), count)
        times = edge_times(words, boundaries).tolist()
        spans = pairwise([0, *boundaries, len(words)])
        texts = [words[first:stop][:OPENING_WORDS].joined() for first, stop in spans]
        titles = titles_of(words, boundaries.tolist())
        return list(map(Story, times, times[1:], [1.0, *scores.tolist()], texts, titles))

    def save(self, path: Path) -> None:
        """Write a model file to `path`."""
        settings, arrays = self.scorer.stored()
        scorer = type(self.scorer).__name__
        description = {"scorer": scorer, "settings": settings, "decoder": asdict(self.decoder)}
        write_model(path, "story", description, arrays)

    @classmethod
    def load(cls, source: str | Path = DEFAULT_MODEL) -> "Segmenter":
        """Load `source`: a model file, or the name of a shipped model."""
        description, arrays = read_model(source, "story")
        with refusing(f"{source}: a damaged story model"):
            scorer = SCORERS[description["scorer"]].restore(description["settings"], arrays)
            model = cls(scorer, Decoder(**description["decoder"]))
            # Parts that do not fit together should fail now, under the file's name.
            model(Transcript.of(Cue("word", second, second + 1) for second in range(3)))
        return model
