import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laughtorch.formats.subtitles import Cue
from laughtorch.stories.titles import titles_of
from laughtorch.transcripts import Transcript, term_of
from laughtorch.transcripts.reading import read_transcript
from laughtorch.transcripts.timing import timed_words
from tests.properties import SEEDED

# For each language, two stories and the subject of each. Finnish has no list of function words.
TALKS = {
    "English": {
        "sourdough starter": "Um, okay, so welcome back. I have been, uh, feeding a sourdough "
        "starter. The sourdough starter is like a pet, you know. It needs flour every day.",
        "Bank of England": "Right, yeah, so, moving on. The Bank of England met today, and I think "
        "the Bank of England is going to, um, wait. We will see about that, you know.",
    },
    "Spanish": {
        "masa madre": "Bueno, hoy vamos a hablar de la masa madre. La masa madre es muy fácil, "
        "pero hay que darle harina cada día.",
        "tipos de interés": "Y ahora, pues, los tipos de interés. Creo que los tipos de interés no "
        "van a bajar, porque el banco no quiere.",
    },
    "Finnish": {
        "uusi kirjasto": "No niin, se on nyt niin, että uusi kirjasto on auki. Ja se uusi kirjasto "
        "on iso, ja se on nyt niin hyvä, että se on täynnä.",
        "kova pakkanen": "Ja nyt on kova pakkanen. Se on niin, että kova pakkanen ei ole hyvä, ja "
        "se on nyt niin, että ei se ole ohi.",
    },
    "Chinese": {
        "人工智能": "今天我们先聊一下人工智能。我觉得人工智能很有用，所以大家都在学人工智能。",
        "北京天气": "然后是北京天气。因为北京天气很冷，所以我们不出门，北京天气就是这样。",
    },
    "Japanese": {
        "新幹線": "それでは、新幹線についてです。新幹線はとても速くて、わたしは新幹線がすきです。",
        "日本の料理": "つぎは日本の料理です。日本の料理はおいしいので、日本の料理をよく食べます。",
    },
}


def titles(texts, spell=lambda text: text):
    stories = [list(timed_words([Cue(text, 0.0, 1.0, is_phrase=True)])) for text in texts]
    said = [spell(word.text) for story in stories for word in story]
    words = Transcript.of(Cue(text, 0.3 * n, 0.3 * n + 0.3) for n, text in enumerate(said))
    return titles_of(words, np.cumsum(list(map(len, stories)))[:-1].tolist())


@pytest.mark.parametrize("language", TALKS)
def test_a_title_is_the_subject_with_or_without_punctuation_or_other_stories(language):
    subjects, texts = zip(*TALKS[language].items(), strict=True)
    assert titles(texts) == [subject[0].upper() + subject[1:] for subject in subjects]
    assert titles(texts, term_of) == [subject.capitalize() for subject in subjects]
    if language != "Finnish":  # thirty words are too few to learn its function words from
        assert titles(texts[:1]) == [subjects[0].capitalize()]


def test_spelling_is_kept_and_a_story_of_fillers_has_no_title():
    texts = ['It is the "iPhone," the iPhone.', "Um, yeah, okay, so."]
    assert titles(texts) == ["iPhone", ""]


VOCABULARY = ["the", "of", "um", "is", "red", "apple", "apple.", "pie,", "oven", "天", "气", "的"]


@SEEDED
@given(st.lists(st.lists(st.sampled_from(VOCABULARY), min_size=1), min_size=1, max_size=5))
def test_titles_were_said_and_differ_and_nothing_dangles(stories):
    found = titles([" ".join(story) for story in stories])
    assert len(set(filter(None, found))) == len(list(filter(None, found)))
    for title, story in zip(found, stories, strict=True):
        assert title.lower().replace(" ", "") in "".join(story)
        assert "um" not in (parts := title.lower().split())
        assert not {"the", "of", "的"} & {*parts[:1], *parts[-1:], title[:1], title[-1:]}


def test_a_real_recognisers_output(data):
    words = read_transcript(data / "formats/ctm/earnings21/4386541.ctm")
    assert "earnings" in titles_of(words, [300, 1500])[0].lower()
