import numpy as np
import pytest

from laughtorch.formats.subtitles import Cue
from laughtorch.stories.corpora.corpus import Programme
from laughtorch.stories.corpora.renderings import as_dictated, as_recognised, as_subtitled, excerpt
from laughtorch.transcripts import Transcript

WORDS = [
    Cue("Go", 0.0, 0.3, "A"),
    Cue("yeah", 0.09, 0.3, "B"),
    Cue("go.", 0.3, 3.0, "A"),
    Cue("Um,", 3.0, 3.3, "B"),
    Cue("next", 3.3, 3.6, "B"),
    Cue("go", 3.9, 4.2, "B"),
]
TALK = Programme("talk", Transcript.of(WORDS), np.array([3]), "talk")


def test_a_recogniser_has_no_speakers_case_or_overlap_and_keeps_pauses():
    heard = as_recognised(TALK)
    assert (heard.words.joined(), heard.boundaries.tolist()) == ("go go um next go", [2])
    assert not heard.words.speaker.any()
    assert heard.words.silence_after == pytest.approx([0, 2.25, 0, 0.3, 0])


def test_a_boundary_on_a_dropped_word_moves_to_the_next():
    dictated = as_dictated(TALK)
    assert (dictated.words.joined(), dictated.boundaries.tolist()) == ("Go go. next go", [2])


def test_subtitles_keep_only_the_pauses_between_cues():
    assert as_subtitled(TALK).words.silence_after == pytest.approx([0, 2.55, 0, 0])


def test_an_excerpt_keeps_the_boundaries_inside_it():
    assert excerpt(TALK, 2, 5).boundaries.tolist() == [1]
    assert excerpt(TALK, 3, 9).boundaries.tolist() == []
