"""`detect --labels`, and one file for a meeting."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pympi.Elan import Eaf

from laughtorch.corpora.folder import read_folder
from laughtorch.inference import alignment
from laughtorch.placement import Placement
from tests.cli.conftest import tree
from tests.cli.test_detect_output import READERS, near
from tests.formats.test_labels import STORED
from tests.formats.test_merging import tiers
from tests.toy import save, scene, spans

REVIEWED = "start,end,label\n1,2,laughter\n2,2.5,rejected\n3,3.5,laughter\n3.5,6,unsure\n"
CUES = "1\n00:00:00,000 --> 00:00:00,900\nA joke.\n\n2\n00:00:05,000 --> 00:00:06,000\nSo.\n"


@pytest.fixture
def detect_labels(command):
    """In a folder `corpus` with two reviewed recordings, in which a model would find nothing."""
    for name, labels in (("a", REVIEWED), ("sub/b", "start,end,label\n0,6,unsure\n")):
        save(Path(f"corpus/{name}.wav"), scene(6))
        Path(f"corpus/{name}.reviewed.csv").write_text(labels)
    return lambda *words: command("detect", *words)


@pytest.mark.parametrize("suffix", READERS)
def test_corrected_laughs_become_any_format(detect_labels, suffix):
    assert detect_labels("corpus/a.wav", "--labels", "-o", f"out.{suffix}").status == 0
    assert READERS[suffix](Path(f"out.{suffix}")) == [1, 2, 3, 3.5]


def test_a_reviewed_corpus_goes_into_the_analysts_files_without_torch(detect_labels):
    shutil.copy(STORED / "analyst.eaf", own := Path("corpus/a.eaf"))
    save(Path("corpus/a.m4a"), scene(6))  # as a video lies beside its sound
    before, line = tiers(own), ["corpus", "--labels", "-o", "corpus", "--format", "eaf"]
    ran = detect_labels(*line)
    assert ran.status == 1 and "keeps yours" in ran.err and tiers(own) == before
    ran = detect_labels("corpus", "--labels", "-o", own, "--format", "csv", "--overwrite")
    assert "would lose its tiers" in ran.err
    check = "import sys, laughtorch.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check, "detect", *line, "--overwrite"], check=True)
    assert tiers(own) == before | {"laughter": [(0.5, 1.5), (2.5, 3)]}  # its clock is 0.5 s late
    assert tiers(Path("corpus/sub/b.eaf")) == {"laughter": [(0, 6)]}  # all of it is unsure


@pytest.mark.parametrize("source", [[], ["corpus"]])
def test_the_output_is_not_taken_for_the_labels(detect_labels, source):
    shutil.copy(STORED / "analyst.eaf", own := Path("corpus/a.eaf"))
    Path("corpus/a.reviewed.csv").rename("corpus/a.csv")
    line = "corpus/a.wav", "--labels", *source, "--overwrite", "-o"
    assert detect_labels(*line, own).status == 0 and len(tiers(own)["laughter"]) == 2
    own.unlink()
    ran = detect_labels(*line, "corpus/a.csv")
    assert "one of the inputs" in ran.err and Path("corpus/a.csv").read_text() == REVIEWED


def test_accepting_laughs_and_checking_nothing_else_gives_no_rate(detect_labels):
    Path("corpus/a.reviewed.csv").write_text("0,1,unsure\n1,2,laughter\n2,6,unsure\n")
    (row,) = detect_labels("corpus/a.wav", "--labels", "--summary").rows
    assert (row["count"], row["laughs_per_minute"]) == ("1", "")


def test_unsure_time_is_no_laugh_and_is_not_counted(detect_labels):
    assert spans(detect_labels("corpus", "--labels", "--pad", 0.2).rows) == [0.8, 2.2, 2.8, 3.5]
    a, b = detect_labels("corpus", "--labels", "--summary").rows
    assert (a["count"], a["unsure"], a["laughs_per_minute"]) == ("2", "2.5", "34.286")
    assert (b["count"], b["unsure"], b["laughs_per_minute"], b["best_score"]) == (
        "0",
        "6.0",
        "",
        "",
    )
    rows = detect_labels("corpus/a.wav", "--labels", "--all-segments").rows
    assert [row["label"] for row in rows] == ["laughter", "other", "laughter", "unsure"]


def test_a_folder_of_labels_and_a_recording_without_any(detect_labels):
    Path("coder").mkdir()
    Path("coder/b.txt").write_text("4\t5\tgiggle\n")
    ran = detect_labels("corpus", "--labels", "coder")
    assert ran.status == 1 and "corpus/a.wav: has no label file in coder" in ran.err
    assert [(row["file"], row["start"]) for row in ran.rows] == [("corpus/sub/b.wav", "4.000")]


def test_one_table_for_all_keeps_scores_and_channels(detect):
    save(Path("in/a.wav"), np.stack([scene(4, [(1, 2)]), scene(4, [(1.5, 3)], 1)]))
    save(Path("in/b.wav"), scene(2))
    Path("all.csv").write_text(table := detect("in", "--channels", "each").out)
    ran = detect("in", "--labels", "all.csv", "--channels", "each")
    assert (ran.status, ran.out) == (0, table)
    assert spans(detect("in", "--labels", "all.csv").rows) == near([1, 3])
    assert detect("in", "--labels", "all.csv", "--threshold", 1).rows == []
    Path("all.csv").write_text(table.replace("a.wav", "x.wav"))
    assert "labels in/x.wav, but not in/a.wav" in detect("in", "--labels", "all.csv").err


def test_resuming_notices_changed_labels(detect_labels):
    line = "corpus", "--labels", "-o", "out", "--resume"
    detect_labels(*line)
    untouched = Path("out/sub/b.csv").stat().st_ino
    Path("corpus/a.reviewed.csv").write_text("start,end,label\n4,5,laughter\n")
    assert detect_labels(*line).status == 0
    assert READERS["csv"](Path("out/a.csv")) == [4, 5]
    assert Path("out/sub/b.csv").stat().st_ino == untouched


def test_each_recording_gets_its_transcript(detect_labels):
    Path("corpus/a.srt").write_text(CUES)
    line = "corpus", "--labels", "--transcript", "corpus", "-o"
    assert "has no b.srt" in detect_labels(*line, "out").err
    Path("corpus/sub/b.json").write_text('{"segments": [{"start": 0, "end": 2, "text": "Well."}]}')
    assert detect_labels(*line, "out").status == 0 and tree("out") == ["a.srt", "sub/b.json"]
    assert Path("out/a.srt").read_text().count("[laughter]") == 2
    assert json.loads(Path("out/sub/b.json").read_text())["segments"][0]["text"] == "Well."
    assert "one of the inputs" in detect_labels(*line, "corpus", "--overwrite").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--labels", "corpus/a.wav", "corpus"], "a recording, not labels"),
        (["corpus", "--labels", "coder.csv"], "neither a `file` column"),
        (["corpus", "--labels", "--probabilities"], "does not go with --labels"),
        (["corpus", "--labels", "gone"], "no such folder or file"),
    ],
)
def test_refusals(detect_labels, words, cause):
    Path("coder.csv").write_text(REVIEWED)
    ran = detect_labels(*words)
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1) and cause in ran.err


@pytest.fixture
def meeting(command, monkeypatch):
    """Anna, Ben, whose recorder began 2 s later, and Cy, who never laughs."""
    for name, rows in (("anna", "1,2\n"), ("ben b", "0.5,1\n3,4\n"), ("cy", "")):
        save(Path(f"m/{name}.wav"), scene(6))
        Path(f"m/{name}.csv").write_text(f"start,end\n{rows}")

    def placed(recordings):
        began = [2.0 * ("ben" in recording.name) for recording in recordings]
        return [Placement.at(time - began[0]) for time in began]

    monkeypatch.setattr(alignment, "align_recordings", placed)
    return lambda *words: command("detect", *words, "--meeting")


@pytest.mark.parametrize("suffix", ["TextGrid", "eaf", "rttm"])
def test_a_meeting_is_one_file_that_reads_back(meeting, command, suffix):
    path = Path(f"all.{suffix}")
    assert meeting("m", "--labels", "-o", path).status == 0
    if suffix == "rttm":
        assert [line.split()[1:9:2] for line in path.read_text().splitlines()] == [
            ["anna", "1.000", "laughter", "anna"],
            ["anna", "2.500", "laughter", "ben_b"],
            ["anna", "5.000", "laughter", "ben_b"],
        ]
    else:
        assert tiers(path) == {"anna": [(1, 2)], "ben b": [(2.5, 3), (5, 6)], "cy": []}
    again = meeting("m", "--labels", path)
    assert (again.status, again.out) == (0, meeting("m", "--labels").out)
    # Only the first microphone's times are known without the others.
    assert spans(command("detect", "m/anna.wav", "--labels", path).rows) == [1, 2]
    for ran in (
        command("cut", "m/ben b.wav", "--labels", path),
        meeting("m/ben b.wav", "m/anna.wav", "--labels", path),
    ):
        assert ran.status == 1 and "anna" in ran.err and not ran.rows


def test_a_meeting_goes_beside_the_speakers_own_tiers(meeting):
    shutil.copy(STORED / "analyst.eaf", own := Path("m.eaf"))
    own.write_text(own.read_text("utf-8").replace("a.wav", "anna.wav"), "utf-8")
    assert meeting("m", "--labels", "-o", own, "--overwrite").status == 0
    assert list(tiers(own))[-3:] == ["anna (laughtorch)", "ben b", "cy"]
    assert meeting("m", "--labels", own).out == meeting("m", "--labels").out


def test_a_templates_empty_tiers_are_no_microphones(detect_labels):
    eaf = Eaf()
    for name in ("a", "b", "laughter"):
        eaf.add_tier(name)
    eaf.add_annotation("laughter", 1000, 2000, "laugh")
    eaf.to_file("coded.eaf")
    assert spans(detect_labels("corpus/a.wav", "--labels", "coded.eaf").rows) == [1, 2]


def test_laughs_before_the_first_recording_are_not_lost_in_silence(meeting):
    ran = meeting("m/ben b.wav", "m/anna.wav", "--labels", "-o", path := Path("all.TextGrid"))
    assert "m/anna.wav: laughs from before" in ran.err and tiers(path)["anna"] == []


def test_several_meetings_share_an_rttm_file_but_no_textgrid(meeting):
    shutil.copytree("m", "n")
    Path("n/cy.csv").write_text("start,end\n5,6\n")
    assert "holds one meeting, not 2" in meeting("m", "n", "--labels", "-o", "all.TextGrid").err
    meeting("m", "n", "--labels", "-o", "all.rttm")
    assert meeting("m", "n", "--labels", "all.rttm").out == meeting("m", "n", "--labels").out


def test_a_models_meeting_has_tiers_named_apart(detect):
    for name, laugh in (("x/mic.wav", (1, 2)), ("y/mic.wav", (3, 4))):
        save(Path(name), scene(5, [laugh], seed=laugh[0]))
    line = "x/mic.wav", "y/mic.wav", "--meeting"
    assert detect(*line, "--states", "-o", path := Path("all.eaf")).status == 0
    assert list(tiers(path)) == ["x/mic", "states, x/mic", "y/mic", "states, y/mic"]
    assert spans(detect(*line, "--labels", path).rows) == near([1, 2, 3, 4])


@pytest.mark.parametrize("source", [[], ["corpus"]])
def test_labels_added_later_count_until_the_review_has_a_decision(detect_labels, command, source):
    def starts():
        ran = detect_labels("corpus/sub/b.wav", "--labels", *source)
        found = read_folder("corpus")[1].labels
        assert spans(ran.rows) == spans([s for s in found if s.label == "laughter"])
        return spans(ran.rows), "passed over until reviewed: b.csv" in ran.err

    (own := Path("corpus/sub/b.csv")).write_text("start,end,label\n4,5,laugh\n")
    assert starts() == ([4, 5], False)
    assert '"laughs": 3' in command("evaluate", "corpus", "--labels", "corpus", "--json").out
    for text in ("start,end,score\n4,5,0.9\n", "4,5,speech\n", "4,5,lachen\n", "5,4,laugh\n"):
        own.write_text(text)
        assert starts() == ([], True)
    own.write_text("4,5,laugh\n")
    Path("corpus/sub/b.reviewed.csv").write_text("start,end,label\n0,3,unsure\n")
    assert starts() == ([], False)


def test_a_file_named_for_one_recording_labels_no_other(detect_labels):
    ran = detect_labels("corpus", "--labels", "corpus/a.reviewed.csv")
    assert (ran.status, spans(ran.rows)) == (1, [1, 2, 3, 3.5]) and "not corpus/sub/b" in ran.err
