"""Who spoke when, from an RTTM file or a transcript that names its speakers."""

import html
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels.formats import rttm_rows
from laughtorch.formats.subtitles import read_subtitles
from laughtorch.timeline import Segment
from laughtorch.transcripts.captions import UNSAID, said_in
from laughtorch.transcripts.whisper_json import read_whisper_json

TURN_SUFFIXES = (".rttm", ".json", ".srt", ".vtt")


def read_turns(path: Path, encoding: str | None = None) -> dict[str, list[Segment]]:
    """What each speaker said at `path`, as segments that are labelled with the speaker's name.

    They are under the name of their recording in RTTM, and otherwise under "".
    """
    found: dict[str, list[Segment]] = {}
    suffix = path.suffix.lower()
    if suffix not in TURN_SUFFIXES:
        raise InputError(f"{path}: turns are read from RTTM, SRT, VTT or JSON")
    if suffix == ".rttm":
        for row in rttm_rows(path, encoding):
            if row.text("type").upper() == "SPEAKER" and row.text("speaker"):
                start, duration = row.time("start"), row.time("duration")
                if start is None or duration is None or duration < 0:
                    raise row.error("a turn needs a start and a duration")
                turn = Segment(start, start + duration, row.text("speaker"))
                found.setdefault(row.text("file"), []).append(turn)
    else:
        if suffix == ".json":
            entries = max(read_whisper_json(path, encoding).lists.values(), key=bool)
        else:
            entries = said_in(read_subtitles(path, encoding).cues)
        for entry in entries:
            timed = [word for word in entry.words if word.start is not None]
            for text, start, end, speaker, *_ in timed or [entry]:
                # A cue that holds only a mark such as [laughter] is nobody's turn.
                said = text.replace(UNSAID, "").strip()
                spoken = speaker and said and said[0] + said[-1] not in ("[]", "()")
                if spoken and start is not None and end is not None:
                    found.setdefault("", []).append(Segment(start, end, html.unescape(speaker)))
    if not found:
        raise InputError(f"{path}: names no speakers, so cannot say whose turn a laugh follows")
    return found
