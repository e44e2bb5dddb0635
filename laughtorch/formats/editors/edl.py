"""CMX 3600 edit decision lists."""

from laughtorch.editing import EditList
from laughtorch.errors import InputError
from laughtorch.formats.editors import FIRST_HOUR, one_line
from laughtorch.formats.editors.frames import FrameGrid, Montage, grid_of
from laughtorch.io.video.timecode import SMPTE_RATES, rate_text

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
    timebase, lines = montage.grid.timebase, []
    record = timebase.frame(FIRST_HOUR)
    for number, (shot, [(grid, _)]) in enumerate(montage.shots, 1):
        frames = grid.frames(shot.interval)
        mono, stereo = ("B", "AA/V") if grid.media.picture else ("A", "AA")
        starts = grid.first + frames.start, record
        times = " ".join(timebase.timecode(at + n) for at in starts for n in (0, len(frames)))
        channels = stereo if sum(grid.tracks) > 1 else mono
        lines.append(f"{number:03}  AX       {channels:5} C        {times}")
        # Editors find the media by this name. A path beside it makes Premiere show UNKNOWN.
        lines += [f"* FROM CLIP NAME:  {grid.name}", f"* COMMENT: {one_line(shot.name)}"]
        for marked, note in grid.marked(shot.markers, frames):
            at = timebase.timecode(record + marked.start - frames.start)
            lines.append(f"* LOC: {at} YELLOW  {note}")
        record += len(frames)
    return edl_head(montage.grid, montage.title) + "".join(f"{line}\n" for line in lines)
