"""Which file holds a recording's labels.

Several must agree, as `reader` reads them, or a model's output might be taken for the user's
corrections. A transcript of the same name is ignored, and what `review` saved overrules the rest.
"""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.io.labels import LabelReader
from laughtorch.io.matching import LABEL_SUFFIXES, REVIEWED, stem_of
from laughtorch.io.paths import AUDIO_SUFFIXES, find_files
from laughtorch.io.tables import OtherKindOfFile
from laughtorch.recording import Recording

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
    if reviewed and (saved := next(filter(Path.is_file, reviewed_files(audio)), None)):
        return saved
    names = (stem + suffix for suffix in _SPELLINGS for stem in (audio.stem, audio.name))
    beside = filter(Path.is_file, map(audio.with_name, names))
    if not (found := [path for path in beside if path.resolve() not in without]):
        return None
    for copy in (audio.with_name(f"{audio.stem}{mark}.csv") for mark in _COPIES):
        own = (copy.with_suffix(s) for suffix in AUDIO_SUFFIXES for s in (suffix, suffix.upper()))
        if copy.is_file() and not any(map(Path.exists, own)):
            found.append(copy)
    return _agreed(audio, found, reader)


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
    return [_agreed(name, paths, reader) for name, paths in by_name.items()]


def _agreed(recording: Path, paths: list[Path], reader: LabelReader | None) -> Path:
    if saved := next((path for path in paths if path.name.endswith(REVIEWED)), None):
        return saved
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
