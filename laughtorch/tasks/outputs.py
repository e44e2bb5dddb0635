"""The output plan: every name to be written, checked before the work starts under one rule.

an input, a folder or a device    is never replaced
a user's TextGrid or ELAN file    only gets our tiers merged in, and only with `overwrite`
our own unchanged output          is replaced with `overwrite`, or if out of date with `resume`
any other file                    is replaced with `overwrite`, unless it has a clip's name
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import Tier
from laughtorch.formats.matching import shared_depth
from laughtorch.formats.merging import TIERED_SUFFIXES, Merge
from laughtorch.io.atomic import (
    FileId,
    Fingerprint,
    atomic_write,
    check_room,
    fingerprint,
    identity,
)
from laughtorch.io.paths import Inputs
from laughtorch.progress import Log
from laughtorch.tasks import ledger

Name = str | os.PathLike
UNFINISHED = ""  # the key of an output that lacks something, and is therefore never up to date
EDITED_BY_HAND = (".csv", ".tsv", ".txt")  # these are never taken for an unrecorded output of ours


class InTheWay(InputError):
    """A file is where an output should go. `reason` is the message without its name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return InTheWay, (self.path, self.reason)


class Plan:
    """The files that one job will write. None may be among its `inputs`."""

    def __init__(self, inputs: Iterable[Name | None], overwrite: bool, log: Log) -> None:
        self.overwrite, self.log = overwrite, log
        self.keys: dict[Path, str | None] = {}  # of each claimed file; None if it is not recorded
        self.written: list[Path] = []
        self._replaces: dict[Path, bool | Fingerprint] = {}
        self._inputs = [path for path in inputs if path]
        self._identities: set[FileId | None] | None = None

    def check_not_input(self, path: Path) -> None:
        """Refuse a `path` that no option can make an output."""
        if not os.path.lexists(path):
            return
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is a folder or a device; give a file's name")
        if self._identities is None:  # found only now, since there may be a great many
            self._identities = {identity(os.fspath(name)) for name in self._inputs} - {None}
        if identity(path) in self._identities:
            raise InputError(f"{path}: is itself one of the inputs; write to another name")

    def claim(
        self, path: Path, key: str | None = None, resume: bool | None = None, tiers: bool = False
    ) -> bool:
        """Reserve `path`, or raise if it cannot be written. Return False if it is up to date.

        An output with a `key` goes into the ledger, so that a later run knows it for ours. `resume`
        is None for a job that cannot be resumed. `tiers` says that the output can be merged.
        """
        check_room(path)
        self.check_not_input(path)
        self._replaces[path] = self.overwrite
        if os.path.lexists(path):
            shared = path.suffix.lower() in TIERED_SUFFIXES and _holds_users_work(path)
            if shared and not tiers:
                raise InputError(f"{path}: would lose its tiers; write to another name")
            if not self.overwrite:
                self._replaces[path], made_by = fingerprint(path), ledger.key_of(path)
                if made_by is None or not resume:
                    ours = made_by is not None or (
                        key is None and path.suffix not in EDITED_BY_HAND
                    )
                    raise InTheWay(path, _left_alone(ours, shared, resume is not None))
                if made_by == key:
                    return False
        self.keys[path] = key
        return True

    @contextmanager
    def draft(self, path: Path) -> Iterator[Path]:
        """Yield a file to fill, which then becomes the claimed `path`."""
        with atomic_write(path, self._replaces[path]) as draft:
            yield draft
            if (key := self.keys[path]) is not None:
                ledger.record_output(path, draft, key)
        self.written.append(path)

    def write(self, target: Path | TextIO, content: bytes | Iterable[str]) -> None:
        """Save `content` at a claimed path, or send its pieces of text to a stream as they come."""
        if not isinstance(target, Path):
            assert not isinstance(content, bytes)
            for piece in content:
                target.write(piece)
                target.flush()
            return
        with self.draft(target) as draft, draft.open("wb") as file:
            pieces = [content] if isinstance(content, bytes) else content
            file.writelines(p if isinstance(p, bytes) else _encoded(p) for p in pieces)

    def write_tiers(
        self, path: Path, suffix: str, medium: str, tiers: Sequence[Tier], text: Iterable[str]
    ) -> None:
        """Merge `tiers`, timed by `medium`, into the user's file, or else save the new `text`."""
        if self._replaces[path] is True:  # but not whatever is saved while we edit
            self._replaces[path] = fingerprint(path)
        if not (self._replaces[path] and _holds_users_work(path)):
            self.write(path, text)
            ledger.record_tiers(path, tiers)
            return
        merge = Merge(path, suffix, medium, tiers, lambda tier: ledger.wrote_tier(path, tier))
        self.keys[path] = None  # the file as a whole is still not ours
        if merge.changes:
            with self.draft(path) as draft:
                merge.save(draft)
            ledger.record_tiers(path, merge.placed)
        for note in merge.notes:
            self.log.note(f"{path}: {note}")

    def earlier(self, stem: Path, key: str) -> list[Path]:
        """List our unchanged clips of this `key` whose names begin with `stem`.

        Without `overwrite`, they are in the way like any other file.
        """
        named = (p for p in sorted(stem.parent.glob("*_*")) if p.name.startswith(f"{stem.name}_"))
        found = [path for path in named if ledger.key_of(path) == key]
        if found and not self.overwrite:
            raise InTheWay(found[0], _left_alone(True))
        return found

    @contextmanager
    def replacing_clips(
        self, stem: Path, key: str, paths: Collection[Path]
    ) -> Iterator[list[Path]]:
        """Claim and yield the `paths` that clips may take, then delete the other `earlier` ones.

        The user did not choose these names, so `overwrite` replaces only our unchanged files.
        """
        earlier = self.earlier(stem, key)
        for path in paths:
            self.claim(path, key)
        taken = [path for path in paths if path not in earlier and path.exists()]
        theirs = list(filter(_holds_users_work, taken))
        yield [path for path in paths if path not in theirs]
        for path in (path for path in taken if path not in theirs):
            self.log.note(f"{path}: replaced an earlier run's clip of another recording")
        for path in sorted(set(earlier) - set(paths)):
            self.check_not_input(path)
            path.unlink()
            self.log.note(f"{path}: deleted, since it was an earlier run's clip")
        for path in theirs:
            self.log.problem(InTheWay(path, _left_alone(False)))


def name_of(given: object, keyword: str) -> str:
    """Return the path that was `given` for `keyword`, and refuse anything else."""
    if not isinstance(given, Name):
        raise InputError(f"{keyword}: takes the name of a file, not a {type(given).__name__}")
    return os.fsdecode(given)


def check_same_folder(home: Path, names: Iterable[Name]) -> None:
    """Refuse to go on if relative `names` were given in another working folder, `home`."""
    if home != Path.cwd() and (moved := [name for name in names if not Path(name).is_absolute()]):
        advice = "save from there, or give absolute paths"
        raise InputError(f"{moved[0]}: was given when the working folder was {home}; {advice}")


def is_folder(output: Name) -> bool:
    """Tell whether `output` names a folder: it is one, ends in a slash or has no extension."""
    path = Path(output)
    slash = os.fspath(output)[-1:] in ("/", os.sep)
    return path.is_dir() or slash or not (path.suffix or path.exists())


def file_in(output: Name | None, name: str) -> Path:
    """Return the one file that `output` stands for: itself, or `name` in it or here."""
    if output == "-":
        raise InputError(f"`output=-`: {name} is not written to stdout; name a file or a folder")
    return Path(output or "", name) if not output or is_folder(output) else Path(output)


def names_in(folder: Name, inputs: Inputs) -> dict[str, Path]:
    """Give each input a name in `folder`, less an extension, in the tree that the inputs form.

    Names that would still collide, on a disk that ignores case too, keep their extension, and
    failing that get a number.
    """
    if Path(folder).exists() and not Path(folder).is_dir():
        raise InputError(f"{folder}: a file, not a folder")
    shared = shared_depth(Path(os.path.abspath(top)) for top in inputs.folders) or 1  # noqa: PTH100
    places = [Path(*Path(os.path.abspath(f)).parts[shared:]) for f in inputs.files]  # noqa: PTH100
    stems = [str(place.with_suffix("")) for place in places]
    uses = Counter(stem.casefold() for stem in stems)
    targets, given = {}, Counter[str]()
    for file, place, stem in zip(inputs.files, places, stems, strict=True):
        name = stem if uses[stem.casefold()] == 1 else str(place)
        while given[name.casefold()]:
            given[name.casefold()] += 1
            name = f"{name} ({given[name.casefold()]})"
        given[name.casefold()] = 1
        targets[file] = Path(folder, name)
    return targets


def _holds_users_work(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and ledger.key_of(path) is None


def _left_alone(ours: bool, shared: bool = False, resumable: bool = False) -> str:
    """Say why a file was not written. Nobody is advised to overwrite what may be their own work."""
    if shared:
        return "exists and was left alone; `overwrite=` replaces only our tiers, and keeps yours"
    if not ours:
        return (
            "exists, is not as laughtorch wrote it, and was left alone; move it or write elsewhere"
        )
    advice = ", and `resume=` only if it is out of date" * resumable
    return f"exists and was left alone; `overwrite=` replaces it{advice}"


def _encoded(text: str) -> bytes:
    """Encode as UTF-8. A file's name that is not UTF-8 keeps its bytes."""
    return text.encode(errors="surrogateescape")
