"""The ICSI Meeting Corpus's MRT transcripts: who wore which microphone, and what each did."""

import re
from pathlib import Path
from xml.etree import ElementTree

from laughtorch.corpora.microphones import LAUGHING, Microphone
from laughtorch.corpora.nxt import read_xml
from laughtorch.errors import InputError

_WORD_MARKUP = {"Segment", "Emphasis", "Pronounce", "Foreign", "Pause"}


def read_mrt(path: Path) -> list[Microphone]:
    """Read the worn microphones of a transcript. A shared one has both wearers' segments."""
    meeting = read_xml(path)
    try:
        (transcript,) = meeting.iter("Transcript")
        duration = float(transcript.attrib["EndTime"])
        microphones: dict[str, Microphone] = {}
        worn = {}
        for person in meeting.iter("Participant"):
            name, channel = person.attrib["Name"], person.get("Channel", "")
            if re.fullmatch(r"\w+", channel):
                new = Microphone(path.stem, channel, name, duration)
                worn[name] = microphones.setdefault(channel, new)
        for segment in transcript.iter("Segment"):
            if microphone := worn.get(segment.get("Participant", "")):
                _add(microphone, segment)
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}: not a whole MRT transcript: {error}") from error
    return list(microphones.values())


def _add(microphone: Microphone, segment: ElementTree.Element) -> None:
    start, end = span = float(segment.attrib["StartTime"]), float(segment.attrib["EndTime"])
    if end < start:
        raise ValueError(f"a segment ends at {end} s, before it starts at {start} s")
    spoken = "".join(segment.itertext()).strip()
    marks = [(mark.tag, mark.get("Description", "")) for mark in segment.iter()]
    close = segment.get("CloseMic") != "false"
    microphone.transcribed.append(span)
    if any(LAUGHING.search(description) for _, description in marks):
        microphone.laughing.append(span)
        if close and not spoken and marks[1:] == [("VocalSound", "laugh")]:
            microphone.laughs.append(span)
    elif close and re.search(r"\w", spoken):
        microphone.speaking.append(span)
        if all(tag in _WORD_MARKUP for tag, _ in marks):
            microphone.words.append(span)
