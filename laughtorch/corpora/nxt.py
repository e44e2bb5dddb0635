"""The AMI Meeting Corpus's annotations in NXT: who wore which headset, and what each did."""

import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from laughtorch.errors import InputError
from laughtorch.formats.tables import check_size
from laughtorch.timeline import Seconds

NITE = "{http://nite.sourceforge.net/}"
WORD, PUNCTUATION, VOCAL_SOUND = "w", "punctuation", "vocalsound"


class Token(NamedTuple):
    """One element of a words file. A time that it lacks is None."""

    id: str
    tag: str  # WORD, PUNCTUATION, VOCAL_SOUND, or another element's name, such as gap
    text: str  # of a vocal sound, its type
    start: Seconds | None
    end: Seconds | None


class Seat(NamedTuple):
    """One person in one meeting."""

    agent: str  # the letter in the name of their words file
    headset: int  # not always the letter's place in the alphabet
    speaker: str  # the same in every meeting


def read_xml(path: Path) -> ElementTree.Element:
    """Parse an XML file and return its root element. Refuse one that is damaged or too large."""
    check_size(path)
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as XML: {error}") from error


def read_tokens(path: Path) -> list[Token]:
    """Read the words, punctuation and sounds of one speaker's words file, in its order."""

    def time(text: str | None) -> Seconds | None:
        try:
            seconds = float(text or "nan")
        except ValueError:
            raise InputError(f"{path}: the time {text!r} is not a number of seconds") from None
        return seconds if math.isfinite(seconds) else None

    return [
        Token(
            element.get(f"{NITE}id", ""),
            PUNCTUATION if element.get("punc") == "true" else element.tag,
            element.get("type", "") if element.tag == VOCAL_SOUND else element.text or "",
            time(element.get("starttime")),
            time(element.get("endtime")),
        )
        for element in read_xml(path)
    ]


def read_seats(path: Path) -> dict[str, list[Seat]]:
    """Read each meeting's people, in order of headset, from the `meetings.xml` at `path`."""
    meetings, listed = {}, read_xml(path)
    try:
        for meeting in listed.iter("meeting"):
            people = (person.attrib for person in meeting.iter("speaker"))
            seats = [Seat(p["nxt_agent"], int(p["channel"]), p["global_name"]) for p in people]
            if not re.fullmatch(r"\w+", name := meeting.attrib["observation"]):
                raise ValueError(f"{name!r} is no meeting's name")  # it becomes part of a path
            meetings[name] = sorted(seats, key=lambda seat: seat.headset)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: not AMI's list of meetings: {error}") from error
    return meetings
