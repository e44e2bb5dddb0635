"""Final Cut Pro 7 XML, which Premiere imports.

OpenTimelineIO's adapter lays out the cuts. It states no picture size, channels or links, so they
are added here, as Premiere's own exports have them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from opentimelineio.adapters import write_to_string

from laughtorch.editing import Markers, Shot
from laughtorch.formats.editors.frames import FrameGrid
from laughtorch.formats.editors.otio import markers_of, timeline_of
from laughtorch.io.video.picture import upright_size
from laughtorch.io.video.timecode import Timebase

ANY_RATE = 30.0  # the adapter fails at rates such as 15 and 120, so the true one is put in after
# As in Premiere's own files, an element's settings come first, and then these in this order.
CONTENTS = ("start", "end", "in", "out", "media", "track", "file", "sourcetrack", "link", "marker")


def xml_text(grid: FrameGrid, shots: Sequence[Shot], title: str, marks: Markers = ()) -> str:
    """Write a sequence of `shots`. It has `marks` of its own too, in the recording's times."""
    # This format counts from a file's first frame, and has a track for each channel.
    counted = replace(grid, first=0, tracks=(1,) * sum(grid.tracks))
    timeline = timeline_of(counted, shots, title, ANY_RATE)
    timeline.tracks.markers.extend(markers_of(counted, marks, range(grid.length), ANY_RATE))
    (sequence,) = ElementTree.fromstring(write_to_string(timeline, "fcp_xml")).iter("sequence")
    _describe(sequence, grid)
    _assign_channels(sequence, grid)
    _link(sequence, grid)
    root = Element("xmeml", version="4")
    root.append(sequence)
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{body}\n'


def _describe(sequence: Element, grid: FrameGrid) -> None:
    """Give the sequence and its one file their picture, sound and timecode."""
    timebase, own = grid.timebase, grid.media.picture
    width, height, pixel = upright_size(grid.media.source, own) if own else (1920, 1080, 1)
    picture = {"rate": _rate(timebase), "width": width, "height": height}
    square = picture | {"width": 2 * round(width * pixel / 2), "pixelaspectratio": "square"}
    sound = {
        "samplecharacteristics": {"depth": 16, "samplerate": grid.media.header().tracks[0].rate}
    }
    mix = {"samplecharacteristics": {"depth": 16, "samplerate": 48_000}}
    _put(sequence, {"rate": _rate(timebase), "timecode": _timecode(timebase, 0)})
    for video, audio in sequence.findall("media"):
        _put(video, {"format": {"samplecharacteristics": square}})
        _put(audio, {"numOutputChannels": 2, "format": mix})
    media = {
        "video": [{"samplecharacteristics": picture}] if grid.media.picture else [],
        "audio": [sound | {"channelcount": count} for count in grid.tracks],
    }
    for file in sequence.findall(".//file[pathurl]"):  # the others refer to this one
        address = grid.path.as_uri().replace("file:///", "file://localhost/", 1)
        timing = {"rate": _rate(timebase), "timecode": _timecode(timebase, grid.first)}
        _put(file, {"pathurl": address, **timing, "media": media})


def _assign_channels(sequence: Element, grid: FrameGrid) -> None:
    """Say which channel each audio track plays, and which two Premiere is to show as stereo."""
    sequence.set("explodedTracks", "true")
    sides = [(n, 2) if count == 2 else (0, 1) for count in grid.tracks for n in range(count)]
    tracks = zip(sequence.findall("media/audio/track"), sides, strict=True)
    for channel, (track, (side, count)) in enumerate(tracks, 1):
        track.set("currentExplodedTrackIndex", str(side))
        track.set("totalExplodedTrackCount", str(count))
        track.set("premiereTrackType", "Stereo")  # Premiere's standard track, which takes mono too
        if count == 2:
            _put(track, {"outputchannelindex": side + 1})
        for clip in track.findall("clipitem"):
            clip.set("premiereChannelType", "stereo" if count == 2 else "mono")
            _put(clip, {"sourcetrack": {"mediatype": "audio", "trackindex": channel}})


def _link(sequence: Element, grid: FrameGrid) -> None:
    """Make each shot's clips move together, and let them be trimmed out to the whole file."""
    tracks = [
        (kind, number, track.findall("clipitem"))
        for kind in ("video", "audio")
        for number, track in enumerate(sequence.findall(f"media/{kind}/track"), 1)
    ]
    for index, shot in enumerate(zip(*(clips for *_, clips in tracks), strict=True), 1):
        links = [
            {"linkclipref": clip.get("id"), "mediatype": kind, "trackindex": n, "clipindex": index}
            | ({"groupindex": 1} if kind == "audio" else {})
            for clip, (kind, n, _) in zip(shot, tracks, strict=True)
        ]
        for clip in shot:
            whole = {"duration": grid.length, "rate": _rate(grid.timebase)}
            _put(clip, {"masterclipid": "masterclip-1", "enabled": "TRUE", **whole, "link": links})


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
