"""The JSON of Whisper, WhisperX, whisper.cpp, AssemblyAI and similar tools."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.numbers import optional_time
from laughtorch.formats.subtitles import stamp
from laughtorch.formats.tables import read_json
from laughtorch.timeline import Seconds
from laughtorch.transcripts.entries import Entry, check_pace

WORD_LISTS = ("words", "word_segments")
# What Whisper, transformers, whisper.cpp and AssemblyAI call their phrases.
PHRASE_LISTS = ("segments", "chunks", "transcription", "utterances")


@dataclass(frozen=True)
class JsonTranscript:
    document: Any
    milliseconds: bool  # the unit of `start` and `end`
    lists: dict[str, list[Entry]]  # under their keys; a document that is a list has the key ""

    def item_like(self, sample: dict[str, Any], text: str, start: Seconds, end: Seconds) -> Any:
        """A new item with `text` from `start` to `end`, in the keys and unit of `sample`."""
        key = "word" if "word" in sample else "text"
        item: dict[str, Any] = {key: " " * str(sample.get(key)).startswith(" ") + text}
        first, last = round(start * 1000), round(end * 1000)
        if "timestamps" in sample:
            item["timestamps"] = {"from": stamp(start), "to": stamp(end)}
        if "offsets" in sample:
            return item | {"offsets": {"from": first, "to": last}}
        span = [first, last] if self.milliseconds else [first / 1000, last / 1000]
        times = {"timestamp": span} if "timestamp" in sample else {"start": span[0], "end": span[1]}
        return item | times


def read_whisper_json(path: str | Path, encoding: str | None = None) -> JsonTranscript:
    """The JSON at `path`, in `encoding`, with the entries of each list of words or phrases."""
    document = read_json(path, encoding)
    try:
        lists = {"": document or []}
        if isinstance(document, dict) and document:
            keys = [k for k in (*WORD_LISTS, *PHRASE_LISTS) if isinstance(document.get(k), list)]
            lists = {key: document[key] for key in keys} or {"text": [{"text": document["text"]}]}
        milliseconds = _is_assemblyai(lists)
        entries = {
            key: [_entry(item, milliseconds, key in WORD_LISTS) for item in items]
            for key, items in lists.items()
        }
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = error if isinstance(error, ValueError) else "expected segments or words with times"
        raise InputError(f"{path}: not a Whisper or WhisperX transcript: {cause}") from error
    for listed in entries.values():
        finest = [word for entry in listed for word in entry.words or [entry]]
        check_pace(path, finest, not any(entry.is_phrase for entry in finest))
    return JsonTranscript(document, milliseconds, entries)


def _is_assemblyai(lists: dict[str, Any]) -> bool:
    """It alone has no segments, and lists `words` that have a `text` and integers for times."""
    words = lists.get("words") if "segments" not in lists else None
    return bool(words) and all(
        "text" in word and all(isinstance(word.get(key), int) for key in ("start", "end"))
        for word in words or ()
    )


def _entry(item: Any, milliseconds: bool, is_word: bool, speaker: str = "") -> Entry:
    span = item.get("timestamp") or (item.get("start"), item.get("end"))
    if "offsets" in item:
        span, milliseconds = (item["offsets"]["from"], item["offsets"]["to"]), True
    start, end = (
        time and time / (1000 if milliseconds else 1) for time in map(optional_time, span)
    )
    if not item.keys() & {"word", "text", "words"}:
        raise ValueError("an entry has no text")
    text = item.get("word", item.get("text"))
    speaker = str(item.get("speaker") or item.get("speaker_id") or speaker)
    # JSON can spell half a surrogate pair, which no output could encode.
    text = "" if text is None else str(text).encode(errors="replace").decode()
    words = [_entry(word, milliseconds, True, speaker) for word in item.get("words") or ()]
    return Entry(text, start, end, speaker, not is_word and "word" not in item, words)
