"""From the decoded segments of a recording's channels to the timelines that a user sees."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from laughtorch.inference.channels import Channel, in_use
from laughtorch.inference.options import Options
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import (
    LAUGHTER,
    OTHER,
    ROUNDING,
    SILENCE,
    Seconds,
    Segment,
    frame_count,
    join,
    overlay,
    to_samples,
    to_seconds,
)


def post_process(
    recording: Recording, channels: Sequence[Channel], options: Options, hop: int
) -> Detection:
    """Lay out a recording's timelines, given its distinct `channels` once they are decoded.

    `options` has the threshold that they were scored with, and `hop` is in samples.
    """
    sources: list[Sequence[Channel]] = [in_use(channels) or channels[:1]]
    meeting = options.meeting and len(channels) > 1
    if options.channels == "each" or (meeting and not options.channels):
        owners = {number: channel for channel in channels for number in channel.numbers}
        sources = [[owners[number]] for number in sorted(owners)]
    segments = [
        s if s.channel == number else Segment(s.start, s.end, s.label, s.score, s.llr, number)
        for number, source in enumerate(sources)
        for s in shape(merge([list(c.segments) for c in source]), recording.duration, options)
    ]
    curves = None
    if options.probabilities:
        frames = frame_count(to_samples(recording.duration), hop)
        curves = np.zeros((len(sources), frames), np.float32)
        for curve, source in zip(curves, sources, strict=True):
            curve[:] = np.max([curve, *(c.probabilities for c in source if c.audible)], axis=0)
    threshold, trials = (
        options.threshold or 0.0,
        [replace(s, channel=0) for s in channels[0].trials],
    )
    step, placement = to_seconds(hop), channels[0].placement
    found = Detection(
        recording, segments, len(sources), threshold, step, curves, trials, placement=placement
    )
    if not options.states:
        return found
    states = (
        Segment(start, end, label, channel=number)
        for number, source in enumerate(sources)
        for start, end, label in merge_states(source)
    )
    return replace(found, states=list(states))


def merge(timelines: Sequence[list[Segment]]) -> list[Segment]:
    """Merge `timelines` that cover the same time into one, which has laughter where any has."""
    if len(timelines) == 1:
        return timelines[0]
    laughs = join(s for timeline in timelines for s in timeline if s.label == LAUGHTER)
    rest: list[Segment] = []
    previous = None
    for start, end, present in _side_by_side(timelines):
        best = max(present, key=lambda s: (s.llr, s.label))
        # Sound on any channel is not silence.
        label = best.label
        if label == SILENCE:
            label = next((s.label for s in present if s.label != SILENCE), SILENCE)
        if best is previous and rest[-1].label == label:
            start = rest.pop().start
        rest.append(Segment(start, end, label, best.score, best.llr))
        previous = best
    return sorted(laughs + [s for s in rest if s.label != LAUGHTER], key=lambda s: s.start)


def merge_states(channels: Sequence[Channel]) -> Iterator[tuple[Seconds, Seconds, str]]:
    """Merge the state paths of `channels`, following the one whose segment has the best `llr`."""
    if len(channels) == 1:
        yield from ((s.start, s.end, s.label) for s in channels[0].states)
        return
    pieces = []
    timelines = [list(timeline) for c in channels for timeline in (c.segments, c.states)]
    for start, end, present in _side_by_side(timelines):
        _, state = max(zip(present[::2], present[1::2], strict=True), key=lambda pair: pair[0].llr)
        pieces.append((start, end, state.label))
    for label, group in groupby(pieces, itemgetter(2)):
        run = list(group)
        yield run[0][0], run[-1][1], label


def _side_by_side(
    timelines: Sequence[list[Segment]],
) -> Iterator[tuple[Seconds, Seconds, list[Segment]]]:
    """Yield each stretch in which no timeline changes, with every timeline's segment there."""
    starts = [[s.start for s in timeline] for timeline in timelines]
    edges = sorted({edge for timeline in timelines for s in timeline for edge in (s.start, s.end)})
    for start, end in pairwise(edges):
        present = [t[bisect_right(at, start) - 1] for t, at in zip(timelines, starts, strict=True)]
        yield start, end, present


def shape(timeline: Sequence[Segment], duration: Seconds, options: Options) -> list[Segment]:
    """Join, drop and pad the laughs of `timeline` as `options` say, within `duration`.

    A dropped laugh becomes `other`, and is nobody's.
    """
    if not (options.min_gap or options.min_duration or options.pad):
        return list(timeline)
    laughs = join(
        replace(s, start=max(s.start - options.pad, 0.0), end=min(s.end + options.pad, duration))
        for s in join((s for s in timeline if s.label == LAUGHTER), options.min_gap)
        if s.duration >= options.min_duration - ROUNDING
    )
    dropped = (replace(s, label=OTHER, speaker="") for s in timeline if s.label == LAUGHTER)
    rest = [s for s in timeline if s.label != LAUGHTER]
    return overlay(laughs, rest + join(dropped, -2 * ROUNDING))
