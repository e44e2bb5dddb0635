"""The JSON of Whisper, WhisperX, whisper.cpp, AssemblyAI and similar tools."""

from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.numbers import optional_time
from laughtorch.formats.subtitles import Cue, stamp
from laughtorch.formats.tables import read_json
from laughtorch.timeline import Seconds
from laughtorch.transcripts.cues import check_pace

WORD_LISTS = ("words", "word_segments")
# What Whisper, transformers, whisper.cpp and AssemblyAI call their phrases.
PHRASE_LISTS = ("segments", "chunks", "transcription", "utterances")


def item_like(
    milliseconds: bool, sample: dict[str, Any], text: str, start: Seconds, end: Seconds
) -> Any:
    """Make an item with `text` from `start` to `end`, in the keys of `sample` and in its unit."""
    key = "word" if "word" in sample else "text"
    item: dict[str, Any] = {key: " " * str(sample.get(key)).startswith(" ") + text}
    first, last = round(start * 1000), round(end * 1000)
    if "timestamps" in sample:
        item["timestamps"] = {"from": stamp(start), "to": stamp(end)}
    if "offsets" in sample:
        return item | {"offsets": {"from": first, "to": last}}
    span = [first, last] if milliseconds else [first / 1000, last / 1000]
    times = {"timestamp": span} if "timestamp" in sample else {"start": span[0], "end": span[1]}
    return item | times


def read_whisper_json(
    path: str | Path, encoding: str | None
) -> tuple[Any, dict[str, list[Cue]], bool]:
    """Read the document at `path`, its lists of cues by key, and whether it counts milliseconds.

    A document that is itself a list has the key "".
    """
    document = read_json(path, encoding)
    try:
        lists = {"": document or []}
        if isinstance(document, dict) and document:
            keys = [k for k in (*WORD_LISTS, *PHRASE_LISTS) if isinstance(document.get(k), list)]
            lists = {key: document[key] for key in keys} or {"text": [{"text": document["text"]}]}
        milliseconds = _is_assemblyai(lists)
        cues = {
            key: [_cue(item, milliseconds, key in WORD_LISTS) for item in items]
            for key, items in lists.items()
        }
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = error if isinstance(error, ValueError) else "expected segments or words with times"
        raise InputError(f"{path}: not a Whisper or WhisperX transcript: {cause}") from error
    for listed in cues.values():
        finest = [word for cue in listed for word in cue.words or [cue]]
        check_pace(path, finest, not any(cue.is_phrase for cue in finest))
    return document, cues, milliseconds


def _is_assemblyai(lists: dict[str, Any]) -> bool:
    """It alone has no segments, and lists `words` that have a `text` and integers for times."""
    words = lists.get("words") if "segments" not in lists else None
    return bool(words) and all(
        "text" in word and all(isinstance(word.get(key), int) for key in ("start", "end"))
        for word in words or ()
    )


def _cue(item: Any, milliseconds: bool, is_word: bool, speaker: str = "") -> Cue:
    span = item.get("timestamp") or (item.get("start"), item.get("end"))
    if "offsets" in item:
        span, milliseconds = (item["offsets"]["from"], item["offsets"]["to"]), True
    start, end = (optional_time(time) / (1000 if milliseconds else 1) for time in span)
    if not item.keys() & {"word", "text", "words"}:
        raise ValueError("a cue has no text")
    text = item.get("word", item.get("text"))
    speaker = str(item.get("speaker") or item.get("speaker_id") or speaker)
    # JSON can spell half a surrogate pair, which no output could encode.
    text = "" if text is None else str(text).encode(errors="replace").decode()
    words = [_cue(word, milliseconds, True, speaker) for word in item.get("words") or ()]
    return Cue(text, start, end, speaker, not is_word and "word" not in item, words)
