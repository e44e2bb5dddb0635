import io
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.formats.test_labels import STORED
from tests.toy import save, scene


@pytest.fixture
def cut(command):
    """Gives the run and the times of the clips."""
    save(Path("ep2/host.wav"), scene(30, [(1, 3), (9, 10)]))

    def run(labels, *words):
        ran = command("cut", "ep2/host.wav", "--labels", labels, *words)
        names = sorted(path.stem.removeprefix("host_") for path in Path().glob("*.laughs/*.wav"))
        return ran, [tuple(map(float, name.split("-"))) for name in names]

    return run


def test_unknown_names_are_refused_until_they_are_given(cut):
    ran, clips = cut(STORED / "lol.txt")
    assert (ran.status, clips, ran.err.count("\n")) == (1, [], 1)
    ran, clips = cut(STORED / "lol.txt", "--laugh", "LOL")
    assert clips == [(9.05, 9.75), (19.5, 21)] and "took as laughter 'lol' (2)" in ran.err


def test_a_column_of_flags(cut):
    assert "--label-column" in cut(STORED / "flag-column.csv")[0].err
    ran, clips = cut(STORED / "flag-column.csv", "--label-column", "is_laugh", "--laugh", "1")
    assert clips == [(9.05, 9.75)] and "ignored as unknown: '0' (1)" in ran.err


def test_another_episodes_laughs_are_not_cut(cut):
    Path("l.csv").write_text("file,start,end\nep1/host.wav,1,2\n")
    ran, clips = cut("l.csv")
    assert (ran.status, clips) == (1, []) and "labels ep1/host.wav, not ep2/host.wav" in ran.err
    Path("l.csv").write_text("file,start,end\nep1/host.wav,100,200\nep2/host.wav,3,4\n")
    ran, clips = cut("l.csv")
    assert clips == [(3, 4)] and "(1)" in ran.err


def test_unsure_time_is_not_cut(cut):
    Path("l.txt").write_text("2\t4\tlaugh\n3\t5\tunsure\n9\t9\tlaugh\n20\t21\tlaugh?\n")
    assert cut("l.txt", "--pad", 0.5)[1] == [(1.5, 4)]


def test_units_come_from_the_heading(cut):
    Path("l.csv").write_text("start,end\n0,2500\n")
    assert "ends at 2500 s, but ep2/host.wav lasts 30.0 s" in cut("l.csv")[0].err
    Path("l.csv").write_text("start_ms,end_ms\n0,2500\n")
    assert cut("l.csv")[1] == [(0, 2.5)]


def test_what_stream_prints_reads_back(cut, command, toy_model, monkeypatch):
    samples = (scene(12, [(1, 3), (9, 10)]) * 32767).astype("<i2").tobytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(samples))))
    Path("live.log").write_text(command("stream", "--model", toy_model).out)
    np.testing.assert_allclose(cut("live.log")[1], [(1, 3), (9, 10)], atol=0.1)
