"""Which labels belong to each of many recordings: those in a file, in a folder or beside it."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader
from laughtorch.formats.labels.files import find_labels, label_files
from laughtorch.formats.labels.formats import Mark
from laughtorch.formats.matching import match_names
from laughtorch.io.paths import AUDIO_SUFFIXES, existing
from laughtorch.recording import Recording

Labelling = tuple[Path, list[Mark]]  # a label file, and one recording's labels in it


class Unlabelled(InputError):
    """No labels were given for a recording."""


def labels_of(
    recordings: Sequence[Recording],
    source: Path | None,
    reader: LabelReader,
    outputs: Collection[Path] = (),
) -> list[Labelling | InputError]:
    """Each recording's labels in `source`, a file or a folder, or else beside it; or why none.

    The files `outputs`, as resolved paths, are about to be written, and are not looked for.
    """
    if source and not (source := existing(source)).is_dir():
        return list(_in_file(recordings, source, reader))
    in_folder: list[Path | None] = [None] * len(recordings)
    if source:
        files = {p.relative_to(source).as_posix(): p for p in label_files(source, reader, outputs)}
        in_folder = [files.get(name or "") for name in match_names(recordings, files, source)]
    found: list[Labelling | InputError] = []
    for recording, path in zip(recordings, in_folder, strict=True):
        try:
            path = path if source else find_labels(Path(recording.name), reader, without=outputs)
            if not path:
                where = f"in {source}" if source else "beside it"
                other = ", the output aside" * bool(outputs)
                raise Unlabelled(f"{recording.name}: has no label file {where}{other}")
            found.append((path, reader.select(path, recording)))
        except InputError as error:
            found.append(error)
    return found


def _in_file(
    recordings: Sequence[Recording], path: Path, reader: LabelReader
) -> Iterator[Labelling | InputError]:
    """A table that leaves a recording out has no laughs for it, as `detect` writes none.

    But if it also names one that was not given, that may be the same, misspelt.
    """
    if path.suffix.lower() in AUDIO_SUFFIXES:
        raise InputError(f"{path}: a recording, not labels; a bare --labels goes after the paths")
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
    for recording, name in zip(recordings, names, strict=True):
        if name is None and strays:
            advice = "correct the name, or add a row with only its `file` if it has no laughs"
            yield Unlabelled(f"{path}: labels {strays[0]}, but not {recording.name}; {advice}")
        else:
            yield path, by_file.get(name or "", [])
