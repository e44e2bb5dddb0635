"""The server's guards, and what it does with label files."""

import io
import json
from pathlib import Path
from threading import Event

import av
import numpy as np
import pytest

from laughtorch.corpora.folder import read_folder
from laughtorch.formats.labels.finding import label_files
from laughtorch.inference import engine
from laughtorch.io.media import Media
from laughtorch.review.media import video_piece
from tests.cli.conftest import tree
from tests.io.media import noise, save_wav
from tests.review.conftest import rows, save_video, wait
from tests.toy import save, scene

ACCEPTED = [[0, 1, "unsure", 0], [1, 2, "laughter", 0]]
TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

0 4 <exists> 1 "IntervalTier" "{}" 0 4 1 3 3.5 "{}"
"""


@pytest.fixture
def talks(serve):
    return [save_wav(Path(f"in/{name}.wav"), scene(4, [(1, 2)])) for name in "abc"]


def laughs(take):
    return [row[:2] for row in take["saved"]["rows"] if row[2] == "laughter"]


def test_only_this_machine_with_the_token_gets_in(serve, talks):
    served = serve("in")
    assert served.server.server_address[0] == "127.0.0.1"
    token, body = served.server.token, {"version": "", "rows": ACCEPTED}
    for address in ("/", "/sound/0/0/0", f"/{token[:-1]}/", f"/{token}/../in/a.wav", "a.wav"):
        assert served.request(address).status == 403
    assert served.request("/wrong/labels/0/0", "PUT", body).status == 403
    for host in ("example.invalid", "127.0.0.1.example.invalid", ""):
        assert served.request("", Host=host).status == 403
        assert served.request("labels/0/0", "PUT", body, Host=host).status == 403
    assert served.request("", Host="localhost:1234").status == 200
    for address in ("sound/3/0/0", "sound/0/1/0", "sound/0/0/1", "video/0/0", "labels/0/0"):
        assert served.request(address).status == 404
    (ticket,) = served.server.tickets
    assert served.request(f"/{ticket}/").headers["Location"] == f"/{token}/"
    assert served.request(f"/{ticket}/").status == 403
    assert served.stop() == 0 and tree("in") == ["a.wav", "b.wav", "c.wav"]


@pytest.mark.parametrize(
    "row",
    [[1, 2, "=1+1", 0], [2, 1, "laughter", 0], [1, 99, "laughter", 0], [1, 2, "laughter", 1]]
    + [[1, float("nan"), "unsure", 0], [1, float("inf"), "unsure", 0], ["1", 2, "unsure", 0], 5],
)
def test_only_labels_of_the_recording_are_written(serve, talks, row):
    assert serve("in/a.wav").put([row]).status == 400
    assert not Path("in/a.reviewed.csv").exists()


def test_a_stale_version_is_refused_with_the_newer_rows(serve, talks):
    served = serve("in")
    version = json.loads(served.put(ACCEPTED).body)["version"]
    stale = served.put([[0, 4, "unsure", 0]])
    assert (stale.status, json.loads(stale.body)["rows"]) == (409, ACCEPTED)
    assert served.put([[1, 2, "rejected", 0]], version).status == 200
    assert Path("in/a.reviewed.csv").read_text() == "start,end,label\n1.000,2.000,rejected\n"


def test_ranges_of_a_wav_are_its_own_bytes(serve):
    whole = save_wav(Path("a.wav"), noise(5, 44_100, channels=2), 44_100).read_bytes()
    served = serve("a.wav")
    assert served.request("sound/0/0/0").body == whole
    for first, end in [(10, 60), (700_001, 800_000), (45, len(whole))]:
        response = served.request("sound/0/0/0", Range=f"bytes={first}-{end - 1}")
        assert (response.status, response.body) == (206, whole[first:end])
    response = served.request("sound/0/0/0", Range="bytes=-5")
    assert response.headers["Content-Range"] == "bytes 882039-882043/882044"
    assert served.request("sound/0/0/0", Range="bytes=882044-").status == 416


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.aiff", "a.webm"])
def test_each_lane_of_other_formats_is_on_time_after_a_seek(serve, name):
    save(Path(name), np.stack([scene(12, [(t, t + 1)], t, 48_000) for t in (7, 10)]), 48_000)
    served = serve(name, "--channels", "each")
    for lane, start in enumerate((7, 10)):
        cut = 1000 if name == "a.webm" else 2 * 48_000 * 6
        ranges = (f"bytes=0-{cut}", f"bytes={cut + 1}-")
        halves = [served.request(f"sound/0/0/{lane}", Range=asked).body for asked in ranges]
        with av.open(io.BytesIO(b"".join(halves))) as sound:
            samples = np.concatenate([frame.to_ndarray()[0] for frame in sound.decode(audio=0)])
        loud = np.flatnonzero(samples > samples.max() / 2)
        assert loud[[0, -1]] / 48_000 == pytest.approx([start, start + 1], abs=0.02)


def test_the_recording_on_screen_is_done_next_and_saving_does_not_wait(serve, talks, monkeypatch):
    order, go, read = [], Event(), engine.Engine.read

    def held(self, recording):
        order.append(Path(recording.name).stem)
        go.wait(60)
        return read(self, recording)

    monkeypatch.setattr(engine.Engine, "read", held)
    served = serve("in", ready=False)
    wait(lambda: order)
    assert served.put(ACCEPTED).status == 200
    served.request("changes/0/2")
    go.set()
    wait(lambda: len(order) == 3)
    assert order == ["a", "c", "b"]


def test_the_analysts_files_are_started_from_and_never_touched(serve, talks, command, toy_model):
    save_wav(Path("in/d.wav"), scene(4))
    Path("in/a.TextGrid").write_text(TEXTGRID.format("Ann", "laugh"))
    Path("in/b.TextGrid").write_text(TEXTGRID.format("words", "hello"))
    Path("in/d.csv").write_text("start,end,label,note\n0.5,1,laugh,mine\n")
    command("detect", "in/c.wav", "--model", toy_model, "-o", "in/c.eaf")
    before = {path: path.read_bytes() for path in Path("in").iterdir()}
    served = serve("in")
    assert [laughs(take) for take in served.takes()] == [[[3, 3.5]], [], [], [[0.5, 1]]]
    assert served.takes()[0]["note"] == "a.TextGrid: took as laughter 'laugh' (1)"
    served.put(ACCEPTED)
    assert served.stop() == 0
    assert all(path.read_bytes() == content for path, content in before.items())
    found = [([s.interval for s in r.labels], r.unscored) for r in read_folder("in")]
    assert found == [([(1, 2)], [(0, 1)]), ([], [(0, 4)]), ([], [(0, 4)]), ([(0.5, 1)], [])]
    names = ["a.reviewed.csv", "b.reviewed.csv", "c.reviewed.csv", "d.csv"]
    assert [path.name for path in label_files(Path("in"))] == names
    # A file that only says "not reviewed" gives way to labels that came after it.
    Path("in/b.TextGrid").write_text(TEXTGRID.format("Ben", "laugh"))
    served = serve("in")
    served.put(ACCEPTED, served.takes()[0]["saved"]["version"])
    assert laughs(served.takes()[1]) == [[3, 3.5]] and served.stop() == 0
    assert [s.interval for s in read_folder("in")[1].labels] == [(3, 3.5)]


def test_tiers_that_are_still_empty_do_not_say_that_nobody_laughs(serve, talks):
    Path("in/b.TextGrid").write_text(TEXTGRID.format("words", ""))
    Path("in/c.csv").write_text("start,end,label\n")
    (served := serve("in")).put(ACCEPTED)
    served.stop()
    assert [r.unscored for r in read_folder("in")[1:]] == [[(0, 4)], []]


def test_checking_only_the_end_of_a_recording_is_a_decision(serve, talks):
    Path("in/b.reviewed.csv").write_text("start,end,label\n0.000,2.500,unsure\n")
    (served := serve("in")).put(ACCEPTED)
    assert served.stop() == 0 and rows("in/b.reviewed.csv") == [(0, 2.5)]


@pytest.mark.parametrize("text", ["start,end,label,note\n1,2,laughter,mine\n", "", "é"])
def test_a_file_of_theirs_with_our_name_is_left_alone(serve, talks, text, capsys):
    Path("in/a.reviewed.csv").write_bytes(text.encode("latin-1"))
    Path("in/b.wav").write_text("no sound")
    served = serve("in")
    assert served.put(ACCEPTED).status == 400
    assert served.put(ACCEPTED, take="2/0").status == 200
    assert served.stop() == 1
    assert Path("in/a.reviewed.csv").read_bytes() == text.encode("latin-1")
    said = capsys.readouterr().err
    assert "a.reviewed.csv: is not as review wrote it" in said and "b.wav: not audio" in said


def test_labels_from_a_folder_or_a_table_until_there_are_decisions(serve, talks, command):
    Path("old").mkdir()
    Path("old/b.txt").write_text("3\t3.5\tlachen\n")
    Path("old/c.reviewed.csv").write_text("start;end;label\n1;2,5;Rejected\n")
    Path("all.csv").write_text("file,start,end\nb.wav,0.1,0.2\na.wav,2.5,3\n")
    assert [laughs(t) for t in serve("in", "--labels", "all.csv").takes()[:2]] == [
        [[2.5, 3]],
        [[0.1, 0.2]],
    ]
    served = serve("in", "--labels", "old", "--laugh", "lachen")
    served.put(ACCEPTED)
    served.stop()
    assert rows("in/b.reviewed.csv") == [(0, 3), (3, 3.5), (3.5, 4)]
    assert Path("in/c.reviewed.csv").read_text() == "start,end,label\n1.000,2.500,rejected\n"
    assert laughs(serve("in", "--labels", "all.csv").takes()[0]) == [[1, 2]]
    assert "--laugh NAME" in command("review", "in/b.wav", "--labels", "old").err
    assert "c.wav; a recording's path" in command("review", talks[2], "--labels", "all.csv").err
    Path("all.csv").write_text("file,start,end\nz.wav,0.1,0.2\n")
    assert "labels none of these" in command("review", "in", "--labels", "all.csv").err


def test_one_recordings_labels_can_be_given_for_a_folder(serve, talks):
    Path("b.txt").write_text("3\t3.5\tlaugh\n")
    assert [laughs(t) for t in serve("in", "--labels", "b.txt").takes()] == [[], [[3, 3.5]], []]


def test_a_models_output_is_proposed_and_not_accepted(serve, talks):
    Path("found.csv").write_text("start,end,label,score\n3,3.5,laughter,0.7\n0.1,0.4,laughter,\n")
    (take,) = serve("in/a.wav", "--labels", "found.csv").takes()
    assert (take["candidates"], laughs(take)) == ([[3, 3.5, 0.7, 0]], [[0.1, 0.4]])


def test_a_recording_that_a_table_leaves_out_starts_from_its_own_labels(serve, talks):
    Path("some.csv").write_text("file,start,end\nb.wav,1,2\n")
    Path("in/a.csv").write_text("start,end\n3,3.5\n")
    first, second, _ = serve("in", "--labels", "some.csv").takes()
    assert (laughs(first), laughs(second)) == ([[3, 3.5]], [[1, 2]])


def test_our_tier_in_their_file_is_not_taken_for_their_work(serve, talks, command, toy_model):
    (own := Path("in/a.TextGrid")).write_text(TEXTGRID.format("Ann", "laugh"))
    assert not command("detect", talks[0], "--model", toy_model, "-o", own, "--overwrite").status
    assert own.read_text().count("IntervalTier") == 2
    assert laughs(serve("in").takes()[0]) == [[3, 3.5]]


def test_a_video_and_its_wav_are_one_recording_unless_their_lengths_differ(serve, talks):
    for name, seconds in [("a.mp4", 4), ("b.mp4", 2)]:
        save_video(Path("in", name), scene(seconds, rate=48_000), "mpeg4", "aac")
    assert [(take["name"], take["file"], take["video"]) for take in serve("in").takes()] == [
        ("a.wav", "a.reviewed.csv", True),
        ("b.mp4", "b.mp4.reviewed.csv", True),
        ("b.wav", "b.wav.reviewed.csv", False),
        ("c.wav", "c.reviewed.csv", False),
    ]


def test_saved_channels_stay_apart(serve):
    save_wav(Path("a.wav"), np.stack([scene(4), scene(4, [(1, 2)], seed=1)]))
    assert serve("a.wav", "--channels", "each").put([[1, 2, "laughter", 1]]).status == 200
    (take,) = serve("a.wav").takes()
    assert (take["lanes"], take["saved"]["rows"]) == (2, [[1, 2, "laughter", 1]])


@pytest.mark.parametrize(("name", "codec"), [("a.mts", "libx264"), ("a.avi", "mpeg4")])
def test_a_converted_piece_shows_its_moment_far_from_a_key_frame(tmp_path, name, codec):
    save_video(tmp_path / name, scene(18, rate=48_000), codec, "mp2")
    for number in (0, 1, 3):
        with av.open(io.BytesIO(video_piece(Media(tmp_path / name), number))) as piece:
            frames = [frame for frame in piece.decode(video=0) if 0.4 < frame.time % 1 < 0.6]
        seconds = {(int(f.time), round(f.to_ndarray(format="rgb24").mean() / 10)) for f in frames}
        assert seconds == {(n, 4 * number + n) for n in range(4)}


@pytest.mark.parametrize(
    ("degrees", "shape", "corner"),
    [(0, (48, 64), 0), (90, (64, 48), 2), (180, (48, 64), 3), (-90, (64, 48), 1)],
)
def test_a_converted_piece_is_turned_as_the_video_says(tmp_path, degrees, shape, corner):
    image = np.zeros((48, 64, 3), "u1")
    image[:24, :32] = 255  # top left; the corners count from there in reading order
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        picture = container.add_stream("mpeg4", 25, width=64, height=48)
        picture.set_display_rotation(degrees)  # anticlockwise
        sound = container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 320), "i2"), layout="mono")
        silence.sample_rate = 8000
        container.mux(picture.encode(av.VideoFrame.from_ndarray(image)) + picture.encode(None))
        container.mux(sound.encode(silence))
    with av.open(io.BytesIO(video_piece(Media(tmp_path / "a.mov"), 0))) as piece:
        shown = next(piece.decode(video=0)).to_ndarray(format="gray")
    assert (shown.shape, shown[[4, 4, -4, -4], [4, -4, 4, -4]].argmax()) == (shape, corner)
