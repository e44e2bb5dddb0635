"""Shots end to end as an OpenTimelineIO timeline, from which the XML is written too."""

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
    timebase, lanes = montage.grid.timebase, dict[Lane, list[tuple[RationalTime, Any]]]()
    start = RationalTime(timebase.frame(FIRST_HOUR), rate or float(timebase.rate))
    timeline = otio.schema.Timeline(montage.title, global_start_time=start)
    elapsed = zero = RationalTime(0, start.rate)
    for number, (shot, files) in enumerate(montage.shots, 1):
        # A mix goes on after its first file has ended.
        lead = replace(files[0][0], length=sys.maxsize) if files[1:] else files[0][0]
        wanted, marks = lead.frames(shot.interval), shot.markers
        own = rate or float(lead.timebase.rate)
        pieces = [
            (place, grid, lead.frames(stretch), offset)
            for place, (grid, placement) in enumerate(files)
            for stretch, offset in placement.stretches(*shot.interval)
        ]
        for place, grid, part, offset in pieces:
            shift = round(offset * grid.timebase.rate)
            whole = time_range(grid.first, grid.length, own)
            frames = range(max(part.start - shift, 0), min(part.stop - shift, grid.length))
            at = elapsed + RationalTime(frames.start + shift - wanted.start, own)
            for lane, notes in _lanes(grid, place, split) if frames else ():
                media = otio.schema.ExternalReference(grid.address, whole)
                media.name, linked = grid.name, {RESOLVE: {"Link Group ID": number, **notes}}
                used = time_range(grid.first + frames.start, len(frames), own)
                clip = otio.schema.Clip(one_line(shot.name), media, used, linked)
                moved, marks = [((a - offset, b - offset), note) for (a, b), note in marks], ()
                clip.markers.extend(markers_of(grid, moved, frames, own))
                lanes.setdefault(lane, []).append((at, clip))
        elapsed += RationalTime(len(wanted), own)
    for number, lane in enumerate(sorted(lanes), int(Lane() not in lanes)):
        kind, end = "Audio" if lane.channels else "Video", zero
        stated = {"Audio Type": TYPES[lane.channels]} if lane.channels in TYPES else {}
        track = otio.schema.Track(f"{kind} {number or 1}", kind=kind, metadata={RESOLVE: stated})
        for at, clip in lanes[lane]:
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
    return [
        otio.schema.Marker(note, time_range(grid.first + shown.start, len(shown), rate), "YELLOW")
        for shown, note in grid.marked(marks, within)
    ]


def time_range(start: int, length: int, rate: float) -> Any:
    return TimeRange(RationalTime(start, rate), RationalTime(length, rate))
