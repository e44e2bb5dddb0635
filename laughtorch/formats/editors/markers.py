"""The `marks` of a recording `media` that lasts `duration`, as each program imports markers."""

import math
from itertools import groupby
from pathlib import Path

from laughtorch.editing import EditList, Markers, Shot
from laughtorch.errors import InputError
from laughtorch.formats.editors import FIRST_HOUR, one_line
from laughtorch.formats.editors.edl import edl_head
from laughtorch.formats.editors.frames import grid_of, montage_of
from laughtorch.formats.tables import csv_text
from laughtorch.io.media import Media
from laughtorch.timeline import Seconds, clock


def resolve(media: Media, duration: Seconds, marks: Markers) -> str:
    """Write a marker EDL of `marks`, in order of start, for a timeline that begins with `media`.

    Resolve places them by the timeline's timecode, so the clip's own plays no part.
    """
    grid = grid_of(media, duration, standard=True)
    timebase, text = grid.timebase, [edl_head(grid, grid.title("laughs"))]
    origin, midnight = timebase.frame(FIRST_HOUR), timebase.frame("24:00:00:00")
    placed = ((grid.frames(interval), note) for interval, note in marks)
    # A frame can hold only one marker.
    for number, (start, group) in enumerate(groupby(placed, lambda mark: mark[0].start), 1):
        if origin + start + 1 >= midnight:
            raise InputError(
                f"{media.name}: has a marker after 23 hours, where an EDL's timecode ends"
            )
        spans, notes = zip(*group, strict=True)
        name = one_line("; ".join(dict.fromkeys(notes))).replace("|", "\N{BROKEN BAR}")
        times = f"{timebase.timecode(origin + start)} {timebase.timecode(origin + start + 1)}"
        text.append(f"{number:03}  001      V     C        {times} {times}  \n")
        text.append(f" |C:ResolveColorYellow |M:{name} |D:{max(map(len, spans))}\n\n")
    return "".join(text)


def premiere(media: Media, duration: Seconds, marks: Markers) -> str:
    """Write FCP7 XML of a sequence that holds all of `media`, with `marks` on both."""
    from laughtorch.formats.editors.fcp import xml_text

    edit = EditList(media, [Shot(0.0, math.inf, Path(media.name).name, marks)])
    return xml_text(montage_of(edit, {media: duration}, "laughs"), marks)


def reaper(media: Media, duration: Seconds, marks: Markers) -> str:
    """Write a region for each of `marks`, as Reaper's Region/Marker Manager lists them."""
    rows: list[tuple[str, ...]] = [("#", "Name", "Start", "End", "Length")]
    for number, (interval, note) in enumerate(marks, 1):
        start, end = (round(1000 * time) for time in interval)
        # With colons, since Reaper would take a bare 2.500 for measures and beats.
        times = (clock(time / 1000, 3) for time in (start, end, end - start))
        rows.append((f"R{number}", one_line(note), *times))
    return csv_text(rows)
