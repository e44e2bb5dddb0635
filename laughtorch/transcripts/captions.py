"""What is said during each subtitle cue, which is often less than it shows.

Markup and speakers' names are not said. Rolling captions show each line in several cues, and
highlighted ones show a sentence again for each of its words. Such characters become `UNSAID`, one
for one, so that an offset into what is said is also one into the cue's text.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from laughtorch.formats.numbers import parse_time
from laughtorch.formats.subtitles import Cue
from laughtorch.transcripts.cues import BRACED, TAG, TOUCHING, UNSPACED

UNSAID = "\0"  # `read_text` lets no file hold one
MARKUP = re.compile(rf"{TAG}|{BRACED}")

_SOUND = r"\[[^\[\]]*\]"
_ASIDE = re.compile(
    rf"{MARKUP.pattern}|(?<![^\s>]){_SOUND}:? *|{_SOUND}|^\(speaker \S+\)|(?:>>|&gt;&gt;) *",
    re.MULTILINE,
)
_VOICE = re.compile(r"<v(?:\.\S+)? ([^<>]*)>|^\[([^\[\]]*)\]:|^[\[(](speaker.\S+)[\])]", re.I)
_NAME = re.compile(r"^[\0 -]*([^\W\d][^:?!\n\0]{0,39}):\0*(?:[ \n]|\Z)", re.MULTILINE)
_STAMP = re.compile(r"<((?:\d+:)?\d+:[0-5]\d[.,]\d+)>")
_HIGHLIGHT = re.compile(r"<(u|font)\b[^<>]*>.*?</\1>", re.DOTALL)
_INSIDE_WORD = re.compile(f"[^\\s\0{UNSPACED}]\0+[^\\s\0{UNSPACED}]")
_SAID = re.compile(r"[^\s\0]")


def said_in(cues: Sequence[Cue]) -> list[Cue]:
    """Return what each of the sorted `cues` says, in a text as long as the cue's.

    Where a cue times its words, the result's `words` divide its text from the beginning.
    """
    texts = [_ASIDE.sub(_unsaid, cue.text) for cue in cues]
    names, speaker, entries = _names(texts), "", []
    for cue, text in zip(cues, texts, strict=True):
        if voice := _VOICE.search(cue.text):
            speaker = "".join(voice.groups(""))
        elif (name := _NAME.match(text)) and name[1] in names:
            speaker = name[1]
        if names:
            text = _NAME.sub(lambda name: _unsaid(name) if name[1] in names else name[0], text)
        entries.append(Cue(text, cue.start, cue.end, speaker, is_phrase=True))
    entries = list(_less_rolled(cues, list(_less_highlighted(cues, entries))))
    return [_with_stamps(*pair) for pair in zip(cues, entries, strict=True)]


def in_other_form(text: str, as_vtt: bool) -> str:
    """Respell a cue's `text` for WebVTT if `as_vtt`, or else for SRT. Both have <i>, <b>, <u>."""
    text = re.sub(r"<v(?:\.\S+)? ([^<>]*)> *", r"\1: ", text)
    markup = rf"({TAG}|\{{\\[^{{}}]*\}})"
    parts = re.split(markup, text)
    parts[::2] = [html.escape(p, False) if as_vtt else html.unescape(p) for p in parts[::2]]
    parts[1::2] = [tag * bool(re.fullmatch("</?[ibu]>", tag)) for tag in parts[1::2]]
    return "".join(parts)


def _unsaid(match: re.Match[str]) -> str:
    return re.sub(".", UNSAID, match[0])


def _letters(text: str) -> str:
    return "".join(text.replace(UNSAID, "").split())


def _names(texts: Sequence[str]) -> set[str]:
    """Find the speakers in `Name: words`. Speech seldom has the same words before two colons."""
    counts = Counter(name for text in texts for name in _NAME.findall(text))
    usual = 2 * counts.total() > len(texts)
    if usual and counts.total() > len(counts):  # as from Zoom, where a name can be anything
        return set(counts)
    return {
        name
        for name, count in counts.items()
        if all(word[0].isupper() or word.isdecimal() for word in name.split())
        and (usual or count > 1 or name.isupper() or name.startswith("Speaker"))
    }


def _less_highlighted(cues: Sequence[Cue], entries: Sequence[Cue]) -> Iterator[Cue]:
    """Of a sentence that is shown again and again, each cue keeps what its highlight has passed."""
    for letters, group in groupby(zip(cues, entries, strict=True), lambda p: _letters(p[1].text)):
        run = [(entry, list(_HIGHLIGHT.finditer(cue.text))) for cue, entry in group]
        # How many letters each cue has reached; 0 in the pauses, which highlight nothing.
        reached = [len(_letters(e.text[: lit[-1].end()])) if lit else 0 for e, lit in run]
        if len(run) < 2 or not any(reached):
            yield from (entry for entry, _ in run)
            continue
        done, later = 0, iter([*filter(None, reached), 0][1:])
        for (entry, _), reach in zip(run, reached, strict=True):
            # WhisperX highlights no numbers, so the last highlight takes whatever is left.
            stop = done if not reach else reach if next(later) > reach else len(letters)
            places = [said.start() for said in _SAID.finditer(entry.text)] + [len(entry.text)]
            text = UNSAID * places[done] + entry.text[places[done] : places[stop]]
            whole = entry._replace(text=text.ljust(len(entry.text), UNSAID))
            yield whole._replace(words=[entry._replace(text=text)])
            done = stop % len(letters)


def _less_rolled(cues: Sequence[Cue], entries: Sequence[Cue]) -> Iterator[Cue]:
    """In rolling captions, a cue opens with lines that ended the one before, or only holds them."""
    repeats, signs, shown, until = [], 0, list[str](), 0.0
    for cue, entry in zip(cues, entries, strict=True):
        found = [] if entry.words else re.finditer(".+", entry.text)
        ends = [(text, line.end()) for line in found if (text := _letters(line[0]))]
        lines, touches = [text for text, _ in ends], cue.start - until < TOUCHING
        count = next((n for n in range(1, len(lines) + 1) if lines[:n] == shown[-n:]), 0)
        goes_on = count < len(lines)
        repeats.append(ends[count - 1][1] if count and (goes_on or touches) else 0)
        signs += bool(count) and touches and (goes_on or cue.end - cue.start < TOUCHING)
        shown, until = lines or shown, cue.end
    # People repeat themselves too, but not in every few cues.
    rolling = 4 * signs >= sum(bool(_letters(entry.text)) for entry in entries)
    for entry, length in zip(entries, repeats, strict=True):
        yield entry._replace(text=UNSAID * length + entry.text[length:]) if rolling else entry


def _with_stamps(cue: Cue, entry: Cue) -> Cue:
    """Divide a cue at WebVTT's `<00:01.000>`, except between the syllables of a word."""
    if not (stamps := list(_STAMP.finditer(cue.text))):
        return entry
    cuts = [(0, cue.start)]
    for stamp in stamps:
        last_said = len(entry.text[: stamp.start()].rstrip(UNSAID)) - 1
        if not _INSIDE_WORD.match(entry.text, max(last_said, 0)):
            cuts.append((stamp.start(), min(max(parse_time(stamp[1]), cuts[-1][1]), cue.end)))
    spans = pairwise([*cuts, (len(cue.text), cue.end)])
    words = [entry._replace(text=entry.text[a:b], start=s, end=e) for (a, s), (b, e) in spans]
    return entry._replace(words=words)
