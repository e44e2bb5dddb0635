"""For `evaluate`: reference labels, and the labels of another tool that belong with each.

A reference is a `Recording` with its labels as they were read. Without audio it has no `path`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from laughtorch.corpora.assembly import labelled
from laughtorch.corpora.folder import with_labels
from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader
from laughtorch.formats.labels.finding import label_files, labels_of
from laughtorch.formats.labels.readers import Annotation
from laughtorch.formats.matching import LABEL_SUFFIXES, stem_of
from laughtorch.io.media import Media
from laughtorch.io.paths import distinct_files, existing
from laughtorch.io.source import MEDIA_SUFFIXES
from laughtorch.recording import Detection, Recording
from laughtorch.timeline import LAUGHTER, Seconds, Segment, union


def read_references(source: Path, reader: LabelReader, duration: Seconds | None) -> list[Recording]:
    """Read `source`: a recording or a folder of them with labels beside each, or labels alone.

    A recording whose audio is absent lasts `duration`, or else NaN.
    """

    def named(name: str, labels: list[Annotation]) -> Recording:
        recording = Recording(name, duration=duration or math.nan)
        if _is_audio(path := source.parent / name) and not source.is_dir():
            media = Media(path)
            recording = replace(media.recording(duration=media.duration), name=name)
        segments = reader.take(labels, recording)
        channels = max((segment.channel for segment in segments), default=0) + 1
        return replace(recording, labels=segments, channels=channels)

    if (source := existing(source)).is_dir():
        return [with_labels(source, path, reader) for path in distinct_files(source)] or [
            named(path.relative_to(source).as_posix(), reader.select(path))
            for path in label_files(source, reader)
        ]
    if source.suffix.lower() not in LABEL_SUFFIXES:
        return [with_labels(source.parent, source, reader)]
    beside = (p for p in sorted(source.parent.iterdir()) if stem_of(p) == stem_of(source))
    audio = next(filter(_is_audio, beside), None)
    by_file = reader.by_file(source, Recording((audio or source).name)) or {"": []}
    if audio and len(by_file) == 1:
        return [with_labels(source.parent, audio, reader, source)]
    return [named(name or source.name, labels) for name, labels in by_file.items()]


def read_estimates(
    source: Path, references: Sequence[Recording], reader: LabelReader
) -> list[list[Segment]]:
    """Read each reference's segments from `source`, a folder of label files or one file for all."""
    estimates = []
    for reference, found in zip(references, labels_of(references, source, reader), strict=True):
        if isinstance(found, InputError):
            raise found
        estimates.append(reader.take(found[1], reference))
    return estimates


def are_copies(references: Sequence[Recording], estimates: Sequence[Sequence[Segment]]) -> bool:
    """Tell whether both sides have laughs, and the same ones to the millisecond."""

    def laughs(segments: Sequence[Segment]) -> list[tuple[float, float]]:
        return union((round(s.start, 3), round(s.end, 3)) for s in segments if s.label == LAUGHTER)

    true = [laughs(reference.labels) for reference in references]
    return any(true) and true == list(map(laughs, estimates))


def paired(reference: Recording, found: Sequence[Segment], apart: bool) -> Iterator[Detection]:
    """Pair the segments `found` with their `reference`, by channel if both tell channels `apart`.

    A reference of unknown duration lasts to the last label of either.
    """
    if math.isnan(reference.duration):
        last = max((s.end for s in (*reference.labels, *found)), default=0.0)
        reference = replace(reference, duration=last)
    if reference.channels == 1 or not apart:
        yield Detection(labelled(reference, reference.labels), found)
        return
    for number in range(max([reference.channels, *(s.channel + 1 for s in found)])):
        true, own = ([s for s in line if s.channel == number] for line in (reference.labels, found))
        name = f"{reference.name}, channel {number}"
        yield Detection(labelled(replace(reference, name=name), true), own)


def _is_audio(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES and path.is_file()
