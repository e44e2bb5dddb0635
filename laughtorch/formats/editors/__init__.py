"""Files for editors' programs: markers, and timelines on the original media."""

import re
from collections.abc import Mapping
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


def check_timeline(edit: EditList, target: Path) -> None:
    """Refuse a timeline at `target` that cannot hold `edit`, whose shots need not be known yet."""
    from laughtorch.formats.editors.edl import check_edl

    if target.suffix.lower() == ".edl":
        check_edl(edit, target)
    else:
        check_extra(target)


def timeline_text(edit: EditList, target: Path, durations: Mapping[Media, Seconds]) -> str:
    """Encode `edit` as the suffix of `target` says. `durations` spare measuring its sources."""
    check_timeline(edit, target)

    from laughtorch.formats.editors import edl, frames

    montage, suffix = frames.montage_of(edit, durations, "highlights"), target.suffix.lower()
    if suffix == ".edl":
        return edl.edl_text(montage)
    from laughtorch.formats.editors import fcp, otio

    return fcp.xml_text(montage) if suffix == ".xml" else otio.otio_text(montage)


def check_extra(name: object) -> None:
    """Refuse the output `name` if the libraries that write timelines are not installed."""
    if not all(map(find_spec, ("opentimelineio", "otio_fcp_adapter"))):
        packages = "opentimelineio otio-fcp-adapter"
        advice = f"run `pip install {packages}` to add the [timeline] extra"
        raise InputError(f"{name}: needs OpenTimelineIO: {advice}")


def one_line(text: str) -> str:
    """Make `text` one line that every format can hold."""
    return " ".join(NOT_TEXT.sub(" ", text).split())
