"""From the names that people give their labels and tiers to our classes."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache, reduce

from laughtorch.errors import InputError
from laughtorch.timeline import (
    LAUGHTER,
    OTHER,
    ROUNDING,
    SILENCE,
    SPEECH,
    UNSURE,
    Segment,
    join,
    overlay,
)

# Each class with more names for it, as in `{"laughter": ["lachen"]}`.
ClassNames = Mapping[str, Sequence[str]]

# Where labels overlap, the class listed first wins.
NAMES = {
    LAUGHTER: "laugh laughs laughing laughed giggle giggles giggling chuckle chuckles chuckling "
    "speechlaugh laughedspeech breathlaugh haha @@",
    UNSURE: "uncertain unclear maybe ?",
    SPEECH: "speaking talk talking spoken word words utterance utterances transcript transcription",
    OTHER: "noise music cough breath breathing sigh sneeze lipsmack applause no none false "
    "falsealarm falsepositive reject rejected nonlaugh nonlaughter notlaugh notlaughter nolaugh "
    "nolaughter",
    SILENCE: "sil silent pause sp",
}
HEDGES = {"unsure", "uncertain", "unclear", "unknown", "maybe", "possible", "possibly", "?"}
_DENIALS = {"no", "non", "not", "isn", "without", "never", "false", "wrong", "fp", "kein", "pas"}
_NEARBY = {"before", "after", "pre", "post", "between", "almost", "like"}
_TAG = re.compile(r"[\[(<{*]+[^\])>}*]*[\])>}*]+")
_OF_WORDS = re.compile(r"word|token|\bort\b", re.IGNORECASE)
_OF_PHONES = {"phone", "phones", "phonemes", "mau", "kan"}  # as forced aligners name their tiers
# These say what kind of laughs a tier has, or who labelled them, and not whose they are.
_KINDS = frozenset(
    "the all any some my our his her their more new old extra added missed nobody someone "  # noqa: SIM905
    "voiced unvoiced voiceless speech breath shared solo joint group real true fake polite "
    "nervous social spontaneous posed genuine big small long short loud quiet soft "
    "belly nasal hearty duchenne mirthful "
    "manual auto automatic detected model final checked reviewed corrected gold reference "
    "coder rater annotator type types".split()
)
_LAUGHER = re.compile(
    r"(?P<verb>.+?)[ _-]+(?:laughs|giggles|chuckles)|laugh(?:s|ter)?@(?P<at>.+)"
    r"|(?P<noun>.+?)[ _-]+laugh(?:ter|ing)?",
    re.IGNORECASE,
)


class Classes:
    """Maps names, ours and `extra`, to classes, ignoring case, punctuation and numbering."""

    def __init__(self, extra: ClassNames | None = None) -> None:
        self.given: dict[str, str] = {}
        for kind, names in (extra or {}).items():
            if kind not in NAMES:
                raise InputError(f"{kind}: not one of the classes {', '.join(NAMES)}")
            many = isinstance(names, Iterable) and not isinstance(names, str)
            self.given |= {bare(str(name)): kind for name in (names if many else [names])}
        ours = {name: kind for kind, names in NAMES.items() for name in (kind, *names.split())}
        self.known = ours | self.given

    def find(self, name: str, longest: int = 2) -> str | None:
        """Return the class of a `name` such as `<Laugh 2>`, `laugh?` or `not a laugh`, or None.

        Laughter may be qualified, as in `voiced laugh`, up to a length of `longest` words.
        """
        words, named = words_of(name), self.mentioned(name)
        if bare(name) in self.given:
            return self.given[bare(name)]
        if LAUGHTER in named and words & _DENIALS:
            return OTHER
        if named and words & HEDGES:
            return UNSURE
        qualified = named == {LAUGHTER} and len(name.split()) <= longest and not words & _NEARBY
        return self._exact(name) or (LAUGHTER if qualified else None)

    def mentioned(self, name: str) -> set[str]:
        """Return the classes that single words of `name` stand for."""
        return {
            kind for word in words_of(name) if word[0].isalpha() and (kind := self._exact(word))
        }

    def on_tier(self, tier: str, texts: Collection[str]) -> dict[str, str | None]:
        """Classify each of a `tier`'s `texts`. What a label says beats the tier's name."""
        own = {text: self.find(text) for text in set(texts)}
        if not tier:
            return own
        if self.find(tier, longest=9) == LAUGHTER:
            # Among labels that say "laugh", one that says something else was meant to differ.
            plain = LAUGHTER not in own.values() or bare(tier) in self.given
            for text in own:
                inherits = not text or (plain and text != "0" and not words_of(text) & _DENIALS)
                own[text] = self.find(text, longest=9) or (LAUGHTER if inherits else None)
            return own
        of_words, inherited = bool(_OF_WORDS.search(tier)), self.find(tier)
        sentences = sum(len(t.split()) > 2 and LAUGHTER not in self.mentioned(t) for t in texts)
        spoken = of_words or _OF_PHONES & words_of(tier) or self.mentioned(tier) == {SPEECH}
        if spoken or 3 * sentences > len(texts):
            return {text: self._in_transcript(text, of_words) for text in own}
        return {text: kind or inherited for text, kind in own.items()}

    def _in_transcript(self, text: str, of_words: bool) -> str | None:
        """Here "no" and "music" are speech, and on a tier of single words so is "laugh"."""
        if _TAG.fullmatch(text) or text in ("sil", "sp", UNSURE) or bare(text) in self.given:
            return self.find(text, longest=9)
        if any(self.find(tag, longest=9) == LAUGHTER for tag in _TAG.findall(text)):
            return UNSURE  # the laugh is somewhere in this turn
        kind = None if of_words else self._exact(text)
        return kind if kind in (LAUGHTER, SILENCE) else SPEECH

    def _exact(self, name: str) -> str | None:
        stem = bare(name).rstrip("0123456789")  # but `sp1` is a speaker, and no pause
        return self.known.get(bare(name)) or (self.known.get(stem) if len(stem) > 2 else None)


def disjoint(segments: Iterable[Segment]) -> list[Segment]:
    """Make `segments` sorted, non-overlapping labels of our classes, channels taken together.

    An unknown name is `other`. Overlapping labels of one class join; those that only touch do not.
    """
    by_class: dict[str, list[Segment]] = {kind: [] for kind in NAMES}
    for s in segments:
        kind = s.label if s.label in NAMES else OTHER
        by_class[kind].append(Segment(s.start, s.end, kind))
    return reduce(overlay, (join(labels, gap=-2 * ROUNDING) for labels in by_class.values()))


@lru_cache(maxsize=4096)
def laugher_in(name: str, of_tier: bool = True) -> str:
    """Return who laughs by a `name` such as `Anna laughs` or `laugh@Anna`, or else "".

    `Anna_laughter` names her too, but only with a capital, and only as the name `of_tier`.
    """
    found = _LAUGHER.fullmatch(name.strip("[]()<> "))
    who = found[found.lastgroup or 0] if found else ""
    if found and found["noun"] and not (of_tier and who[0].isupper()):
        return ""
    words = {word.rstrip("0123456789") for word in words_of(who)}
    return "" if words & (_KINDS | HEDGES | _DENIALS) else re.sub("['\u2019]s$", "", who)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """Drop the case and punctuation of `name`, unless it is a number or only punctuation."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    return (
        re.sub(r"[\W_]+", "", name) if re.search(r"[^\W\d_]", name) else re.sub("@@+", "@@", name)
    )


def words_of(name: str) -> set[str]:
    """Return the words of `name` in lower case, with any question mark."""
    return set(re.findall(r"[^\W_]+|\?", name.casefold()))
