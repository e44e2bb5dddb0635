"""Files for editors' programs: markers, and timelines on the original media."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple, TypeAlias

from laughtorch.errors import InputError
from laughtorch.timeline import Interval

FIRST_HOUR = "01:00:00:00"  # where a timeline starts in Resolve, and by custom in an EDL
# Line breaks, which would end a comment in an EDL, and what XML or UTF-8 cannot hold.
NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")

Marks: TypeAlias = Sequence[tuple[Interval, str]]  # seconds as a player shows them, and a note


class Shot(NamedTuple):
    """A moment of a recording, with its laughs. All times are the recording's."""

    name: str
    interval: Interval
    marks: Marks


def check_extra(name: object) -> None:
    """Refuse the output `name` if the libraries that write timelines are not installed."""
    if not all(map(find_spec, ("opentimelineio", "otio_fcp_adapter", "otio_cmx3600_adapter"))):
        advice = "install laughtorch with the [timeline] extra"
        raise InputError(f"{name}: needs OpenTimelineIO and its adapters: {advice}")


def one_line(text: str) -> str:
    """`text` as every format can hold it."""
    return " ".join(NOT_TEXT.sub(" ", text).split())
