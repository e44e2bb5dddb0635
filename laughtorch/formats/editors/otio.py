"""Shots end to end as an OpenTimelineIO timeline, from which every format is written."""

from collections.abc import Sequence
from typing import Any

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from laughtorch.formats.editors import FIRST_HOUR, NOT_TEXT, Marks, Shot, one_line
from laughtorch.formats.editors.footage import Footage

RESOLVE = "Resolve_OTIO"  # the metadata in which Resolve keeps links and channels


def otio_text(footage: Footage, shots: Sequence[Shot], title: str) -> str:
    timeline = timeline_of(footage, shots, title, float(footage.timebase.rate))
    return otio.adapters.write_to_string(timeline, "otio_json")


def timeline_of(footage: Footage, shots: Sequence[Shot], title: str, rate: float) -> Any:
    """A track for the picture and one for each audio track. The first has the markers.

    Its times are whole frames of `footage`, whatever `rate` they are said to have.
    """
    start = RationalTime(footage.timebase.frame(FIRST_HOUR), rate)
    timeline = otio.schema.Timeline(footage.title(title), global_start_time=start)
    # Resolve finds no media by a file:// address, so one is used only if the path is not text.
    address = str(footage.path)
    address = footage.path.as_uri() if NOT_TEXT.search(address) else address
    whole = time_range(footage.first, footage.length, rate)

    def add_track(kind: str, name: str, of_track: dict[str, Any], of_clip: dict[str, Any]) -> None:
        track = otio.schema.Track(name, kind=kind, metadata={RESOLVE: of_track})
        for number, shot in enumerate(shots, 1):
            frames = footage.frames(shot.interval)
            media = otio.schema.ExternalReference(address, whole)
            media.name = footage.name
            used = time_range(footage.first + frames.start, len(frames), rate)
            linked = {RESOLVE: {"Link Group ID": number, **of_clip}}
            clip = otio.schema.Clip(one_line(shot.name), media, used, linked)
            if len(timeline.tracks) == 0:
                clip.markers.extend(markers_of(footage, shot.marks, frames, rate))
            track.append(clip)
        timeline.tracks.append(track)

    if footage.picture:
        add_track(otio.schema.TrackKind.Video, "Video 1", {}, {})
    for index, count in enumerate(footage.tracks):
        kind = {1: "Mono", 2: "Stereo", 6: "5.1"}.get(count)
        channels = [{"Source Channel ID": n, "Source Track ID": index} for n in range(count)]
        stated = {"Audio Type": kind} if kind else {}
        add_track(otio.schema.TrackKind.Audio, f"Audio {index + 1}", stated, {"Channels": channels})
    return timeline


def markers_of(footage: Footage, marks: Marks, within: range, rate: float) -> list[Any]:
    """The markers for as much of `marks` as lies `within` these frames."""
    markers = []
    for interval, note in marks:
        frames = footage.frames(interval)
        if shown := range(max(frames.start, within.start), min(frames.stop, within.stop)):
            marked = time_range(footage.first + shown.start, len(shown), rate)
            markers.append(otio.schema.Marker(one_line(note), marked, "YELLOW"))
    return markers


def time_range(start: int, length: int, rate: float) -> Any:
    return TimeRange(RationalTime(start, rate), RationalTime(length, rate))
