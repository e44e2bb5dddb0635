"""Each format is read back by something other than the library that wrote it."""

import csv
import json
import re
import time
from xml.etree import ElementTree

import av
import parselmouth
import pytest
from parselmouth.praat import call

from laughtorch.formats.detections import LABEL_FORMATS, format_of
from laughtorch.formats.labels import read_labels
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import Segment

LAUGHS = [
    Segment(0.0, 1.248, "laughter", 0.75, 1.5),
    Segment(1.248, 2.0, "laughter", 0.5, -0.25),
    Segment(36_000.016, 36_001.5, "laughter", 0.99, 4.0),
]


def detection(file, duration, segments, channels=1):
    return Detection(Recording(file, duration=duration), segments, channels)


def write_results(path, name, detections):
    text = "".join(LABEL_FORMATS[name].encode(detections, path.parent if path else None))
    if path:
        path.write_bytes(text.encode())
    else:
        print(text, end="")


RESULT = detection('my "é", <b>&.wav', 36_001.5, LAUGHS)


def by_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["start"], row["end"], row["label"]) for row in csv.DictReader(file)]


def by_json(path):
    (recording,) = json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert recording["file"] == RESULT.file
    return [(s["start"], s["end"], s["label"]) for s in recording["segments"]]


def by_praat(path):
    grid = parselmouth.read(str(path))
    queries = ("start time", "end time", "label")
    numbers = range(1, call(grid, "Get number of intervals", 1) + 1)
    rows = [[call(grid, f"Get {query} of interval", 1, n) for query in queries] for n in numbers]
    assert [row[0] for row in rows[1:]] == [row[1] for row in rows[:-1]]
    return [row for row in rows if row[2]]


def by_xml(path):
    root = ElementTree.parse(path).getroot()
    assert root.find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL").endswith(RESULT.file)
    slots = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) for s in root.iter("TIME_SLOT")}
    return [
        (*(slots[a.get(f"TIME_SLOT_REF{n}")] / 1000 for n in (1, 2)), a.findtext("*"))
        for a in root.iter("ALIGNABLE_ANNOTATION")
    ]


def by_tabs(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def by_fields(path):
    rows = [line.split() for line in path.read_text("utf-8").splitlines()]
    assert all(len(row) == 10 and row[0] == "SPEAKER" for row in rows)
    return [(row[3], round(float(row[3]) + float(row[4]), 3), row[7]) for row in rows]


def by_ffmpeg(path):
    with av.open(str(path), format={".srt": "srt", ".vtt": "webvtt"}[path.suffix]) as container:
        cues = [packet for packet in container.demux() if packet.size]
    return [(p.pts / 1000, (p.pts + p.duration) / 1000, bytes(p).decode()[1:-1]) for p in cues]


READERS = {
    "csv": by_csv,
    "json": by_json,
    "textgrid": by_praat,
    "eaf": by_xml,
    "audacity": by_tabs,
    "rttm": by_fields,
    "srt": by_ffmpeg,
    "vtt": by_ffmpeg,
}


def test_every_format_is_read_back_here_or_as_markers():
    assert LABEL_FORMATS.keys() - READERS.keys() == {"resolve", "premiere", "reaper"}


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("result", [RESULT, detection(RESULT.file, 0.0, [])])
def test_an_independent_reader_finds_the_laughs(tmp_path, name, result):
    path = tmp_path / f"out{LABEL_FORMATS[name].suffix}"
    for _ in range(2):
        write_results(path, name, [result])
    found = [(float(start), float(end), label) for start, end, label in READERS[name](path)]
    assert found == [(s.start, s.end, s.label) for s in result.segments]
    assert format_of(path) == name
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["csv", "json", "textgrid", "eaf", "audacity", "rttm"])
def test_we_read_our_own_output_with_its_channels(tmp_path, name):
    segments = [Segment(1.0, 3.0, "laughter", channel=0), Segment(2.0, 4.0, "speech", channel=2)]
    path = tmp_path / f"out{LABEL_FORMATS[name].suffix}"
    write_results(path, name, [detection("=a.wav", 5.0, segments, 3)])
    found = [(s.start, s.end, s.label, s.channel) for s in read_labels(path)]
    assert found == [(1, 3, "laughter", 0), (2, 4, "speech", 2)]


def test_csv_exactly(capsys):
    write_results(None, "csv", [detection("=a,b.wav", 9, LAUGHS[1:2])])
    assert capsys.readouterr().out == (
        'file,channel,start,end,label,score,llr\n"\'=a,b.wav",0,1.248,2.000,laughter,0.5,-0.25\n'
    )


def test_several_recordings(capsys):
    write_results(None, "rttm", [detection(f"{folder}/a.wav", 9, LAUGHS[:1]) for folder in "xy"])
    assert capsys.readouterr().out.split()[1::10] == ["x/a.wav", "y/a.wav"]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs POSIX time zones")
@pytest.mark.parametrize(("zone", "offset"), [("IST-5:30", "+05:30"), ("NST3:30", "-03:30")])
def test_an_elan_files_date_is_valid_in_any_time_zone(tmp_path, monkeypatch, zone, offset):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        write_results(tmp_path / "a.eaf", "eaf", [RESULT])
    time.tzset()
    date = ElementTree.parse(tmp_path / "a.eaf").getroot().get("DATE")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d" + re.escape(offset), date)
