"""`detect`'s markers for Resolve, Premiere and Reaper."""

import sys
from pathlib import Path

import opentimelineio as otio
import pytest

from laughtorch.errors import InputError
from laughtorch.formats.editors import markers
from laughtorch.formats.labels import read_labels
from laughtorch.io.media import Media
from tests.cli.conftest import tree
from tests.io.footage import FILM, NTSC, NTSC_60, camera, premiere_markers, resolve_markers
from tests.toy import save, scene

AN_HOUR_IN = [((3600.0, 3602.0), "laughter")]


@pytest.mark.parametrize(
    ("rate", "start", "counted", "timecode", "length", "frames"),
    [
        (FILM, "", "23.976", "01:59:56:09", 49, (86_313, 86_362)),
        (25, "10:00:00:00", "25", "02:00:00:00", 50, (90_000, 90_050)),
        (NTSC, "", "29.97", "01:59:56:12", 61, (107_892, 107_953)),
        (NTSC, "10:00:00;00", "29.97", "02:00:00;00", 61, (107_892, 107_953)),
        (50, "", "50", "02:00:00:00", 100, (180_000, 180_100)),
        (NTSC_60, "00:00:00;00", "59.94", "02:00:00;00", 121, (215_784, 215_905)),
        (60, "", "60", "02:00:00:00", 120, (216_000, 216_120)),
        (120, "", "60", "02:00:00:00", 120, (432_000, 432_240)),
        (15, "", "30", "02:00:00:00", 60, (54_000, 54_030)),
    ],
)
def test_a_laugh_an_hour_in(tmp_path, rate, start, counted, timecode, length, frames):
    source = str(camera(tmp_path / "a.mov", rate, 1, start))
    text = markers.resolve(Media(source), 4000.0, AN_HOUR_IN)
    assert resolve_markers(text) == [(timecode, length, "laughter")]
    mode = "DROP" if ";" in start else "NON-DROP"
    assert text.startswith(f"TITLE: a laughs, {counted} fps\nFCM: {mode} FRAME\n")
    text = markers.premiere(Media(source), 4000.0, AN_HOUR_IN)
    for owner in ("sequence", ".//clipitem"):
        assert premiere_markers(text, owner) == [(*frames, "laughter")]


def test_resolve_gets_one_marker_a_frame_and_no_field_from_a_name(tmp_path):
    source = str(camera(tmp_path / "a.mov"))
    marks = [((0.2, 0.4), "a |D:9\nb"), ((0.21, 0.8), "c"), ((0.24, 0.24), "d")]
    assert resolve_markers(markers.resolve(Media(source), 1.0, marks)) == [
        ("01:00:00:05", 15, "a ¦D:9 b; c"),
        ("01:00:00:06", 1, "d"),
    ]
    with pytest.raises(InputError, match="after 23 hours"):
        markers.resolve(Media(source), 90_000.0, [((23 * 3600.0, 23 * 3600.0 + 1), "late")])


def test_reapers_regions_are_read_back_as_the_laughs(tmp_path):
    marks = [((59.9996, 61.5), "laughter, channel 1"), ((3700.25, 3702.0), "laughter, channel 0")]
    (path := tmp_path / "a.reaper.csv").write_text(markers.reaper(Media("a.wav"), 4000.0, marks))
    assert path.read_text().splitlines() == [
        "#,Name,Start,End,Length",
        'R1,"laughter, channel 1",1:00.000,1:01.500,0:01.500',
        'R2,"laughter, channel 0",1:01:40.250,1:01:42.000,0:01.750',
    ]
    found = [(s.start, s.end, s.label, s.channel) for s in read_labels(path)]
    assert found == [(60, 61.5, "laughter", 1), (3700.25, 3702, "laughter", 0)]


def test_a_folder_gets_a_file_for_each_recording_and_resumes(detect):
    save(Path("in/quiet.wav"), scene(2))
    camera(Path("in/show.mov"), 25, 3, sound=scene(3, [(1.02, 2.02)], rate=48_000).astype("f4"))
    for form in ("resolve", "premiere", "reaper"):
        assert detect("in", "-o", "in", "--format", form).status == 0
    outputs = [f"{a}.{b}" for a in ("quiet", "show") for b in ("edl", "reaper.csv", "xml")]
    assert tree("in") == sorted([*outputs, "quiet.wav", "show.mov"])
    assert resolve_markers(Path("in/show.edl").read_text()) == [("01:00:01:00", 26, "laughter")]
    assert premiere_markers(Path("in/show.xml").read_text()) == [(25, 51, "laughter")]
    (laugh,) = read_labels("in/show.reaper.csv")
    assert laugh.interval == pytest.approx((1.02, 2.02), abs=0.02)
    assert not resolve_markers(Path("in/quiet.edl").read_text())
    assert not read_labels("in/quiet.reaper.csv")
    empty = otio.adapters.read_from_file("in/quiet.xml")
    assert not empty.tracks.markers and empty.duration().to_seconds() == 2

    kept = Path("in/quiet.edl").stat().st_mtime_ns
    Path("in/show.edl").unlink()
    assert detect("in", "-o", "in", "--format", "resolve", "--resume").status == 0
    assert Path("in/show.edl").exists() and Path("in/quiet.edl").stat().st_mtime_ns == kept


def test_the_extension_chooses_and_channels_are_named(detect):
    save(Path("a.wav"), [scene(3, [(0.52, 1.0)]), scene(3, [(2.02, 2.6)], seed=1)])
    for name in ("a.EDL", "a.xml", "a.reaper.csv", "a.csv"):
        assert detect("a.wav", "--channels", "each", "-o", name).status == 0
    names = ["laughter, channel 0", "laughter, channel 1"]
    found = resolve_markers(Path("a.EDL").read_text())
    assert [(at, name) for at, _, name in found] == [
        ("01:00:00:12", names[0]),
        ("01:00:02:00", names[1]),
    ]
    assert [name for *_, name in premiere_markers(Path("a.xml").read_text())] == names
    assert [s.channel for s in read_labels("a.reaper.csv")] == [0, 1]
    assert Path("a.reaper.csv").read_text()[:2] + Path("a.csv").read_text()[:5] == "#,file,"


def test_labels_become_markers_and_only_premiere_needs_the_extra(command, monkeypatch):
    camera(Path("a.mov"), 25, 2)
    Path("a.txt").write_text("1.0\t1.4\tlaughter\n")
    monkeypatch.setitem(sys.modules, "opentimelineio", None)
    ran = command("detect", "a.mov", "--labels", "--format", "resolve")
    assert resolve_markers(ran.out) == [("01:00:01:00", 10, "laughter")]
    ran = command("detect", "a.mov", "--labels", "-o", "a.xml")
    assert ran.status == 1 and ran.err.count("\n") == 1 and "[timeline] extra" in ran.err
    assert tree() == ["a.mov", "a.txt"]


def test_an_unknown_extension_lists_the_formats(detect):
    ran = detect(save(Path("a.wav"), scene(1)), "-o", "a.fcpxml")
    assert ran.status == 1 and ran.err.count("\n") == 1
    assert all(f in ran.err for f in ("audacity (.txt)", "resolve (.edl)", "reaper (.reaper.csv)"))
