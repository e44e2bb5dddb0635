"""CMX 3600 edit decision lists."""

import re
from typing import Any

from laughtorch.editing import EditList
from laughtorch.errors import InputError
from laughtorch.formats.editors import FIRST_HOUR
from laughtorch.formats.editors.frames import FrameGrid, Montage, grid_of
from laughtorch.io.video.timecode import NTSC, SMPTE_RATES, rate_text

MOST_EVENTS = 999


def check_edl(edit: EditList, name: object) -> None:
    """Refuse the EDL `name` if it cannot state `edit`."""
    sources, count = [run.media for run in edit.runs], len(edit.intervals)
    if (picture := sources[0].picture) and picture.rate not in SMPTE_RATES:
        cause = f"an EDL has no timecode for {rate_text(picture.rate)} frames a second"
    elif any(media.parts[1:] for media in sources):
        cause = "an EDL cannot play several files at once"
    elif len({grid_of(media, 0.0).timebase for media in sources}) > 1:
        cause = "an EDL has one frame rate and kind of timecode, and these recordings differ"
    elif count > MOST_EVENTS:
        cause = f"an EDL holds at most {MOST_EVENTS} events, not {count:,}"
    else:
        return
    raise InputError(f"{name}: {cause}; write .otio or .xml instead")


def edl_head(grid: FrameGrid, title: str) -> str:
    """Write the first lines. The format has no field for the rate, so the title tells the user."""
    timebase = grid.timebase
    mode = "DROP FRAME" if timebase.drop else "NON-DROP FRAME"
    return f"TITLE: {title}, {rate_text(timebase.rate)} fps\nFCM: {mode}\n\n"


def edl_text(montage: Montage) -> str:
    """Write an event for each shot, with the picture and the first two channels."""
    import opentimelineio as otio

    from laughtorch.formats.editors.otio import RESOLVE, time_range, timeline_of

    timebase, record = montage.grid.timebase, montage.grid.timebase.frame(FIRST_HOUR)
    # The adapter writes one video track, from midnight, and takes every 29.97 for drop-frame.
    rate = float(timebase.nominal * (NTSC if timebase.drop else 1))
    timeline, clips = timeline_of(montage, rate), dict[int, Any]()
    for clip in timeline.find_clips():
        clips.setdefault(clip.metadata[RESOLVE]["Link Group ID"], clip)
    track, kinds = otio.schema.Track(), []
    for number, (_, [(grid, _)]) in enumerate(montage.shots, 1):
        track.append(clip := clips[number].clone())
        mono, stereo = ("B", "AA/V") if grid.media.picture else ("A", "AA")
        kinds.append(stereo if sum(grid.tracks) > 1 else mono)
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
    events = otio.adapters.write_to_string(otio.schema.Timeline("", [track]), "cmx_3600", rate=rate)
    events = re.sub(r"(?m)^((\d+) +AX +)V   ", lambda m: f"{m[1]}{kinds[int(m[2]) - 1]:4}", events)
    return edl_head(montage.grid, montage.title) + events
