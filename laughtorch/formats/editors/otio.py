"""Shots end to end as an OpenTimelineIO timeline, from which every format is written."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from laughtorch.editing import Markers
from laughtorch.formats.editors import FIRST_HOUR, one_line
from laughtorch.formats.editors.frames import FrameGrid, Montage

RESOLVE = "Resolve_OTIO"  # the metadata in which Resolve keeps links and channels
TYPES = {1: "Mono", 2: "Stereo", 6: "5.1"}


class Lane(NamedTuple):
    """What the clips of one track share. The picture's has no channels, and so sorts first."""

    file: int = 0  # among those that play together
    track: int = 0
    channels: int = 0
    channel: int = 0


def otio_text(montage: Montage) -> str:
    return otio.adapters.write_to_string(timeline_of(montage), "otio_json")


def timeline_of(montage: Montage, rate: float | None = None, split: bool = False) -> Any:
    """Make a track for the picture and one for each audio track, or if `split` for each channel.

    A shot's first clip has its markers. Its times are whole frames of its file, which are said to
    have this `rate` if one is given.
    """
    timebase = montage.grid.timebase
    start = RationalTime(timebase.frame(FIRST_HOUR), rate or float(timebase.rate))
    timeline = otio.schema.Timeline(montage.title, global_start_time=start)
    lanes: dict[Lane, list[tuple[RationalTime, Any]]] = {}  # each clip, with where it begins
    elapsed = RationalTime(0, start.rate)
    for number, (shot, files) in enumerate(montage.shots, 1):
        wanted, marks = files[0][0].frames(shot.interval), shot.markers
        if files[1:]:  # a mix goes on after its first file
            wanted = replace(files[0][0], length=sys.maxsize).frames(shot.interval)
        for place, (grid, offset) in enumerate(files):
            own, shift = rate or float(grid.timebase.rate), round(offset * grid.timebase.rate)
            frames = range(max(wanted.start - shift, 0), min(wanted.stop - shift, grid.length))
            for lane, notes in _lanes(grid, place, split) if frames else ():
                used = time_range(grid.first + frames.start, len(frames), own)
                linked = {RESOLVE: {"Link Group ID": number, **notes}}
                media = otio.schema.ExternalReference(
                    grid.address, time_range(grid.first, grid.length, own)
                )
                media.name = grid.name
                clip = otio.schema.Clip(one_line(shot.name), media, used, linked)
                moved = [((a - offset, b - offset), note) for (a, b), note in marks]
                clip.markers.extend(markers_of(grid, moved, frames, own))
                late, marks = RationalTime(frames.start + shift - wanted.start, own), ()
                lanes.setdefault(lane, []).append((elapsed + late, clip))
        elapsed += RationalTime(len(wanted), own)
    for number, (lane, clips) in enumerate(
        sorted(lanes.items()), 1 - bool(montage.grid.media.picture)
    ):
        kind = "Audio" if lane.channels else "Video"
        stated = {"Audio Type": TYPES[lane.channels]} if lane.channels in TYPES else {}
        track = otio.schema.Track(f"{kind} {number or 1}", kind=kind, metadata={RESOLVE: stated})
        end = RationalTime(0, start.rate)
        for at, clip in clips:
            if (at - end).to_seconds() > 1e-6:
                track.append(otio.schema.Gap(duration=at - end))
            track.append(clip)
            end = at + clip.duration()
        timeline.tracks.append(track)
    return timeline


def _lanes(grid: FrameGrid, place: int, split: bool) -> Iterator[tuple[Lane, dict[str, Any]]]:
    """Yield each lane that the file of `grid` plays on, with what Resolve notes of its clip."""
    if grid.media.picture:
        yield Lane(), {}
    for index, count in enumerate(grid.tracks):
        channels = [{"Source Channel ID": n, "Source Track ID": index} for n in range(count)]
        for n in range(count if split else 1):
            yield Lane(place, index, count, n), {"Channels": channels[n : n + 1 if split else None]}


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
