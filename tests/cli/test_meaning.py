"""A file means the same wherever it lies, and a field that changes the answer is not ignored."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import laughtorch
from laughtorch.corpora.folder import read_folder
from laughtorch.formats.labels import read_labels
from laughtorch.transcripts.reading import read_transcript
from tests.io.films import film, steady
from tests.toy import save, scene, spans

LAUGHS = [(2, 3), (8, 9)]


@pytest.fixture
def corpus(command):
    for seed, folder in enumerate(("m1", "m2")):
        Path(folder).mkdir()
        save(Path(folder, "a.wav"), scene(10, LAUGHS, seed))


@pytest.mark.parametrize("form", ["textgrid", "eaf", "audacity", "csv", "json", "rttm"])
def test_a_models_labels_are_still_a_models_and_still_fit_after_a_move(
    command, detect, corpus, toy_model, form
):
    assert detect("m1", "-o", "m1", "--format", form).status == 0
    shutil.copytree("m1", "elsewhere", ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree("m1")
    ran = command("detect", "elsewhere", "--labels")
    assert spans(ran.rows) == pytest.approx([2, 3, 8, 9], abs=0.05)
    with pytest.raises(laughtorch.InputError, match="the very output that is being measured"):
        laughtorch.evaluate("elsewhere", toy_model)
    notes = laughtorch.evaluate("elsewhere", toy_model, pad=0.1).notes
    assert "flatters" in " ".join(notes) or form == "rttm"  # people give a confidence there too


@pytest.mark.parametrize("name", ["a.rttm", "a.eaf", "a.csv", "a.json"])
def test_a_namesakes_labels_are_refused_but_a_copys_are_not(command, detect, corpus, name):
    detect("m1", "-o", "m1", "--format", name[2:])
    ran = command("cut", "m2/a.wav", "--mute", "--labels", f"m1/{name}")
    assert ran.status == 1 and "m1/a.wav, not m2/a.wav" in ran.err
    shutil.copy("m1/a.wav", "a.wav")
    assert len(command("detect", "a.wav", "--labels", f"m1/{name}").rows) == 2
    shutil.copy(f"m1/{name}", "m2")  # as the message advises
    assert len(command("detect", "m2/a.wav", "--labels").rows) == 2


def test_a_video_and_its_sound_are_one_recording(command, corpus, toy_model):
    film("m1/a.mp4", steady(10), scene(10, LAUGHS, rate=48_000))
    Path("m1/a.csv").write_text("start,end\n2,3.5\n8,9\n")
    assert [recording.name for recording in read_folder("m1")] == ["a.wav"]
    assert laughtorch.evaluate("m1", toy_model).figures["laughs"] == 2
    rows = command("highlights", "m1", "--labels", "--before", 0).rows
    assert [row["file"] for row in rows] == ["m1/a.mp4"] * 2


def test_a_recording_that_nobody_labelled_has_no_rate(command, detect, corpus):
    save(Path("m1/quiet.wav"), scene(6))
    Path("mine.csv").write_text("file,start,end\na.wav,2,3\n")
    detect("m1", "-o", "models.csv")
    for table, wanted in [("mine.csv", ("", "6.0")), ("models.csv", ("0.0", "0.0"))]:
        row = command("detect", "m1", "--summary", "--labels", table).rows[1]
        assert (row["laughs_per_minute"], row["unsure"]) == wanted


@pytest.mark.parametrize("name", ["a.eaf", "a.TextGrid"])
def test_a_recording_that_nobody_reviewed_gets_no_empty_tier(command, corpus, name):
    Path("m1/a.reviewed.csv").write_text("start,end,label\n0,10,unsure\n")
    assert command("detect", "m1/a.wav", "--labels", "-o", name).status == 0
    assert [(s.start, s.end, s.label) for s in read_labels(name)] == [(0, 10, "unsure")]


def test_the_other_microphones_of_a_meetings_file_are_named(command):
    meeting = Path(__file__).parents[2] / "examples/meeting"
    command("detect", meeting, "--meeting", "--labels", "-o", "all.TextGrid")
    ran = command("highlights", meeting / "ann.opus", "--labels", "all.TextGrid")
    assert "passed over as other microphones': ben, cy" in ran.err


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"start": 7, "duration": 3}, [8, 9]),
        ({"segment_start": 7, "segment_end": 10, "duration": 3}, [8, 9]),
        ({"begin_time": 1, "end_time": 5}, [2, 3]),
        ({"onset": 7, "offset": 10}, [8, 9]),
        ({"offset": 1, "end": 5}, [2, 3]),
        ({"offset": 7, "duration": 3, "start": 500, "end": 503}, [8, 9]),
        ({"start": 500, "end": 510}, [2, 3, 8, 9]),  # the file is that part already
        ({"start": 500, "end": 503}, "ends before"),
        ({"start": 1, "end": 5, "duration": 9}, "do not agree"),
        ({"offset": float("nan"), "duration": 5}, "has no start or offset"),
        ({"start": None, "end": 5}, "has no start or offset"),
        ({"start_sample": 16_000, "duration": 5}, "counts samples"),
        ({"start": 1, "dur": 4}, [2, 3]),
        ({"channel_selector": 0}, [2, 3]),
        ({"channel_selector": 1, "offset": 1}, [8, 9]),
        ({"channel_selector": [0, 1]}, [2, 3, 8, 9]),
        ({"channel_selector": 2}, "has no channel 2"),
        ({"channel_selector": "left"}, "is not a channel"),
    ],
)
def test_a_manifests_row_says_what_is_heard(detect, fields, wanted):
    save(Path("a.wav"), np.stack([scene(10, [laugh], laugh[0]) for laugh in LAUGHS]))
    Path("m.jsonl").write_text(json.dumps({"audio_filepath": "a.wav"} | fields))
    row = json.loads(detect("--manifest", "m.jsonl").out)
    if isinstance(wanted, str):
        assert wanted in row["error"] and "laughs" not in row
    else:
        assert spans(row["laughs"]) == pytest.approx(wanted, abs=0.05)


def test_a_transcript_must_cover_the_show_or_its_lead_ins(command):
    save(Path("a.wav"), np.zeros(16_000 * 320, "f4"))
    Path("a.csv").write_text("start,end\n40,45\n300,301\n")

    def lines(starts, top):
        rows = (f"{start},{start + 1},So it goes on.\n" for start in starts)
        Path("t.csv").write_text("start,end,text\n" + "".join(rows))
        return command("highlights", "a.wav", "--labels", "--transcript", "t.csv", "--top", top)

    for top in (1, 2):
        assert "t.csv: ends at 91 s, but a.wav lasts 320 s" in lines(range(0, 91, 2), top).err
    assert [row["line"] for row in lines([38], 1).rows] == ["So it goes on."]
    assert lines([38], 2).status == 1
    assert "t.csv: has no words for 1 moment" in lines([298], 2).err


@pytest.mark.parametrize("name", ["a.srt", "a.json"])
@pytest.mark.parametrize(
    "said", ["I <3 you and 5 > 4, ok.", "if a < b and b > c, ok.", "a<b or c>d"]
)
def test_angle_brackets_that_are_no_markup_hide_no_words(tmp_path, name, said):
    text = f'<font color="red" >{said}</font> <sil> <paper noise>'
    srt = f"1\n00:00:00,000 --> 00:00:03,000\n{text}\n"
    whisper = json.dumps({"segments": [{"start": 0, "end": 3, "text": text}]})
    (tmp_path / name).write_text(srt if name == "a.srt" else whisper)
    assert read_transcript(tmp_path / name).joined() == said


SPAN = {"start": 2, "end": 3.5, "channel": 0, "labels": ["Laughter"]}
DONE = {"result": [{"type": "labels", "value": SPAN}, {"value": {"choices": ["good"]}}]}
CANCELLED = {"result": [], "was_cancelled": True}
UPLOADED = {"audio": "/data/upload/1/0f3a9c21-a.wav"}


@pytest.mark.parametrize(
    "content",
    [
        "laugh\t\t00:00:02.000\t2.0\t00:00:03.500\t3.5\t00:00:01.500\t1.5\tlaugh\n",
        "laughs\tAnn\t2.0\t3.5\t1.5\t\nwords\tAnn\t4.0\t6.0\t2.0\tso I said no\n",
        "sounds\t\t00:00:02.000\t2000\t00:00:03.500\t3500\tgiggle\n",
        '"#file:///a.wav -- offset: 0"\n\nlaugh\t2.0\t3.5\t1.5\tha\ta.eaf\t/home/ann/a.eaf\n',
        json.dumps([{"audio_url": "https://example.org/x/a.wav?key=1/2", "label": [SPAN]}]),
        json.dumps([{"id": 1, "data": UPLOADED, "annotations": [CANCELLED, DONE]}]),
        json.dumps([{"id": 1, "audio": "/data/local-files/?d=m1%2Fa.wav", "label": [SPAN]}]),
    ],
)
def test_the_exports_of_elan_and_label_studio_are_read(command, corpus, content):
    Path("export.txt").write_text(content)
    assert spans(command("detect", "m1/a.wav", "--labels", "export.txt").rows) == [2, 3.5]


@pytest.mark.parametrize(
    ("words", "content", "message"),
    [
        ("--labels", b"n/a\t1\tlaugh\n2\t3\tlaugh\n", "line 1: neither times nor a header"),
        ("--labels", b"ep1\tann\t2\t3\tlaugh\n", "name its columns in a first line"),
        ("--labels", b"PK\3\4\0\0", "is a workbook or an archive; save it as CSV"),
        ("--manifest", gzip.compress(b'{"path": "a.wav"}', mtime=0), "is compressed; unpack it"),
        ("--transcript", b"start\tend\ttext\n0.0\t2000.0\tGood evening\n", "milliseconds"),
        (
            "--labels",
            json.dumps([{"data": UPLOADED, "annotations": [DONE, {"result": []}]}]).encode(),
            "has several annotations of a.wav",
        ),
    ],
)
def test_a_refusal_names_the_cause(command, corpus, toy_model, words, content, message):
    Path("x.tsv").write_bytes(content)
    start = ["detect"] if words == "--manifest" else ["highlights", "m1/a.wav"]
    ran = command(*start, words, "x.tsv", "--model", toy_model)
    assert ran.status == 1 and message in ran.err and "x.tsv" in ran.err


@pytest.mark.parametrize("name", ["detect", "highlights", "cut"])
def test_labels_before_the_recording_are_explained(command, capsys, name):
    with pytest.raises(SystemExit):
        command(name, "--labels", "show.mp4")
    assert "--labels took show.mp4 as its label file" in capsys.readouterr().err


def test_a_streamed_data_sets_address_is_called_one(toy_model):
    with pytest.raises(laughtorch.InputError, match="an address; give a local file, or its bytes"):
        laughtorch.detect({"bytes": None, "path": "zip://a.wav::clips.zip"}, model=toy_model)


@pytest.mark.parametrize("with_audio", [True, False])
def test_a_recording_that_another_tool_leaves_out_has_its_laughs_missed(corpus, with_audio):
    for folder in ("m1", "m2"):
        Path("truth", folder).mkdir(parents=True)
        Path("truth", folder, "a.csv").write_text("start,end\n2,3\n8,10\n")
        if with_audio:
            shutil.copy(f"{folder}/a.wav", Path("truth", folder))
    Path("theirs.csv").write_text("file,start,end\nm1/a.wav,2,3\nm1/a.wav,8,10\n")
    figures = laughtorch.evaluate("truth", labels="theirs.csv").figures
    assert [figures[key] for key in ("precision", "recall", "scored_seconds")] == [1, 0.5, 20]
