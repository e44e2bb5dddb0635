"""Laughs among the words: `--tag`, a transcript in any form, `tagged_text` and `transcribe`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from praatio import textgrid

import laughtorch
from laughtorch.formats.subtitles import Cue
from laughtorch.io.media import Media
from laughtorch.transcripts.marking import in_text
from tests.cli.conftest import tree
from tests.toy import save, scene
from tests.whisper import tiny_whisper

SHOW = Path(__file__).parents[2] / "examples/show.mp4"
WORDS = [(0.2, 0.6, "So"), (0.6, 1.0, "yes"), (1.6, 2.0, "R&D"), (2.0, 2.4, "won.")]
LISTED = [{"word": word, "start": start, "end": end} for start, end, word in WORDS]
# Each form's text, and the lines that a laugh from 1.1 to 1.5 s adds to it.
FORMS = {
    "t.ctm": ("".join(f"a A {a} 0.4 {w} 0.9\n" for a, _, w in WORDS), "a A 1.100 0.400 <ha>"),
    "t.csv": (
        "Notes\nWord;Start;End\n"
        + "".join(f"{w};{a};{b}\n" for a, b, w in WORDS).replace(".", ","),
        "<ha>;1,1;1,5",
    ),
    "t.tsv": ("start\tend\ttext\n200\t1000\tSo yes\n1600\t2400\tR&D won.\n", "1100\t1500\t<ha>"),
}


@pytest.fixture
def mark(command):
    save(Path("a.wav"), scene(3))
    Path("a.csv").write_text("start,end\n1.1,1.25\n1.35,1.5\n")  # one laugh, in two bursts
    return lambda *words: command(
        "detect", "a.wav", "--labels", "--tag", "<ha>", "--transcript", *words
    )


def grid(*tiers):
    made = textgrid.Textgrid()
    for name, entries in tiers:
        made.addTier(textgrid.IntervalTier(name, entries, 0, 3))
    made.save("t.TextGrid", "long_textgrid", True)


def tiers(path):
    found = textgrid.openTextgrid(path, False)
    return {tier.name: list(map(tuple, tier.entries)) for tier in found.tiers}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_gets_a_row_and_keeps_the_others(mark, name):
    text, added = FORMS[name]
    Path(name).write_text(text)
    lines = (marked := mark(name).out).splitlines()
    assert "R&D" in lines[lines.index(added) + 1] and marked.replace(f"{added}\n", "") == text
    Path(name).write_text(marked)
    assert mark(name).out == marked


def test_a_total_stays_last_and_a_ctm_knows_its_tag_of_two_words(mark):
    Path("t.csv").write_text("word,start,end\nSo,0.2,0.6\nyes,0.6,1\nTotal,,\n")
    assert mark("t.csv").out.endswith("yes,0.6,1\n<ha>,1.1,1.5\nTotal,,\n")
    Path("t.ctm").write_text(FORMS["t.ctm"][0])
    Path("t.ctm").write_text(once := mark("t.ctm", "--tag", "<ha ha>").out)
    assert " <ha_ha>\n" in once and mark("t.ctm", "--tag", "<ha ha>").out == once


def test_a_mark_among_chinese_words_is_a_word_of_its_own(mark):
    said = ["你", "好", "世", "界"]
    grid(("words", [(a, b, word) for (a, b, _), word in zip(WORDS, said, strict=True)]))
    assert mark("t.TextGrid", "--format", "txt").out == "你好 <ha> 世界\n"
    (segment,) = json.loads(mark("t.TextGrid", "--format", "json").out)["segments"]
    assert segment["text"] == "你好 <ha> 世界" and segment["words"][2]["word"] == " <ha>"


def test_a_textgrid_gets_the_mark_in_a_pause_or_else_on_a_tier_of_its_own(mark):
    phones = [(0.2, 0.4, "S")]
    grid(("words", [*WORDS[:2], (1.0, 1.6, "sp"), *WORDS[2:]]), ("phones", phones))
    Path("a.csv").write_text("start,end\n1.1,1.6\n2.1,2.3\n")
    assert mark("t.TextGrid", "-o", "out.TextGrid").status == 0
    words = [*WORDS[:2], (1.0, 1.1, "sp"), (1.1, 1.6, "<ha>"), *WORDS[2:]]
    assert tiers("out.TextGrid") == {
        "words": words,
        "phones": phones,
        "laughter": [(2.1, 2.3, "<ha>")],
    }
    assert mark("out.TextGrid").out == Path("out.TextGrid").read_text()


def test_an_aligners_textgrid_is_saved_in_every_form(mark):
    grid(("words", WORDS))
    assert mark("t.TextGrid", "--format", "txt").out == "So yes <ha> R&D won.\n"
    (segment,) = json.loads(mark("t.TextGrid", "--format", "json").out)["segments"]
    assert segment["words"][2] == {"word": " <ha>", "start": 1.1, "end": 1.5}
    assert mark("t.TextGrid", "--format", "vtt").out.endswith(
        "\nSo yes &lt;ha&gt; R&amp;D won.\n\n"
    )
    grid(("Ann - words", WORDS[:2]), ("Bo - words", WORDS[2:]))
    mark("t.TextGrid", "-o", "out/", "--format", "srt")
    cues = [(cue.start, cue.end) for cue in pysubs2.load("out/t.srt")]
    assert cues == [(200, 1000), (1100, 1500), (1600, 2400)]
    assert mark("t.TextGrid", "--format", "txt").out == "Ann: So yes\n<ha>\nBo: R&D won.\n"


def test_subtitles_change_their_form_and_keep_their_cues(mark):
    Path("t.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\n{\\an8}<i>R&D</i> [music]\n")
    assert mark("t.srt", "-o", "t.vtt").status == 0
    first, second = "00:00:00.000 --> 00:00:01.000", "00:00:01.100 --> 00:00:01.500"
    wanted = f"WEBVTT\n\n{first}\n<i>R&amp;D</i> [music]\n\n{second}\n&lt;ha&gt;\n\n"
    assert Path("t.vtt").read_text() == mark("t.vtt").out == wanted


def test_refusals_name_the_cause(mark, command):
    Path("t.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello.\n")
    assert "not converted to .eaf" in mark("t.srt", "-o", "t.eaf").err
    assert "--tag: 'a\\nb' is not a mark" in mark("t.srt", "--tag", "a\nb").err
    assert "--tag: goes into subtitles" in command("detect", "a.wav", "--tag", "x").err
    assert "give a folder" in command("transcribe", "a.wav", SHOW).err
    save(Path("a.wav"), np.zeros(16_000 * 70, "f4"))
    assert "t.srt: ends at 1 s, but a.wav goes on to 70 s" in mark("t.srt").err


@pytest.mark.parametrize(
    ("text", "said", "wanted"),
    [
        ("Well,  I'm 17 -- OK?", "well i'm seventeen | ok", "Well,  I'm 17 -- @ OK?"),
        ("In 1984 we left.", "in nineteen eighty four | we left", "In 1984 @ we left."),
        ("no no no no", "no | no no no", "no @ no no no"),
        (' "So" it goes', "| so it goes |", ' @ "So" it goes @'),
        ("你好，世界", "你好 | 世界", "你好， @ 世界"),
        ("yes (laughs) no", "yes | no", "yes (laughs) no"),
    ],
)
def test_words_need_only_resemble_the_text(text, said, wanted):
    cues = [Cue(word, n, n + 1) for n, word in enumerate(said.split())]
    laughs = [cue[1:3] for cue in cues if cue.text == "|"]
    assert in_text(text, [cue for cue in cues if cue.text != "|"], laughs, "@") == wanted


def test_a_manifest_is_tagged_by_its_own_words_without_whisper(detect, monkeypatch):
    monkeypatch.setitem(sys.modules, "laughtorch.inference.transcription", None)
    save(Path("a.wav"), scene(9, [(1.1, 1.5), (7.1, 7.5)]))
    late = [word | {"start": word["start"] + 6, "end": word["end"] + 6} for word in LISTED]
    rows = [
        {"duration": 3, "words": LISTED},
        {"offset": 6, "words": LISTED},
        {"offset": 6, "words": late},
        {"duration": 3, "words": json.dumps(LISTED)},  # as in a table's cell
        {"duration": 3, "words": str(LISTED)},  # and as pandas saves that
        {"duration": 3, "words": LISTED, "text": ""},
        {"offset": 3, "duration": 3},
        {"words": [{"word": "So", "start": 200, "end": 600}]},
    ]
    lines = (json.dumps({"path": "a.wav", "text": "Só, yes! R&D won"} | row) for row in rows)
    Path("m.jsonl").write_text("\n".join(lines))
    ran = detect("--manifest", "m.jsonl", "--tag", "[laugh]")
    *good, bad = map(json.loads, ran.out.splitlines())
    wanted = ["Só, yes! [laugh] R&D won"] * 5 + ["[laugh]", "Só, yes! R&D won"]
    assert [row["tagged_text"] for row in good] == wanted
    assert ran.status == 1 and "in seconds" in bad["error"] and "tagged_text" not in bad
    assert (
        "have no `text`" in detect("--manifest", SHOW.with_name("manifest.jsonl"), "--tag", "x").err
    )


def test_a_rows_text_is_aligned_by_whisper(command):
    text = "But every time I started a story, the doors opened. {}After that I went into"
    row = {"path": str(SHOW), "offset": 27.3, "duration": 8.7, "sentence": text.format("")}
    within = row | {"offset": 31.4, "duration": 4.6, "sentence": "After that I went into"}
    Path("m.jsonl").write_text("\n".join(map(json.dumps, [row, within])))
    ran = command(
        "detect", "--manifest", "m.jsonl", "--tag", "[laugh]", "--whisper", tiny_whisper()
    )
    tagged = [json.loads(line)["tagged_text"] for line in ran.out.splitlines()]
    assert tagged == [text.format("[laugh] "), "[laugh] After that I went into"]


def test_a_folder_is_transcribed_once_and_python_gives_the_same(command, monkeypatch):
    save(Path("in/a.wav"), Media(SHOW).read()[0, : 16_000 * 9])
    shutil.copy("in/a.wav", "in/a.flac")  # a twin
    Path("in/bad.wav").write_text("no sound")
    readings, blocks = [], Media.blocks
    monkeypatch.setattr(
        Media, "blocks", lambda s, **k: (readings.append(s.name), blocks(s, **k))[1]
    )
    line = "transcribe", "in", "-o", "out", "--tag", "[laugh]", "--whisper", tiny_whisper()
    ran = command(*line)
    assert ran.status == 1 and "in/bad.wav" in ran.err and tree("out") == ["a.srt"]
    Path("in/bad.wav").unlink()
    assert command(*line, "--resume").status == 0 and readings.count("in/a.wav") == 1
    heard = laughtorch.transcribe("in/a.wav", tag="[laugh]", whisper=tiny_whisper())
    assert "I am not.\n[laugh]\nI am a synthetic" in heard.text and heard.text.count("[") == 1
    assert heard.save("a.srt")[0].read_bytes() == Path("out/a.srt").read_bytes()
