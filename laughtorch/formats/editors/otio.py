"""Shots end to end as an OpenTimelineIO timeline, from which every format is written."""

from collections.abc import Sequence
from typing import Any

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from laughtorch.editing import Markers, Shot
from laughtorch.formats.editors import FIRST_HOUR, NOT_TEXT, one_line
from laughtorch.formats.editors.frames import FrameGrid

RESOLVE = "Resolve_OTIO"  # the metadata in which Resolve keeps links and channels


def otio_text(grid: FrameGrid, shots: Sequence[Shot], title: str) -> str:
    timeline = timeline_of(grid, shots, title, float(grid.timebase.rate))
    return otio.adapters.write_to_string(timeline, "otio_json")


def timeline_of(grid: FrameGrid, shots: Sequence[Shot], title: str, rate: float) -> Any:
    """Make a track for the picture and one for each audio track. The first has the markers.

    Its times are whole frames of `grid`, whatever `rate` they are said to have.
    """
    start = RationalTime(grid.timebase.frame(FIRST_HOUR), rate)
    timeline = otio.schema.Timeline(grid.title(title), global_start_time=start)
    # Resolve finds no media by a file:// address, so one is used only if the path is not text.
    address = str(grid.path)
    address = grid.path.as_uri() if NOT_TEXT.search(address) else address
    whole = time_range(grid.first, grid.length, rate)

    def add_track(kind: str, name: str, of_track: dict[str, Any], of_clip: dict[str, Any]) -> None:
        track = otio.schema.Track(name, kind=kind, metadata={RESOLVE: of_track})
        for number, shot in enumerate(shots, 1):
            frames = grid.frames(shot.interval)
            media = otio.schema.ExternalReference(address, whole)
            media.name = grid.name
            used = time_range(grid.first + frames.start, len(frames), rate)
            linked = {RESOLVE: {"Link Group ID": number, **of_clip}}
            clip = otio.schema.Clip(one_line(shot.name), media, used, linked)
            if len(timeline.tracks) == 0:
                clip.markers.extend(markers_of(grid, shot.markers, frames, rate))
            track.append(clip)
        timeline.tracks.append(track)

    if grid.media.picture:
        add_track(otio.schema.TrackKind.Video, "Video 1", {}, {})
    for index, count in enumerate(grid.tracks):
        kind = {1: "Mono", 2: "Stereo", 6: "5.1"}.get(count)
        channels = [{"Source Channel ID": n, "Source Track ID": index} for n in range(count)]
        stated = {"Audio Type": kind} if kind else {}
        add_track(otio.schema.TrackKind.Audio, f"Audio {index + 1}", stated, {"Channels": channels})
    return timeline


def markers_of(grid: FrameGrid, marks: Markers, within: range, rate: float) -> list[Any]:
    """Make the markers for as much of `marks` as lies `within` these frames."""
    markers = []
    for interval, note in marks:
        frames = grid.frames(interval)
        if shown := range(max(frames.start, within.start), min(frames.stop, within.stop)):
            marked = time_range(grid.first + shown.start, len(shown), rate)
            markers.append(otio.schema.Marker(one_line(note), marked, "YELLOW"))
    return markers


def time_range(start: int, length: int, rate: float) -> Any:
    return TimeRange(RationalTime(start, rate), RationalTime(length, rate))
