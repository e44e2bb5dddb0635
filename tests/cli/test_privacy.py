"""What is made for sharing holds none of the source's private tags. The bytes are searched."""

import io
from fractions import Fraction
from pathlib import Path

import av
import pytest
from PIL import Image

from tests.io.films import clicks, film, steady

PRIVATE = {
    "location": "+12.3456+065.4321/",
    "com.apple.quicktime.location.ISO6709": "+12.3456+065.4321/",
    "comment": "secret note",
}


def tagged(name):
    """Three seconds with a title and the private tags, on the file and on each of its streams."""
    film("plain.mkv", steady(3), clicks([1.5], 3), sound="libopus" if ".opus" in name else "aac")
    options = {"movflags": "use_metadata_tags"} if ".mov" in name else {}
    with av.open("plain.mkv") as old, av.open(name, "w", options=options) as new:
        wanted = old.streams.audio if ".opus" in name else list(old.streams)
        copies = {stream.index: new.add_stream_from_template(stream) for stream in wanted}
        for holder in (new, *copies.values()):
            holder.metadata.update(PRIVATE, title="Our holiday")
        for packet in (packet for packet in old.demux(*wanted) if packet.size):
            packet.stream = copies[packet.stream_index]
            new.mux(packet)
    Path("one.csv").write_text("start,end,label\n1,2,laughter\n")
    assert b"secret note" in Path(name).read_bytes()


@pytest.mark.parametrize("source", ["a.mp4", "a.mov", "a.mkv", "a.opus"])
@pytest.mark.parametrize(
    "line",
    [
        "highlights -o r.mp4",
        "highlights -o r.mkv",
        "highlights -o r.mp3",
        "highlights -o clips/",
        "cut -o clips/",
        "cut --mute -o m.mkv",
        "cut --remove -o m.mp4",
        "cut --duck 6 -o m.flac",
    ],
)
def test_no_output_says_where_it_was_filmed(command, source, line):
    tagged(source)
    ran = command(*line.split(), source, "--labels", "one.csv")
    assert ran.status == 0, ran.err
    (output,) = ran.out.split()
    content = Path(output).read_bytes()
    assert not [word for word in (b"12.3456", b"loci", b"secret") if word in content]
    assert (b"Our holiday" in content) == ("--" in line)  # only an edit keeps the title


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize("name", ["b.mkv", "b.mp4", "b.mp3", "b.m4a", "b.flac"])
def test_nor_does_a_cover_a_chapter_or_an_attachment(command, kind, name):
    exif, picture = Image.Exif(), io.BytesIO()
    exif[0x010E] = "secret place"
    Image.new("RGB", (16, 16), "red").save(picture, kind, exif=exif)

    def attach(container, _):
        container.add_attachment(f"cover.{kind}", f"image/{kind}", picture.getvalue())
        container.add_attachment("walk.gpx", "application/xml", b"secret track")
        container.add_attachment("a.ttf", "font/ttf", b"letters").metadata["comment"] = "secret"
        chapter = {"id": 1, "start": 0, "end": 3, "time_base": Fraction(1)}
        container.set_chapters([chapter | {"metadata": {"title": "One", "location": "secret"}}])

    assert (
        film("a.mkv", steady(3), clicks([1], 3), prepare=attach).read_bytes().count(b"secret") == 4
    )
    Path("one.csv").write_text("start,end,label\n1,2,laughter\n")
    ran = command("cut", "a.mkv", "--mute", "--labels", "one.csv", "-o", name)
    assert ran.status == 0 and b"secret" not in Path(name).read_bytes()
    assert (b"letters" in Path(name).read_bytes()) == (name == "b.mkv")
    with av.open(name) as edited:
        cover = next(edited.decode(edited.streams.video[-1])).to_ndarray(format="rgb24")
    assert cover.shape == (16, 16, 3) and cover[8, 8, 0] > 240
