"""The labelled frames of the training recordings: extracted once a run, and shared among ranks."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, repeat

import numpy as np
import torch
from torch import Tensor

from laughtorch.detector import Detector
from laughtorch.detector.batching import batched, padded, prefetch_audio
from laughtorch.features.normalise import Normalise
from laughtorch.links import Chain
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds, to_frames
from laughtorch.training.context import Context

PRIOR: Seconds = 12 * 3600.0  # of audio that the normaliser learns from
# Padded audio in one batch. A CPU gains nothing from more than it takes to pool short clips.
BATCH: dict[str, Seconds] = {"cpu": 300.0, "cuda": 9 * 3600.0}

Features = tuple[list[int], Tensor, Tensor]  # recordings' indices, padded frames and their lengths


@dataclass(frozen=True)
class Example:
    """One labelled segment."""

    recording: int  # its index among all ranks' recordings
    start: int  # its first frame there
    label: str
    features: Tensor  # (frames, dims), in host memory


def shard(recordings: Sequence[Recording], context: Context) -> list[int]:
    """Return this rank's indices into `recordings`, dealt longest first to finish together."""
    order = sorted(range(len(recordings)), key=lambda index: -recordings[index].duration)
    return sorted(order[context.rank :: context.world_size])


def sample(durations: Sequence[Seconds], seconds: Seconds, seed: int) -> list[int]:
    """Draw indices of `durations` that add up to about `seconds`, the same on every rank."""
    order = random.Random(seed).sample(range(len(durations)), len(durations))
    elapsed = np.cumsum([durations[index] for index in order])
    return sorted(order[: np.searchsorted(elapsed, seconds) + 1])


def audio_of(recordings: Sequence[Recording], indices: Iterable[int]) -> Iterator[np.ndarray]:
    """Yield the (samples,) of the recording at each index, read once for a run of equal ones."""
    runs = [(recordings[index], len(list(run))) for index, run in groupby(indices)]
    for (_, count), audio in zip(runs, prefetch_audio(r for r, _ in runs), strict=True):
        yield from repeat(audio, count)


@torch.no_grad()
def fit_normaliser(detector: Detector, recordings: Sequence[Recording], context: Context) -> None:
    """A stage: the prior and scale of the features' `Normalise`, if any, unless it came trained."""
    front, back = _split_at_normaliser(detector)
    if context.adapting or context.refitting or not back.links:
        return
    drawn = sample([recording.duration for recording in recordings], PRIOR, context.seed)
    chosen = set(shard(recordings, context)).intersection(drawn)
    held = list(_features(front, recordings, sorted(chosen), context))
    # A rank with no recordings still has to add its zeros.
    nothing = front(torch.zeros(1, 1).to(context.device), torch.tensor([0]).to(context.device))
    normaliser = back.links[0]
    parts = (normaliser.statistics(features, lengths) for _, features, lengths in held)
    normaliser.fit(context.total(sum(parts, normaliser.statistics(*nothing))))
    context.shared["unnormalised"] = held  # saves `examples` from computing them again


def examples(
    detector: Detector, recordings: Sequence[Recording], context: Context
) -> list[Example]:
    """Return `extract_examples` of the training `recordings`, cached for all stages and refit."""
    shared = context.shared
    earlier, found = shared.get("recordings", recordings), shared.get("examples", [])
    if "examples" not in shared or earlier is not recordings:
        mine = {id(recordings[index]): index for index in shard(recordings, context)}
        moved = {old: mine[id(r)] for old, r in enumerate(earlier) if id(r) in mine}
        known = [replace(e, recording=moved[e.recording]) for e in found if e.recording in moved]
        held = shared.pop("unnormalised", [])
        found = extract_examples(detector, recordings, context, held, known)
        shared.update(recordings=recordings, examples=found)
    return found


@torch.no_grad()
def extract_examples(
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
    held: list[Features],
    known: Sequence[Example] = (),
) -> list[Example]:
    """Extract this rank's labelled segments in order, each normalised within its whole channel.

    `held` are features that need only be normalised; the list is used up. The recordings of the
    `known` examples are not read again.
    """
    (front, back), hop, found = _split_at_normaliser(detector), detector.features.stride, [*known]
    rest = set(shard(recordings, context)).difference(*(indices for indices, *_ in held))
    rest -= {example.recording for example in known}
    computed = _features(front, recordings, sorted(rest), context)
    for indices, *raw in chain((held.pop() for _ in range(len(held))), computed):
        features, lengths = back(*raw)
        for index, row, length in zip(indices, features.cpu(), lengths.tolist(), strict=True):
            for segment in recordings[index].labels:
                start = to_frames(segment.start, hop)
                if len(frames := row[:length][start : to_frames(segment.end, hop)]):
                    # A copy lets the unlabelled time go.
                    found.append(Example(index, start, segment.label, frames.clone()))
    return sorted(found, key=lambda example: (example.recording, example.start))


def _split_at_normaliser(detector: Detector) -> tuple[Chain, Chain]:
    features = detector.features
    links = (
        list(features.links) if isinstance(features, Chain) else [features] * detector.can_detect
    )
    place = next((n for n, link in enumerate(links) if isinstance(link, Normalise)), len(links))
    return Chain(links[:place]), Chain(links[place:])


def _features(
    links: Chain, recordings: Sequence[Recording], indices: list[int], context: Context
) -> Iterator[Features]:
    indices = sorted(indices, key=lambda index: recordings[index].duration)
    audio, device = prefetch_audio(recordings[index] for index in indices), context.device
    with context.progress("features", len(indices)) as advance:
        for batch in batched(indices, lambda index: recordings[index].duration, BATCH[device.type]):
            features, lengths = links(*padded(list(islice(audio, len(batch))), device))
            yield batch, features, lengths
            advance(len(batch))
