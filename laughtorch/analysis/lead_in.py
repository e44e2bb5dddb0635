"""What leads up to a laugh: where to start listening, and the line that got it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from laughtorch.analysis.level import HOP, frame_mask
from laughtorch.corpora.vad import loud_runs
from laughtorch.timeline import (
    ROUNDING,
    Interval,
    Seconds,
    difference,
    overlaps,
    to_frames,
    to_seconds,
)
from laughtorch.transcripts import Transcript, ends_sentence

FURTHEST: Seconds = 5.0  # that a start moves from where it was asked for
CONTEXT: Seconds = 2.0  # of sound on either side of that, to tell pauses from speech
BREATH: Seconds = 0.2  # of a pause, kept before the first word
CLEAR_PAUSE: Seconds = 0.8  # a longer one is no better a place to start
SHORTEST_PAUSE: Seconds = 0.2  # a shorter dip may be a consonant
MISTIMED: Seconds = 0.6  # by how much a transcript may miss the pause before a word
FULL_STOP: Seconds = 2.5  # a pause this long ends a sentence
UNPUNCTUATED_STOP: Seconds = 0.5  # or this long, in a transcript without full stops

LINE_AGE: Seconds = 8.0  # words that ended longer before a laugh did not get it
REACTION_TIME: Seconds = 0.25  # nor did a word that began less long before it
RUN_ON: Seconds = 1.5  # for which a sentence may go on into its laugh
FEWEST_WORDS, MOST_WORDS = 3, 40

_TITLE = re.compile(r"(Mrs?|Ms|Dr|Prof|St|vs)\.")
# In words on a line each: a caption that names a sound, or laughter that a recogniser spelt out.
_NOT_SPOKEN = re.compile(
    r"^([(*][^()*]{0,40}(laugh|chuckl|giggl|applau|cheer|clap)[^()*]{0,40}[)*]|(h[ae]-?){2,}h?)"
    r"[^\w\n]*$",
    re.IGNORECASE | re.MULTILINE,
)


class Sentences:
    """A transcript's spoken `words`; `opens` says which of them begin a sentence."""

    def __init__(self, words: Transcript) -> None:
        firsts = np.array([cue.start for cue in words.cues])
        # Those of phrases, whose other words have only estimated times.
        self.cue_starts = firsts[np.diff(words.start.searchsorted(firsts), append=len(words)) > 1]
        self.words = words = words[_spoken(words.text)]
        closes = np.array([ends_sentence(t) and not _TITLE.fullmatch(t) for t in words.text], bool)
        punctuated = MOST_WORDS * closes.sum() >= len(words)
        self.spoken_until = np.append(0.0, np.maximum.accumulate(words.end))  # before each word
        self.silences = words.silence_after
        closes |= self.silences >= (FULL_STOP if punctuated else UNPUNCTUATED_STOP)
        closes[:-1] |= words.speaker[1:] != words.speaker[:-1]
        self.opens = np.append(True, closes)  # one more than there are words
        self.opens[-1] = True

    def gaps(self, first: Seconds, last: Seconds) -> Iterator[tuple[Interval, bool]]:
        """The gap before each word that starts from `first` to `last`, and if a sentence opens."""
        words = self.words
        for index in range(*words.start.searchsorted([first, last + 1e-6])):
            start = float(words.start[index])
            silent = float(self.spoken_until[index])
            if silent < start + SHORTEST_PAUSE:  # or it interrupts somebody
                yield (min(silent, start), start), bool(self.opens[index])

    def line_before(self, laugh: Seconds) -> str:
        """The sentence that was last said before a `laugh` starts; empty if there was none."""
        words, opens = self.words, self.opens
        first = last = int(words.start.searchsorted(laugh - REACTION_TIME)) - 1
        if last < 0 or words.end[last] < laugh - LINE_AGE:
            return ""
        closing = last + int(opens[last + 1 : last + MOST_WORDS].argmax())
        last = closing if words.start[closing] < laugh + RUN_ON else last
        while first and last - first + 1 < MOST_WORDS:
            # "Twice." makes no sense without what came just before it.
            short = last - first + 1 < FEWEST_WORDS and self.silences[first - 1] < RUN_ON
            if opens[first] and not short:
                break
            first -= 1
        return ("" if opens[first] else "… ") + words[first : last + 1].joined()


def _spoken(texts: np.ndarray) -> np.ndarray:
    """Which of the words `texts` somebody said."""
    spoken, starts = np.ones(len(texts), bool), np.cumsum([0, *(len(text) + 1 for text in texts)])
    for sound in _NOT_SPOKEN.finditer("\n".join(texts)):
        spoken[slice(*starts.searchsorted(sound.span()))] = False
    return spoken


def reach_of(before: Seconds) -> Seconds:
    """Return how far a start may move to a better place: a third of `before`, from 1 to 5 s."""
    return min(max(before / 3, min(before, 1.0)), FURTHEST)


def lead_in_start(
    laugh: Seconds,
    before: Seconds,
    power: np.ndarray,
    laughs: Sequence[Interval],
    sentences: Sentences | None = None,
    earliest: Seconds = 0.0,
) -> Seconds:
    """Where to start, about `before` ahead of a `laugh` and not ahead of `earliest`.

    A sentence's start is best, then a long pause, and of equal places the nearest. `power` is that
    of each frame, (frames,). A dip within one of the sorted `laughs` is no pause.
    """
    wanted, reach = laugh - before, reach_of(before)
    if wanted <= 0 or not reach:
        return max(wanted, earliest)
    first, last = max(wanted - reach, earliest), max(wanted + reach, earliest)
    furthest = max(wanted - min(before, FURTHEST), earliest)
    dips = _pauses(power, laughs, furthest - CONTEXT, min(last + CONTEXT, laugh))
    pauses = [dip for dip in dips if dip[1] - dip[0] >= SHORTEST_PAUSE - ROUNDING]
    gaps = sentences.gaps(first, last + BREATH) if sentences else ()
    between_words = [_confirmed(gap, opens, pauses, first) for gap, opens in gaps]
    # Kinds of place from best to worst, each with its merits and the earliest start that it allows.
    choices = [
        ([place for place in between_words if place[1] > 0], first),  # before a sentence or phrase
        ([(pause, _clarity(pause)) for pause in pauses], first),  # in a pause of the sound
        ([(pause, 0.0) for pause in pauses], furthest),  # in one that is further back
        (between_words, first),  # between any two words
        ([(dip, _clarity(dip)) for dip in dips], first),  # in any dip of the level
    ]
    for places, soonest in choices:
        options = []
        for (start, end), merit in places:
            margin = min(BREATH, (end - start) / 2)
            # A pause that goes on past every choice is as good where the start was asked for.
            time = end - margin if end - margin <= last else max(wanted, start + margin)
            if soonest <= time <= last:
                options.append((merit - 0.5 * abs(time - wanted) / reach, time))
        if options:
            return max(options)[1]
    return max(wanted, earliest)


def _pauses(
    power: np.ndarray, laughs: Sequence[Interval], start: Seconds, end: Seconds
) -> list[Interval]:
    """The quiet stretches from `start` to `end`, by the levels that there are in that time."""
    first = to_frames(max(start, 0.0), HOP)
    start, own = to_seconds(first * HOP), power[first : to_frames(end, HOP)]
    near = [laughs[index] for _, index in overlaps([(start, end)], laughs)]
    laughing = frame_mask(((max(a - start, 0), b - start) for a, b in near), len(own))
    peak = own[~laughing].max(initial=0)
    # A roar must not make the speech seem quiet, and a noise gate's digital silence is a pause.
    runs = loud_runs(own.clip(peak * 1e-6, peak), HOP, quietest=1)
    return difference([(start, end)], [*near, *((start + a, start + b) for a, b in runs)])


def _clarity(pause: Interval) -> float:
    return min((pause[1] - pause[0]) / CLEAR_PAUSE, 1.0)


def _confirmed(
    gap: Interval, opens: bool, pauses: Sequence[Interval], first: Seconds
) -> tuple[Interval, float]:
    """A transcript's `gap` between words, moved to the nearest of the sound's `pauses`; its merit.

    Recognisers mistime words, and subtitles time only whole cues. So a gap within a sentence has no
    merit unless it or the sound shows a pause. Of several pauses in one gap, as around a laugh,
    those that are over by `first` come last.
    """

    def distance(pause: Interval) -> Seconds:
        return max(pause[0] - gap[1], gap[0] - pause[1])

    pause = min(
        pauses, key=lambda p: (max(distance(p), 0), p[1] < first, distance(p)), default=None
    )
    if pause is None or distance(pause) > MISTIMED:  # as under music
        return gap, opens + _clarity(gap) / 2 * (gap[1] - gap[0] >= SHORTEST_PAUSE)
    shared = max(gap[0], pause[0]), min(gap[1], pause[1])
    merit = (1.5 - max(distance(pause), 0)) * opens + _clarity(pause)
    return shared if shared[0] <= shared[1] else pause, merit
