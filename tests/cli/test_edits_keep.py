"""An edit keeps what the recording had, or says what it leaves out. No sound is lost."""

import json
import os
import struct
from fractions import Fraction
from pathlib import Path
from threading import Thread

import av
import numpy as np
import pytest

from laughtorch.io.media import Media
from laughtorch.review.media import video_piece
from tests.io.films import film, heard, packets, steady
from tests.toy import save, scene

TABLE = "start,end,label\n2,3,laughter\n"


@pytest.fixture
def run(command):
    Path("one.csv").write_text(TABLE)

    def labelled(line):
        ran = command(*line.split(), "--labels", "one.csv")
        assert ran.status == 0, ran.err
        return ran

    return labelled


def tone(seconds):
    return scene(seconds, [(0, seconds)], rate=48_000)


def add_tone(container, codec):
    stream = container.add_stream(codec, 48_000, layout="mono")
    frame = av.AudioFrame.from_ndarray(tone(4)[None], "flt", "mono")
    frame.sample_rate, frame.pts = 48_000, 0
    return stream.encode(frame) + stream.encode(None)


def patch(name, change):
    content = bytearray(Path(name).read_bytes())
    change(content)
    Path(name).write_bytes(content)


def chapters(name):
    with av.open(name) as container:
        return [(c["metadata"]["title"], c["start"] * c["time_base"]) for c in container.chapters()]


def test_a_podcast_keeps_its_chapters_and_cover(run):
    with av.open("a.mp3", "w") as podcast:
        times = [{"start": 2 * n, "end": 2 * n + 2, "time_base": Fraction(1)} for n in (0, 1)]
        podcast.set_chapters(
            [{"id": n, "metadata": {"title": "AB"[n]}, **own} for n, own in enumerate(times)]
        )
        cover = podcast.add_stream("png", 1, width=8, height=8, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        sound, image = add_tone(podcast, "libmp3lame"), av.VideoFrame(8, 8, "rgb24")
        podcast.mux(cover.encode(image) + cover.encode(None) + sound)
    run("cut a.mp3 --duck 12 -o b.mp3")
    assert chapters("b.mp3") == chapters("a.mp3") == [("A", 0), ("B", 2)]
    with av.open("a.mp3") as old, av.open("b.mp3") as new:
        assert bytes(next(new.demux(video=0))) == bytes(next(old.demux(video=0)))
    for name in ("b.m4a", "b.flac"):
        run(f"cut a.mp3 --mute -o {name}")
        with av.open(name) as new:
            assert next(new.decode(video=0)).width == 8
    assert chapters("b.m4a") == chapters("a.mp3")
    left_out = run("cut a.mp3 --duck 12 -o b.wav").err
    assert "its chapters will be left out" in left_out and "its cover will be left" in left_out


def test_a_broadcast_wave_keeps_its_start_while_that_is_true(run):
    with av.open("a.wav", "w", options={"write_bext": "1"}) as take:
        take.metadata["time_reference"] = "1728000000"
        take.mux(add_tone(take, "pcm_s24le"))
    for mode, start in [("--duck=12", "1728000000"), ("--remove", None)]:
        run(f"cut a.wav {mode} -o b.wav --overwrite")
        with av.open("b.wav") as edited:
            assert edited.metadata.get("time_reference") == start


def test_a_projection_is_copied_or_said_to_be_lost(run):
    def box(kind, content):
        return struct.pack(">I", 8 + len(content)) + kind + content

    def make_spherical(content):
        projection = box(b"proj", box(b"prhd", bytes(16)) + box(b"equi", bytes(20)))
        added, at = box(b"sv3d", box(b"svhd", bytes(5)) + projection), content.rfind(b"moov")
        for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
            at = content.find(kind, at)
            size = int.from_bytes(content[at - 4 : at])
            content[at - 4 : at] = (size + len(added)).to_bytes(4)
        content[at - 4 + size : at - 4 + size] = added

    patch(film("a.mp4", steady(4), tone(4)), make_spherical)
    assert "left out" not in run("cut a.mp4 --mute -o b.mp4").err
    assert b"equi" in Path("b.mp4").read_bytes()
    for line in (
        "cut a.mp4 --remove -o c.mp4",
        "cut a.mp4 --mute -o c.mov",
        "highlights a.mp4 -o d.mp4",
    ):
        assert "360° projection will be left out" in run(line).err


@pytest.mark.parametrize("line", ["cut a.mov --mute -o b.mov", "highlights a.mov -o b.mp4"])
def test_a_track_that_cannot_be_decoded_is_said_to_be_lost(run, line):
    def rename_codec(content):
        content[content.rfind(b"sowt") : content.rfind(b"sowt") + 4] = b"apac"

    patch(film("a.mov", steady(4), tone(4), tone(4), sound="pcm_s16le"), rename_codec)
    assert "1 audio track will be left out" in run(line).err


@pytest.mark.parametrize(
    ("rate", "stated", "first", "shown"),
    [
        (24, "10:00:00:00", 24 * 36_000, "10:00:02:00"),
        (30, "10:00:00;00", 30 * 36_000 - 2 * 540, "10:00:02;00"),  # 540 minutes drop two labels
    ],
)
def test_a_drop_frame_flag_at_a_whole_rate_keeps_the_start(run, rate, stated, first, shown):
    pytest.importorskip("opentimelineio")

    def stamp(container, picture):
        picture.metadata["timecode"] = stated

    def flag(content):
        content[content.rfind(b"tmcd") + 19] |= 1

    patch(film("a.mov", steady(4, rate), tone(4), rate=Fraction(rate), prepare=stamp), flag)
    for name in ("t.edl", "t.otio"):
        run(f"highlights a.mov --before 0 -o {name}")
    edl = Path("t.edl").read_text()
    assert f" {shown} " in edl and "FROM CLIP NAME:  a.mov" in edl and "FROM CLIP:" not in edl
    clip = json.loads(Path("t.otio").read_text())["tracks"]["children"][0]["children"][0]
    start = clip["source_range"]["start_time"]
    assert (start["value"], start["rate"]) == (first + 2 * rate, rate)


# Reference white is at 75% of HLG's range and at 58% of PQ's (ITU-R BT.2408).
@pytest.mark.parametrize(("transfer", "white"), [(18, 0.75), (16, 0.58)])
def test_a_preview_of_hdr_is_sdr(tmp_path, transfer, white):
    def image(number):
        planes = np.full((48, 64), 512, "u2")
        planes[:32, :32], planes[:32, 32:] = 64, 64 + round(876 * white)
        return av.VideoFrame.from_ndarray(planes, "yuv420p10le")

    def tag(container, picture):
        codec = picture.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = transfer, 9, 9

    def tagged(number):
        frame = image(number)
        frame.color_trc, frame.color_primaries, frame.colorspace = transfer, 9, 9
        return frame

    path = film(tmp_path / "a.mov", steady(1), tone(1), codec="libx265", image=tagged, prepare=tag)
    (tmp_path / "b.webm").write_bytes(video_piece(Media(path), 0))
    with av.open(tmp_path / "b.webm") as preview:
        frame = next(preview.decode(video=0))
    black, bright = frame.to_ndarray(format="rgb24")[16, [8, 56]].mean(axis=1) / 255
    assert frame.color_trc not in (16, 18) and black < 0.03 and 0.72 < bright < 0.92


def test_lossless_sound_can_be_sought_and_a_reel_of_it_is_not_silent(run):
    film("a.mkv", steady(25), tone(25), sound="flac", options={"g": "25"})
    run("cut a.mkv --mute -o b.mkv")
    assert np.diff([time for time, _ in packets("b.mkv", "audio")]).max() < 0.1
    film("c.mkv", steady(25), tone(25), sound="pcm_s16le", options={"g": "25"})
    assert len(packets("c.mkv", "audio")) < 4  # so that a seek lands in the middle of one
    Path("one.csv").write_text("start,end,label\n14,15,laughter\n")
    for name in ("b", "c"):
        run(f"highlights {name}.mkv --before 0 -o {name}.mp4")
        assert heard(f"{name}.mp4")[1][4800:48_000].std() == pytest.approx(0.3 / 2**0.5, rel=0.05)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_labels_from_a_pipe_are_read_once_and_a_device_is_refused(command):
    save(Path("a.wav"), scene(4, [(0, 4)]))
    os.mkfifo("pipe")
    Thread(target=Path("pipe").write_text, args=[TABLE], daemon=True).start()
    ran = command("cut", "a.wav", "--mute", "--labels", "pipe", "-o", "b.wav")
    assert ran.err.startswith("laughtorch: pipe: took as laughter 'laughter' (1)")
    assert not heard("b.wav")[1][32_000:48_000].any()
    os.mkfifo("pipe.srt")
    for words in (["--labels", "/dev/zero"], ["--transcript", "pipe.srt"]):
        ran = command("highlights", "a.wav", *words)
        assert ran.status == 1 and f"{words[1]}: is a pipe or a device" in ran.err


@pytest.mark.parametrize("name", ["b.wav", "b.mp4"])
def test_removing_everything_writes_nothing(command, name):
    film("a.mp4", steady(2), tone(2))
    Path("all.csv").write_text("start,end,label\n0,2.1,laughter\n")
    ran = command("cut", "a.mp4", "--remove", "--labels", "all.csv", "-o", name)
    assert ran.status == 1 and "nothing would be left" in ran.err and not Path(name).exists()
