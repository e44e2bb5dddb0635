"""Which names and files belong to which recording."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.io.source import MEDIA_SUFFIXES
from laughtorch.recording import Recording

LABEL_SUFFIXES = (".csv", ".tsv", ".textgrid", ".eaf", ".rttm", ".lab", ".txt", ".json", ".jsonl")
REVIEWED = ".reviewed.csv"  # how the label files that `review` saves end


def stem_of(path: str | Path) -> Path:
    """Drop the label and audio suffixes of `path`: `a/talk` for `a/talk.wav.csv`."""
    stem = Path(str(path).replace(REVIEWED, ".csv"))
    for suffixes in (LABEL_SUFFIXES, MEDIA_SUFFIXES):
        stem = stem.with_suffix("") if stem.suffix.lower() in suffixes else stem
    return stem


def shared_depth(paths: Iterable[Path]) -> int:
    """Count the first parts that all `paths` have in common."""
    levels = zip(*(path.parts for path in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def match_names(
    recordings: Sequence[Recording], names: Iterable[str], source: str | Path
) -> list[str | None]:
    """Find for each recording the longest of the `names` in `source` with which its path ends.

    Extensions and case only break ties, and a match that could go two ways is refused. Of a
    recording without a `path` we know only the end, so a longer name may be its own too.
    """
    whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
    longer = whole.copy()
    for name in names:
        for n, tail in enumerate(_tails(name)):
            (longer if n else whole)[tail].append(name)
    claims = set()
    for index, recording in enumerate(recordings):
        path = recording.path or Path(recording.name)
        tails = _tails(path)
        if recording.path:
            tails = _tails(path.absolute()) + _tails(os.path.realpath(path))
        found = [(len(tail), name) for tail in tails for name in whole.get(tail, ())]
        if tails and not recording.path:
            found += [(len(tails[0]), name) for name in longer.get(tails[0], ())]
        for depth, name in found:
            fit = depth, path.name in name, Path(name).absolute() == path.absolute()
            claims.add((fit, index, name))
    matched: list[str | None] = [None] * len(recordings)
    settled: dict[int | str, tuple[int, bool, bool]] = {}  # how well each matched side agreed
    for fit, index, name in sorted(claims, reverse=True):
        if fit in (settled.get(index), settled.get(name)):
            raise InputError(f"{source}: unclear whether {name} is of {recordings[index].name}")
        if index not in settled and name not in settled:
            matched[index], settled[index], settled[name] = name, fit, fit
    return matched


def microphone_names(files: Sequence[str]) -> list[str]:
    """Name a meeting's `files` by their stems, with as much more as tells them apart."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100
    for depth in range(1, max((len(path.parts) for path in paths), default=1)):
        tails = [Path(*path.parts[-depth:]) for path in paths]
        for names in ([tail.with_suffix("") for tail in tails], tails):
            if len({str(name).casefold() for name in names}) == len(files):
                return [name.as_posix() for name in names]
    return list(files)


def _tails(path: str | Path) -> list[tuple[str, ...]]:
    """List every ending of `path`, longest first. RTTM has underscores for spaces."""
    text = re.sub(r"\s", "_", unicodedata.normalize("NFC", str(path)).casefold())
    parts = stem_of(posixpath.normpath(text.replace("\\", "/"))).parts
    return [parts[n:] for n in range(parts.count(".."), len(parts))]
