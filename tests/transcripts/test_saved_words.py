import json

import pysubs2
import pytest

from laughtorch.formats.subtitles import Cue
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.reading import read_transcript

ENGLISH = 'She said, "R&D costs $3.50." ' + "And so it goes on without any stop " * 5
TEXTS = {"English": ENGLISH.split(), "Chinese": ["我们", "用", "iPhone", "拍", "了。", "好"] * 9}


def saved(folder, suffix, texts):
    """Words of 0.3 s, with a pause of 2 s after the fifth."""
    starts = [round(0.3 * n + 2 * (n > 4), 3) for n in range(len(texts))]
    words = Transcript.of(
        Cue(t, at, round(at + 0.3, 3)) for t, at in zip(texts, starts, strict=True)
    )
    (path := folder / f"talk{suffix}").write_text(words.with_laughs([], suffix=suffix), "utf-8")
    return path, words


@pytest.mark.parametrize("texts", [*TEXTS.values(), []])
def test_json_reads_back_as_the_same_words(tmp_path, texts):
    path, words = saved(tmp_path, ".json", texts)
    back = read_transcript(path)
    for field in "text", "start", "end":
        assert getattr(back, field).tolist() == getattr(words, field).tolist()
    assert json.loads(path.read_text("utf-8"))["text"].replace(" ", "") == "".join(texts)


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize("language", TEXTS)
def test_subtitles_are_short_and_keep_the_text_and_the_pauses(tmp_path, suffix, language):
    path, words = saved(tmp_path, suffix, TEXTS[language])
    back = read_transcript(path)
    assert "".join(back.text) == "".join(words.text)
    assert back.silence_after.max() == pytest.approx(2)
    for cue in pysubs2.load(str(path)):
        lines = cue.plaintext.split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42 and cue.duration <= 7000


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".json"])
@pytest.mark.parametrize("texts", [TEXTS["English"], []])
def test_laughs_can_be_put_into_a_saved_transcript(tmp_path, suffix, texts):
    path, _ = saved(tmp_path, suffix, texts)
    text = read_transcript(path).with_laughs([(1.7, 3.2)])
    assert "[laughter]" in text
    assert not texts or text.index("$3.50") < text.index("[laughter]") < text.index("And so")
