"""Moments of a recording end to end, as a timeline on the original media for an editor."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.editors import Shot, check_extra
from laughtorch.timeline import Seconds

__all__ = ["TIMELINE_SUFFIXES", "Shot", "check_timeline", "timeline_text"]

TIMELINE_SUFFIXES = (".otio", ".xml", ".edl")


def check_timeline(source: str | Path, target: Path, count: int = 0) -> None:
    """Refuse a `target` that cannot be written for `count` moments of `source`."""
    from laughtorch.formats.editors.edl import check_edl

    if (suffix := target.suffix.lower()) not in TIMELINE_SUFFIXES:
        raise InputError(f"{target}: a timeline's name ends in {', '.join(TIMELINE_SUFFIXES)}")
    check_extra(target)
    if suffix == ".edl":
        check_edl(source, count, target)


def timeline_text(
    source: str | Path, shots: Sequence[Shot], target: Path, duration: Seconds = math.nan
) -> str:
    """`shots` of `source`, picture and sound linked, in the format of the extension of `target`.

    The text is to be saved as UTF-8. The `duration` of the sound, if it is known, saves decoding
    a file that does not state it.
    """
    check_timeline(source, target, len(shots))

    from laughtorch.formats.editors import edl, fcp, footage, otio

    writers = {".otio": otio.otio_text, ".xml": fcp.xml_text, ".edl": edl.edl_text}
    write: Callable[..., str] = writers[target.suffix.lower()]
    return write(footage.footage_of(source, duration), shots, "highlights")
