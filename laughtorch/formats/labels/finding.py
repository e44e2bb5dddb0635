"""Finding a recording's labels: in a given file, in a given folder, or beside it.

Several files for one recording must agree, or a model's output might be taken for the user's
corrections. A transcript of the same name is ignored, and what `review` saved overrules the rest,
unless it only says that nothing has been reviewed.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, check_owner
from laughtorch.formats.labels.readers import Annotation
from laughtorch.formats.matching import LABEL_SUFFIXES, REVIEWED, match_names, stem_of
from laughtorch.formats.tables import OtherKindOfFile, rereadable
from laughtorch.io.media import Media
from laughtorch.io.paths import SAME_LENGTH, existing, find_files, recordings_like
from laughtorch.io.source import MEDIA_SUFFIXES
from laughtorch.recording import Recording
from laughtorch.timeline import LAUGHTER, UNSURE

_SPELLINGS = [*LABEL_SUFFIXES, ".TextGrid", *map(str.upper, LABEL_SUFFIXES)]
# What browsers and file managers add to a name that is taken, as `review`'s download may be.
_COPIES = (" (1)", "(1)", " (2)", "(2)", " 2")

Labelling = tuple[Path, list[Annotation]]  # a label file, and one recording's labels in it


class Unlabelled(InputError):
    """No labels were given for a recording."""


def labels_of(
    recordings: Sequence[Recording],
    source: Path | None,
    reader: LabelReader,
    outputs: Collection[Path] = (),
) -> list[Labelling | InputError]:
    """Find each recording's labels in `source`, or else beside it; or say why it has none.

    The files `outputs`, as resolved paths, are about to be written, and are not looked for.
    """
    if source and not (source := existing(source)).is_dir():
        return list(_in_file(recordings, rereadable(source), reader))
    in_folder: list[Path | None] = [None] * len(recordings)
    if source:
        files = {p.relative_to(source).as_posix(): p for p in label_files(source, reader, outputs)}
        in_folder = [files.get(name or "") for name in match_names(recordings, files, source)]
    found: list[Labelling | InputError] = []
    for recording, path in zip(recordings, in_folder, strict=True):
        try:
            audio = recording.path or Path(recording.name)
            path = path if source else find_labels(audio, reader, without=outputs)
            if not path:
                where = f"in {source}" if source else "beside it"
                other = ", the output aside" * bool(outputs)
                wanted = f"such as {audio.stem}.csv, .txt, .TextGrid, .eaf or .rttm"
                raise Unlabelled(f"{audio}: has no label file {where}{other}, {wanted}")
            found.append((path, reader.select(path, recording)))
        except InputError as error:
            found.append(error)
    return found


def _in_file(
    recordings: Sequence[Recording], path: Path, reader: LabelReader
) -> Iterator[Labelling | InputError]:
    """Yield each recording's labels in one file. One that a person's table leaves out is unsure.

    One that a model's table leaves out has no laughs, since `detect` writes no row for it. Either
    is refused if the table names a recording that was not given, which may be the same, misspelt.
    """
    if path.suffix.lower() in MEDIA_SUFFIXES:
        raise InputError(f"{path}: a recording, not labels; a bare `labels=` goes after the paths")
    if not recordings[1:]:
        yield path, reader.select(path, recordings[0])
        return
    by_file = reader.by_file(path, recordings[0])
    if set(by_file) <= {""} and any(names := match_names(recordings, [path.name], path)):
        for recording, name in zip(recordings, names, strict=True):
            cause = f"{path}: labels only the recording that it is named for, not {recording.name}"
            yield (path, reader.select(path, recording)) if name else Unlabelled(cause)
        return
    if "" in by_file:
        cause = f"has neither a `file` column nor a tier of laughs named for {recordings[0].name}"
        raise InputError(f"{path}: {cause}; for several recordings, give a folder of label files")
    names = match_names(recordings, by_file, path)
    strays = [name for name in by_file if name not in names]
    rows = [row for own in by_file.values() for row in own]
    by_model = not rows or any(row.guessed or row.scores[0] >= 0 for row in rows)
    reader.pass_over(by_file, names)
    for recording, name in zip(recordings, names, strict=True):
        if name is None and strays:
            advice = "correct the name, or add a row with only its `file` if it has no laughs"
            yield Unlabelled(f"{path}: labels {strays[0]}, but not {recording.name}; {advice}")
        elif name is None and not by_model:
            unsure = Annotation(path, f"{path}", 0.0, math.inf, UNSURE, 0, taken_as=UNSURE)
            yield path, [replace(unsure, shown="a recording that it leaves out")]
        else:
            check_owner(path, name or "", recording)
            yield path, by_file.get(name or "", [])


def reviewed_files(audio: Path) -> list[Path]:
    """List where `review` may have saved the labels of `audio`; the first that exists counts."""
    return [audio.with_name(stem + REVIEWED) for stem in (audio.name, audio.stem)]


def find_labels(
    audio: Path,
    reader: LabelReader | None = None,
    reviewed: bool = True,
    without: Collection[Path] = (),
) -> Path | None:
    """Find the label file beside `audio`: the `reviewed` one, or `talk.csv` or `talk.wav.csv`.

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
    """List a file for each recording that is labelled in or below `folder`, but not `without`."""
    by_name: dict[Path, list[Path]] = defaultdict(list)
    for path in find_files(folder, LABEL_SUFFIXES):
        if without and path.resolve() in without:
            continue
        by_name[path.with_name(path.name.replace(REVIEWED, ".csv")).with_suffix("")].append(path)
    if not by_name:
        raise InputError(f"{folder}: holds no label files")
    # Beside `talk.wav.csv`, `talk.csv` labels that same recording.
    full = {name: stem_of(name) for name in by_name if name.suffix.lower() in MEDIA_SUFFIXES}
    shared = {stem: by_name.pop(stem, []) for stem in set(full.values())}
    for name, stem in full.items():
        by_name[name] += shared[stem]
    return [_chosen(name, paths, reader) for name, paths in by_name.items()]


def is_blank(path: Path, media: Media | None, reader: LabelReader | None = None) -> bool:
    """Tell whether review's file at `path` only marks each whole lane of `media` as unsure."""
    rows = (reader or LabelReader()).select(path)
    end = media.duration - SAME_LENGTH if media else 0.0
    if not rows or not all(
        row.label == UNSURE and not row.start and row.end >= end for row in rows
    ):
        return False
    apart = b"channel" in path.read_bytes()
    return not media or len(rows) == (media.channels if apart else 1)


def is_own_work(path: Path, annotations: list[Annotation]) -> bool:
    """Tell whether the `annotations` at `path` are a person's word on its laughs, and no model's.

    A table with only a header says that there are none, unless it has a model's column `llr`.
    An empty tier or file is only waiting to be filled in.
    """
    if not annotations:
        header = path.read_bytes().strip() if path.suffix.lower() in (".csv", ".tsv") else b""
        return bool(header) and b"llr" not in header
    laughs = [found for found in annotations if found.label == LAUGHTER]
    return bool(laughs) and all(math.isnan(a.scores[0]) and not a.guessed for a in laughs)


def _chosen(recording: Path, paths: list[Path], reader: LabelReader | None) -> Path:
    """Choose the one of `paths` that counts. A blank review gives way to a person's own laughs."""
    if not (saved := next((path for path in paths if path.name.endswith(REVIEWED)), None)):
        return _agreed(recording, paths, reader)
    if not (others := [path for path in paths if not path.name.endswith(REVIEWED)]):
        return saved
    named = recording.suffix.lower() in MEDIA_SUFFIXES
    alike = [recording] if named else recordings_like(Path(f"{recording}.wav"))
    audio = next(map(Media, filter(Path.is_file, alike)), None)
    reader = reader or LabelReader()
    trial = copy(reader)  # what it sees must not count as read
    if not is_blank(saved, audio, trial):
        return saved
    with suppress(InputError):
        other = _agreed(recording, others, trial)
        about = Recording(recording.name, media=audio)
        if is_own_work(other, trial.select(other, about)):
            return other
    reader.passed_over += others
    return saved


def _agreed(recording: Path, paths: list[Path], reader: LabelReader | None) -> Path:
    versions: dict[frozenset[object], Path] = {}
    for path in paths if len(paths) > 1 else ():
        try:
            annotations = (reader or LabelReader()).select(path, Recording(recording.name))
        except OtherKindOfFile:
            if path.suffix.lower() == ".csv":  # no recogniser leaves one, so it has a mistake
                raise
            continue
        spans = (
            (round(m.start, 2), round(m.end, 2), m.label) for m in annotations if m.end > m.start
        )
        versions.setdefault(frozenset(spans), path)
    if len(versions) > 1:
        names = " and ".join(path.name for path in versions.values())
        raise InputError(f"{recording}: {names} label it differently; keep just the right one")
    return next(iter(versions.values() or paths))
