"""Where a batch's segments lie, decoded or given, and how likely each class finds them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from laughtorch.detector.batching import batched, within_memory
from laughtorch.detector.emissions import Emissions
from laughtorch.hmm.spans import Spans, runs, subdivide
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.timeline import LAUGHTER, SPEECH, Interval, Seconds, to_frames, to_samples

SLIVER: Seconds = 0.1  # a biased path adds no boundary this near to another
STACKED = 1 << 20  # log-likelihoods, up to which several biases are decoded as one batch


class Segmentation(NamedTuple):
    """Segments that have yet to be scored."""

    bounds: Tensor  # (segments, 3) int64: channel, first sample and end sample
    means: Tensor | None = None  # (segments, classes) mean log-likelihoods
    silent: Tensor | None = None  # (segments,) bool: in a channel that has no frames
    leak: Tensor | None = None  # (segments,) mean of the emissions' `leak`


def biased_paths(
    decoder: Viterbi, log_likelihood: Tensor, frames: Tensor, biases: Sequence[float]
) -> Iterator[Tensor]:
    """Yield the (batch, frames) best path, then one with each of `biases` added to laughter."""
    for group in batched([0.0, *biases], lambda _: log_likelihood.numel(), STACKED):
        scores = log_likelihood
        if group != [0.0]:  # which saves a float64 copy
            shifts = scores.new_tensor(group, dtype=torch.float64)[:, None, None, None]
            scores = (scores + shifts * decoder.laughter_states).flatten(0, 1)
        yield from decoder(scores, frames.repeat(len(group))).tensor_split(len(group))


def segment_numbers(decoder: Viterbi, paths: Iterable[Tensor], hop: int) -> Tensor:
    """Give (batch, frames) numbers that change at each segment boundary; `hop` is in samples.

    `paths` are (batch, frames) states. The first has a boundary at each change of class. The others
    were decoded with a bias towards laughter, and add one wherever their laughter begins or ends.
    """
    remaining = iter(paths)
    classes, laughter = decoder.state_class[next(remaining)], decoder.laughter_states
    return subdivide(classes, map(laughter.take, remaining), to_frames(SLIVER, hop))


def decoded_segments(
    decoder: Viterbi, emissions: Emissions, hop: int, biases: Sequence[float]
) -> Segmentation:
    """Find the runs of one class on the best path through `emissions`; `hop` is in samples.

    It decodes again with each of `biases` added to laughter's log-likelihood, and splits segments
    at those paths' boundaries too. A channel that has no frames is one segment of silence.
    """
    channels = max(len(emissions.frames), 1)

    def in_groups(size: int) -> Segmentation:
        bounds, means, leaks = [], [], []
        for first in range(0, channels, size):
            items = slice(first, first + size)
            log_likelihood, frames = emissions.log_likelihood[items], emissions.frames[items]
            paths = biased_paths(decoder, log_likelihood, frames, biases)
            spans = runs(segment_numbers(decoder, paths, hop), frames)
            means.append(spans.mean(decoder.class_log_likelihood(log_likelihood, frames)))
            if emissions.leak is not None:
                leaks.append(spans.mean(emissions.leak[items, :, None])[:, 0])
            bounds.append(_bounds(replace(spans, item=spans.item + first), emissions, hop))
        bounds.append(silent := _silent_bounds(emissions))
        means.append(means[0].new_zeros(len(silent), len(decoder.classes)))
        joined = torch.cat(bounds)
        leak = torch.cat([*leaks, leaks[0].new_zeros(len(silent))]) if leaks else None
        return Segmentation(joined, torch.cat(means), emissions.frames[joined[:, 0]] == 0, leak)

    return within_memory(in_groups, channels, 1)


def decoded_states(decoder: Viterbi, emissions: Emissions, hop: int) -> tuple[Tensor, Tensor]:
    """Find the runs of one state on the best path; return their `bounds` and (runs,) states.

    `hop` is in samples. A channel that has no frames is one run of state -1.
    """
    path = decoder(emissions.log_likelihood, emissions.frames)
    spans, silent = runs(path, emissions.frames), _silent_bounds(emissions)
    states = torch.cat([path[spans.item, spans.start], path.new_full([len(silent)], -1)])
    return torch.cat([_bounds(spans, emissions, hop), silent]), states


def _bounds(spans: Spans, emissions: Emissions, hop: int) -> Tensor:
    ends = torch.minimum(spans.end * hop, emissions.samples[spans.item])
    return torch.stack([spans.item, spans.start * hop, ends], 1)


def _silent_bounds(emissions: Emissions) -> Tensor:
    (silent,) = ((emissions.frames == 0) & (emissions.samples > 0)).nonzero(as_tuple=True)
    return torch.stack([silent, 0 * silent, emissions.samples[silent]], 1)


def reference_bounds(reference: Sequence[Sequence[Interval]], device: torch.device) -> Tensor:
    """Convert each channel's `reference` intervals to a `Segmentation`'s `bounds`, on `device`."""
    rows = [
        (item, to_samples(start), to_samples(end))
        for item, intervals in enumerate(reference)
        for start, end in intervals
    ]
    return torch.tensor(rows, dtype=torch.int64, device=device).reshape(-1, 3)


def reference_segments(
    decoder: Viterbi, emissions: Emissions, hop: int, bounds: Tensor
) -> Segmentation:
    """Average each class's log-likelihood over `bounds`. Speech, if a class, is the only rival."""
    item, (start, end) = bounds[:, 0], ((bounds[:, 1:] + hop // 2) // hop).T
    limit = emissions.frames[item]
    start = torch.minimum(start, limit - 1).clamp(min=0)
    spans = Spans(item, start, end.clamp(start + 1, limit))
    means = spans.mean(decoder.class_log_likelihood(emissions.log_likelihood, emissions.frames))
    if SPEECH in decoder.classes:
        means[:, [name not in (LAUGHTER, SPEECH) for name in decoder.classes]] = -torch.inf
    return Segmentation(bounds, means, limit == 0)
