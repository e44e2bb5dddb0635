"""What each label format says, before names become classes. Channels count from 0."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laughtorch.errors import InputError
from laughtorch.formats import tables
from laughtorch.formats.labels.classes import NAMES, Classes, bare, laugher_in
from laughtorch.formats.labels.exports import elan_records, label_studio_records
from laughtorch.formats.labels.tiers import Tier, read_eaf, read_textgrid
from laughtorch.formats.labels.timelines import (
    STATES,
    microphones,
    owner_of,
    tiers_to_read,
    without_channel,
    without_speaker,
)
from laughtorch.formats.matching import stem_of
from laughtorch.formats.numbers import MISSING
from laughtorch.formats.tables import OtherKindOfFile, Row, read_table, read_text, rows_of
from laughtorch.timeline import LAUGHTER, OTHER, SPEECH, UNSURE, Seconds

if TYPE_CHECKING:
    from laughtorch.formats.labels import LabelReader

COLUMNS = {
    "file": tables.AUDIO_FILE,
    "channel": ("chan",),
    "start": tables.START,
    "end": tables.END,
    "duration": tables.DURATION,
    "label": (*tables.LABEL, "text", "name", "sound", "description"),
    "tier": ("tier name",),
    "score": ("probability", "prob", "confidence"),
    "llr": (),
    "speaker": ("laugher", "participant", "speaker id", "speaker name", "person"),
    "meeting_laugh": (),  # ours, which is not read, but is no column of flags
}
RTTM_FIELDS = ("type", "file", "track", "start", "duration", "word", "subtype", "speaker", "score")
RTTM_TYPES = {"SPEAKER": SPEECH, "LEXEME": SPEECH, "NON-LEX": OTHER, "NON-SPEECH": OTHER}
OPTION = "`label_column=NAME`"
MOST_CHANNELS = 1024
# Headings of columns that we do not read, by what they may hold.
_NUMBERING = re.compile(r"|#|id|index|nr|no|number|unnamed0")
_VERDICT = re.compile(
    r"keep|correct|valid|accept|reject|delete|remove|verdict|(in|ex)clude|ignore|skip|status"
)
_SOURCE = re.compile(r".*(file|episode|video|recording|meeting|session)(name|id|path)?|ytid")
_FLAGS = {"", "0", "1", "0.0", "1.0", "y", "n", "x", "yes", "true"}
_FLAGS |= {"wahr", "falsch", "vrai", "faux", "verdadero", "falso", "ja", "nein", "oui", "non"}
# Audacity's labels have no place for a score, so a model's have one decimal more than its own.
_MODELS_TIME = re.compile(r"\d+\.\d{3}0000")
_OTHER_UNITS = {"ms", "msec", "milliseconds", "min", "minutes", "samples", "frames"}

Columns = list[tuple[str, list[str]]]  # each one's heading and cells


@dataclass(slots=True)
class Annotation:
    """One label as it was written, until `LabelReader` gives it a class."""

    path: str | Path
    place: str  # the path and the line or tier, for messages
    start: Seconds
    end: Seconds
    label: str
    channel: int
    tier: str = ""
    speaker: str = ""  # whose it is, which counts only for a laugh
    timed: bool = True  # False if it lies only somewhere between its start and end
    scores: tuple[float, float] = (math.nan, math.nan)  # `score` and `llr`
    default: str | None = None  # the class that the format gives it, if its name has none
    # In a meeting's one file, the microphone from whose start the times count: the first of these
    # names that is a microphone's, since an empty tier may be a template's.
    clock: tuple[str, ...] = ()
    guessed: bool = False  # its file says that a model wrote it, in some other way than by a score
    shown: str = ""  # its name and heading in the reader's account
    taken_as: str = ""


def read_annotations(
    path: str | Path, medium: str, reader: "LabelReader"
) -> dict[str, list[Annotation]]:
    """Read each named recording's labels, in the format that the bytes or the extension show."""
    names, encoding, column = reader.names, reader.encoding, reader.column
    tables.check_size(path)
    with Path(path).open("rb") as file:
        head = file.read(200).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    suffix, columns = Path(path).suffix.lower(), COLUMNS | ({"chosen": (column,)} if column else {})
    if suffix == ".textgrid" or re.match(rb'(File type = )?"?oo(Text|Binary)File', head):
        return _from_tiers(path, read_textgrid(path, encoding), medium, reader)
    if suffix == ".eaf" or b"<ANNOTATION_DOCUMENT" in head:
        return _from_tiers(path, read_eaf(path, medium), medium, reader)
    if suffix == ".rttm":
        return _from_rttm(path, names, encoding)
    if suffix in (".json", ".jsonl") or re.match(rb'\[?\s*\{\s*"', head):
        rows = rows_of(path, _json_records(path, encoding, column), columns, "segment")
        return _from_rows(rows, names, column)
    if b"\t" in head and (exported := elan_records(path, read_text(path, encoding))):
        return _from_rows(rows_of(path, exported, columns, "line"), names, column)
    whispers = r"start\tend\ttext(\n\d+\t\d+\t.*)*\s*"  # in milliseconds, without saying so
    if suffix == ".tsv" and not column and re.fullmatch(whispers, read_text(path, encoding)):
        raise OtherKindOfFile(f"{path}: Whisper's transcript; if it is labels, give {OPTION}")
    rows = read_table(path, columns, ["start"], encoding, unnamed=("start", "end", "label"))
    whole = ((row.text("start") + row.text("end")).isdecimal() for row in rows)
    if suffix == ".lab" and rows and not rows[0].table.headings and all(whole):
        if max(len(row.text("end")) for row in rows) < 6:  # all would lie in HTK's first frame
            cause = "whole numbers in a .lab file are HTK's units of 100 ns"
            raise InputError(f"{path}: {cause}; write seconds with a decimal point")
        rows[0].table.scale.update(start=1e-7, end=1e-7)
    return _from_rows(rows, names, column)


def _from_tiers(
    path: str | Path, every: list[Tier], medium: str, reader: "LabelReader"
) -> dict[str, list[Annotation]]:
    tiers = tiers_to_read(path, every, reader.names)
    reader.unread_tiers += [
        t.name for t in every if t not in tiers and not t.name.startswith(STATES)
    ]
    reader.saw_laughter |= any(t.signature for t in tiers)  # even if the model found none
    meeting = microphones(path, tiers, medium, reader.names)
    first = next((n for n, tier in enumerate(meeting) if tier.entries or tier.signature), -1)
    clock = tuple(owner_of(tier)[0] for tier in meeting[: first + 1])
    found: dict[str, list[Annotation]] = {}
    for tier in meeting or tiers:
        name, speaker, channel = owner_of(tier)
        speaker = speaker or laugher_in(name) or tier.participant
        annotations = found.setdefault(name if meeting else "", [])
        name, place = LAUGHTER if meeting else name, f"{path}: tier {tier.name!r}"
        facts: dict[str, Any] = {"clock": clock, "guessed": tier.guessed}
        for entries, timed in ((tier.entries, True), (tier.untimed, False)):
            annotations += [
                Annotation(path, place, *e, channel, name, speaker, timed, **facts) for e in entries
            ]
    return found or {"": []}


def _from_rows(rows: list[Row], names: Classes, column: str | None) -> dict[str, list[Annotation]]:
    found: dict[str, list[Annotation]] = {row.text("file"): [] for row in rows}
    # A row with only a recording's name says that it has no laughs.
    rows = [
        row
        for row in rows
        if not row.text("file")
        or {row.text(n).lower() for n in ("start", "end", "label")} - MISSING
    ]
    if not rows:
        return found
    unread = _unread_columns(rows)
    _check_unread_columns(rows, unread)
    label, headings = _label_column(rows, unread, names, column), set(rows[0].table.headings)
    raven, praat = {"Selection", "View", "Channel"} <= headings, {"tmin", "text"} <= headings
    for row in rows:
        text, suffixed = without_channel(row.text(label) if label else "")
        if praat and text == "?":
            raise row.error("Praat writes ? for an empty interval too; give the TextGrid instead")
        if praat and label and not text:  # an empty interval, as in a TextGrid
            continue
        channel = 0 if row.text("channel").lower() == "mix" else row.number("channel") or suffixed
        channel -= raven  # which counts from 1
        text, speaker = without_speaker(text)
        annotation = _annotation(row, text, channel, None if label else LAUGHTER)
        speaker = speaker or laugher_in(annotation.tier) or laugher_in(text, of_tier=False)
        annotation.speaker = row.text("speaker") if is_name(row.text("speaker"), text) else speaker
        found[row.text("file")].append(annotation)
    return found


def is_name(cell: str, label: str) -> bool:
    """Tell whether a speaker's `cell` is neither a missing value, such as NA, nor its `label`."""
    return cell != label and (cell.lower() not in MISSING or cell in ("Nan", "Na"))


def _unread_columns(rows: list[Row]) -> Columns:
    """List the columns that we do not know, and that of speakers, whose rows may be turns."""
    table = rows[0].table
    known = [column for name, column in table.index.items() if name != "speaker"]
    unread = (item for item in enumerate(table.headings) if item[0] not in known)
    return [(heading, ["".join(row.cells[n : n + 1]) for row in rows]) for n, heading in unread]


def _check_unread_columns(rows: list[Row], unread: Columns) -> None:
    """Refuse a column that may tell recordings apart, like `episode`, or give the times' unit."""
    path = rows[0].table.path
    for heading, cells in unread:
        key, values = bare(heading), set(cells) - {""}
        # AudioSet names each row's recording so, where others would number their rows.
        names = _SOURCE.fullmatch(key) or (key == "segmentid" and len(values) < len(cells))
        if names and len(values) > 1 and not rows[0].has("file"):
            cause = f"{heading!r} may say which recording a row is of"
            raise InputError(f"{path}: {cause}; rename it `file` if it does, and `note` if not")
        if re.fullmatch(r"(time)?units?", key) and set(map(bare, values)) & _OTHER_UNITS:
            cause = f"{heading!r} may give the unit of the times"
            raise InputError(f"{path}: {cause}; put it in their headings instead, as in start_ms")


def _label_column(
    rows: list[Row], unread: Columns, names: Classes, column: str | None
) -> str | None:
    """Choose the column that holds the labels, or None for a list of laughs. Refuse if in doubt."""
    table, labels = rows[0].table, [row.text("label") or row.text("tier") for row in rows]
    if rows[0].has("chosen"):
        return "chosen"
    if not any(labels) and (column == "none" or not table.headings):
        return None
    doubts = [repr(h) for h, cells in unread if _may_label(h, cells, labels, names)]
    if not any(labels) and _scores_decide(rows):
        doubts.append(repr(table.headings[table.index["score"]]))
    if not doubts and (any(labels) or not rows[0].has("label")):
        return "label" if any(labels) else None
    cause = f"{' or '.join(doubts)} may say which rows are laughs"
    cause = cause if doubts else f"the column {table.headings[table.index['label']]!r} is empty"
    advice = "" if any(labels) else ", or give none as NAME if every row is a laugh"
    raise InputError(f"{table.path}: {cause}; name the column of labels with {OPTION}{advice}")


def _scores_decide(rows: list[Row]) -> bool:
    """Tell whether the scores are flags, or are of successive windows, laughter or not."""
    scores = {row.number("score") for row in rows}
    if len(rows) > 2 and any(score is not None and score < 0.5 for score in scores):
        spans = (_annotation(row, "", 0, None) for row in rows)
        if all(a.start < b.start <= a.end for a, b in pairwise(spans)):
            return True
    return 0 in scores and scores <= {0, 1}


def _may_label(heading: str, cells: list[str], labels: list[str], names: Classes) -> bool:
    """Tell whether an unknown column may hold the labels, or overrule the `labels` there are."""
    key, values = bare(heading), set(map(bare, cells))
    verdicts = "laugh" in key or _VERDICT.search(key)
    numbering = _NUMBERING.fullmatch(key) and "".join(cells).isdecimal()
    if not any(labels):
        return bool(verdicts or (any(cells) and not numbering))
    people = re.search("speaker|participant|person|laugher", key)  # such as 1, Other or S.P.
    flags = values <= _FLAGS and not numbering and not people
    if (verdicts and values & {"0", "0.0", "n", "x"}) or (
        len(values) > 1 and (flags or _VERDICT.search(key))
    ):
        return True
    return any(
        (kind == LAUGHTER) != (names.find(label) == LAUGHTER)
        for label, cell in set(zip(labels, cells, strict=True))
        if cell.lower() not in MISSING and (kind := names.find(cell, longest=1))
        if kind == LAUGHTER or not people
    )


def _annotation(row: Row, text: str, channel: float, default: str | None) -> Annotation:
    start, end = row.time("start"), row.time("end")
    if end is None and start is not None and (duration := row.time("duration")) is not None:
        end = round(start + duration, 9)
    if start is None or end is None:
        raise row.error(f"the label has no {'start' if start is None else 'end or duration'}")
    if channel % 1 or not 0 <= channel < MOST_CHANNELS:
        raise row.error(f"channel {channel:g} is not one of 0, 1, 2...")
    score, llr = (math.nan if x is None else x for x in map(row.number, ("score", "llr")))
    where = row.table.path, row.place
    found = Annotation(*where, start, end, text, int(channel), row.text("tier"), default=default)
    found.scores = score, llr
    found.guessed = not row.table.headings and bool(_MODELS_TIME.fullmatch(row.text("start")))
    return found


def rttm_rows(path: str | Path, encoding: str | None) -> list[Row]:
    """Read the timed lines of the RTTM file at `path`, with the columns `RTTM_FIELDS`."""
    records = {}
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        # An asterisk marks a time as approximate.
        fields = ["" if f.lower() in MISSING else f.removesuffix("*") for f in line.split()]
        if fields and fields[0].upper() in (*RTTM_TYPES, "NOSCORE"):
            records[number] = dict(zip(RTTM_FIELDS, fields, strict=False))
        elif fields and not re.fullmatch(r"[;#].*|[A-Z_/-]+", fields[0]):
            raise InputError(f"{path}: line {number}: not an RTTM line, such as SPEAKER ...")
    return rows_of(path, records, dict.fromkeys(RTTM_FIELDS, ()), "line")


def _from_rttm(
    path: str | Path, names: Classes, encoding: str | None
) -> dict[str, list[Annotation]]:
    rows = rttm_rows(path, encoding)
    first = 0 if any(row.text("track") == "0" for row in rows) else 1  # the standard has 1
    found: dict[str, list[Annotation]] = {row.text("file"): [] for row in rows}
    for row in rows:
        kind, track = row.text("type").upper(), row.text("track").upper()
        lettered = len(track) == 1 and "A" <= track <= "Z"
        channel = ord(track) - ord("A") if lettered else (row.number("track") or first) - first
        subtype, word = row.text("subtype"), row.text("word")
        sound = word if word and names.find(subtype) in (None, OTHER) else subtype
        text = {"SPEAKER": row.text("speaker"), "LEXEME": SPEECH, "NOSCORE": UNSURE}.get(
            kind, sound
        )
        file, annotation = row.text("file"), _annotation(row, text, channel, RTTM_TYPES.get(kind))
        if kind == "SPEAKER" and word in NAMES:  # our form for a meeting's microphones
            annotation.label, annotation.clock = word, (file,)
            file = _beside(file, text)
        named = subtype if annotation.clock else row.text("speaker") * (kind != "SPEAKER")
        annotation.speaker = named
        found.setdefault(file, []).append(annotation)
    return found


def _beside(first: str, name: str) -> str:
    """Return the path of the microphone `name`, which is as deep in folders as the `first`."""
    path = "/".join([*first.split("/")[: -1 - name.count("/")], name])
    return first if stem_of(first) == Path(path) else path


def _json_records(path: str | Path, encoding: str | None, column: str | None) -> dict[int, Any]:
    """Read segments, or recordings with `file` and `segments`: alone, listed, or one a line."""
    items, records = None, []
    with suppress(ValueError, RecursionError):
        items = [json.loads(line) for line in read_text(path, encoding).split("\n") if line.strip()]
    if items is None or len(items) == 1:
        document = tables.read_json(path, encoding)
        items = document if isinstance(document, list) else [document]
    wrong = OtherKindOfFile(f"{path}: not a list of segments, each with a start and end")
    inherited = ("label", "channel", "speaker", column, *COLUMNS["file"], *tables.LABEL)
    try:
        for item in label_studio_records(path, items) or items:
            shared = {k: v for k, v in item.items() if k in inherited and isinstance(v, str | int)}
            records += [shared | segment for segment in item.get("segments", [item])]
            records += [{"file": item["file"]}] if item.get("file") else []
    except (AttributeError, KeyError, TypeError) as error:
        raise wrong from error
    keys = dict.fromkeys(key for record in records for key in record)
    if keys.keys() & {"text", "word"} and keys.keys().isdisjoint(("label", *tables.LABEL, column)):
        raise OtherKindOfFile(f"{path}: a transcript; if it is labels, give {OPTION}")
    if keys.keys() - {"file"} and not rows_of(path, {0: keys}, COLUMNS, "")[0].has("start"):
        raise wrong
    return dict(enumerate(records, 1))
