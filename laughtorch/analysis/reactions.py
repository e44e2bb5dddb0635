"""How big each laugh of a show is, and how much of the show is laughter.

A *reaction* is a laugh with all its bursts. Its size is the sum over those of

    seconds × 2 ^ (level over the surrounding speech / 10 dB)

since loudness doubles with every 10 dB. So a second of laughter as loud as the speech has size 1.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from laughtorch.analysis.level import HOP, active_level, frame_mask, levels_over_speech
from laughtorch.recording import Detection
from laughtorch.timeline import (
    LAUGHTER,
    OTHER,
    SPEECH,
    UNSURE,
    Interval,
    Seconds,
    Segment,
    difference,
    laughter_in,
    overlaps,
    overlay,
    to_frames,
    to_seconds,
    union,
)

BURST_GAP: Seconds = 2.0  # laughs that are at most this far apart are one reaction
LIKE_LAUGHTER = 0.05  # the score from which a sound beside a laugh is a part of it; music has less
# A crowd's sound has no gaps, as speech has between syllables. It is followed while its lowest
# level in so many frames stays this far over the talk's, and this near to the talk's full level.
UNBROKEN, OVER_TALK_DB, UNDER_SPEECH_DB = 15, 3.0, 20.0
UNLIKE_LAUGHTER = 0.01  # the score under which a sound ends a laugh, as music does
FARTHEST: Seconds = 15.0  # a sound that goes on for longer beside a laugh is no part of it
INAUDIBLE_DB = -60.0  # the level of a labelled laugh that is digital silence


class Reaction(NamedTuple):
    start: Seconds
    end: Seconds
    size: float


class Overview(NamedTuple):
    """A whole recording's figures. A rate or share that cannot be told is NaN."""

    per_minute: float  # reactions
    share: float  # of the time, from 0 to 1
    dry_spell: Interval  # the longest without a laugh
    unsure: Seconds  # which labels leave open, and the other figures leave out


def with_whole_laughs(detection: Detection) -> Detection:
    """`detection`, of one timeline, with the `other` sounds that prolong a laugh as laughter.

    A model is often sure of only a part of a long laugh, and takes the rest for other sounds.
    Those count if their score is at least `LIKE_LAUGHTER`.
    """
    segments = detection.segments
    maybe = [n for n, s in enumerate(segments) if s.label == OTHER and s.score >= LIKE_LAUGHTER]
    laughs, doubtful = laughter_in(segments), [segments[n].interval for n in maybe]
    runs = union([*laughs, *doubtful], BURST_GAP / 2)
    with_laugh = union(runs[run] for _, run in overlaps(laughs, runs))
    added = {maybe[n] for n, _ in overlaps(doubtful, with_laugh)}
    whole = [replace(s, label=LAUGHTER) if n in added else s for n, s in enumerate(segments)]
    return replace(detection, segments=whole)


def reactions_of(detection: Detection, power: np.ndarray, crowd: bool = True) -> list[Reaction]:
    """The reactions in a `detection` of one timeline, in order of time.

    `power` is that of each frame, (frames,), summed over channels, since a listener hears them all.
    If they may be a `crowd`'s, a model's laughs are followed to where their sound starts and ends.
    """
    if crowd and detection.hop > 0:
        detection = _followed(detection, power)
    bursts = [laugh.interval for laugh in detection.laughs]
    whole, levels = union(bursts, BURST_GAP), levels_over_speech(detection, power[None])
    sizes, overall = [0.0] * len(whole), active_level(power)
    for burst, reaction in overlaps(bursts, whole):
        (start, end), level = bursts[burst], levels[burst]
        if math.isnan(level):  # with no speech to compare with, the laughs still differ
            level = active_level(power[to_frames(start, HOP) : to_frames(end, HOP) + 1]) - overall
        level = INAUDIBLE_DB if math.isnan(level) else level
        sizes[reaction] += (end - start) * 2 ** (level / 10)
    return [Reaction(*interval, size) for interval, size in zip(whole, sizes, strict=True)]


def _followed(detection: Detection, power: np.ndarray) -> Detection:
    """Extend each laugh of `detection` over the unbroken sound that it touches in `power`."""
    segments, laughs = detection.segments, laughter_in(detection.segments)
    talk = frame_mask((s.interval for s in segments if s.label == SPEECH), len(power))
    if not talk.any():
        return detection
    # Opening the envelope flattens every peak that is shorter than `UNBROKEN`.
    sustained = np.pad(power, UNBROKEN - 1)
    for extreme in (np.min, np.max):
        sustained = extreme(sliding_window_view(sustained, UNBROKEN), axis=1)
    least = max(
        np.median(sustained[talk]) * 10 ** (OVER_TALK_DB / 10),
        10 ** ((active_level(power[talk]) - UNDER_SPEECH_DB) / 10),
    )
    edges = np.flatnonzero(np.diff(sustained > least, prepend=False, append=False))
    unbroken = [(to_seconds(a), to_seconds(b)) for a, b in (HOP * edges).reshape(-1, 2).tolist()]
    unlike = [s.interval for s in segments if s.label == OTHER and s.score < UNLIKE_LAUGHTER]
    beside = [(a, b) for a, b in difference(unbroken, [*laughs, *unlike]) if b - a <= FARTHEST]
    near = union((start - to_seconds(HOP), end + to_seconds(HOP)) for start, end in laughs)
    added = union([*laughs, *(beside[n] for n, _ in overlaps(beside, near))], to_seconds(HOP))
    whole = [Segment(*interval, LAUGHTER) for interval in added]
    return replace(detection, segments=overlay(whole, segments))


def overview_of(detection: Detection, reactions: Sequence[Reaction]) -> Overview:
    """The figures of a `detection` of one timeline, which has these `reactions`."""
    unsure = [s.interval for s in detection.segments if s.label == UNSURE]
    sure = sure_time(detection.segments, detection.duration) or math.nan
    laughter = sum(laugh.duration for laugh in detection.laughs)
    dry = difference([(0.0, detection.duration)], [*unsure, *(r[:2] for r in reactions)])
    longest = max(dry, key=lambda spell: spell[1] - spell[0], default=(0.0, 0.0))
    left_out = sum(end - start for start, end in unsure)
    return Overview(60 * len(reactions) / sure, laughter / sure, longest, left_out)


def sure_time(timeline: Sequence[Segment], duration: Seconds) -> Seconds:
    """The part of `duration` over which the laughs of `timeline` give a rate; 0 if they give none.

    Where laughs were accepted and little else was checked, nearly all sure time is laughter.
    """
    unsure = math.fsum(s.duration for s in timeline if s.label == UNSURE)
    sure, laughter = round(duration - unsure, 6), sum(b - a for a, b in laughter_in(timeline))
    return 0.0 if unsure and sure < 2 * laughter else sure
