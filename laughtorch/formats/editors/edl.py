"""CMX 3600 edit decision lists."""

import re
from collections.abc import Sequence

from laughtorch.editing import Shot
from laughtorch.errors import InputError
from laughtorch.formats.editors import FIRST_HOUR
from laughtorch.formats.editors.frames import FrameGrid
from laughtorch.io.media import Media
from laughtorch.io.video.timecode import NTSC, SMPTE_RATES, rate_text

MOST_EVENTS = 999


def check_edl(media: Media, count: int, name: object) -> None:
    """Refuse the EDL `name` if it cannot state `count` events on `media`."""
    if (picture := media.picture) and picture.rate not in SMPTE_RATES:
        cause = f"an EDL has no timecode for {rate_text(picture.rate)} frames a second"
    elif count > MOST_EVENTS:
        cause = f"an EDL holds at most {MOST_EVENTS} events, not {count:,}"
    else:
        return
    raise InputError(f"{name}: {cause}; write .otio or .xml instead")


def edl_head(grid: FrameGrid, title: str) -> str:
    """Write the first lines. The format has no field for the rate, so the title tells the user."""
    timebase = grid.timebase
    mode = "DROP FRAME" if timebase.drop else "NON-DROP FRAME"
    return f"TITLE: {grid.title(title)}, {rate_text(timebase.rate)} fps\nFCM: {mode}\n\n"


def edl_text(grid: FrameGrid, shots: Sequence[Shot], title: str) -> str:
    """Write an event for each of `shots`, with the picture and the first two channels."""
    import opentimelineio as otio

    from laughtorch.formats.editors.otio import time_range, timeline_of

    timebase, record = grid.timebase, grid.timebase.frame(FIRST_HOUR)
    # The adapter writes one video track, from midnight, and takes every 29.97 for drop-frame.
    rate = float(timebase.nominal * (NTSC if timebase.drop else 1))
    timeline = timeline_of(grid, shots, title, rate)
    del timeline.tracks[1:]
    track = timeline.tracks[0]
    for clip in track:
        comments = [f"COMMENT: {clip.name}"]
        shift = record - int(clip.source_range.start_time.value)
        while clip.markers:  # which the adapter would write in capitals, and in the source's times
            marker = clip.markers.pop(0)
            at = timebase.timecode(int(marker.marked_range.start_time.value) + shift)
            comments.append(f"LOC: {at} {marker.color:7} {marker.name}")
        # Editors find the media by this name. A path beside it makes Premiere show UNKNOWN.
        clip.name, clip.media_reference = grid.name, otio.schema.MissingReference()
        clip.metadata["cmx_3600"] = {"reel": "AX", "comments": comments}
        record += int(clip.duration().value)
    track.insert(0, otio.schema.Gap(source_range=time_range(0, timebase.frame(FIRST_HOUR), rate)))
    timeline.name, track.kind = "", otio.schema.TrackKind.Video
    events = otio.adapters.write_to_string(timeline, "cmx_3600", rate=rate)
    mono, stereo = ("B", "AA/V") if grid.media.picture else ("A", "AA")
    channels = stereo if sum(grid.tracks) > 1 else mono
    return edl_head(grid, title) + re.sub(r"(?m)^(\d+ +AX +)V   ", rf"\g<1>{channels:4}", events)
