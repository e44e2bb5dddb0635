"""Who laughed: names through every format, and a meeting's table and markers on one clock."""

import json
from pathlib import Path

import pytest
from pympi.Elan import Eaf

import laughtorch
from laughtorch.formats.labels.classes import laugher_in
from laughtorch.formats.tables import csv_text
from tests.cli.test_describe import TURNS, cells
from tests.cli.test_detect_labels import meeting  # noqa: F401
from tests.io.films import film, steady
from tests.toy import save, scene

NAMED = [("1.000", "3.000", "Anna"), ("2.000", "4.000", "de Vries"), ("2.500", "5.000", "")]


@pytest.fixture
def named(command):
    save(Path("a.wav"), scene(6))
    rows = "".join(f"{start},{end},laugh,{name or 'NA'}\n" for start, end, name in NAMED)
    Path("mine.csv").write_text(f"start,end,label,Speaker\n0,1,speech,Cy\n{rows}")
    return lambda *words, labels="mine.csv": command("detect", "a.wav", "--labels", labels, *words)


@pytest.mark.parametrize("suffix", ["csv", "json", "TextGrid", "eaf", "txt", "rttm", "reaper.csv"])
def test_overlapping_laughs_keep_their_names_through_every_format(named, suffix):
    assert named("-o", f"out.{suffix}").status == 0
    found = cells(named(labels=f"out.{suffix}").rows, "start", "end", "speaker")
    assert [(a, b, name.replace("_", " ")) for a, b, name in found] == NAMED


@pytest.mark.parametrize("suffix", ["csv", "TextGrid", "eaf"])
def test_a_name_may_look_like_something_else(named, suffix):
    names = ["Ann Long", "Speaker A", 'Lee, "J"', "Other", "SP", "Joy's", "=Bo"]
    rows = ([n / 2, n / 2 + 1, "laugh", name] for n, name in enumerate(names))
    Path("mine.csv").write_text(csv_text([["start", "end", "label", "speaker"], *rows]))
    assert named("-o", f"out.{suffix}").status == 0
    (found,) = laughtorch.detect_files("a.wav", labels=f"out.{suffix}")
    assert [laugh.speaker for laugh in found.laughs] == names


def test_a_review_starts_with_the_names_of_an_analysts_tiers(named):
    named("-o", "a.TextGrid")
    assert '"Anna laughs"' in Path("a.TextGrid").read_text()
    laughtorch.review_laughs("a.wav", "a.html")
    assert '"laughter",0,"Anna"]' in Path("a.html").read_text().replace(", ", ",")


def test_names_in_a_summary_subtitles_and_python(named):
    rows = named("--summary", "--min-gap", 2).rows
    assert cells(rows, "speaker", "count", "seconds") == [
        ("", "1", "2.5"),
        ("Anna", "1", "2.0"),
        ("de Vries", "1", "2.0"),
    ]
    assert "\n[Anna laughs]\n" in named("--format", "srt").out
    assert named("--format", "vtt", "--tag", "<laugh>").out.count("\n&lt;laugh&gt;\n") == 3
    dropped = named("--all-segments", "--min-duration", 2.2).rows
    assert cells(dropped, "end", "label")[1:] == [("2.500", "other"), ("5.000", "laughter")]
    (found,) = laughtorch.detect_files("a.wav", labels="mine.csv")
    assert [laugh.speaker for laugh in found.laughs] == ["Anna", "de Vries", ""]
    Path("mine.csv").write_text("start,end,label,speaker\n0,1,speech,Cy\n1,2,laugh,\n")
    assert "speaker" not in named().out + named("--summary").out


def test_a_tier_names_its_laugher_only_if_it_says_so(named):
    names = ["Anna laughs", "ben_laughs", "Cy's laughter", "laugh@S1", "A laughs"]
    assert list(map(laugher_in, names)) == ["Anna", "ben", "Cy", "S1", "A"]
    kinds = ["laughs", "voiced laughs", "Shared laughter", "Coder2 laughs", "Laugh type", "Anna"]
    assert not any(map(laugher_in, kinds))
    eaf = Eaf()
    for tier, participant in (("Anna laughs", None), ("sounds", "Bo")):
        eaf.add_tier(tier, part=participant)
        eaf.add_annotation(tier, 1000, 2000, "laugh")
    eaf.to_file("a.eaf")
    assert cells(named(labels="a.eaf").rows, "speaker") == [("Anna",), ("Bo",)]


def test_a_meetings_table_says_who_joined_in_and_how_soon(meeting):  # noqa: F811
    Path("m/cy.csv").write_text("start,end,label,speaker\n1.5,2.6,laugh,Zoe\n")
    wanted = [
        ("anna", "1.000", "2.000", "1"),
        ("ben b", "2.500", "3.000", "1"),
        ("ben b", "5.000", "6.000", "2"),
        ("Zoe", "1.500", "2.600", "1"),
    ]
    columns = "speaker", "meeting_start", "meeting_end", "meeting_laugh"
    for name in ("all.csv", "all.TextGrid", "all.rttm"):
        assert meeting("m", "--labels", "-o", name).status == 0
        assert cells(meeting("m", "--labels", name).rows, *columns) == wanted
    laugh = json.loads(meeting("m", "--labels", "--format", "json").out)[1]["segments"][0]
    assert (laugh["start"], laugh["meeting_start"], laugh["meeting"]) == (0.5, 2.5, "m/anna.wav")
    summary = cells(meeting("m", "--labels", "--summary").rows, "speaker", "count")
    assert summary == [("anna", "1"), ("ben b", "2"), ("Zoe", "1")]


def test_a_summary_by_turns_names_no_laugher(command):
    save(Path("a.wav"), scene(6))
    Path("a.csv").write_text("start,end\n1,2\n")
    Path("t.rttm").write_text(TURNS["t.rttm"])
    ran = command(
        "detect", "a.wav", "--labels", "--describe", "--summary", "--transcript", "t.rttm"
    )
    assert cells(ran.rows, "turn_of", "count", "speaker")[0] == ("'=Ann", "1", "unknown")
    assert "who was talking" in ran.err


def test_a_meetings_markers_are_on_its_videos_clock(meeting):  # noqa: F811
    film("m/ben's camera.mp4", steady(4), scene(4, rate=48_000))  # which began 2 s late, like Ben
    Path("m/ben's camera.csv").write_text("start,end\n")
    Path("m/cy.csv").write_text("start,end\n2.75,3.5\n")
    assert meeting("m", "--labels", "--format", "reaper").out.splitlines()[1:] == [
        'R1,"laughter by ben b, cy",0:00.500,0:01.500,0:01.000',
        "R2,laughter by ben b,0:03.000,0:04.000,0:01.000",
    ]
    assert "01:00:02:29 01:00:03:00" in meeting("m", "--labels", "--format", "resolve").out
    assert "camera.mp4</name>" in meeting("m", "--labels", "--format", "premiere").out
