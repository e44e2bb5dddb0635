"""A title for each story: the phrase, as it was said, that best tells it from the others.

A phrase is a few content words, perhaps with a joiner between them, as in "shape of the case". It
scores by how much more its story uses those words than the rest of the transcript does.
"""

import math
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np

from laughtorch.stories.corpora.renderings import FILLERS
from laughtorch.timeline import Seconds
from laughtorch.transcripts import Transcript
from laughtorch.transcripts.cues import NO_SPACE, UNSPACED

CONTENT, ARTICLE, JOINER, OTHER = range(4)  # the roles of words
COMMONEST = 20  # a language's list fits if it has half of so many most frequent terms
COMMON, SHORT = 0.002, 4  # without a list, a function word has such a share, and so few letters
MAX_WORDS, MAX_CHARACTERS = 5, 8  # of a phrase; the second in Han and kana
BREAK: Seconds = 0.6  # a longer pause ends a phrase
PRIOR_WORDS = 2000  # a smoothing prior, so that a lone story has something to differ from
OPENING, OPENING_BONUS = 30, 5.0  # a subject is often announced within so many words
FRAGMENT = 0.4  # the weight of a phrase that is said only as part of one longer phrase
LONE_WORD = 0.7  # the weight of a single word, which tells a listener less
TAKEN = 0.6  # the weight of a word that another story's title has

_UNSPACED = re.compile(f"[{UNSPACED}]+")
_HIRAGANA = re.compile("[\u3040-\u309f]+")  # which spells the grammar of Japanese
_CLITIC = re.compile(r"'(s|m|d|re|ve|ll)$")
_AROUND = re.compile(r"^[^\w$€£#]+|[\s.,;:!?…\"'”’»)\-–—\u3001-\u303f\uff01-\uff1f]+$")

Phrase = tuple[int, ...]  # indices of terms


def titles_of(words: Transcript, boundaries: Sequence[int]) -> list[str]:
    """Choose a title for each story; `boundaries` are the first words of all but the first.

    No two are the same. A story that has no phrase of its own gets an empty one.
    """
    terms, index = words.terms
    roles, totals = _roles(terms, index), np.bincount(index)
    # Whether a phrase cannot go on after each word.
    closed = np.array([not _AROUND.sub("", text).endswith(text[-1:]) for text in words.text])
    closed |= (words.silence_after > BREAK) | (np.diff(words.speaker, append=-1) != 0)
    letters = np.array([len(term) * (3 if _UNSPACED.match(term) else 1) for term in terms])
    nouns = _noun_shares(index, roles, closed)
    taken, used, titles = np.ones(len(terms)), set[Phrase](), []
    for first, stop in pairwise([0, *boundaries, len(words)]):
        story = slice(first, stop)
        weights = (_keyness(index[story], totals, letters) * taken).tolist()
        places = _phrases(
            terms, index[story].tolist(), roles[story].tolist(), closed[story].tolist()
        )
        best, place = 0.0, slice(0, 0)
        for phrase, uses in places.items():
            start = first + uses[0][0]
            span = slice(start, start + len(phrase))
            content = {t for t, role in zip(phrase, roles[span], strict=True) if role == CONTENT}
            score = sum(weights[term] for term in content) / len(content) ** 0.4
            score *= _form(phrase, uses, terms) * math.sqrt(nouns[phrase[-1]])
            if score > best and phrase not in used:
                best, place = score, span
        used.add(tuple(index[place].tolist()))
        taken[index[place]] = TAKEN
        # Where syllables stand in for words, only a space surely ends one.
        while first < place.start and words.text[place.start - 1].endswith(NO_SPACE):
            place = slice(place.start - 1, place.stop)
        while 0 < place.stop < stop and words.text[place.stop - 1].endswith(NO_SPACE):
            place = slice(place.start, place.stop + 1)
        title = _AROUND.sub("", words[place].joined())
        # A word with a capital of its own, such as iPhone, is left as it is.
        titles.append(title[:1].upper() + title[1:] if title.partition(" ")[0].islower() else title)
    return titles


def _keyness(index: np.ndarray, totals: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Weigh (terms,) by log(1 + uses) × log(1 + rate in the story's `index` / rate elsewhere).

    Longer words are taken to be rarer in the prior, as they are in every language.
    """
    uses = np.bincount(index, minlength=len(totals))
    prior = 12 / letters.clip(1, 10)
    elsewhere = (totals - uses + prior) / (totals.sum() - len(index) + PRIOR_WORDS)
    # A short word that is said once is often a slip or a mishearing.
    trust = np.where(totals > 1, 1, (letters / 8).clip(max=1) ** 2)
    return trust * np.log1p(uses) * np.log1p(uses / len(index) / elsewhere)


def _form(phrase: Phrase, uses: Sequence[tuple[int, int, int]], terms: Sequence[str]) -> float:
    """Score a `phrase` as a title by its form alone, given its `uses` from `_phrases`."""
    starts, befores, afters = map(set, zip(*uses, strict=True))
    early = 1 + OPENING_BONUS * math.exp(-min(starts) / OPENING)
    weight = (1 + math.log(len(uses))) ** 0.5 * early
    for neighbours in (befores, afters):
        weight *= 1 if len(neighbours) > 1 or -1 in neighbours else FRAGMENT
    if len(phrase) == 1:
        weight *= LONE_WORD if len(terms[phrase[0]]) > 1 else LONE_WORD * FRAGMENT
    return weight


def _phrases(
    terms: Sequence[str], index: list[int], roles: list[int], closed: list[bool]
) -> dict[Phrase, list[tuple[int, int, int]]]:
    """List each phrase's uses: the position, and the content terms before and after, or -1."""

    def ends(start: int) -> Iterator[int]:
        size, joined = 0.0, False
        for at in range(start, len(index)):
            term, role = terms[index[at]], roles[at]
            size += len(term) / MAX_CHARACTERS if _UNSPACED.match(term) else 1 / MAX_WORDS
            stray = role == ARTICLE and roles[at - 1] != JOINER
            too_long = size > 1.01 and at > start
            if role == OTHER or stray or (role == JOINER and joined) or too_long:
                return
            if index[at] in index[start:at] and not _UNSPACED.match(term):  # a stammer
                return
            joined |= role == JOINER
            if role == CONTENT:
                yield at + 1
            if closed[at]:
                return

    def neighbour(at: int, gap: int) -> int:
        adjoins = 0 <= at < len(index) and roles[at] == CONTENT and not closed[gap]
        return index[at] if adjoins else -1

    found = defaultdict(list)
    for start in (at for at, role in enumerate(roles) if role == CONTENT):
        for stop in ends(start):
            use = start, neighbour(start - 1, start - 1), neighbour(stop, stop - 1)
            found[tuple(index[start:stop])].append(use)
    return found


def _noun_shares(index: np.ndarray, roles: np.ndarray, closed: np.ndarray) -> np.ndarray:
    """Estimate how often each of (terms,) ends content words after an article or a joiner."""
    content = roles == CONTENT
    before = np.maximum.accumulate(np.where(content, 0, np.arange(len(index))))
    last = closed | ~np.append(content[1:], False)
    heads = content & last & np.isin(roles[before], (ARTICLE, JOINER))
    return (np.bincount(index, heads) + 0.2) / (np.bincount(index) + 1)


def _roles(terms: Sequence[str], index: np.ndarray) -> np.ndarray:
    """Give each of (words,) its role, by the list of the language that has most of them."""
    uses = np.bincount(index)
    counts = Counter(dict(zip(terms, uses.tolist(), strict=True)))
    *spaced, unspaced = _languages()
    known = max(spaced, key=lambda listed: sum(counts[term] for term in listed))
    if 2 * sum(term in known for term, _ in counts.most_common(COMMONEST)) < COMMONEST:
        # In another language, function words are the short ones that are frequent throughout.
        quarters = np.bincount(np.unique(4 * index + 4 * np.arange(len(index)) // len(index)) // 4)
        spread = np.flatnonzero((quarters >= 3) & (uses >= COMMON * len(index))).tolist()
        known = {terms[term]: OTHER for term in spread if len(terms[term]) <= SHORT} | known

    def role(term: str) -> int:
        if _UNSPACED.match(term):
            empty = _HIRAGANA.fullmatch(term) or all(char in unspaced for char in term)
            return unspaced.get(term, OTHER if empty else CONTENT)
        empty = term in FILLERS or term.endswith("n't") or _CLITIC.sub("", term) in known
        scrap = len(term) < 2 or (len(term) < 3 and term.isascii() and counts[term] < 3)
        empty = empty or scrap or term == "unk" or not any(map(str.isalpha, term))
        return known.get(term, OTHER if empty else CONTENT)

    roles = np.array(list(map(role, terms)))[index]
    for at, (first, second) in enumerate(pairwise(index.tolist())):
        term, following = terms[first], terms[second]
        if term + following in unspaced:
            roles[at : at + 2] = unspaced[term + following]
        elif roles[at] == CONTENT and term != following and following.startswith(term):
            roles[at] = OTHER  # a false start, as in "pres presentation"
    return roles


@cache
def _languages() -> list[dict[str, int]]:
    """Load the roles of each language's function words. The last list is of Han and kana."""
    lists = tomllib.loads((files("laughtorch.stories") / "function_words.toml").read_text("utf-8"))
    kinds = {"others": OTHER, "joiners": JOINER, "articles": ARTICLE}
    return [
        {word.casefold(): role for kind, role in kinds.items() for word in listed[kind].split()}
        for listed in lists.values()
    ]
