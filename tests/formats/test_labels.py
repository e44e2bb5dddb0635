import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import parselmouth
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, read_labels
from laughtorch.formats.labels.classes import Classes, disjoint
from laughtorch.formats.labels.tiers import read_textgrid
from laughtorch.timeline import Segment
from tests.formats.test_tables import SEEDED

STORED = Path(__file__).parent / "stored" / "labels"
EXPECTED = [(1.0, 2.5, "laughter"), (3.0, 4.0, "speech")]


def spans(path, text=None, **options):
    if text is not None:
        path.write_text(text, "utf-8")
    return [(s.start, s.end, s.label) for s in read_labels(path, **options)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "start,end,label\n3,4,SPEECH\n1,2.5,<laugh>\n"),
        ("a.csv", "onset;duration;class\n1;1,5;Laugh 2\n3;1;talk\n"),
        ("a.csv", "file,channel,start,end,label\nx.wav,0,1,2.5,[Giggles]\nx.wav,0,3,4,speech\n"),
        ("a.tsv", "tmin\ttier\ttext\ttmax\n1\tAnna laughs\tx\t2.5\n3\twords\tlaugh\t4\n"),
        ("a.txt", "1.0\t2.5\tvoiced laugh\n2.7\t2.7\ta point\n3.0\t4.0\tSpeech\n"),
        (
            "a.rttm",
            ";; made by hand\nSPKR-INFO a 1 <NA> <NA> <NA> unknown anna <NA>\n"
            "NON-LEX a 1 1.0 1.5 <NA> laugh anna <NA>\nSPEAKER a 1 3 1 <NA> <NA> anna <NA> <NA>\n",
        ),
        (
            "a.json",
            '[{"Start_ms": 1000, "end": 2.5, "label": ["Laugh"]},'
            ' {"Start_ms": "0:03", "end": 4, "label": "speech"}]',
        ),
        ("a.lab", "10000000 25000000 laugh\n30000000 40000000 speech\n"),
        ("a.lab", "1.0 2.5 laugh\n3 4 speech\n"),
        ("a.csv", "id,start,end,speaker,label,notes\n1,1,2.5,A,laugh,loud\n2,3,4,B,speech,\n"),
    ],
)
def test_each_text_format(tmp_path, name, text):
    assert spans(tmp_path / name, text) == EXPECTED


@pytest.mark.parametrize("form", ["text file", "short text file", "binary file"])
def test_textgrids_as_praat_saves_them(tmp_path, form):
    grid = call("Create TextGrid", 0, 5, "Laughs words tones", "tones")
    for tier, start, end, text in [(1, 1, 2.5, "hə\thə"), (2, 3, 4, 'say "笑"\nnow')]:
        call(grid, "Insert boundary", tier, start)
        call(grid, "Insert boundary", tier, end)
        call(grid, "Set interval text", tier, 2, text)
    call(grid, "Insert point", 3, 2, "H*")
    path = tmp_path / "é.TextGrid"
    call(grid, f"Save as {form}", str(path))
    assert form == "binary file" or path.read_bytes()[:2] == b"\xfe\xff"  # UTF-16
    assert spans(path) == EXPECTED
    assert read_textgrid(path)[1].entries == [(3, 4, 'say "笑" now')]


def test_real_textgrids_against_praats_own_queries(data):
    paths = sorted((data / "formats").rglob("*.TextGrid"))
    assert paths
    for path in paths:
        grid = parselmouth.read(str(path))
        count = call(grid, "Get number of intervals", 1)
        texts = [call(grid, "Get label of interval", 1, n + 1).split() for n in range(count)]
        found = [text.split() for _, _, text in read_textgrid(path)[0].entries]
        assert found == [text for text in texts if text]


@pytest.mark.parametrize("tier", ["Anna", "speech", "Anna utterances"])
def test_a_tier_of_turns_is_speech_but_for_its_laughs(tmp_path, tier):
    turns = {
        "so what did you do": "speech",
        "no": "speech",
        "that made me laugh": "speech",
        "laughs": "laughter",
        "((Anna laughs))": "laughter",
        "[cough]": "other",
        "[lol]": "[lol]",
        "well (laughs) no": "unsure",
        "we had some tea": "speech",
        "it was quite cold": "speech",
        "and then we left": "speech",
    }
    document = pympi.Eaf()
    document.add_tier(tier)
    for second, text in enumerate(turns):
        document.add_annotation(tier, 1000 * second, 1000 * second + 500, text)
    document.to_file(tmp_path / "a.eaf")
    rows = [f"{tier},{second},{second}.5,{text}" for second, text in enumerate(turns)]
    (tmp_path / "a.csv").write_text("\n".join(["tier,start,end,text", *rows]))
    for name in ("a.eaf", "a.csv"):
        assert [s.label for s in read_labels(tmp_path / name)] == list(turns.values())


def test_elan_tiers_name_what_their_annotations_do_not(tmp_path):
    document = pympi.Eaf()
    document.add_linked_file("a.wav", time_origin=500)
    for tier, start, end, text in [("laughter@A", 500, 2000, ""), ("A", 2500, 3500, "Speech")]:
        document.add_tier(tier)
        document.add_annotation(tier, start, end, text)
    document.to_file(tmp_path / "a.eaf")
    assert spans(tmp_path / "a.eaf") == EXPECTED


def test_names_are_configured_and_unknown_ones_kept(tmp_path):
    text = "start,end,label\n0,1,LACHEN\n1,2,door\n2,3,non-laugh\n3,4,not laughing\n4,5,@@@\n"
    found = spans(tmp_path / "a.csv", text, classes={"laughter": ["lachen"]})
    assert [s[2] for s in found] == ["laughter", "door", "other", "other", "laughter"]
    with pytest.raises(InputError, match="giggle: not one of the classes"):
        read_labels(tmp_path / "a.csv", classes={"giggle": ["x"]})


@pytest.mark.parametrize(
    "text",
    ["start,end\n1,2\n", "1\t2\t\n", ",start,end,score,notes\n0,1,2,0.9,\n", '{"start":1,"end":2}'],
)
def test_bare_times_are_laughs(tmp_path, text):
    assert spans(tmp_path / "a.txt", text) == [(1, 2, "laughter")]


def test_one_recording_is_picked_from_many(tmp_path):
    path = tmp_path / "all.csv"
    text = "file,start,end\nx/a.wav,1,2\ny/a.wav,3,4\nb.wav,5,6\nc.wav,,\n"
    assert spans(path, text, recording="y/a.wav") == [(3, 4, "laughter")]
    assert spans(path, recording="/far/b.mp3") == [(5, 6, "laughter")]
    assert spans(path, recording="c.wav") == []
    with pytest.raises(InputError, match="labels x/a.wav and 3 more, not z/a.wav"):
        read_labels(path, recording="z/a.wav")


LAUGH = (9.05, 9.75, "laughter")
LOL = {"classes": {"laughter": ["lol"]}}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("flag-column.csv", {}, "'is_laugh' may say which rows are laughs.*`label_column="),
        ("flag-column.csv", {"column": "is_laugh"}, "unknown: '1' .*'0' .*`laugh="),
        ("flag-column.csv", {"column": "is_laugh", "classes": {"laughter": [1]}}, [LAUGH]),
        ("true-false.csv", {}, "'laughter' may say"),
        ("true-false.csv", {"column": "laughter", "classes": {"laughter": ["true"]}}, [LAUGH]),
        ("unknown-column.csv", {}, "'speaker' or 'what' may say"),
        ("unknown-column.csv", {"column": "What"}, [LAUGH]),
        ("unknown-column.csv", {"column": "none"}, [LAUGH, (12, 15, "laughter")]),
        ("class-key.json", {}, [LAUGH]),
        ("speaker-turns.json", {}, "'speaker' may say"),
        ("not-a-laugh.TextGrid", {}, [(19.552, 21.024, "laughter"), (23.936, 24.32, "laughter")]),
        ("sampa.TextGrid", {}, []),
        ("lol.txt", {}, r"no label is laughter, and some are unknown: 'lol' \(2\)"),
        ("lol.txt", LOL, [LAUGH, (19.5, 21, "laughter")]),
        ("point.txt", {}, [LAUGH, (18.5, 20.5, "unsure")]),
        ("three-levels.eaf", {}, [(2, 3, "laughter")]),
        ("licence.eaf", {}, [(1, 2, "laughter")]),
        ("symbolic.eaf", {}, [(1, 9, "unsure")]),
        ("unaligned.eaf", {}, [(1, 3, "unsure")]),
        ("two-media.eaf", {"recording": "two_media.wav"}, [(1, 2, "laughter")]),
        ("two-media.eaf", {"recording": "x/cam.mp4"}, [(31, 32, "laughter")]),
        ("two-media.eaf", {"recording": "a.wav"}, "cam.mp4 and two_media.wav have different"),
        ("starred.rttm", {}, [(1, 2, "laughter")]),
        ("first-label-start.txt", {}, [(3, 4, "laughter")]),
        ("htk.lab", {}, [(1.2, 2.5, "laughter")]),
        ("unix-times.csv", {}, "starts at 1700000000 s"),
    ],
)
def test_a_file_is_read_as_it_was_meant_or_refused(name, options, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f"{name}: .*{expected}"):
            spans(STORED / name, **options)
    else:
        found = spans(STORED / name, **options)
        assert [span for span in found if span[2] in ("laughter", "unsure")] == expected


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("unnamed-regions.txt", "'laughter' (1); ignored as unknown: unnamed (2)"),
        ("long-names.txt", "ignored as unknown: 'big laugh Anna' (1), 'Anna laughs loudly' (1)"),
        ("point.txt", "took as laughter 'laugh' (1); unsure: 'laugh' as a point (1)"),
        ("unaligned.eaf", "took as laughter nothing; unsure: 'laugh' without times of its own"),
        ("not-a-laugh.TextGrid", "not laughter: 'not a laugh' (1)"),
    ],
)
def test_what_is_not_taken_as_laughter_is_named(name, said):
    reader = LabelReader()
    reader.read(STORED / name)
    assert said in reader.account(name)


def test_rttm_channels_count_from_a_or_one_or_zero(tmp_path):
    text = (STORED / "lettered-channels.rttm").read_text()
    for first, second in ("AB", "12", "01"):
        path = tmp_path / "a.rttm"
        path.write_text(text.replace(" A ", f" {first} ").replace(" B ", f" {second} "))
        assert [s.channel for s in read_labels(path)] == [0, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_textgrid_saved_as_txt(tmp_path, encoding):
    grid = STORED / "not-a-laugh.TextGrid"
    (tmp_path / "a.txt").write_text(grid.read_text(), encoding)
    assert spans(tmp_path / "a.txt") == spans(grid)


@pytest.mark.parametrize(
    ("texts", "classes"),
    [
        (
            ["polite", "2", "cough", "no", "not one"],
            ["laughter", "laughter", "other", "other", None],
        ),
        (["laugh", "door", "", "Anna laughs loudly"], ["laughter", None, "laughter", "laughter"]),
        (["1", "0", "?", "laugh?"], ["laughter", None, "unsure", "unsure"]),
    ],
)
def test_what_a_label_says_beats_its_tier(texts, classes):
    assert list(map(Classes().on_tier("Anna laughs", texts).get, texts)) == classes


@pytest.mark.parametrize("name", ["@", "-1", "10", "sp1", "after laugh", "laughter speech"])
def test_names_that_only_resemble_a_class(name):
    assert Classes({"laughter": ["1"]}).find(name) is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "start,end,label\n2,1,laugh\n", "line 2: .* ends at 1 s, before it starts"),
        ("a.csv", "start,end,label\n2,,laugh\n", "line 2: the label has no end"),
        ("a.csv", "start,end,Geräusch\n1,2,speech\n", "'Geräusch' may say which rows are laughs"),
        ("a.csv", "start,end,label\n1,2,\n", "the column 'label' is empty.*`label_column="),
        ("a.csv", "start,end,is_laugh\n1,2,\n", "'is_laugh' may say"),
        ("a.csv", "start,end,label,keep\n1,2,laugh,1\n3,4,laugh,0\n", "'keep' may say"),
        ("a.csv", "start,end,label,check\n1,2,laugh,not a laugh\n", "'check' may say"),
        ("a.csv", "start,end,type,what\n1,2,noise,laugh\n", "'what' may say"),
        ("a.csv", "file,start,end\na.wav,1,2\n,3,4\n", "line 3: names no recording"),
        ("a.csv", "start_sample,end_sample\n1,2\n", "line 1: neither times nor a header"),
        ("a.lab", "1 2 laugh\n", "HTK's units"),
        ("a.tsv", "start\tend\ttext\n0\t2000\t[Laughter]\n", "Whisper's transcript"),
        ("a.rttm", "SPEAKER a 1 1 2 <NA> <NA> anna\n", "no label is laughter.*'anna'"),
        ("a.csv", "start,end,channel\n1,2,-1\n", "channel -1"),
        ("a.rttm", "SPEAKER a 1 one 2\n", "line 1: start 'one' is not a time"),
        ("a.rttm", "1,2,laugh\n", "not an RTTM line"),
        ("a.json", '{"segments": [{"start": 1, "end": 2, "text": "Hi"}]}', "a transcript"),
        ("a.json", "[{", "not valid JSON"),
        ("a.TextGrid", "start,end\n", "not a TextGrid"),
        ("a.eaf", "<ANNOTATION_DOCUMENT", "not an ELAN file"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        spans(tmp_path / name, text)


RANKED = ["laughter", "speech", "other", "silence"]


@SEEDED
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9), st.sampled_from(RANKED))))
def test_disjoint_gives_each_second_to_its_highest_class(marks):
    expected, found = np.full(30, 4), np.full(30, 4)
    for start, length, label in marks:
        expected[start : start + length] = expected[start : start + length].clip(
            max=RANKED.index(label)
        )
    labels = disjoint(Segment(start, start + length, label) for start, length, label in marks)
    for segment in labels:
        assert (found[segment.start : segment.end] == 4).all()
        found[segment.start : segment.end] = RANKED.index(segment.label)
    assert found.tolist() == expected.tolist()
    assert labels == sorted(labels, key=lambda s: s.start)


FIELDS = st.sampled_from(["SPEAKER", "NON-LEX", "<NA>", "1", "-2", "0.5", "laugh", "1e999", "\n"])
KEYS = st.sampled_from(["segments", "file", "start", "end", "label", "score", "channel"])
VALUES = st.recursive(
    st.none() | st.integers(-2, 9) | st.floats() | st.just("x"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


@SEEDED
@given(st.lists(FIELDS).map(" ".join), VALUES.map(json.dumps))
def test_any_rttm_or_json_gives_labels_or_an_input_error(tmp_path_factory, rttm, document):
    for name, text in (("any.rttm", rttm), ("any.json", document)):
        try:
            found = spans(tmp_path_factory.getbasetemp() / name, text)
        except InputError as error:
            assert name in str(error)
        else:
            assert all(0 <= start < end < float("inf") for start, end, _ in found)


@pytest.mark.parametrize(
    ("under", "last"), [("-,-,", ""), ("---,---,---", "Total,,"), ("", "Sum,,2.5")]
)
def test_rules_and_totals_are_no_labels(tmp_path, under, last):
    text = f"start,end,label\n{under}\n1,2.5,laugh\n{last}\n"
    assert spans(tmp_path / "a.csv", text) == [(1, 2.5, "laughter")]


EVENTS = st.lists(
    st.tuples(st.integers(1, 10**6), st.integers(1, 9999), st.sampled_from(RANKED + ["unsure"])),
    min_size=1,
    max_size=5,
)
SPELLINGS = st.sampled_from(
    [str, str.upper, str.title, "<{}>".format, "[{}]".format, "{}_2".format]
)


def written(form, rows):
    """The text of `rows`, which are in milliseconds."""
    seconds = [(a / 1000, b / 1000, label) for a, b, label in rows]
    objects = [{"class": label, "onset": a, "offset": b, "who": "A"} for a, b, label in seconds]
    if form in ("json", "jsonl"):
        return json.dumps(objects) if form == "json" else "\n".join(map(json.dumps, objects))
    if form == "eaf":
        document = pympi.Eaf()
        for row in rows:
            document.add_annotation("default", *row)
        return ElementTree.tostring(pympi.Elan.to_adocument(document), "unicode")
    head, line = {
        "txt": ("", "{2}\t{3}\t{label}\n"),
        "lab": ("", "{0}0000 {1}0000 {label} \n"),
        "csv": ("Episode 4\n\nType;End (ms);START_MS\n", "{label};{1};{0}\r\n"),
        "tsv": ("speaker\tbegin\tdur\tevent\n", "A\t{2}\t{length}\t{label}\n"),
        "rttm": (";; a\n", "SPEAKER a 1 {2}* {length} <NA> <NA> {label} <NA>\n"),
    }[form]
    lines = (line.format(a, b, a / 1e3, b / 1e3, label=x, length=(b - a) / 1e3) for a, b, x in rows)
    return head + "".join(lines)


@SEEDED
@given(
    EVENTS, SPELLINGS, st.sampled_from(["txt", "lab", "csv", "tsv", "rttm", "json", "jsonl", "eaf"])
)
def test_a_timeline_reads_back_in_any_format_and_spelling(tmp_path_factory, events, spell, form):
    rows = [(start + 10, start + 10 + length, label) for start, length, label in events]
    text = written(form, [(a, b, spell(label)) for a, b, label in rows])
    found = spans(tmp_path_factory.getbasetemp() / f"a.{form}", text)
    assert sorted(found) == sorted((a / 1000, b / 1000, label) for a, b, label in rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1.5,2.5,laugh\n1,3.5,4.5,laugh\n", "what its columns are"),  # after pandas' index
        ("1.0,5,1.0,laugh\n", "what its columns are"),  # Sonic Visualiser: time, value, duration
        ("1\t2\tlaugh\t1\n3\t4\tlaugh\t0\n", "line 2: cannot tell"),
        ("tmin\ttier\ttext\ttmax\n0\tlaughs\t?\t1\n", "empty interval"),
        ("0,1\n1.5,2.5\n", "column numbers"),
        ("start,end,label,ok\n1,2,laugh,1\n3,4,laugh,0\n", "'ok' may say"),
        ("start,end,label,real\n1,2,laugh,Y\n3,4,laugh,N\n", "'real' may say"),
        ("start,end,label,delete\n1,2,laugh,\n3,4,laugh,TRUE\n", "'delete' may say"),
        ("start,end,label,status\n1,2,laugh,good\n3,4,laugh,bad\n", "'status' may say"),
        ("start,end,score\n1,2,1\n3,4,0\n", "'score' may say"),
        ("start,end,prob\n0,1,0.01\n1,2,0.98\n2,3,0.02\n", "'prob' may say"),
        ("episode,start,end,label\nep1,1,2,laugh\nep2,3,4,laugh\n", "which recording"),
        ("audio_file,start,end,label\nb.wav,1,2,laugh\n", "labels b.wav, not a.wav"),
        ("start (mm:ss),end (mm:ss)\n1.30,1.45\n", "lacks the colon"),
        ("start,end,label,unit\n100,250,laugh,ms\n", "unit of the times"),
        ("start;end;label;gut\n1;2;laugh;WAHR\n3;4;laugh;FALSCH\n", "'gut' may say"),
        ("segment_id,start,end,label\na,1,2,laugh\na,3,4,laugh\nb,1,2,laugh\n", "which recording"),
    ],
)
def test_a_column_that_changes_the_meaning_is_never_passed_over(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        spans(tmp_path / "a.csv", text, recording="a.wav")


@pytest.mark.parametrize(
    "text",
    [
        "1\t2\t1.000\tlaugh\n",  # ELAN's begin, end and duration
        "1\t2\tlaugh\n3\t4\tlaugh FP\n5\t6\twrong laugh\n",
        ",start,end,label,speaker\n0,1,2,laugh,0\n1,3,4,speech,1\n",
        "episode,start,end,label\n12,1,2,laugh\n",
        "wav,start,end\na.wav,1,2\nb.wav,3,4\n",
        "tmin,tier,text,tmax\n0,laughs,,1\n1,laughs,laugh,2\n",
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
        "1\tWaveform 1\t1\t1.0\t2.0\tlaugh\n",
        '[{"class": "laugh", "segments": [{"start": 1, "end": 2}]},'
        ' {"class": "speech", "segments": [{"start": 3, "end": 4}]}]',
        '[{"audio": "a.wav", "segments": [{"start": 1, "end": 2}]},'
        ' {"audio": "b.wav", "segments": [{"start": 3, "end": 4}]}]',
    ],
)
def test_other_programs_files_with_one_laugh_on_the_first_channel(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    found = read_labels(tmp_path / "a.txt", "a.wav")
    assert [(s.start, s.end, s.channel) for s in found if s.label == "laughter"] == [(1, 2, 0)]


@pytest.mark.parametrize("saved", ["gb18030", "utf-16"])
def test_a_textgrid_is_read_in_the_given_encoding_unless_it_states_one(tmp_path, saved):
    grid = '"ooTextFile"\n"TextGrid"\n0 3 <exists> 1\n"IntervalTier" "a" 0 3 2\n0 1 ""\n1 3 "笑"\n'
    (path := tmp_path / "a.TextGrid").write_text(grid, saved)
    (laugh,) = read_labels(path, classes={"laughter": ["笑"]}, encoding="gb18030")
    assert (laugh.start, laugh.end, laugh.label) == (1, 3, "laughter")
