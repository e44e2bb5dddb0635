"""Any transcript in another form: SRT, WebVTT, Whisper's JSON or plain text.

Each is encoded from the segments of Whisper's JSON, into which the laughs are put first.
"""

import html
import re
from collections.abc import Iterator
from math import isnan
from typing import Any

from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import json_text
from laughtorch.timeline import Interval, Seconds
from laughtorch.transcripts import Transcript, ends_sentence, joined
from laughtorch.transcripts.cues import NO_SPACE, UNSPACED
from laughtorch.transcripts.marking import in_phrases
from laughtorch.transcripts.timing import timed_words, with_pieces_joined
from laughtorch.transcripts.whisper_json import item_like

TRANSCRIPT_FORMATS = (".srt", ".vtt", ".json", ".txt")
LINE = 42  # columns in a line of subtitles; a cue has two
LONGEST_CUE: Seconds = 7.0
CUE_PAUSE: Seconds = 0.7  # a longer one ends a cue

_UNSPACED = re.compile(f"[{UNSPACED}]")


def converted(transcript: Transcript, suffix: str, laughs: list[Interval], tag: str) -> str:
    """Encode `transcript` in one of `TRANSCRIPT_FORMATS`, with a `tag` for each of `laughs`.

    Speakers are named only if it has several.
    """
    phrases = sorted(_phrases(transcript), key=lambda phrase: phrase.start)
    named = len({phrase.speaker for phrase in phrases}) > 1
    segments = [_segment(number, phrase, named) for number, phrase in enumerate(phrases)]
    in_phrases(_spaced_item, segments, phrases, laughs, tag)
    if suffix == ".json":
        return json_text({"text": "".join(s["text"] for s in segments), "segments": segments})
    vtt, cues = suffix == ".vtt", []
    for segment in segments:
        words = [word["word"].strip() for word in segment.get("words", ())]
        words = words or re.findall(rf"{re.escape(tag)}(?!\S)|\S+", segment["text"])
        text, name = joined(words) if suffix == ".txt" else _in_lines(words), segment.get("speaker")
        text = html.escape(text, False) if vtt else text
        voice = f"<v {html.escape(name or '', False)}>" if vtt else f"{name}: "
        cues.append(Cue(voice * bool(name) + text, segment["start"], segment["end"]))
    if suffix == ".txt":
        return "".join(f"{cue.text}\n" for cue in cues)
    return subtitles_text(cues, "" if vtt else None)


def _spaced_item(sample: dict[str, Any], *timed: Any) -> Any:
    """As `item_like`, with a space before the text in any script."""
    return item_like(False, dict.fromkeys(sample or ["text"], " "), *timed)


def _segment(number: int, phrase: Cue, named: bool) -> dict[str, Any]:
    segment = {"id": number, **_times(phrase), "text": phrase.text}
    words = [{"word": word.text, **_times(word)} for word in phrase.words]
    segment |= {"words": words} if words else {}
    return segment | ({"speaker": phrase.speaker} if named and phrase.speaker else {})


def _times(cue: Cue) -> dict[str, Seconds]:
    return {"start": round(cue.start, 3), "end": round(cue.end, 3)}


def _phrases(transcript: Transcript) -> Iterator[Cue]:
    """Yield the file's own phrases. If it mostly times words, make phrases of each speaker's."""
    cues = [cue for cue in with_pieces_joined(transcript.cues) if cue.text.strip()]
    long = sum(cue.is_phrase or bool(cue.text.split()[1:]) for cue in cues)
    if 2 * long > len(cues) and not any(isnan(cue.start + cue.end) for cue in cues):
        yield from (cue._replace(text=" " + " ".join(cue.text.split()), words=()) for cue in cues)
        return
    words = transcript if len(transcript) else Transcript.of(timed_words(cues))
    for number in set(words.speaker.tolist()):
        for run in _runs(words[words.speaker == number]):
            spaces = [not before.endswith(NO_SPACE) for before in ["", *run.text[:-1]]]
            timed = zip(run.text, run.start.tolist(), run.end.tolist(), spaces, strict=True)
            own = [
                Cue(" " * (space and not _UNSPACED.match(t)) + t, a, b) for t, a, b, space in timed
            ]
            text = "".join(word.text for word in own).replace(NO_SPACE, "")
            name = words.names[number] if words.names else str(number)
            yield Cue(text, own[0].start, own[-1].end, name, True, own)


def _runs(words: Transcript) -> Iterator[Transcript]:
    """Yield runs of `words` that fit a cue, ending with a sentence or at a pause if they can."""
    first, pauses = 0, words.silence_after
    for stop in range(1, len(words) + 1):
        longer, text = words[first : stop + 1], words.text[stop - 1]
        columns = _columns(longer.joined())
        full = columns > 2 * LINE - 6 or longer.end[-1] - longer.start[0] > LONGEST_CUE
        closes = ends_sentence(text) or (columns > LINE and text.endswith((",", "\uff0c")))
        if full or closes or pauses[stop - 1] > CUE_PAUSE or stop == len(words):
            yield words[first:stop]
            first = stop


def _in_lines(words: list[str]) -> str:
    """Set `words` in one line, or if that is too long in two that are as even as can be."""
    if _columns(whole := joined(words)) <= LINE or len(words) < 2:
        return whole
    halves = ([joined(words[:cut]), joined(words[cut:])] for cut in range(1, len(words)))
    return "\n".join(min(halves, key=lambda pair: max(map(_columns, pair))))


def _columns(text: str) -> int:
    """Return the width of `text`, in which Han and kana are twice as wide."""
    return len(text) + len(_UNSPACED.findall(text))
