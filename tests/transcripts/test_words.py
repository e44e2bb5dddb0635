import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from laughtorch.errors import InputError
from laughtorch.formats.tables import csv_text
from laughtorch.transcripts import reading as words_module
from laughtorch.transcripts.reading import read_transcript
from tests.properties import SEEDED

CLEAN = [("Good", 1.0, 1.25), ("evening.", 1.25, 2.0), ("Café", 61.5, 62.0)]
ITEMS = [{"word": f" {text}", "start": start, "end": end} for text, start, end in CLEAN]


@pytest.fixture
def read(tmp_path):
    def saved(suffix, content, **options):
        path = tmp_path / f"talk{suffix}"
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_transcript(path, **options)

    return saved


def listed(words):
    return list(zip(words.text, words.start.round(3), words.end.round(3), strict=True))


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".json", {"segments": [{"start": 1, "end": 62, "text": "-", "words": ITEMS}]}),
        (".json", {"words": ITEMS, "segments": [{"start": 1, "end": 62, "text": "All of it"}]}),
        (".json", {"segments": [], "word_segments": ITEMS}),
        (".json", ITEMS[::-1]),
        (".json", {"chunks": [{"text": t, "timestamp": [a, b]} for t, a, b in CLEAN]}),
        (".JSON", "\ufeff" + json.dumps(ITEMS)),
        (".ctm", ";; c\nf A 1 .25 Good 0.9\nf A 1.25 .75 evening.\n\nf A 61.5 .5 Café\n"),
        (".ctm", "f\t1\t61,5\t0,5\tCafé\r\nf 1 0 1 sil\r\nf 1 1 .25 Good\r\nf 1 1.25 .75 evening."),
        (".csv", "word,start,end\nGood,1,1.25\nevening,1.25,2\n.,2,2\nCafé,61.5,62\n"),
        (
            ".csv",
            "\ufeffMy show\r\n\r\nSTART;End;Text\r\n"
            "1;1,25;Good\r\n1,25;2;evening.\r\n;;\r\n1:01,5;1:02;Café",
        ),
        (".csv", "word,start,duration\nGood,1,.25\nevening.,1.25,.75\n[music],2,50\nCafé,61.5,.5"),
        (".csv", "1,1.25,Good\n1.25,2,evening.\n61.5,62,Café\n"),
        (".tsv", "start\tend\ttext\n1000\t1250\tGood\n1250\t2000\tevening.\n61500\t62000\tCafé\n"),
        (
            ".srt",
            "1\r\n00:00:01,000 --> 00:00:01,250\r\n<i>Good</i>\r\n\r\n"
            "2\r\n00:00:01,250 --> 00:00:02,000\r\n- evening.\r\n\r\n"
            "3\r\n00:00:05,000 --> 00:00:09,000\r\n♪ [Music playing] ♪\r\n\r\n"
            "4\r\n00:01:01,500 --> 00:01:02,000\r\n{\\an8}Café\r\n",
        ),
        (
            ".vtt",
            "WEBVTT\n\nfirst\n00:01.000 --> 00:01.250 align:start\n<v Ann>Good\n\nNOTE not said\n\n"
            "second\n00:01.250 --> 00:02.000\nevening.\n\n01:01.500 --> 01:02.000\nCaf&eacute;\n",
        ),
    ],
)
def test_every_form_gives_the_same_words(read, suffix, content):
    assert listed(read(suffix, content)) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_textgrid_word_tiers_are_speakers(tmp_path, encoding):
    grid, path = textgrid.Textgrid(), tmp_path / "talk.TextGrid"
    for name, entries in {
        "Ann - phones": [(1, 1.1, "g")],
        "Ann - words": [(0, 1, "sil"), (1, 1.25, "Good"), (1.25, 2, "evening.")],
        "Bo - words": [(61.5, 62, "Café")],
    }.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 62))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
    path.write_text(path.read_text("utf-8"), encoding)
    words = read_transcript(path)
    assert (listed(words), words.speaker.tolist()) == (CLEAN, [0, 0, 1])


def test_a_cue_is_shared_among_its_words_and_chinese_characters(read):
    srt = "1\n00:00:01,000 --> 00:00:03,000\nab\ncd\n\n2\n00:00:04,000 --> 00:00:06,000\n你好\n"
    assert listed(read(".srt", srt)) == [("ab", 1, 2), ("cd", 2, 3), ("你", 4, 5), ("好", 5, 6)]


def test_chinese_words_stay_as_the_transcript_gives_them(read):
    words = read(".csv", "word,start,end\n美国之音,0,1\n报道,1,2\n")
    assert (words.text.tolist(), words.joined()) == (["美国之音", "报道"], "美国之音报道")


def test_a_speaker_is_the_same_however_the_name_is_typed(read):
    words = read(".csv", "word,start,speaker\na,0,Ann\nb,1,ANN.\nc,2,Bo\n")
    assert words.speaker.tolist() == [0, 0, 1]


def test_rolling_captions_are_read_once(read):
    vtt = (
        "WEBVTT\n\n00:00.000 --> 00:02.000\n \nso<00:00:01.000><c> today</c>\n\n"
        "00:02.000 --> 00:02.010\nso today\n \n\n00:02.010 --> 00:04.000\nso today\nwe start\n"
    )
    assert read(".vtt", vtt).joined() == "so today we start"


def test_words_without_times_sit_by_their_sentence_and_leave_the_pause(read):
    def word(text, *span):
        return {"word": text, **dict(zip(("start", "end"), span, strict=False))}

    first = [
        word("In", 1, 1.2),
        word("2020"),
        word("then.", 9, 9.5),
        word("30"),
        word("go", 20, 21),
    ]
    segments = [
        {"start": 1, "end": 21, "words": first},
        {"start": 30, "end": 40, "words": [word("42"), word("ok", 31, 32), word("7")]},
        {"start": 50, "end": 52, "text": "ab cd", "words": [word("ab"), word("cd")]},
    ]
    starts = read(".json", {"segments": segments}).start
    assert starts == pytest.approx([1, 1.2, 9, 19.7, 20, 30, 31, 32, 50, 51])


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        *((suffix, "") for suffix in (".json", ".ctm", ".csv", ".srt", ".vtt")),
        (".json", {"text": "", "segments": []}),
        (".json", {"text": ""}),
        (".json", []),
        (".csv", "word,start,end\n"),
        (".vtt", "WEBVTT\n"),
    ],
)
def test_empty_transcripts_have_no_words(read, suffix, content):
    assert len(read(suffix, content)) == 0


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        (".ctm", "f A 0 1 café".encode("cp1252"), "`encoding=`"),
        (".srt", "1\n00:00:01,000 --> 00:00:02,000\nhi\n".encode("utf-16"), "`encoding=`"),
        (".ctm", "a A 0 1 one\nb A 0 1 two\n", "a, b; split it, .* with `recording=`"),
        (".ctm", "f A 0 1 one\nf A soon 1 two\n", "line 2"),
        (".ctm", "f A 0 one\n", "line 1"),
        (".csv", "word,start,end\nhi,5,4\n", "line 2: ends at 4 s"),
        (".csv", "word,start,end\nhi,-5,4\n", "-5 s"),
        (".json", {"text": "no times at all"}, "none of its words has a time"),
        (".json", {"name": "another kind of file"}, "not a Whisper"),
        (".json", '{"segments": [', "not valid JSON"),
        (".srt", "just prose", "no subtitle cues"),
        (".docx", "", "ends in .json"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_cause(read, suffix, content, cause):
    with pytest.raises(InputError, match=f"talk{suffix}: .*{cause}"):
        read(suffix, content)


def test_too_many_words_are_refused(read, monkeypatch):
    monkeypatch.setattr(words_module, "MAX_WORDS", 2)
    with pytest.raises(InputError, match="more than 2 words"):
        read(".json", ITEMS)


@pytest.mark.parametrize(
    ("suffix", "record"), [(".json", '{"word":'), (".ctm", "?\n"), (".csv", "?\n"), (".srt", "-->")]
)
def test_a_file_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch, suffix, record):
    monkeypatch.setattr(words_module, "MAX_WORDS", 2)
    with pytest.raises(InputError, match="more than 2 words"):
        read(suffix, record * 4)


@pytest.mark.parametrize(
    ("last", "text"),
    [
        ("Total,,", "in all"),
        ("TOTAL:,,0.9", "in all"),
        (",Sum,0.9", "in all"),
        ("Total,3,3.9", "in all"),
        ("Total,2.5,2.9", "in all Total"),
    ],
)
def test_a_row_of_totals_is_no_word(read, last, text):
    assert read(".csv", f"word,start,end\nin,1,1.4\nall,2,2.5\n{last}\n").joined() == text


def test_accents_count_the_same_however_they_were_typed(read):
    cue = "1\n00:00:00,000 --> 00:00:02,000\ncafe\u0301 cafe\n"
    assert read(".srt", cue).start.tolist() == [0, 1]


def test_ctm_alternatives_and_recordings(read):
    lines = ["* * <ALT_BEGIN>", "0 1 it", "* * <ALT>", "0 1 at", "* * <ALT_END>", "1 1 home"]
    ctm = "".join(f"a A {line}\n" for line in lines) + "b A 0 1 other\n"
    assert read(".ctm", ctm, recording="a").joined() == "it home"


@pytest.mark.parametrize(
    ("name", "options", "count", "first"),
    [
        ("whisperx/aligned_transcript.json", {}, 13, ("This", 2.878, 3.059)),
        ("whisperx/transcript.json", {}, 13, ("This", 2.858, 3.425)),
        ("ctm/earnings21/4386541.ctm", {}, 2855, ("welcome", 0.99, 1.5)),
        ("ctm/mand_hyp.ctm", {"encoding": "gb18030"}, 37, None),
        ("ctm/tima_hyp.ctm", {}, 868, ("OKAY", 0.25, 0.68)),
        ("aligned/SSB00050015.TextGrid", {}, 15, None),
        ("textgrid/mary.TextGrid", {}, 4, ("mary", 0.315, 0.676)),
    ],
)
def test_other_projects_files(data, name, options, count, first):
    words = read_transcript(data / "formats" / name, **options)
    assert len(words) == count
    assert first in (None, listed(words)[0])


@SEEDED
@given(
    st.lists(
        st.tuples(
            st.text("aé字'", min_size=1, max_size=6), st.integers(1, 999), st.integers(0, 999)
        ),
        max_size=12,
    )
)
def test_written_words_are_read_back(read, drawn):
    clock = np.cumsum([step for _, step, _ in drawn]).tolist()
    rows = [(f"w{t}", c / 100, (c + n) / 100) for (t, _, n), c in zip(drawn, clock, strict=True)]
    assert listed(read(".csv", csv_text([("word", "start", "end"), *rows]))) == rows
    assert listed(read(".ctm", "".join(f"f A {a} {b - a:.2f} {t}\n" for t, a, b in rows))) == rows
    assert listed(read(".json", [{"word": t, "start": a, "end": b} for t, a, b in rows])) == rows


TIME = st.none() | st.floats(0, 50) | st.sampled_from([-1, "3", "x", float("nan"), 1e300, [], True])
ENTRY = st.fixed_dictionaries(
    {},
    optional={
        "word": st.sampled_from(["a", "b.", "", ".", "c d", 7, None]),
        "start": TIME,
        "end": TIME,
    },
)
PIECES = [
    "\n",
    "\n\n",
    " ",
    ",",
    "1",
    "2.5",
    "*",
    "w",
    "字",
    "<",
    "[",
    '"',
    "word,start,end\n",
    "f A ",
]
CUE = ["00:00:01,000 --> 00:00:02,000\n", "00:09.000 --> 00:03.000\n", "WEBVTT\n", "<v A>"]


@settings(SEEDED, max_examples=300)
@given(
    st.tuples(st.just(".json"), st.lists(ENTRY | st.fixed_dictionaries({"words": st.lists(ENTRY)})))
    | st.tuples(
        st.sampled_from([".ctm", ".csv", ".srt", ".vtt"]),
        st.lists(st.sampled_from(PIECES + CUE), max_size=25).map("".join),
    )
)
def test_any_file_gives_ordered_words_or_one_line(read, file):
    try:
        words = read(*file)
    except InputError as error:
        assert "talk." in str(error) and "\n" not in str(error)
    else:
        assert np.all(np.diff(words.start, prepend=0) >= 0) and np.all(words.end >= words.start)
        assert all(words.terms[0]) and np.isfinite(words.end).all()
