"""One pass of a detector over recordings, in bounded memory."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from laughtorch.corpora.corpus import Recording
from laughtorch.detector import Detector, Evidence, Listen
from laughtorch.timeline import LAUGHTER, SPEECH, Interval, Segment, difference, to_samples
from laughtorch.training.context import Context
from laughtorch.training.loading import BATCH, audio_of, batched, padded

BLOCK = to_samples(300.0)  # of a channel that is too long to go through at once


@dataclass
class Heard:
    """What a detector made of one recording."""

    recording: Recording
    given: list[Segment]  # its `trials`, scored
    decoded: list[Segment]  # empty if the model is only a scorer


def trials(recording: Recording) -> list[Segment]:
    """The reference's laughter and speech segments, which discrimination tells apart."""
    return [segment for segment in recording.labels if segment.label in (LAUGHTER, SPEECH)]


def scored_time(recording: Recording) -> list[Interval]:
    return difference([(0.0, recording.duration)], recording.unscored)


def hear(
    detector: Detector, recordings: Sequence[Recording], context: Context, task: str
) -> list[Heard]:
    """Score the trials of each recording and decode it, a meeting's microphones together."""
    groups = defaultdict(list)
    for recording in recordings:
        groups[recording.meeting].append(recording)
    plan = {meeting: batched(group, detector.device) for meeting, group in groups.items()}
    stream = audio_of([batch for batches in plan.values() for batch in batches])
    heard = {id(recording): Heard(recording, [], []) for recording in recordings}

    def decode(evidence: Evidence, channels: list[Recording], listen: Listen) -> None:
        for recording, segments in zip(channels, detector.decode(evidence, listen), strict=True):
            heard[id(recording)].decoded = segments

    with context.progress(task, len(recordings)) as advance:
        for meeting, batches in plan.items():
            waiting = []
            for batch, audio in zip(batches, stream, strict=False):
                evidence = None
                if detector.can_detect:
                    evidence = _observe(detector, audio, meeting is not None)
                given = [[(s.start, s.end) for s in trials(recording)] for recording in batch]
                scored = detector.score_evidence(evidence, _listen_to(audio), given)
                for recording, segments in zip(batch, scored, strict=True):
                    heard[id(recording)].given = segments
                if evidence and meeting is None:
                    decode(evidence, batch, _listen_to(audio))
                elif evidence:
                    waiting.append(evidence)
                advance(len(batch))
            if waiting:  # only a meeting's evidence is held at once, never all its audio
                channels = list(itertools.chain(*batches))
                decode(_stacked(waiting), channels, _listen_again(channels))
    return list(heard.values())


def _observe(detector: Detector, audio: Sequence[np.ndarray], meeting: bool) -> Evidence:
    """The evidence of a batch, taken in parts if the device cannot hold it."""
    if len(audio) > 1 or len(audio[0]) <= to_samples(BATCH[detector.device.type]):
        try:
            return detector.observe(*padded(audio, detector.device), meeting)
        except torch.OutOfMemoryError:
            pass  # parts are tried outside this block, which keeps the failed tensors alive
    if len(audio) == 1:
        return detector.observe_blocks(torch.from_numpy(audio[0])[None].split(BLOCK, 1), meeting)
    halves = audio[: len(audio) // 2], audio[len(audio) // 2 :]
    return _stacked([_observe(detector, half, meeting) for half in halves])


def _stacked(parts: Sequence[Evidence]) -> Evidence:
    def rows(batches: list[Tensor]) -> Tensor:
        return pad_sequence([row for batch in batches for row in batch], batch_first=True)

    energies = [part.energy for part in parts if part.energy is not None]
    return Evidence(
        rows([part.log_likelihood for part in parts]),
        torch.cat([part.frames for part in parts]),
        torch.cat([part.samples for part in parts]),
        rows(energies) if energies else None,
    )


def _listen_to(audio: Sequence[np.ndarray]) -> Listen:
    return lambda places: (audio[item][start:end] for item, start, end in places)


def _listen_again(recordings: Sequence[Recording]) -> Listen:
    def listen(places: list[tuple[int, int, int]]) -> Iterator[np.ndarray]:
        for item, spans in itertools.groupby(places, key=lambda place: place[0]):
            samples = recordings[item].load()
            yield from (samples[start:end] for _, start, end in spans)

    return listen
