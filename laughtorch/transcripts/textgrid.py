"""A forced aligner's or a transcriber's TextGrid, as a transcript."""

import re
from itertools import count
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import Tier, read_textgrid, spare_name
from laughtorch.formats.merging.textgrid import TextGridFile
from laughtorch.formats.subtitles import Cue
from laughtorch.timeline import LAUGHTER, Interval, Segment, coverage, overlay, union
from laughtorch.transcripts.cues import ALIGNERS_SILENCE
from laughtorch.transcripts.marking import marks_like, unmarked

_OF_WORDS = re.compile("word|wrd|token|^ort", re.IGNORECASE)


def textgrid_cues(path: str | Path, encoding: str | None) -> list[Cue]:
    """Read what is said at `path`. Each tier is a speaker, whom `Anna - words` calls Anna."""
    tiers = read_textgrid(path, encoding)
    if not (spoken := _spoken(tiers)):
        raise InputError(f"{path}: has no tier of words, only {', '.join(t.name for t in tiers)}")
    names = [re.sub(r"(?i)[\W_]+words?$", "", tiers[n].name) for n in spoken]
    names = names if len(set(names)) == len(names) else [str(n + 1) for n in spoken]
    return [cue for n, name in zip(spoken, names, strict=True) for cue in _cues(tiers[n], name)]


def in_textgrid(path: str | Path, encoding: str | None, laughs: list[Interval], tag: str) -> str:
    """Return the text of the TextGrid at `path`, with a `tag` for each of `laughs`.

    A laugh in a pause goes among the words. One over a word goes on a further tier, and so do all
    if there are several speakers, since any of them may have laughed.
    """
    file, mark = TextGridFile(Path(path), encoding), marks_like(tag)
    first, *others = spoken = _spoken(file.tiers)
    cues = [cue for n in spoken for cue in _cues(file.tiers[n], "")]
    known = [cue for tier in file.tiers for cue in _cues(tier, "") if mark.fullmatch(cue.text)]
    rounded = [(round(start, 3), round(end, 3)) for start, end in laughs]
    marks = [Segment(*laugh, tag) for laugh in unmarked(cues + known, rounded, tag)]
    words, old, new = file.tiers[first], {}, {}
    if not others and all(start < end for start, end, _ in words.entries):  # not a tier of points
        covered = coverage(marks, union(cue[1:3] for cue in cues))
        if among := [s for s, seconds in zip(marks, covered, strict=True) if not seconds]:
            timeline = overlay(among, (Segment(*entry) for entry in words.entries))
            old[words.name] = first
            new[words.name] = Tier(words.name, [(*s.interval, s.label) for s in timeline])
            marks = [s for s, seconds in zip(marks, covered, strict=True) if seconds]
    if marks:
        taken = {tier.name for tier in file.tiers}
        name = next(name for n in count() if (name := spare_name(LAUGHTER, n)) not in taken)
        new[name] = Tier(name, [(*s.interval, tag) for s in marks])
    return file.edited(old, new).lstrip("\ufeff")


def _spoken(tiers: list[Tier]) -> list[int]:
    """Find the `tiers` of words; failing those, each that is not of phones or laughs."""
    words = [n for n, tier in enumerate(tiers) if _OF_WORDS.search(tier.name)]
    return words or [n for n, t in enumerate(tiers) if not re.search("(?i)phon|syll|laugh", t.name)]


def _cues(tier: Tier, speaker: str) -> list[Cue]:
    said = (entry for entry in tier.entries if entry[2].lower() not in ALIGNERS_SILENCE)
    phrases = not _OF_WORDS.search(tier.name)
    return [Cue(text, start, end, speaker, phrases) for start, end, text in said]
