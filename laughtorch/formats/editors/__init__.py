"""Files for editors' programs: markers, and timelines on the original media."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from laughtorch.editing import EditList
from laughtorch.errors import InputError
from laughtorch.io.media import Media
from laughtorch.timeline import Seconds

TIMELINE_SUFFIXES = (".otio", ".xml", ".edl")
FIRST_HOUR = "01:00:00:00"  # where a timeline starts in Resolve, and by custom in an EDL
# Line breaks, which would end a comment in an EDL, and what XML or UTF-8 cannot hold.
NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def check_timeline(media: Media, target: Path, count: int = 0) -> None:
    """Refuse a timeline at `target` that cannot be written for `count` shots of `media`."""
    from laughtorch.formats.editors.edl import check_edl

    check_extra(target)
    if target.suffix.lower() == ".edl":
        check_edl(media, count, target)


def timeline_text(edit: EditList, target: Path, duration: Seconds) -> str:
    """Encode `edit`, whose sound lasts `duration`, in the format of the suffix of `target`."""
    shots = edit.shots or []
    check_timeline(edit.media, target, len(shots))

    from laughtorch.formats.editors import edl, fcp, frames, otio

    encoders = {".otio": otio.otio_text, ".xml": fcp.xml_text, ".edl": edl.edl_text}
    encode: Callable[..., str] = encoders[target.suffix.lower()]
    return encode(frames.grid_of(edit.media, duration), shots, "highlights")


def check_extra(name: object) -> None:
    """Refuse the output `name` if the libraries that write timelines are not installed."""
    if not all(map(find_spec, ("opentimelineio", "otio_fcp_adapter", "otio_cmx3600_adapter"))):
        packages = "opentimelineio otio-fcp-adapter"
        advice = f"run `pip install {packages}` to add the [timeline] extra"
        raise InputError(f"{name}: needs OpenTimelineIO: {advice}")


def one_line(text: str) -> str:
    """Make `text` one line that every format can hold."""
    return " ".join(NOT_TEXT.sub(" ", text).split())
