"""The three tests of the paper's §5: discrimination, concatenated segments and whole meetings."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from laughtorch.detector import Detector
from laughtorch.detector.batching import prefetch_audio
from laughtorch.inference.engine import detect_recordings
from laughtorch.inference.options import Options
from laughtorch.io.paths import size_of
from laughtorch.metrics.bootstrap import checksum
from laughtorch.metrics.evaluation import TOLERANCE, Evaluation, evaluate, evaluate_trials
from laughtorch.progress import progress_bar
from laughtorch.recording import Detection, Recording, classes_of, undamaged, warn_of_stranger
from laughtorch.timeline import LAUGHTER, SPEECH, Seconds, Segment, to_samples, to_seconds

CHAIN: Seconds = 1800.0  # of segments shuffled together; more would only cost memory


@dataclass(frozen=True)
class Conditions:
    """The figures of each condition that the model and the labels support, by name."""

    conditions: dict[str, Evaluation]
    detections: list[Detection]  # of the whole channels


def evaluate_conditions(detector: Detector, recordings: Sequence[Recording]) -> Conditions:
    """Test `detector` on `recordings` that it has not been trained on."""
    found = predict(detector, recordings, "testing")
    present, conditions = classes_of(recordings), {}
    if {LAUGHTER, SPEECH} <= present:
        truth = [s.label == LAUGHTER for d in found for s in d.recording.trials]
        speakers = [d.recording.speaker for d in found for _ in d.trials]
        llr = [s.llr for d in found for s in d.trials]
        result = evaluate_trials(truth, llr, speakers)
        times = checksum([truth, [s.interval for d in found for s in d.recording.trials]])
        conditions["discrimination"] = replace(result, reference_checksum=times)
        if detector.can_detect:
            concatenated = [
                replace(d, recording=replace(d.recording, blocks=tuple))  # lets the audio go
                for chain in chains(recordings, seed=0)  # the same test for every run
                for d in predict(detector, [chain], "testing concatenated segments")
            ]
            conditions["concatenated"] = evaluate_detections(concatenated)
    if LAUGHTER in present and detector.can_detect:
        conditions["meetings"] = evaluate_detections(found)
    return Conditions(conditions, found)


def predict(detector: Detector, recordings: Sequence[Recording], task: str) -> list[Detection]:
    """Decode a corpus's `recordings` as `detect` would, and score their trials, showing `task`."""
    with progress_bar(task, sum(map(size_of, recordings)), logged=True) as advance:
        if detector.can_detect:
            options = Options(meeting=any(r.meeting is not None for r in recordings))
            outcomes = detect_recordings(detector, recordings, options, advance, True)
            return [undamaged(warn_of_stranger(outcome)) for outcome in outcomes]
        found = []
        for recording, audio in zip(recordings, prefetch_audio(recordings), strict=True):
            reference = [[trial.interval for trial in recording.trials]]
            (trials,) = detector.segment(torch.from_numpy(audio)[None], reference=reference)
            found.append(Detection(recording, [], trials=trials))
            advance(size_of(recording))
        return found


def evaluate_detections(found: Sequence[Detection], tolerance: Seconds = TOLERANCE) -> Evaluation:
    """Measure detections of one timeline each against their labels; see `evaluate`."""
    references, scored = [d.recording.labels for d in found], [d.recording.scored for d in found]
    return evaluate(references, [d.segments for d in found], scored, tolerance)


def chains(recordings: Sequence[Recording], seed: int) -> Iterator[Recording]:
    """Yield the trials of all `recordings`, shuffled by `seed` and joined into long ones."""
    shuffler = random.Random(seed)
    sources = [recording for recording in recordings if recording.trials]
    shuffler.shuffle(sources)
    pool: list[tuple[np.ndarray, str]] = []
    seconds = 0.0
    for number, (source, audio) in enumerate(zip(sources, prefetch_audio(sources), strict=True), 1):
        for s in source.trials:
            pool.append((audio[to_samples(s.start) : to_samples(s.end)].copy(), s.label))
            seconds += s.duration
        if seconds >= CHAIN or number == len(sources):
            shuffler.shuffle(pool)
            edges = [0.0, *map(to_seconds, np.cumsum([len(part) for part, _ in pool]).tolist())]
            labels = [Segment(edges[n], edges[n + 1], label) for n, (_, label) in enumerate(pool)]
            joined = np.concatenate([part for part, _ in pool])
            yield Recording.from_samples(f"chain {number}", joined, labels=labels)
            pool, seconds = [], 0.0
