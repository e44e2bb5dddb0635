"""Final Cut Pro 7 XML, which Premiere imports.

OpenTimelineIO's adapter lays out the cuts. It states no picture size, channels or links, so they
are added here, as Premiere's own exports have them.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from opentimelineio.adapters import write_to_string

from laughtorch.editing import Markers
from laughtorch.formats.editors.frames import FrameGrid, Montage
from laughtorch.formats.editors.otio import RESOLVE, markers_of, timeline_of
from laughtorch.io.video.picture import upright_size
from laughtorch.io.video.timecode import Timebase

ANY_RATE = 30.0  # the adapter fails at rates such as 15 and 120, so the true one is put in after
# As in Premiere's own files, an element's settings come first, and then these in this order.
CONTENTS = ("start", "end", "in", "out", "media", "track", "file", "sourcetrack", "link", "marker")


def xml_text(montage: Montage, marks: Markers = ()) -> str:
    """Write a sequence. It has `marks` of its own too, in its first recording's times."""
    # This format counts from a file's first frame, at the sequence's rate.
    timebase = montage.grid.timebase
    shots = [(s, [(g.counted_as(timebase), at) for g, at in files]) for s, files in montage.shots]
    timeline = timeline_of(montage._replace(shots=shots), ANY_RATE, split=True)
    whole = montage.grid.counted_as(timebase)
    timeline.tracks.markers.extend(markers_of(whole, marks, range(whole.length), ANY_RATE))
    (sequence,) = ElementTree.fromstring(write_to_string(timeline, "fcp_xml")).iter("sequence")
    _describe_sequence(sequence, montage.grid)
    grids = {grid.address: grid for _, files in montage.shots for grid, _ in files}
    tracks = [
        (kind, number, element)
        for kind in ("video", "audio")
        for number, element in enumerate(sequence.findall(f"media/{kind}/track"), 1)
    ]
    linked: dict[int, list[tuple[Element, dict[str, Any]]]] = {}  # by shot
    for (kind, number, element), track in zip(tracks, timeline.tracks, strict=True):
        pairs = zip(element.findall("clipitem"), track.find_clips(), strict=True)
        for index, (item, clip) in enumerate(pairs, 1):
            address, notes = clip.media_reference.target_url, clip.metadata[RESOLVE]
            _describe_clip(item, grids[address], list(grids).index(address) + 1, timebase)
            link = {"linkclipref": item.get("id"), "mediatype": kind, "trackindex": number}
            link |= {"clipindex": index} | ({"groupindex": 1} if kind == "audio" else {})
            linked.setdefault(notes["Link Group ID"], []).append((item, link))
            for channel in notes.get("Channels", ()):
                _assign_channel(element, item, grids[address], channel)
    for together in linked.values():  # so that a shot's clips move as one
        for item, _ in together:
            _put(item, {"link": [link for _, link in together]})
    root = Element("xmeml", version="4")
    root.append(sequence)
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{body}\n'


def _describe_sequence(sequence: Element, grid: FrameGrid) -> None:
    """Give the sequence the picture of `grid`, with square pixels, and stereo sound."""
    timebase, (picture, pixel) = grid.timebase, _picture(grid)
    square = picture | {
        "width": 2 * round(picture["width"] * pixel / 2),
        "pixelaspectratio": "square",
    }
    mix = {"samplecharacteristics": {"depth": 16, "samplerate": 48_000}}
    sequence.set("explodedTracks", "true")
    _put(sequence, {"rate": _rate(timebase), "timecode": _timecode(timebase, 0)})
    for video, audio in sequence.findall("media"):
        _put(video, {"format": {"samplecharacteristics": square}})
        _put(audio, {"numOutputChannels": 2, "format": mix})


def _describe_clip(clip: Element, grid: FrameGrid, number: int, timebase: Timebase) -> None:
    """Let `clip` be trimmed out to all of file `number`, and state that file's streams."""
    whole = {"duration": grid.counted_as(timebase).length, "rate": _rate(timebase)}
    _put(clip, {"masterclipid": f"masterclip-{number}", "enabled": "TRUE", **whole})
    for file in clip.findall("file[pathurl]"):  # later clips refer to this one
        sound = {
            "samplecharacteristics": {"depth": 16, "samplerate": grid.media.header().tracks[0].rate}
        }
        media = {
            "video": [{"samplecharacteristics": _picture(grid)[0]}] if grid.media.picture else [],
            "audio": [sound | {"channelcount": count} for count in grid.tracks],
        }
        address = grid.path.as_uri().replace("file:///", "file://localhost/", 1)
        timing = {"rate": _rate(grid.timebase), "timecode": _timecode(grid.timebase, grid.first)}
        _put(file, {"duration": grid.length, "pathurl": address, **timing, "media": media})


def _assign_channel(track: Element, clip: Element, grid: FrameGrid, channel: Any) -> None:
    """Say which `channel` an audio clip plays, and which two Premiere is to show as stereo."""
    index, side = channel["Source Track ID"], channel["Source Channel ID"]
    stereo, number = grid.tracks[index] == 2, sum(grid.tracks[:index]) + side + 1
    track.set("currentExplodedTrackIndex", str(side * stereo))
    track.set("totalExplodedTrackCount", str(1 + stereo))
    track.set("premiereTrackType", "Stereo")  # Premiere's standard track, which takes mono too
    _put(track, {"outputchannelindex": [side + 1] * stereo})
    clip.set("premiereChannelType", "stereo" if stereo else "mono")
    _put(clip, {"sourcetrack": {"mediatype": "audio", "trackindex": number}})


def _picture(grid: FrameGrid) -> tuple[dict[str, Any], Fraction | int]:
    """Return the rate and upright size of a picture, and the shape of its pixels."""
    own = grid.media.picture
    width, height, pixel = upright_size(grid.media.source, own) if own else (1920, 1080, 1)
    return {"rate": _rate(grid.timebase), "width": width, "height": height}, pixel


def _rate(timebase: Timebase) -> dict[str, object]:
    ntsc = timebase.rate != timebase.nominal
    return {"timebase": timebase.nominal, "ntsc": str(ntsc).upper()}


def _timecode(timebase: Timebase, frame: int) -> dict[str, object]:
    stated = {"string": timebase.timecode(frame), "frame": frame}
    return {"rate": _rate(timebase), **stated, "displayformat": "DF" if timebase.drop else "NDF"}


def _put(parent: Element, children: Mapping[str, Any]) -> None:
    """Give `parent` these `children` in place of any with their tags. A list repeats its tag."""
    parent[:] = [child for child in parent if child.tag not in children]
    for tag, values in children.items():
        for value in values if isinstance(values, list) else [values]:
            child = SubElement(parent, tag)
            if isinstance(value, dict):
                _put(child, value)
            else:
                child.text = str(value)
    parent[:] = sorted(parent, key=lambda c: CONTENTS.index(c.tag) if c.tag in CONTENTS else -1)
