"""Putting `[laughter]` into a transcript, and leaving the rest of it as it was.

A laugh that falls mostly between cues gets a cue of its own. Any other goes between the words of
the cue that it overlaps most: by their times if they have any, and otherwise in proportion.
"""

import copy
import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import json_text
from laughtorch.timeline import Interval, difference
from laughtorch.transcripts.captions import MARKUP, UNSAID
from laughtorch.transcripts.cues import UNSPACED, continuations
from laughtorch.transcripts.whisper_json import WORD_LISTS, item_like

MARK = "[laughter]"

_MARKED = re.compile(r"[\[(<*]\s*(laugh|chuckl|giggl)\w*\s*[\])>*]", re.IGNORECASE)
# A character of a script without spaces with its punctuation, or a word.
_TOKEN = re.compile(
    f"[{UNSPACED}][\u3001-\u303f\uff01-\uff1f]*|[^\\s\0{UNSPACED}]+(?:\0+[^\\s\0{UNSPACED}]+)*"
)


def in_subtitles(
    original: Sequence[Cue], said: Sequence[Cue], header: str | None, laughs: list[Interval]
) -> str:
    """Return the text of the `original` subtitles with `laughs` put in, by what each has `said`."""
    cues = list(original)
    # A mark in a line that has only rolled on belongs to an earlier laugh.
    fresh = [
        cue._replace(text=_unrolled(cue, entry)) for cue, entry in zip(cues, said, strict=True)
    ]
    inside, apart = _place(fresh, laughs)
    plain = [entry._replace(text=entry.text.replace(UNSAID, "")) for entry in said]
    for index, found, in_word in _by_cue(inside, plain, fresh):
        cue, entry = cues[index], said[index]
        if in_word:
            offsets = [len(cue.text)]
        elif entry.words:
            offsets = _by_parts(entry, found)
        else:
            offsets = _in_proportion(cue._replace(text=entry.text), found)
        cues[index] = cue._replace(text=_marked(cue.text, offsets))
    return subtitles_text([*cues, *(Cue(MARK, *laugh) for laugh in apart)], header)


def _unrolled(cue: Cue, said: Cue) -> str:
    """Return the lines of `cue` from the first in which something is `said`."""
    silent = len(said.text) - len(said.text.lstrip(f"{UNSAID} \n"))
    above = cue.text[: cue.text.rfind("\n", 0, silent) + 1]
    rolled = _TOKEN.search(_MARKED.sub("", MARKUP.sub("", above)))
    return cue.text[len(above) :] if rolled else cue.text


def _placing_list(path: str | Path, read: dict[str, list[Cue]]) -> tuple[str, list[Cue]]:
    """Choose the list in a JSON transcript that places the laughs; return its key and cues."""
    key = max(reversed(read), key=lambda key: bool(read[key]))  # words only without phrases
    if key == "text" or not (key or read[key]):
        raise InputError(
            f"{path}: not a Whisper transcript: it has no segments or words with times"
        )
    cues = [cue for cue in read[key] if not math.isnan(cue.start + cue.end)]
    for number, cue in enumerate(read[key], 1):
        if cue.is_phrase and math.isnan(cue.start + cue.end):
            missing = "start" if math.isnan(cue.start) else "end"
            raise InputError(f"{path}: segment {number} has no {missing}")
    if read[key] and not cues:
        raise InputError(f"{path}: none of its words has a start and an end")
    return key, cues


def in_json(
    path: str | Path,
    original: Any,
    read: dict[str, list[Cue]],
    milliseconds: bool,
    laughs: list[Interval],
) -> str:
    """Return the JSON at `path`, as `read_whisper_json` gave it, with `laughs` put in."""
    (key, cues), make = _placing_list(path, read), partial(item_like, milliseconds)
    document, entries = copy.deepcopy(original), read[key]
    lists = {name: document[name] if name else document for name in read}
    inside, apart = _place(cues, laughs)
    added = sorted([*apart, *(laugh for found in inside.values() for laugh in found)])
    of_words = key in WORD_LISTS or (entries and not any(entry.is_phrase for entry in entries))
    if not of_words:
        _in_phrases(make, lists[key], cues, inside, apart)
    for name, items in lists.items():
        if name in WORD_LISTS or (name == key and of_words):
            _add_words(make, items, read[name], added)
    if key and "text" in document and added:
        texts = [str(item.get("word", item.get("text")) or "") for item in lists[key]]
        # Whisper starts each piece of text with a space, and joins them with nothing.
        document["text"] = ("" if texts[0][:1] == " " else " ").join(filter(str.strip, texts))
    return json_text(document)


def _in_phrases(
    make: Callable[..., Any],
    items: list[Any],
    cues: Sequence[Cue],
    inside: dict[int, list[Interval]],
    apart: list[Interval],
) -> None:
    """Edit `items`, which were read as `cues`, in place."""
    sample = items[0] if items else {}
    word = next((word for item in items for word in item.get("words") or []), None)
    for index, laughs, in_word in _by_cue(inside, cues, cues):
        item, cue, words = items[index], cues[index], cues[index].words
        offsets = [len(cue.text)] if in_word else _by_words(cue.text, words, laughs)
        item["text"] = _marked(cue.text, offsets or _in_proportion(cue, laughs))
        within = [(max(start, cue.start), min(end, cue.end)) for start, end in laughs]
        _add_words(make, item.get("words") or [], words, within)
    timed = [(cue.start, item) for cue, item in zip(cues, items, strict=True)]
    for laugh in apart:
        listed = {"words": [make(word, MARK, *laugh)]} if word else {}
        timed.append((laugh[0], make(sample, MARK, *laugh) | listed))
    items[:] = [item for _, item in sorted(timed, key=lambda pair: pair[0])]
    if ids := [item["id"] for item in items if isinstance(item.get("id"), int)]:
        for number, item in enumerate(items, min(ids)):
            item["id"] = number


def _place(
    cues: Sequence[Cue], laughs: list[Interval]
) -> tuple[dict[int, list[Interval]], list[Interval]]:
    """Sort the laughs not yet marked into those inside each cue, and those that get their own."""
    order = sorted(range(len(cues)), key=lambda index: cues[index].start)
    starts = [cues[index].start for index in order]
    reach = list(accumulate((cues[index].end for index in order), max))
    inside, apart = defaultdict(list), []
    for start, end in laughs:
        near = order[bisect_right(reach, start) : bisect_left(starts, end)]
        shared = {i: min(end, cues[i].end) - max(start, cues[i].start) for i in near}
        best = max(near, key=shared.__getitem__, default=None)
        free = difference([(start, end)], [(cues[i].start, cues[i].end) for i in near])
        gap = max(free, key=lambda span: span[1] - span[0], default=(start, start))
        if best is None or gap[1] - gap[0] >= shared[best]:
            apart.append(gap)
        elif not _MARKED.search(cues[best].text):
            inside[best].append((start, end))
    return inside, apart


def _by_cue(
    inside: dict[int, list[Interval]], entries: Sequence[Cue], cues: Sequence[Cue]
) -> Iterator[tuple[int, list[Interval], bool]]:
    """Yield each cue's laughs, and whether they fell inside a word and so go after its end."""
    goes_on = [*continuations(entries), False]
    moved: dict[int, list[Interval]] = defaultdict(list)
    piece = [len(entry.text.split()) == 1 for entry in entries]
    for index, laughs in sorted(inside.items()):
        while goes_on[index + 1]:
            index += 1
        if not _MARKED.search(cues[index].text):
            moved[index] += laughs
    return ((index, laughs, goes_on[index] and piece[index]) for index, laughs in moved.items())


def _in_proportion(cue: Cue, laughs: list[Interval]) -> list[int]:
    """Place each laugh in the text, taking its words to be spread over the time not laughed."""
    words = list(_TOKEN.finditer(cue.text))
    if not words:
        return [len(cue.text)] if laughs else []
    places = [words[0].start(), *(word.end() for word in words)]
    letters = [0, *accumulate(len(word[0]) for word in words)]
    talk = difference([(cue.start, cue.end)], laughs)
    total = sum(end - start for start, end in talk)
    offsets = []
    for laugh, _ in laughs:
        share = sum(end - start for start, end in talk if end <= laugh) / total if total else 1
        nearest = min(range(len(places)), key=lambda n: abs(letters[n] - share * letters[-1]))
        offsets.append(places[nearest])
    return offsets


def _by_parts(said: Cue, laughs: list[Interval]) -> list[int]:
    """Place each laugh in the text: after the last timed part to start before it."""
    ends = accumulate(len(part.text) for part in said.words)
    first = _TOKEN.search(said.text)
    places = [len(said.text[:end].rstrip()) for end in ends]
    places.insert(0, first.start() if first else places[0])
    return [places[position] for position in _positions(said.words, laughs)]


def _by_words(text: str, words: Sequence[Cue], laughs: list[Interval]) -> list[int]:
    """Place each laugh in `text` by the times of `words`. Return none if they are not its own."""
    places = [len(text) - len(text.lstrip())]
    for word in words:
        if (found := text.find(word.text.strip(), places[-1])) < 0:
            return []
        places.append(found + len(word.text.strip()))
    return [places[position] for position in _positions(words, laughs) if words]


def _positions(words: Sequence[Cue], laughs: list[Interval]) -> list[int]:
    """Count the words before each laugh. Later pieces and untimed words stay with the last."""
    pairs = zip(words, continuations(words), strict=True)
    own = (0.0 if piece or math.isnan(word.start) else word.start for word, piece in pairs)
    starts = list(accumulate(own, max))
    return [bisect_left(starts, start) for start, _ in laughs]


def _add_words(
    make: Callable[..., Any], items: list[Any], words: Sequence[Cue], laughs: list[Interval]
) -> None:
    if items:
        sample = items[0]
        for position, laugh in reversed(list(zip(_positions(words, laughs), laughs, strict=True))):
            items.insert(position, make(sample, MARK, *laugh))


def _marked(text: str, offsets: list[int]) -> str:
    for offset in sorted(set(offsets), reverse=True):
        before, after = text[:offset], text[offset:]
        left = " " if MARKUP.sub("", before)[-1:].strip() else ""
        right = " " if MARKUP.sub("", after)[:1].strip() else ""
        text = f"{before}{left}{MARK}{right}{after}"
    return text
