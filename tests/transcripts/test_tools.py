"""Transcripts as their tools write them, through `stories` and `detect --transcript` alike."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import stamp
from laughtorch.timeline import union
from laughtorch.transcripts.reading import read_transcript
from tests.properties import SEEDED

CASES = Path(__file__).parent / "stored"


def marked(path, *laughs):
    return read_transcript(path).with_laughs(union(laughs))


def saved(path, text):
    path.write_text(text, "utf-8")
    return path


@pytest.mark.parametrize(
    ("name", "text", "starts"),
    [
        ("automatic.vtt", "we went home and then we slept all night long", {2: 3, 4: 5, 9: 10}),
        ("karaoke.vtt", "we went home and slept", {0: 1, 1: 2, 2: 3, 3: 4}),
        (
            "clock-times.srt",
            "We open at 10:00:00.0 and shut at 18:00:00.0 It was in 1984 the end",
            {0: 1, 8: 10, 12: 13},
        ),
        ("ends-in-number.srt", "It began in 1984", {0: 1}),
        ("highlighted.srt", "we now turn to sport", {n: n for n in range(5)}),
        ("quotation.tsv", '"I went home, and slept there," she said. Then we left.', {3: 2, 8: 4}),
        ("milliseconds.json", " ".join(f"word{n}" for n in range(50)), {1: 0.4, 49: 19.6}),
        ("sparse.csv", "Intro Main part Outro", {1: 300, 3: 900}),
        ("tokens.json", "Unfortunately it's raining", {0: 0, 1: 0.9, 2: 1.5}),
        ("gb18030.TextGrid", "听众朋友", {1: 1}),
        ("speaker.srt", "we went home", {0: 1}),
    ],
)
def test_known_files_give_their_words(name, text, starts):
    words = read_transcript(CASES / name, "gb18030" if "gb18030" in name else None)
    assert (words.joined(), {n: words.start[n] for n in starts}) == (text, starts)


@pytest.mark.parametrize(
    ("name", "laugh", "after"),
    [
        ("automatic.vtt", (5.2, 5.9), "<c> then</c>"),
        ("automatic.vtt", (4.01, 4.9), "we went home\n(?=and)"),
        ("karaoke.vtt", (2.1, 2.8), "<c> went</c>"),
        ("clock-times.srt", (11.8, 12), "1984"),
        ("ends-in-number.srt", (2.8, 3), "1984"),
        ("highlighted.srt", (2.2, 2.9), "<u>turn</u>"),
        ("speaker.srt", (0.9, 1.5), "]: "),
    ],
)
def test_known_subtitles_get_one_mark_and_no_other_change(tmp_path, name, laugh, after):
    text = marked(CASES / name, laugh)
    mark = r"\[laughter] " if after.endswith((" ", ")")) else r" \[laughter]"
    assert re.search(after.removesuffix("(?=and)") + mark, text) and text.count("[laughter]") == 1
    unmarked = re.sub(r"\s|\[laughter]", "", text)
    assert unmarked == "".join((CASES / name).read_text().split())
    assert marked(saved(tmp_path / name, text), laugh) == text


def test_a_mark_never_divides_a_word_and_new_items_keep_the_files_unit():
    items = json.loads(marked(CASES / "tokens.json", (0.35, 0.5), (2, 3)))["transcription"]
    text = "".join(item["text"] for item in items)
    assert text == " Unfortunately [laughter] it's raining [laughter]"
    assert items[-1]["offsets"] == {"from": 2000, "to": 3000}
    words = json.loads(marked(CASES / "milliseconds.json", (0.7, 0.8)))["words"]
    assert words[2] == {"text": "[laughter]", "start": 700, "end": 800}


def srt(*texts):
    return "".join(
        f"{n + 1}\n{stamp(n)} --> {stamp(n + 1)}\n{text}\n\n" for n, text in enumerate(texts)
    )


@pytest.mark.parametrize(
    ("cues", "text"),
    [
        (["No.", "No.", "No."], "No. No. No."),
        (["a", "b", "No.", "No.\nStop.", "c"], "a b No. No. Stop. c"),
        (["a <u>real</u> one", "and more"], "a real one and more"),
        (["<u>No</u>", "<u>No</u>"], "No No"),
        (["<u>in</u> 1984 or 85", "in 1984 <u>or</u> 85"], "in 1984 or 85"),
        (["open\n10:00 --> 11:00", "A --> B"], "open 10:00 --> 11:00 A --> B"),
        (["Remember: eat", "and sleep", "well"], "Remember: eat and sleep well"),
        ([">> ANN: Hi", "- BO: Yes\n- ANN: No", "then", "more"], "Hi Yes No then more"),
        ([" we went", "home now", "a b", "c d", "e f"], "we went home now a b c d e f"),
        (["a\nb\nc", "b\nc\nd", "c\nd\ne"], "a b c d e"),
    ],
)
def test_only_what_is_not_said_is_left_out(tmp_path, cues, text):
    assert read_transcript(saved(tmp_path / "a.srt", srt(*cues))).joined() == text


@pytest.mark.parametrize(
    "tag", ["[{}]: ", "<v {}>", "<v.loud {}>", "{}: ", "{} Lee (guest): ", "(speaker {}) "]
)
def test_a_speakers_name_is_no_word_and_stays_before_the_mark(tmp_path, tag):
    path = saved(tmp_path / "a.srt", srt(*(tag.format(n) + "so yes" for n in ("Al", "Bo", "Al"))))
    words = read_transcript(path)
    assert (words.joined(), words.speaker[::2].tolist()) == ("so yes so yes so yes", [0, 1, 0])
    assert f"{tag.format('Bo')}[laughter] so yes" in marked(path, (1, 1.4))


ROWS = [(1000 * n, 1000 * n + 400) for n in range(30)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "start,end,text\n" + "".join(f"{a},{b},so\n" for a, b in ROWS)),
        ("a.csv", "word,start,end\nso,0,400\n"),
        ("a.tsv", "start\tend\ttext\n0\t2\tso it is\n"),
        ("a.ctm", "f A 0 400 so\n"),
        ("a.json", json.dumps([{"word": "so", "start": 0, "end": 400}])),
        (
            "a.json",
            json.dumps({"segments": [{"text": "so", "start": a, "end": b} for a, b in ROWS]}),
        ),
        ("a.json", json.dumps({"words": [{"text": "so", "start": 0, "end": 1}]})),
    ],
)
def test_a_wrong_unit_is_refused_and_never_mended_by_a_guess(tmp_path, name, text):
    with pytest.raises(InputError, match=f"{name}: a word would last .* the unit is wrong"):
        read_transcript(saved(tmp_path / name, text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "start_ms,end_ms,text\n2000,3000,so\n"),
        ("a.csv", 'start,end,text\n2,3,"so"\n'),
        ("a.tsv", "start\tend\ttext\nNaN\t400\tso\n2000\t3000\tso\n"),
        ("a.tsv", "start\tend\ttext\n2.0\t3.0\tso\n"),
        ("a.json", json.dumps({"words": [{"text": "so", "start": 2.0, "end": 3.0}]})),
    ],
)
def test_the_format_or_the_heading_gives_the_unit(tmp_path, name, text):
    words = read_transcript(saved(tmp_path / name, text))
    assert (words.start.max(), words.end.max()) == (2, 3)


@pytest.mark.parametrize("more", ["", "2000\t4000\tyes\n"])
def test_thousands_separators_in_whispers_tsv_are_refused(tmp_path, more):
    with pytest.raises(InputError, match="a.tsv: 2,000 may be seconds or milliseconds"):
        read_transcript(saved(tmp_path / "a.tsv", "start\tend\ttext\n0\t2,000\tso\n" + more))


def test_rows_that_a_stray_quotation_mark_joins_are_refused(tmp_path):
    with pytest.raises(InputError, match="a.tsv: line 2: .*quotation mark"):
        read_transcript(saved(tmp_path / "a.tsv", 'from\tto\ttext\n0\t2\t"So,\n2\t4\tyes"\n'))


# Each style writes lines of (word, start, end), and gives the file's suffix and text.


def cue_file(suffix, cues):
    vtt = suffix == ".vtt"
    blocks = (
        f"{'' if vtt else f'{n}' + chr(10)}{stamp(a, vtt)} --> {stamp(b, vtt)}\n{text}\n\n"
        for n, (a, b, text) in enumerate(cues, 1)
    )
    return suffix, "WEBVTT\n\n" * vtt + "".join(blocks)


def plain(line):
    return " ".join(word for word, *_ in line)


def stamped(line):
    return line[0][0] + "".join(f"<{stamp(a, True)}><c> {word}</c>" for word, a, _ in line[1:])


def karaoke(lines):
    return cue_file(".vtt", [(line[0][1], line[-1][2], stamped(line)) for line in lines])


def youtube(lines, suffix=".vtt", new=stamped):
    cues, above = [], " "
    for line, end in zip(
        lines, [*(line[0][1] for line in lines[1:]), lines[-1][-1][2]], strict=True
    ):
        cues += [(line[0][1], end - 0.01, f"{above}\n{new(line)}")]
        cues += [(end - 0.01, end, f"{(above := plain(line))}\n ")]
    return cue_file(suffix, cues)


def youtube_as_srt(lines):
    return youtube(lines, ".srt", plain)


def highlighted(lines, name=""):
    cues = []
    for line in lines:
        for n, (_, start, end) in enumerate(line):
            if n and line[n - 1][2] != start:
                cues.append((line[n - 1][2], start, plain(line)))
            shown = (f"<u>{word}</u>" if i == n else word for i, (word, *_) in enumerate(line))
            cues.append((start, end, name + " ".join(shown)))
    return cue_file(".srt", cues)


def whisperx_highlighted(lines):
    return highlighted(lines, "[SPEAKER_00]: ")


def pieces(lines):
    for word, start, end in sum(lines, []):
        if len(word) > 4:
            yield from [(start, start + 0.25, f" {word[:3]}"), (start + 0.25, end, word[3:])]
        else:
            yield start, end, f" {word}"


def whisper_cpp_srt(lines):
    return cue_file(".srt", pieces(lines))


def whisper_cpp_json(lines):
    items = [
        {"offsets": {"from": a * 1000, "to": b * 1000}, "text": t} for a, b, t in pieces(lines)
    ]
    return ".json", json.dumps({"transcription": items})


def whisper_cpp_csv(lines):
    rows = ((a * 1000, b * 1000, text.replace('"', '""')) for a, b, text in pieces(lines))
    return ".csv", "start,end,text\n" + "".join('{:.0f},{:.0f},"{}"\n'.format(*r) for r in rows)


def whisper_tsv(lines):
    rows = (f"{line[0][1] * 1000:.0f}\t{line[-1][2] * 1000:.0f}\t{plain(line)}\n" for line in lines)
    return ".tsv", "start\tend\ttext\n" + "".join(rows)


def whisper_json(lines):
    segments = [
        {"start": line[0][1], "end": line[-1][2], "text": f" {plain(line)}"}
        | {"words": [{"word": text, "start": a, "end": b} for a, b, text in pieces([line])]}
        for line in lines
    ]
    return ".json", json.dumps({"segments": segments})


def transformers(lines):
    chunks = [{"text": f" {word}", "timestamp": span} for word, *span in sum(lines, [])]
    return ".json", json.dumps({"text": "".join(c["text"] for c in chunks), "chunks": chunks})


def assemblyai(lines):
    def item(text, start, end):
        return {"text": text, "start": round(start * 1000), "end": round(end * 1000)}

    turns = [
        item(plain(line), line[0][1], line[-1][2]) | {"words": [item(*word) for word in line]}
        for line in lines
    ]
    words = [word for turn in turns for word in turn["words"]]
    return ".json", json.dumps({"words": words, "utterances": turns})


STYLES = [karaoke, youtube, youtube_as_srt, highlighted, whisperx_highlighted, whisper_cpp_srt]
STYLES += [whisper_cpp_json, whisper_cpp_csv, whisper_tsv, whisper_json, transformers, assemblyai]
WORDS = [
    "we",
    "no",
    "No.",
    '"Well,',
    'then"',
    "1984",
    "10:00:00.0",
    "it's",
    "unfortunately",
    "café",
]
SCRIPT = st.lists(
    st.tuples(st.sampled_from(WORDS), st.sampled_from([0, 0.5])), min_size=1, max_size=4
)


@pytest.mark.parametrize("style", STYLES)
@SEEDED
@given(script=st.lists(SCRIPT, min_size=1, max_size=4), chosen=st.integers(0, 99))
def test_words_are_read_back_before_and_after_a_laugh_is_marked(tmp_path, style, script, chosen):
    clock = 1.0
    lines = [
        [(w, (clock := clock + pause), (clock := clock + 0.5)) for w, pause in s] for s in script
    ]
    spoken = sum(lines, [])
    suffix, text = style(lines)
    words = read_transcript(path := saved(tmp_path / f"a{suffix}", text))
    assert words.text.tolist() == [word for word, *_ in spoken]
    timed = [line[0] for line in lines] if style in (youtube_as_srt, whisper_tsv) else spoken
    assert {start for _, start, _ in timed} <= set(words.start)
    if suffix not in (".csv", ".tsv"):
        _, start, end = spoken[chosen % len(spoken)]
        laughs = (start + 0.1, end - 0.1), (clock + 2, clock + 3)
        after = read_transcript(saved(path, text := marked(path, *laughs)))
        assert text.count("[laughter]") >= 2 and marked(path, *laughs) == text
        assert after.text.tolist() == words.text.tolist()
