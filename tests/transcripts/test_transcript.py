import json

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laughtorch.errors import InputError
from laughtorch.timeline import union
from laughtorch.transcripts.reading import read_transcript
from tests.formats.test_tables import SEEDED


def marked(path, text, *laughs):
    path.write_bytes(text.encode())
    return read_transcript(path).with_laughs(union(laughs))


def test_srt_gets_marks_inside_cues_and_cues_in_gaps(tmp_path):
    text = (
        "\ufeff1\r\n00:00:01,000 --> 00:00:06,000\r\n<i>one two\r\nsix ten</i>\r\n\r\n"
        "2\r\n00:00:09,000 --> 00:00:11,000\r\n{\\an8}1984\r\n"
    )
    expected = (
        "1\n00:00:01,000 --> 00:00:06,000\n<i>one two [laughter]\nsix ten</i>\n\n"
        "2\n00:00:06,000 --> 00:00:07,500\n[laughter]\n\n"
        "3\n00:00:09,000 --> 00:00:11,000\n{\\an8}[laughter] 1984\n\n"
    )
    laughs = (3, 4), (5.9, 7.5), (8.9, 9.5)
    assert marked(tmp_path / "a.srt", text, *laughs) == expected
    assert marked(tmp_path / "a.srt", expected, *laughs) == expected


def test_vtt_keeps_its_styles_names_notes_and_settings(tmp_path):
    head = "WEBVTT Talk\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
    cue = "intro\n00:01.000 --> 00:03.000 align:start\n<v Ann Lee>Hi there{}\n\nNOTE check\n\n"
    last = "00:04.000 --> 00:09.000\n你好{}世界\n\n"
    found = marked(tmp_path / "a.vtt", head + (cue + last).format("", ""), (2.6, 3.1), (6, 7))
    assert found == head + cue.format(" [laughter]") + last.format(" [laughter] ")


@pytest.mark.parametrize(
    ("name", "text", "head"),
    [("a.srt", "", "1\n00:00:01,000"), ("a.vtt", "WEBVTT\n", "WEBVTT\n\n00:00:01.000")],
)
def test_an_empty_transcript(tmp_path, name, text, head):
    assert marked(tmp_path / name, text, (1, 2)).startswith(head)


def test_whisper_json_by_word_times(tmp_path):
    times = [(" So", 0, 0.2), (" yes,", 0.2, 0.5), (" yes.", 3.8, 4)]
    words = [{"word": word, "start": start, "end": end} for word, start, end in times]
    segment = {"id": 0, "start": 0, "end": 4, "text": " So yes, yes.", "words": words, "seek": 0}
    text = json.dumps({"text": " So yes, yes.", "segments": [segment], "language": "en"})
    found = json.loads(marked(tmp_path / "a.json", text, (0.6, 1.5), (5, 6)))
    assert found["text"] == " So yes, [laughter] yes. [laughter]"
    first, second = found["segments"]
    assert first["words"] == [
        *words[:2],
        {"word": " [laughter]", "start": 0.6, "end": 1.5},
        words[2],
    ]
    assert (second["id"], second["start"], second["end"], first["seek"]) == (1, 5, 6, 0)


def test_real_whisperx_output(data, tmp_path):
    text = (data / "formats" / "whisperx" / "aligned_transcript.json").read_text()
    found = json.loads(marked(tmp_path / "a.json", text, (3.07, 3.11)))
    assert found["segments"][0]["text"].startswith(" This [laughter] is a test")
    assert [w["word"] for w in found["word_segments"][:3]] == ["This", "[laughter]", "is"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", "Just words.", "has no subtitle cues"),
        ("a.srt", "1\n00:00:xx --> 00:00:02,000\nHi", "line 2: .* not a time"),
        ("a.json", '{"segments": [{"text": "Hi", "end": 1}]}', "segment 1 has no start"),
        ("a.json", "[]", "not a Whisper"),
    ],
)
def test_what_is_no_transcript(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}: {message}"):
        marked(tmp_path / name, text)


SPANS = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9)), max_size=5)


@SEEDED
@given(SPANS, SPANS, st.sampled_from(["srt", "vtt"]), st.sampled_from(["one", "a b\\Nc d, e"]))
def test_every_laugh_is_marked_and_no_cue_changed(tmp_path_factory, cues, laughs, kind, words):
    before = pysubs2.SSAFile()
    before.extend(pysubs2.SSAEvent(1000 * a, 1000 * (a + n), words) for a, n in sorted(cues))
    laughs = [(2 * start, 2 * start + 0.1 * length) for start, length in laughs]
    text = marked(tmp_path_factory.getbasetemp() / f"any.{kind}", before.to_string(kind), *laughs)
    after = pysubs2.SSAFile.from_string(text, kind)
    unmarked = [(c.start, c.end, c.plaintext.replace("[laughter]", "").split()) for c in after]
    assert [c for c in unmarked if c[2]] == [(c.start, c.end, c.plaintext.split()) for c in before]
    for start, end in laughs:
        assert any(
            "[laughter]" in c.text and c.start < end * 1000 and c.end > start * 1000 for c in after
        )


@pytest.mark.parametrize("first", [1.0, "1.0", None, float("nan")])
def test_a_words_time_may_be_text_or_missing(tmp_path, first):
    words = [{"word": w, "start": t} for w, t in (("one", first), ("two", "2,0"), ("three", 8))]
    segment = {"start": "0:01", "end": 9, "text": "one two three", "words": words}
    (tmp_path / "a.json").write_text(json.dumps({"segments": [segment]}))
    marked = read_transcript(tmp_path / "a.json").with_laughs([(3, 4)])
    assert json.loads(marked)["segments"][0]["text"] == "one two [laughter] three"
    (tmp_path / "a.json").write_text(json.dumps({"segments": [segment | {"end": float("nan")}]}))
    with pytest.raises(InputError, match="a.json: segment 1 has no end"):
        read_transcript(tmp_path / "a.json").with_laughs([])
