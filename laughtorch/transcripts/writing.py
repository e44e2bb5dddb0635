"""Timed words as a transcript file: Whisper's JSON, SRT or WebVTT."""

import html
import re
from collections.abc import Callable, Iterator
from functools import partial

from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import json_text
from laughtorch.timeline import Seconds
from laughtorch.transcripts import Transcript, ends_sentence
from laughtorch.transcripts.cues import NO_SPACE, UNSPACED

LINE = 42  # columns in a line of subtitles; a cue has two
LONGEST_CUE: Seconds = 7.0
CUE_PAUSE: Seconds = 0.7  # a longer one ends a cue

_UNSPACED = re.compile(f"[{UNSPACED}]")


def as_whisper_json(words: Transcript) -> str:
    """Encode `words` as Whisper does when it is asked for word times."""
    segments = []
    follows = (before.endswith(NO_SPACE) for before in ["", *words.text])
    for number, phrase in enumerate(_phrases(words)):
        timed = zip(phrase.text, phrase.start.tolist(), phrase.end.tolist(), strict=True)
        listed = [
            {
                "word": " " * (not (close or _UNSPACED.match(text))) + text,
                "start": start,
                "end": end,
            }
            for (text, start, end), close in zip(timed, follows, strict=False)
        ]
        span = {"start": listed[0]["start"], "end": listed[-1]["end"]}
        text = "".join(word["word"] for word in listed).replace(NO_SPACE, "")
        segments.append({"id": number, **span, "text": text, "words": listed})
    return json_text({"text": "".join(s["text"] for s in segments), "segments": segments})


def as_subtitles(words: Transcript, vtt: bool) -> str:
    """Encode `words` as SRT, or as WebVTT if `vtt`, in cues of one or two lines."""
    cues = []
    for phrase in _phrases(words):
        lines = [phrase]
        if _columns(phrase) > LINE and len(phrase) > 1:
            halves = ([phrase[:cut], phrase[cut:]] for cut in range(1, len(phrase)))
            lines = min(halves, key=lambda pair: max(map(_columns, pair)))
        text = "\n".join(line.joined() for line in lines)
        cues.append(Cue(html.escape(text, False) if vtt else text, phrase.start[0], phrase.end[-1]))
    return subtitles_text(cues, "" if vtt else None)


TRANSCRIPT_FORMATS: dict[str, Callable[[Transcript], str]] = {
    ".srt": partial(as_subtitles, vtt=False),
    ".vtt": partial(as_subtitles, vtt=True),
    ".json": as_whisper_json,
}


def _phrases(words: Transcript) -> Iterator[Transcript]:
    """Yield runs of `words` that fit a cue, ending with a sentence or at a pause if they can."""
    first, pauses = 0, words.silence_after
    for stop in range(1, len(words) + 1):
        longer, text = words[first : stop + 1], words.text[stop - 1]
        columns = _columns(longer)
        full = columns > 2 * LINE - 6 or longer.end[-1] - longer.start[0] > LONGEST_CUE
        closes = ends_sentence(text) or (columns > LINE and text.endswith((",", "\uff0c")))
        if full or closes or pauses[stop - 1] > CUE_PAUSE or stop == len(words):
            yield words[first:stop]
            first = stop


def _columns(words: Transcript) -> int:
    """Return the width of `words` as text, in which Han and kana are twice as wide."""
    text = words.joined()
    return len(text) + len(_UNSPACED.findall(text))
