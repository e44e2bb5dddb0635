"""What `--transcript` names: each recording's transcript, or its speakers' turns."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from laughtorch.analysis.company import Turns
from laughtorch.errors import InputError
from laughtorch.formats.matching import match_names, stem_of
from laughtorch.io.atomic import identities, identity
from laughtorch.io.paths import find_files, twins_of
from laughtorch.recording import Recording, by_meeting
from laughtorch.transcripts.turns import TURN_SUFFIXES, read_turns

ONE_ONLY = "--transcript: a file goes with one recording or one --meeting; give a folder of them"


def transcripts_in(
    folder: Path, recordings: Sequence[Recording], suffixes: Collection[str]
) -> dict[str, Path]:
    """The file in `folder` that is named after each of `recordings`, by the recording's name."""
    found = match_transcripts(folder, recordings, suffixes)
    return {recording.name: found(recording.name) for recording in recordings}


def match_transcripts(
    folder: Path,
    recordings: Sequence[Recording],
    suffixes: Collection[str],
    taken: Iterable[str | Path] = (),
) -> Callable[[str], Path]:
    """A function that gives the file in `folder` for the name of one of `recordings`, or refuses.

    Files that are `taken` for something else, such as labels, are no transcripts.
    """
    files, others = dict[str, list[Path]](), identities(taken)
    for path in find_files(folder, suffixes):
        if identity(path) not in others:
            files.setdefault(path.relative_to(folder).with_suffix("").as_posix(), []).append(path)
    # A video and its sound share a transcript, unless it has one under its full name.
    twins, names = twins_of(r.name for r in recordings), {Path(name).name for name in files}
    shared = {t: own for own in twins for t in twins[own] if Path(t).name not in names}
    distinct = [recording for recording in recordings if recording.name not in shared]
    matches = zip(distinct, match_names(distinct, files, folder), strict=True)
    paths = {recording.name: files.get(name or "", []) for recording, name in matches}
    paths |= {twin: paths[own] for twin, own in shared.items()}

    def transcript_of(file: str) -> Path:
        if not paths[file]:
            wanted = f"{stem_of(file).name}{' or '.join(suffixes)}"
            raise InputError(f"{folder}: has no {wanted} for {file}")
        if paths[file][1:]:
            both = " and ".join(path.name for path in paths[file])
            raise InputError(f"{folder}: has {both} for {file}; keep just one there")
        return paths[file][0]

    return transcript_of


def turns_of(
    source: Path, recordings: Sequence[Recording], meeting: bool, encoding: str | None
) -> tuple[dict[str, Turns], list[Path]]:
    """Each recording's turns in `source`, a file or a folder, and the files that were read.

    In a `meeting`, all microphones share one set of turns, timed by the first.
    """
    units = by_meeting(recordings) if meeting else [[recording] for recording in recordings]
    # A meeting's turns go by the name of its folder.
    firsts = [Path(unit[0].name).absolute() for unit in units]
    named = [Recording(str(p), path=p) for p in (f.parent if meeting else f for f in firsts)]
    if source.is_dir():
        paths = list(transcripts_in(source, named, TURN_SUFFIXES).values())
    else:
        paths = [source] * len(units)
    contents, turns = {path: read_turns(path, encoding) for path in set(paths)}, dict[str, Turns]()
    for unit, whole, path in zip(units, named, paths, strict=True):
        by_file, first = contents[path], unit[0]
        name = next(iter(by_file))
        if len(by_file) > 1 or (units[1:] and not source.is_dir()):
            if "" in by_file:
                raise InputError(ONE_ONLY)
            found = (match_names([r], by_file, path)[0] for r in (first, whole))
            if not (name := next(filter(None, found), "")):
                raise InputError(f"{path}: has no turns of {first.name}")
        spoken = Turns(by_file[name])
        turns |= {recording.name: spoken for recording in unit}
    return turns, list(contents)
