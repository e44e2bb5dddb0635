"""The labelled frames of the training recordings: extracted once a run, and shared among ranks."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from laughtorch.corpora.corpus import Recording
from laughtorch.detector import Detector
from laughtorch.features.normalise import Normalise
from laughtorch.links import Chain, FrameLink
from laughtorch.timeline import Seconds, to_frames
from laughtorch.training.context import Context
from laughtorch.training.loading import audio_of, batched, padded

PRIOR: Seconds = 12 * 3600.0  # of audio that the normaliser learns from; it is held until then


@dataclass(frozen=True)
class Example:
    """One labelled segment."""

    recording: int  # its index among all ranks' training recordings
    start: int  # its first frame there
    label: str
    features: Tensor  # (frames, dims), in host memory


def shard(recordings: Sequence[Recording], context: Context) -> list[int]:
    """The indices of this rank's recordings, dealt longest first so that ranks finish together."""
    order = sorted(range(len(recordings)), key=lambda index: -recordings[index].duration)
    return sorted(order[context.rank :: context.world_size])


def examples(
    detector: Detector, recordings: Sequence[Recording], context: Context
) -> list[Example]:
    """This rank's labelled segments, in order, each normalised as part of its whole channel.

    The first call of a run also fits the normaliser, unless the detector came trained.
    """
    if "examples" not in context.shared:
        found = [
            example
            for index, features in _features(detector, recordings, context)
            for example in _cut(index, recordings[index], features, detector.features.stride)
        ]
        context.shared["examples"] = sorted(found, key=lambda e: (e.recording, e.start))
    return context.shared["examples"]


def _cut(index: int, recording: Recording, features: Tensor, hop: int) -> Iterator[Example]:
    for segment in recording.labels:
        start = to_frames(segment.start, hop)
        frames = features[start : to_frames(segment.end, hop)]
        if len(frames):
            yield Example(index, start, segment.label, frames.clone())  # frees unlabelled time


@torch.no_grad()
def _features(
    detector: Detector, recordings: Sequence[Recording], context: Context
) -> Iterator[tuple[int, Tensor]]:
    """The index and (frames, dims) features of each of this rank's recordings, in any order."""
    chain = detector.features
    links: list[FrameLink] = chain.settings["links"] if isinstance(chain, Chain) else [chain]
    normaliser = next((link for link in links if isinstance(link, Normalise)), None)
    place = links.index(normaliser) if normaliser else len(links)
    front, back = Chain(links[:place]), Chain(links[place:])
    mine = {id(recordings[index]): index for index in shard(recordings, context)}
    sample = _sample(recordings, context.seed) if normaliser and not context.adapting else set()

    with context.progress("features", len(mine)) as advance:

        def raw(chosen: list[int]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
            batches = batched([recordings[index] for index in chosen], context.device)
            for batch, audio in zip(batches, audio_of(batches), strict=True):
                features, lengths = front(*padded(audio, context.device))
                yield [mine[id(r)] for r in batch], features, lengths
                advance(len(batch))

        held = list(raw([index for index in mine.values() if index in sample]))
        if normaliser and sample:
            # A rank with no recordings still has to add its zeros.
            nothing = front(*padded([np.empty(0, np.float32)], context.device))
            parts = (normaliser.statistics(features, lengths) for _, features, lengths in held)
            normaliser.fit(context.total(sum(parts, normaliser.statistics(*nothing))))
        rest = raw([index for index in mine.values() if index not in sample])
        while batch := (held.pop() if held else next(rest, None)):
            features, lengths = back(*batch[1:])
            for index, row, length in zip(batch[0], features.cpu(), lengths.tolist(), strict=True):
                yield index, row[:length]


def _sample(recordings: Sequence[Recording], seed: int) -> set[int]:
    """A draw of `PRIOR` seconds of recordings, the same on every rank."""
    chosen, seconds = set(), 0.0
    for index in random.Random(seed).sample(range(len(recordings)), len(recordings)):
        if seconds < PRIOR:
            chosen.add(index)
            seconds += recordings[index].duration
    return chosen
