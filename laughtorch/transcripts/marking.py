"""Putting a tag such as `[laughter]` into a transcript, and leaving the rest of it as it was.

A laugh that falls mostly between cues gets a cue of its own. Any other goes between the words of
the cue that it overlaps most: by their times if they have any, and otherwise in proportion.
"""

import copy
import html
import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue, subtitles_text
from laughtorch.formats.tables import json_text
from laughtorch.timeline import Interval, Seconds, difference, overlaps, union
from laughtorch.transcripts import term_of
from laughtorch.transcripts.captions import MARKUP, UNSAID, in_other_form
from laughtorch.transcripts.cues import UNSPACED, continuations
from laughtorch.transcripts.whisper_json import WORD_LISTS, item_like

BREATH: Seconds = 1.0  # bursts that are closer, with no word between them, are one laugh

_MARKED = re.compile(r"[\[(<*]\s*(laugh|chuckl|giggl)\w*\s*[\])>*]", re.IGNORECASE)
# A character of a script without spaces with its punctuation, or a word.
_TOKEN = re.compile(
    f"[{UNSPACED}][\u3001-\u303f\uff01-\uff1f]*|[^\\s\0{UNSPACED}]+(?:\0+[^\\s\0{UNSPACED}]+)*"
)


def check_tag(tag: str) -> None:
    """Refuse a `tag` that would break a transcript's form."""
    if not (isinstance(tag, str) and tag.strip() and tag.isprintable()) or "-->" in tag:
        raise InputError(f"`tag=`: {tag!r} is not a mark on one line, such as [laugh]")


def marks_like(tag: str) -> re.Pattern[str]:
    """Return a pattern for `tag`, and for the usual marks such as (laughs)."""
    forms = tag.strip(), html.escape(tag.strip(), False), "_".join(tag.split())  # WebVTT's, CTM's
    own = "|".join(map(re.escape, forms))
    return re.compile(rf"{_MARKED.pattern}|(?<!\w)(?-i:{own})(?!\w)", re.IGNORECASE)


def in_text(text: str, words: Sequence[Cue], laughs: list[Interval], tag: str) -> str:
    """Return `text` with a `tag` for `laughs`, by the times of `words` that say about the same."""
    whole = Cue(text, -math.inf, math.inf, words=words)
    inside = _place([whole], laughs, tag)[0].get(0, [])
    return _marked(text, _by_words(text, words, inside) or [len(text)] * len(inside), tag)


def in_subtitles(
    original: Sequence[Cue],
    said: Sequence[Cue],
    header: str | None,
    as_vtt: bool,
    laughs: list[Interval],
    tag: str,
) -> str:
    """Return the `original` subtitles with `laughs` put in, by what each has `said`.

    They are WebVTT if they have a `header`. `as_vtt` says which they are to become.
    """
    cues, was_vtt = list(original), header is not None
    # A mark in a line that has only rolled on belongs to an earlier laugh.
    fresh = [
        cue._replace(text=_unrolled(cue, entry), words=entry.words)
        for cue, entry in zip(cues, said, strict=True)
    ]
    inside, apart = _place(fresh, laughs, tag)
    plain = [entry._replace(text=entry.text.replace(UNSAID, "")) for entry in said]
    for index, found, in_word in _by_cue(inside, plain, fresh, tag):
        cue, entry = cues[index], said[index]
        if in_word:
            offsets = [len(cue.text)]
        elif entry.words:
            offsets = _by_parts(entry, found)
        else:
            offsets = _in_proportion(cue._replace(text=entry.text), found)
        cues[index] = cue._replace(text=_marked(cue.text, offsets, UNSAID))
    cues += [Cue(UNSAID, *laugh) for laugh in apart]
    if as_vtt != was_vtt:
        cues = [Cue(in_other_form(cue.text, as_vtt), cue.start, cue.end) for cue in cues]
    text = subtitles_text(cues, (header or "") if as_vtt else None)
    return text.replace(UNSAID, html.escape(tag, False) if as_vtt else tag)


def in_lines(
    text: str, cues: Sequence[Cue], row: Callable[[Cue], str], laughs: list[Interval], tag: str
) -> str:
    """Return the `text` of a table or a CTM file, which has `cues`, with a `row` for each laugh."""
    lines, added = text.rstrip("\n").split("\n"), defaultdict(list)
    timed = (cue._replace(end=max(cue.start, cue.end)) for cue in cues if cue.start >= 0)
    cues = sorted(timed, key=lambda cue: cue.start)
    total = re.match(r"(?i)\W*(grand )?(totals?|sum)\b", lines[-1])  # which has to stay last
    end = len(lines) - bool(total and all(cue.line < len(lines) for cue in cues))
    laughs = unmarked(cues, laughs, tag)
    for position, laugh in zip(_positions(cues, laughs), laughs, strict=True):
        before = cues[position].line - 1 if position < len(cues) else end
        beside = cues[max(position - 1, 0)].speaker if cues else ""
        added[before].append(row(Cue(tag, *laugh, beside)))
    rows = (new for n, line in enumerate([*lines, ""]) for new in [*added[n], line])
    return "\n".join(rows)


def unmarked(cues: Sequence[Cue], laughs: list[Interval], tag: str) -> list[Interval]:
    """List the `laughs` that `cues` lack a mark for. Those in a pause are cut to it."""
    inside, apart = _place(cues, laughs, tag)
    return sorted([*apart, *(laugh for found in inside.values() for laugh in found)])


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
    tag: str,
) -> str:
    """Return the JSON at `path`, as `read_whisper_json` gave it, with `laughs` put in."""
    (key, cues), make = _placing_list(path, read), partial(item_like, milliseconds)
    document, entries = copy.deepcopy(original), read[key]
    lists = {name: document[name] if name else document for name in read}
    added = unmarked(cues, laughs, tag)
    of_words = key in WORD_LISTS or (entries and not any(entry.is_phrase for entry in entries))
    if not of_words:
        in_phrases(make, lists[key], cues, laughs, tag)
    for name, items in lists.items():
        if name in WORD_LISTS or (name == key and of_words):
            _add_words(make, items, read[name], added, tag)
    if key and "text" in document and added:
        texts = [str(item.get("word", item.get("text")) or "") for item in lists[key]]
        # Whisper starts each piece of text with a space, and joins them with nothing.
        document["text"] = ("" if texts[0][:1] == " " else " ").join(filter(str.strip, texts))
    return json_text(document)


def in_phrases(
    make: Callable[..., Any],
    items: list[Any],
    cues: Sequence[Cue],
    laughs: list[Interval],
    tag: str,
) -> None:
    """Put `laughs` into `items`, which were read as `cues`. `make` is like `item_like`."""
    sample, (inside, apart) = items[0] if items else {}, _place(cues, laughs, tag)
    word = next((word for item in items for word in item.get("words") or []), None)
    for index, own, in_word in _by_cue(inside, cues, cues, tag):
        item, cue, words = items[index], cues[index], cues[index].words
        offsets = [len(cue.text)] if in_word else _by_words(cue.text, words, own)
        item["text"] = _marked(cue.text, offsets or _in_proportion(cue, own), tag)
        within = [(max(start, cue.start), min(end, cue.end)) for start, end in own]
        _add_words(make, item.get("words") or [], words, within, tag)
    timed = [(cue.start, item) for cue, item in zip(cues, items, strict=True)]
    for laugh in apart:
        listed = {"words": [make(word, tag, *laugh)]} if word else {}
        timed.append((laugh[0], make(sample, tag, *laugh) | listed))
    items[:] = [item for _, item in sorted(timed, key=lambda pair: pair[0])]
    if ids := [item["id"] for item in items if isinstance(item.get("id"), int)]:
        for number, item in enumerate(items, min(ids)):
            item["id"] = number


def _place(
    cues: Sequence[Cue], laughs: list[Interval], tag: str
) -> tuple[dict[int, list[Interval]], list[Interval]]:
    """Sort the laughs not yet marked into those inside each cue, and those that get their own."""
    order = sorted(range(len(cues)), key=lambda index: cues[index].start)
    starts = [cues[index].start for index in order]
    reach = list(accumulate((cues[index].end for index in order), max))
    inside, apart, mark = defaultdict(list), [], marks_like(tag)
    for start, end in _whole(cues, laughs):
        near = order[bisect_right(reach, start) : bisect_left(starts, end)]
        if any(cues[i].end > start and mark.fullmatch(cues[i].text.strip()) for i in near):
            continue
        shared = {i: min(end, cues[i].end) - max(start, cues[i].start) for i in near}
        best = max(near, key=shared.__getitem__, default=None)
        free = difference([(start, end)], [(cues[i].start, cues[i].end) for i in near])
        gap = max(free, key=lambda span: span[1] - span[0], default=(start, start))
        if best is None or gap[1] - gap[0] >= shared[best]:
            apart.append(gap)
        elif not mark.search(cues[best].text):
            inside[best].append((start, end))
    return inside, apart


def _whole(cues: Sequence[Cue], bursts: list[Interval]) -> list[Interval]:
    """Join the `bursts` that no word parts: close ones, and any in one pause of a timed phrase."""
    starts = sorted(part.start for cue in cues for part in (cue, *cue.words) if part.start >= 0)
    gaps = [(before[1], after[0]) for before, after in pairwise(bursts)]
    gaps = [gap for gap in gaps if bisect_left(starts, gap[0]) == bisect_left(starts, gap[1])]
    timed = union((cue.start, cue.end) for cue in cues if cue.words)
    within = {n for n, own in overlaps(gaps, timed) if gaps[n][1] <= timed[own][1]}
    return union(
        bursts + [(a, b) for n, (a, b) in enumerate(gaps) if b - a < BREATH or n in within]
    )


def _by_cue(
    inside: dict[int, list[Interval]], entries: Sequence[Cue], cues: Sequence[Cue], tag: str
) -> Iterator[tuple[int, list[Interval], bool]]:
    """Yield each cue's laughs, and whether they fell inside a word and so go after its end."""
    goes_on = [*continuations(entries), False]
    moved: dict[int, list[Interval]] = defaultdict(list)
    piece = [len(entry.text.split()) == 1 for entry in entries]
    for index, laughs in sorted(inside.items()):
        while goes_on[index + 1]:
            index += 1
        if not marks_like(tag).search(cues[index].text):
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
    """Place each laugh in `text` by the times of `words`, of which there may be none.

    The two may differ, as "17" and "seventeen" do. Between the words on which they agree, a place
    is carried over in proportion to the letters.
    """
    if not (words and laughs):
        return []
    tokens = list(_TOKEN.finditer(text))
    written = [term_of(token[0]) for token in tokens]
    parts = [list(map(term_of, _TOKEN.findall(word.text))) for word in words]
    said, before = [term for own in parts for term in own], [0, *accumulate(map(len, parts))]
    here, there = (np.cumsum([0, *map(len, terms)]) for terms in (said, written))
    blocks = SequenceMatcher(None, said, written).get_matching_blocks()
    edges = np.array([(0, 0), *((a + n, b + n) for a, b, size in blocks for n in (0, size))])
    wanted = here[np.take(before, _positions(words, laughs))]
    shares = np.interp(wanted, here[edges[:, 0]], there[edges[:, 1]])
    places = [len(text) - len(text.lstrip()), *(token.end() for token in tokens)]
    # Of equal places the last, so that a mark follows lone punctuation.
    nearest = (len(tokens) - int(abs(there[::-1] - share).argmin()) for share in shares)
    return [places[n if letters else 0] for n, letters in zip(nearest, wanted, strict=True)]


def _positions(words: Sequence[Cue], laughs: list[Interval]) -> list[int]:
    """Count the words before each laugh: up to the pause that holds most of it, or else its start.

    Later pieces of a word, and untimed words, stay with the one before.
    """
    pairs = zip(words, continuations(words), strict=True)
    own = (0.0 if piece or math.isnan(word.start) else word.start for word, piece in pairs)
    starts = [*accumulate(own, max), math.inf]
    ends = list(accumulate((max(word.start, word.end) for word in words), max, initial=0.0))

    def position(start: Seconds, end: Seconds) -> int:
        near = range(bisect_left(starts, start), bisect_left(starts, end) + 1)
        return max(near, key=lambda n: max(min(end, starts[n]) - max(start, ends[n]), 0))

    return [position(*laugh) for laugh in laughs]


def _add_words(
    make: Callable[..., Any],
    items: list[Any],
    words: Sequence[Cue],
    laughs: list[Interval],
    tag: str,
) -> None:
    if items:
        sample = items[0]
        for position, laugh in reversed(list(zip(_positions(words, laughs), laughs, strict=True))):
            items.insert(position, make(sample, tag, *laugh))


def _marked(text: str, offsets: list[int], tag: str) -> str:
    for offset in sorted(set(offsets), reverse=True):
        before, after = text[:offset], text[offset:]
        left = " " if MARKUP.sub("", before)[-1:].strip() else ""
        right = " " if MARKUP.sub("", after)[:1].strip() else ""
        text = f"{before}{left}{tag}{right}{after}"
    return text
