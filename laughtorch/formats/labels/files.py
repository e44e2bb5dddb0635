"""Which file holds a recording's labels.

Several must agree, as `reader` reads them, or a model's output might be taken for the user's
corrections. A transcript of the same name is ignored, and what `review` saved overrules the rest,
unless it only says that nothing has been reviewed.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader
from laughtorch.formats.labels.formats import Mark
from laughtorch.formats.matching import LABEL_SUFFIXES, REVIEWED, stem_of
from laughtorch.formats.tables import OtherKindOfFile
from laughtorch.io.audio import probe
from laughtorch.io.audio.info import AudioInfo
from laughtorch.io.ledger import recipe_of
from laughtorch.io.paths import AUDIO_SUFFIXES, SAME_LENGTH, find_files, recordings_like
from laughtorch.recording import Recording
from laughtorch.timeline import LAUGHTER, UNSURE

_SPELLINGS = [*LABEL_SUFFIXES, ".TextGrid", *map(str.upper, LABEL_SUFFIXES)]
# What browsers and file managers add to a name that is taken, as `review`'s download may be.
_COPIES = (" (1)", "(1)", " (2)", "(2)", " 2")


def reviewed_files(audio: Path) -> list[Path]:
    """Where `review` may have saved the labels of `audio`; the first that exists counts."""
    return [audio.with_name(stem + REVIEWED) for stem in (audio.name, audio.stem)]


def find_labels(
    audio: Path,
    reader: LabelReader | None = None,
    reviewed: bool = True,
    without: Collection[Path] = (),
) -> Path | None:
    """The label file beside `audio`: the `reviewed` one, or else `talk.csv` or `talk.wav.csv`.

    The resolved paths `without` are passed over.
    """
    saved = list(filter(Path.is_file, reviewed_files(audio)))[:1] if reviewed else []
    names = (stem + suffix for suffix in _SPELLINGS for stem in (audio.stem, audio.name))
    beside = filter(Path.is_file, map(audio.with_name, names))
    if found := [path for path in beside if path.resolve() not in without]:
        copies = (audio.with_name(f"{audio.stem}{mark}.csv") for mark in _COPIES)
        found += [path for path in copies if path.is_file() and not recordings_like(path)]
    return _chosen(audio, saved + found, reader) if saved or found else None


def label_files(
    folder: Path, reader: LabelReader | None = None, without: Collection[Path] = ()
) -> list[Path]:
    """One label file for each recording that is labelled in or below `folder`, but `without`."""
    by_name: dict[Path, list[Path]] = defaultdict(list)
    for path in find_files(folder, LABEL_SUFFIXES):
        if without and path.resolve() in without:
            continue
        by_name[path.with_name(path.name.replace(REVIEWED, ".csv")).with_suffix("")].append(path)
    if not by_name:
        raise InputError(f"{folder}: holds no label files")
    # Beside `talk.wav.csv`, `talk.csv` labels that same recording.
    full = {name: stem_of(name) for name in by_name if name.suffix.lower() in AUDIO_SUFFIXES}
    shared = {stem: by_name.pop(stem, []) for stem in set(full.values())}
    for name, stem in full.items():
        by_name[name] += shared[stem]
    return [_chosen(name, paths, reader) for name, paths in by_name.items()]


def is_blank(path: Path, info: AudioInfo | None, reader: LabelReader | None = None) -> bool:
    """Whether review's file at `path` has just an unsure row for each whole lane of the audio."""
    marks = (reader or LabelReader()).select(path)
    end = info.duration - SAME_LENGTH if info else 0.0
    if not marks or not all(m.label == UNSURE and not m.start and m.end >= end for m in marks):
        return False
    apart = b"channel" in path.read_bytes()
    return not info or len(marks) == (info.channels if apart else 1)


def with_scores(path: Path, marks: list[Mark]) -> list[Mark]:
    """`marks`, with a score for any that `detect` wrote at `path` and nobody has changed."""
    untouched = recipe_of(path) is not None
    return [
        replace(m, scores=(1.0, math.nan))
        if math.isnan(m.scores[0]) and (m.ours if m.tier else untouched)
        else m
        for m in marks
    ]


def is_own_work(path: Path, marks: list[Mark]) -> bool:
    """Whether the `marks` at `path` are a person's word on its laughs, with no model's among them.

    An empty table says that there are none. Empty tiers are only waiting to be filled in.
    """
    if not marks:
        return not recipe_of(path) and path.suffix.lower() not in (".eaf", ".textgrid")
    scores = [m.scores[0] for m in with_scores(path, marks) if m.label == LAUGHTER]
    return bool(scores) and all(map(math.isnan, scores))


def _chosen(recording: Path, paths: list[Path], reader: LabelReader | None) -> Path:
    """The one of `paths` that counts. A blank review gives way to a person's own laughs."""
    if not (saved := next((path for path in paths if path.name.endswith(REVIEWED)), None)):
        return _agreed(recording, paths, reader)
    if not (others := [path for path in paths if not path.name.endswith(REVIEWED)]):
        return saved
    named = recording.suffix.lower() in AUDIO_SUFFIXES
    alike = [recording] if named else recordings_like(Path(f"{recording}.wav"))
    audio = next(filter(Path.is_file, alike), None)
    reader = reader or LabelReader()
    trial = copy(reader)  # what it sees must not count as read
    if not is_blank(saved, probe(audio) if audio else None, trial):
        return saved
    with suppress(InputError):
        other = _agreed(recording, others, trial)
        about = Recording(recording.name, path=audio)
        if is_own_work(other, trial.select(other, about)):
            return other
    reader.passed_over += others
    return saved


def _agreed(recording: Path, paths: list[Path], reader: LabelReader | None) -> Path:
    versions: dict[frozenset[object], Path] = {}
    for path in paths if len(paths) > 1 else ():
        try:
            marks = (reader or LabelReader()).select(path, Recording(recording.name))
        except OtherKindOfFile:
            if path.suffix.lower() == ".csv":  # no recogniser leaves one, so it has a mistake
                raise
            continue
        spans = ((round(m.start, 2), round(m.end, 2), m.label) for m in marks if m.end > m.start)
        versions.setdefault(frozenset(spans), path)
    if len(versions) > 1:
        names = " and ".join(path.name for path in versions.values())
        raise InputError(f"{recording}: {names} label it differently; keep just the right one")
    return next(iter(versions.values() or paths))
