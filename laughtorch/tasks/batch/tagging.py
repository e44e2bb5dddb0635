"""`tagged_text`: a manifest row's own text, with a tag wherever its audio has a laugh."""

import ast
import json
import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from laughtorch.errors import InputError
from laughtorch.formats.manifest import Listed
from laughtorch.formats.numbers import optional_time
from laughtorch.formats.subtitles import Cue
from laughtorch.recording import Detection
from laughtorch.tasks.finder import Device
from laughtorch.tasks.outputs import Name
from laughtorch.timeline import Seconds, laughter_in
from laughtorch.transcripts.marking import in_text

if TYPE_CHECKING:
    from laughtorch.inference.transcription import Transcriber

TAGGED = "tagged_text"
TEXTS = ("text", "sentence", "transcript", "transcription")  # the first that a row has counts
ALIGNING_WHISPER = "tiny"  # which times a known text better than the larger sizes do
SLACK: Seconds = 0.5  # by which a word's time may lie outside its row's audio


@dataclass
class Tagger:
    """Times the words of rows that have a laugh. Whisper is loaded only when one needs it."""

    whisper: Name | None
    language: str | None
    device: Device

    @cached_property
    def transcriber(self) -> "Transcriber":
        from laughtorch.inference.transcription import Transcriber

        return Transcriber(self.whisper or ALIGNING_WHISPER, self.language, self.device)

    def __call__(self, listed: Listed, found: Detection) -> Detection:
        """Give `found` the words of its row, timed from the start of the row's audio."""
        if not found.laughs or (text := text_of(listed)) is None:
            return found
        try:
            words = _own_words(_fields(listed).get("words"), listed.offset, found.duration)
        except (AttributeError, LookupError, SyntaxError, TypeError, ValueError) as error:
            cause = error if type(error) is InputError else "are not words with a start and an end"
            problems = [*found.problems, f"{found.file}: its row's `words` {cause}"]
            return replace(found, recording=replace(found.recording, problems=problems))
        if not words and text.strip():
            words = self.transcriber.align(found.recording, text, laughter_in(found.laughs))
        return replace(found, words=[word[:3] for word in words])


def text_of(listed: Listed) -> str | None:
    """Return the text of a row, or None if it has none."""
    return next((t for t in map(_fields(listed).get, TEXTS) if isinstance(t, str)), None)


def tagged_text(listed: Listed, found: Detection, tag: str) -> str | None:
    """Return the text of a row with its laughs, or None if they have no place in it."""
    if found.words is None:
        return None if found.laughs else text_of(listed)
    words = [Cue(*word) for word in found.words]
    return in_text(text_of(listed) or "", words, laughter_in(found.laughs), tag)


def _fields(listed: Listed) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in json.loads(listed.text).items()}


def _own_words(given: Any, offset: Seconds, duration: Seconds) -> list[Cue]:
    """Read the `given` words of an excerpt, timed from its start. Return none if they do not say.

    Their times may count from the start of the excerpt or of its file, and must fit just one.
    """
    if isinstance(given, str):  # a table's cell
        parse = ast.literal_eval if re.match(r"\s*\[\{'", given) else json.loads  # as pandas saves
        given = parse(given) if re.match(r"\s*\[\s*\{", given) else None
    words = [_word(item) for item in given or () if not isinstance(item, str)]
    if not (times := [time for word in words for time in word[1:3] if not math.isnan(time)]):
        return []
    first, last = min(times), max(times)
    fitting = [at for at in (0.0, offset) if at - SLACK <= first and last <= at + duration + SLACK]
    if not fitting:
        span = f"{first:g} to {last:g} s, but its audio lasts {duration:g} s"
        raise InputError(f"run from {span}; give their times in seconds")
    if offset and fitting[1:]:
        return []
    return [w._replace(start=w.start - fitting[0], end=w.end - fitting[0]) for w in words]


def _word(item: dict[str, Any]) -> Cue:
    """Read a word as Whisper, NeMo or lhotse lists it."""
    start, end = (optional_time(item.get(n, item.get(f"{n}_time"))) for n in ("start", "end"))
    end = start + optional_time(item.get("duration")) if math.isnan(end) else end
    return Cue(str(item[next(filter(item.__contains__, ("word", "symbol")), "text")]), start, end)
