"""`detect --describe`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.analysis.test_describing import pulsed, track, voice
from tests.cli.test_detect_labels import meeting  # noqa: F401
from tests.toy import save, scene

TURNS = {
    "t.rttm": "SPEAKER x 1 0 0.8 <NA> <NA> =Ann <NA> <NA>\n"
    "SPEAKER x 1 2 1 <NA> <NA> Bo <NA> <NA>\n",
    "t.vtt": "WEBVTT\n\n00:00.000 --> 00:00.800\n<v =Ann>Well.\n\n"
    "00:02.000 --> 00:03.000\n<v Bo>So.\n\n00:04.000 --> 00:06.000\n[laughter]\n",
    "t.json": '{"segments": [{"start": 0, "end": 0.8, "text": "Well.", "speaker": "=Ann"}, '
    '{"start": 2, "end": 3, "text": "So.", "speaker": "Bo"}]}',
}


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_columns_are_added_to_a_models_laughs(detect):
    save(Path("a.wav"), scene(4, [(1, 2)]))
    (plain,), (row,) = detect("a.wav").rows, detect("a.wav", "--describe").rows
    assert list(row) == [*plain, "level_db", "voiced", "f0_hz", "pulses", "pulse_rate"]
    assert row.items() > plain.items() and (row["pulses"], row["pulse_rate"]) == ("1", "")
    assert float(row["level_db"]) == pytest.approx(20 * np.log10(0.3 / 2**0.5 / 0.003), abs=0.5)
    Path("list.csv").write_text("path,offset\na.wav,0.5\n")
    (laugh,) = json.loads(detect("--manifest", "list.csv", "--describe").out)["laughs"]
    assert (laugh["pulses"], laugh["pulse_rate"]) == (1, None)
    assert "csv or json" in detect("a.wav", "--describe", "-o", "a.eaf").err


def test_a_summary_averages_what_could_be_measured(command):
    breath = pulsed(np.random.default_rng(1).normal(0, 0.05, 16000), 6)
    laughs = [(1, pulsed(voice(1, 200, -20), 4)), (3, pulsed(voice(1, 400, -20), 5)), (5, breath)]
    save(Path("a.wav"), track(7, *laughs))
    Path("a.txt").write_text("1\t2\n3\t4\n5\t6\n")
    ran = command("detect", "a.wav", "--labels", "--describe", "--summary", "--format", "json")
    (row,) = json.loads(ran.out)
    assert (row["count"], row["mean_pulses"], row["mean_level_db"]) == (3, 5, None)
    assert row["mean_f0_hz"] == pytest.approx(300, abs=3)


def test_shared_laughs_go_by_one_clock(meeting):  # noqa: F811
    Path("m/cy.csv").write_text("start,end\n1.5,2.6\n")
    assert cells(
        meeting("m", "--labels", "--describe").rows, "start", "shared_with", "begun_by"
    ) == [
        ("1.000", "cy; ben b", "anna"),
        ("0.500", "anna; cy", "anna"),
        ("3.000", "", ""),
        ("1.500", "anna; ben b", "anna"),
    ]
    rows = meeting("m", "--labels", "--describe", "--summary").rows
    counts = ["".join(row) for row in cells(rows, "count", "shared", "began", "joined")]
    assert counts == ["1110", "2101", "1101"]


@pytest.mark.parametrize("name", TURNS)
def test_turns(meeting, name):  # noqa: F811
    Path(name).write_text(TURNS[name])
    line = "m", "--labels", "--describe", "--transcript"
    found = cells(meeting(*line, name).rows, "turn_of", "in_turn")
    assert found == [("'=Ann", "after"), ("Bo", "during"), ("Bo", "after")]
    Path("turns").mkdir()
    Path(name).rename(Path("turns/m").with_suffix(Path(name).suffix))
    rows = meeting(*line, "turns", "--summary").rows[3:6]
    assert cells(rows, "file", "turn_of", "count", "during_turn", "after_turn") == [
        ("m/ben b.wav", "'=Ann", "0", "0", "0"),
        ("m/ben b.wav", "Bo", "2", "1", "1"),
        ("m/ben b.wav", "", "0", "0", "0"),
    ]


def test_turns_must_have_speakers_and_be_of_the_recording(meeting, command):  # noqa: F811
    Path("t.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nA joke.\n")
    Path("t.rttm").write_text(TURNS["t.rttm"])
    line = "detect", "m", "--labels", "--describe", "--transcript"
    assert "names no speakers" in command(*line, "t.srt").err
    assert "has no turns of m/anna.wav" in command(*line, "t.rttm").err
