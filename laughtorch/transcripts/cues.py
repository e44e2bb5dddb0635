"""What holds for a transcript's words and phrases in every format."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import isnan, nan
from pathlib import Path
from statistics import median

from laughtorch.errors import InputError
from laughtorch.formats.subtitles import Cue
from laughtorch.timeline import Seconds

# Kana and Han characters: scripts that put no spaces between words.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Markup or a sound in angle brackets, such as <i>, <00:01.500> or <sil>, but not "<3 or 5 >".
TAG = (
    r"(?:<[^\s<>]+ *>|<[^\W\d][^<>]*=[^<>]*>|< +[^\W\d]+ *>"
    r"|(?:(?<!\w)<|<(?=v |lang ))/?[^\W\d][^<>]*[^\s<>]>)"
)
# A style or a sound in braces, such as {\an8}, {y:i} or {laugh}. Any other braces are text.
BRACED = (
    r"\{(?i:(?:\\|[a-z]:)[^{}]*|laugh\w*|breath|cough|sneeze|lipsmack|noise|music|applause"
    r"|(?:non)?vocalsound|gap|pause|disfmarker|sil|sl|ns|lg|br|cg|ls)\}"
)
# A zero-width space ends a word that the next follows at once, where a space would end a phrase.
NO_SPACE = "\u200b"
MARK = "[laughter]"  # what stands for a laugh, unless the user chooses another tag
ALIGNERS_SILENCE = frozenset(["sil", "sp", "spn", "!sil", "_", "@"])
TOUCHING: Seconds = 0.1  # a shorter gap between two cues is none
FASTEST, SLOWEST = 0.008, 20.0  # seconds a word, beyond which nobody speaks
OUTLINE_WORDS = 20  # so few words in long phrases may be titles, and not speech

_SPACED = re.compile(r" \S")
_JOINT = re.compile(f"[^\\s{NO_SPACE}{UNSPACED}]{{2}}")


def continuations(cues: Sequence[Cue]) -> list[bool]:
    """Tell for each of `cues` whether it goes on with a word that the one before began.

    Whisper puts a space before each word, and none before a word's later pieces.
    """
    spaced = [bool(_SPACED.match(cue.text)) for cue in cues if cue.text.strip()]
    if not any(spaced[:1]) or 4 * sum(spaced) < len(spaced):
        return [False] * len(cues)
    return [False, *(_continues(*pair) for pair in pairwise(cues))]


def _continues(before: Cue, cue: Cue) -> bool:
    if not cue.start - before.end <= TOUCHING:  # or a time is missing
        return False
    joint = before.text[-1:] + cue.text[:1]
    # WhisperX drops the space between sentences, so a phrase continues only in mid-word.
    mid_word = joint.replace("'", "").isalpha() and not joint[-1].isupper()
    alone = len(cue.text.partition(" [")[0].split()) == 1  # but for a mark such as [laughter]
    return bool(_JOINT.match(joint)) and (mid_word or alone)


def check_pace(path: str | Path, cues: Sequence[Cue], of_words: bool = False) -> None:
    """Refuse `cues` of the file `path` that cannot be speech, as when their unit is wrong.

    `of_words` says that the file calls them words, so that they are no outline of long parts.
    """
    paces, total = [], 0
    for cue, following in pairwise([*cues, Cue("", nan, nan)]):
        end = following.start if isnan(cue.end) else cue.end
        count = len(cue.text.split())
        if count and end > cue.start:
            paces.append((end - cue.start) / count)
            total += count
    pace = median(paces or [1.0])
    if pace < FASTEST or (pace > SLOWEST and (of_words or total > OUTLINE_WORDS)):
        advice = "write seconds, as in 2.0, or give a table's unit in its headings, as in start_ms"
        raise InputError(f"{path}: a word would last {pace:.3g} s, so the unit is wrong; {advice}")
