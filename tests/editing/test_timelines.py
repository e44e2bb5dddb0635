"""Timelines are read back by OpenTimelineIO's readers, and compared with hand-worked frames."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import av
import numpy as np
import opentimelineio as otio
import pytest

from laughtorch.editing import EditList, Shot
from laughtorch.errors import InputError
from laughtorch.formats.editors import TIMELINE_SUFFIXES, check_timeline, timeline_text
from laughtorch.io.media import Media
from tests.io.footage import FILM, NTSC, NTSC_60, camera, premiere_markers, turn
from tests.io.media import save_wav

SHOTS = [
    Shot(10.0, 20.0, "first", [((15.0, 16.0), "ha")]),
    Shot(3600.0, 3610.0, "second", [((3605.0, 3606.0), "ho")]),
]
SHORT = [Shot(0.2, 0.8, "only", [((0.4, 0.6), "ha")])]
ADAPTERS = {".otio": "otio_json", ".xml": "fcp_xml", ".edl": "cmx_3600"}


def written(source, suffix, shots=SHOTS, duration=4000.0):
    """The sound is said to last over an hour, so that the file itself can be short."""
    edit = EditList(Media(source), shots)
    return timeline_text(edit, Path(f"out{suffix}"), {edit.media: duration})


def read(text, suffix, rate):
    options = {"rate": float(rate)} if suffix == ".edl" else {}
    return otio.adapters.read_from_string(text, ADAPTERS[suffix], **options)


def span(time_range):
    return round(time_range.start_time.value), round(time_range.end_time_exclusive().value)


@pytest.mark.parametrize("suffix", TIMELINE_SUFFIXES)
@pytest.mark.parametrize(
    ("rate", "timecode", "first", "frames"),
    [
        (FILM, "01:00:00:00", 86_400, [(239, 480), (86_313, 86_554)]),
        (25, "", 0, [(250, 500), (90_000, 90_250)]),
        (NTSC, "10:00:00:00", 1_080_000, [(299, 600), (107_892, 108_192)]),
        (NTSC, "10:00:00;00", 1_078_920, [(299, 600), (107_892, 108_192)]),
        (50, "00:00:01:49", 99, [(500, 1_000), (180_000, 180_500)]),
        (NTSC_60, "01:00:00;00", 215_784, [(599, 1_199), (215_784, 216_384)]),
        (60, "", 0, [(600, 1_200), (216_000, 216_600)]),
    ],
)
def test_every_track_has_the_shots_end_to_end(tmp_path, suffix, rate, timecode, first, frames):
    source = camera(tmp_path / "a.mov", rate, 1, timecode, tracks=(2,))
    timeline = read(written(source, suffix), suffix, rate)
    assert len(timeline.video_tracks()) == 1
    assert len(timeline.audio_tracks()) == (2 if suffix == ".edl" else 1)  # an EDL has no stereo
    for track in timeline.tracks:
        assert [span(clip.source_range) for clip in track] == [
            (first + start, first + end) for start, end in frames
        ]
        assert track[0].source_range.duration.rate == pytest.approx(float(rate), abs=1e-6)


@pytest.mark.parametrize(
    ("timecode", "mode", "event", "locator"),
    [
        (
            "10:00:00;00",
            "DROP FRAME",
            "11:00:00;00 11:00:10;00 01:00:10;01 01:00:20;01",
            "01:00:15;00",
        ),
        (
            "10:00:00:00",
            "NON-DROP FRAME",
            "10:59:56:12 11:00:06:12 01:00:10:01 01:00:20:01",
            "01:00:15:00",
        ),
    ],
)
def test_an_edl_an_hour_in(tmp_path, timecode, mode, event, locator):
    lines = written(camera(tmp_path / "a.mov", NTSC, 1, timecode), ".edl").splitlines()
    assert lines[:2] == ["TITLE: a highlights, 29.97 fps", f"FCM: {mode}"]
    assert lines[-4:] == [
        f"002  AX       B     C        {event}",
        "* FROM CLIP NAME:  a.mov",
        "* COMMENT: second",
        f"* LOC: {locator} YELLOW  ho",
    ]


def test_markers_count_as_their_clips_do(tmp_path):
    source = camera(tmp_path / "a.mov", 25, 1, "01:00:00:00")
    clips = read(written(source, ".otio"), ".otio", 25).find_clips()
    marked = [span(marker.marked_range) for clip in clips for marker in clip.markers]
    assert marked == [(90_375, 90_400), (180_125, 180_150)]
    in_xml = premiere_markers(written(source, ".xml"), ".//clipitem")
    assert in_xml == [(375, 400, "ha"), (90_125, 90_150, "ho")]


def test_premiere_is_told_of_the_picture_the_channels_and_the_links(tmp_path):
    source = turn(camera(tmp_path / "a.mov", NTSC, 1, "10:00:00;00", tracks=(2, 1)))
    root = ElementTree.fromstring(written(source, ".xml"))
    rates = {(rate.findtext("timebase"), rate.findtext("ntsc")) for rate in root.iter("rate")}
    assert rates == {("30", "TRUE")}
    (file,) = root.findall(".//file[pathurl]")
    stated = [file.findtext(f"timecode/{tag}") for tag in ("string", "frame", "displayformat")]
    assert stated == ["10:00:00;00", "1078920", "DF"]
    for owner in (root.find("sequence/media/video/format"), file.find("media/video")):
        assert [owner.findtext(f"*/{side}") for side in ("width", "height")] == ["16", "32"]
    assert [count.text for count in file.iter("channelcount")] == ["2", "1"]
    tracks = root.findall("sequence/media/audio/track")
    assert [
        (track.get("currentExplodedTrackIndex"), track.get("totalExplodedTrackCount"))
        + tuple(index.text for index in track.findall("clipitem/sourcetrack/trackindex"))
        for track in tracks
    ] == [("0", "2", "1", "1"), ("1", "2", "2", "2"), ("0", "1", "3", "3")]
    clips = list(root.iter("clipitem"))
    assert len({clip.get("id") for clip in clips}) == 8
    for clip in clips:
        together = [c for c in clips if c.findtext("start") == clip.findtext("start")]
        path = "sequence/media/{mediatype}/track[{trackindex}]/clipitem[{clipindex}]"
        links = [{field.tag: field.text for field in link} for link in clip.findall("link")]
        assert [root.find(path.format(**link)) for link in links] == together
        assert [link["linkclipref"] for link in links] == [c.get("id") for c in together]


def test_a_sequence_has_square_pixels(tmp_path):
    root = ElementTree.fromstring(written(camera(tmp_path / "a.mov", pixel=Fraction(3, 2)), ".xml"))
    assert [width.text for width in root.iter("width")] == ["48", "32"]


def test_resolve_is_told_of_the_channels_and_the_links(tmp_path):
    tracks = json.loads(written(camera(tmp_path / "a.mov", tracks=(2, 1)), ".otio"))["tracks"]
    notes = [[c["metadata"]["Resolve_OTIO"] for c in t["children"]] for t in tracks["children"]]
    assert [[note["Link Group ID"] for note in track] for track in notes] == [[1, 2]] * 3
    assert [
        [(c["Source Track ID"], c["Source Channel ID"]) for c in track[0]["Channels"]]
        for track in notes[1:]
    ] == [[(0, 0), (0, 1)], [(1, 0)]]


@pytest.mark.parametrize("suffix", TIMELINE_SUFFIXES)
def test_sound_alone(tmp_path, suffix):
    text = written(save_wav(tmp_path / "a.wav", np.zeros(16_000)), suffix, SHORT, 1.0)
    (track,) = read(text, suffix, 24).tracks
    assert track.kind == "Audio" and span(track[0].source_range) == (4, 20)
    assert [marker.name for marker in track[0].markers] == ["ha"]


def test_a_field_recorders_start_time_is_its_timecode(tmp_path):
    with av.open(str(tmp_path / "a.wav"), "w", container_options={"write_bext": "1"}) as container:
        container.metadata["time_reference"] = str(48_000 * 36_000)
        stream = container.add_stream("pcm_s16le", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), "i2"), "s16", "mono")
        frame.sample_rate = 48_000
        container.mux(stream.encode(frame))
    assert " 10:00:00:04 10:00:00:20 " in written(tmp_path / "a.wav", ".edl", SHORT, 1.0)


def test_frames_count_from_the_first_picture_and_stay_inside_the_file(tmp_path):
    source = camera(tmp_path / "a.mov", 25, 3, times=[1 + n / 25 for n in range(50)])
    shots = [Shot(0.5, 1.4, "", [((0.6, 1.2), "")]), Shot(2.0, 9.0, "", [((1.0, 1.5), "")])]
    track = read(written(source, ".otio", shots, Media(source).duration), ".otio", 25).tracks[0]
    assert [span(clip.source_range) for clip in track] == [(0, 10), (25, 50)]
    assert [[span(m.marked_range) for m in clip.markers] for clip in track] == [[(0, 5)], []]


@pytest.mark.parametrize("suffix", TIMELINE_SUFFIXES)
def test_names_and_paths_stay_text(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    source = camera(Path("été #1 100%20 & 笑.mov"))
    said = '"Ça" | * <b> & می\u200cشود\x00\x1b\udce9\r\n002  AX V C\u2028* LOC: ]]>'
    text = written(source, suffix, [Shot(0.2, 0.8, said, [((0.4, 0.6), said)])])
    (clip,) = read(text.encode().decode(), suffix, 25).tracks[0]
    kept = '"Ça" | * <b> & می\u200cشود 002 AX V C * LOC: ]]>'
    assert [marker.name for marker in clip.markers] == [kept]
    assert f"* COMMENT: {kept}\n" in text if suffix == ".edl" else clip.name == kept
    if suffix == ".edl":
        assert clip.name == source.name
        return
    address = clip.media_reference.target_url
    if suffix == ".xml":
        assert address.startswith("file://localhost/") and address.isascii()
        address = unquote(urlparse(address).path)
    assert address.replace("\\", "/").endswith(source.resolve().as_posix())


@pytest.mark.parametrize("suffix", TIMELINE_SUFFIXES)
def test_no_shots_make_an_empty_timeline(tmp_path, suffix):
    assert not list(read(written(camera(tmp_path / "a.mov"), suffix, []), suffix, 25).find_clips())


@pytest.mark.parametrize(("rate", "frames"), [(15, (150, 300)), (120, (1_200, 2_400))])
def test_rates_without_a_timecode_are_refused_only_by_an_edl(tmp_path, rate, frames):
    source = camera(tmp_path / "a.mov", rate)
    with pytest.raises(InputError, match=rf"b.EDL: .* {rate} frames a second; write .otio or"):
        check_timeline(EditList(Media(source), []), Path("b.EDL"))
    for suffix in (".otio", ".xml"):
        used = read(written(source, suffix), suffix, rate).tracks[0][0].source_range
        assert span(used) == frames and used.duration.rate == rate


def test_other_refusals(tmp_path, monkeypatch):
    source = camera(tmp_path / "a.mov")
    check_timeline(EditList(Media(source), SHORT * 999), Path("b.edl"))
    with pytest.raises(InputError, match="at most 999 events, not 1,000"):
        written(source, ".edl", SHORT * 1000)
    monkeypatch.setitem(sys.modules, "opentimelineio", None)
    with pytest.raises(InputError, match=r"^b.otio: .*\[timeline\] extra$"):
        check_timeline(EditList(Media(source), []), Path("b.otio"))


def test_importing_the_names_loads_no_large_library():
    code = "import sys, laughtorch.formats.editors; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "opentimelineio", "torch"} & set(loaded)
