"""Atomic writes, and telling files and their versions apart."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from laughtorch.errors import InputError

FileId = tuple[int, int]  # the device and the inode
Fingerprint = tuple[str | int, ...]

_DRAFT = re.compile(r"\.partial-[0-9a-f]{12}(\.[^.]*)?")


def identity(path: str | Path) -> FileId | None:
    """Return (device, inode), or None if the file is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def fingerprint(file: str | Path) -> Fingerprint:
    """Return something that changes when `file` is edited or replaced, without reading it."""
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116
        # A copy may keep its original's mtime, but not its ctime.
        return os.path.abspath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns  # noqa: PTH100
    return (str(file),)


def digest_of(*values: object) -> str:
    """Return a short checksum of the `repr` of `values`."""
    text = repr(values).encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=10).hexdigest()


def check_room(path: Path) -> None:
    """Refuse a `path` whose nearest existing folder is not writable."""
    home = path if path.is_dir() else next(p for p in path.absolute().parents if p.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise InputError(f"{path}: cannot be written in {home}")


@contextmanager
def atomic_write(path: Path, overwrite: bool | Fingerprint = True) -> Iterator[Path]:
    """Yield a hidden path with the suffix of `path`, which becomes that file on success.

    `overwrite` says whether a file that is there by the end may be replaced, or gives the
    fingerprint of the only one that may. That file's permissions stay, and so does a symbolic link.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".partial-{os.urandom(6).hex()}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        mode = target.stat().st_mode & 0o7777 if target.exists() else None
        try:
            with draft.open("xb") as held:
                with suppress(OSError):  # some network disks have no locks
                    _lock(held)
                _set_mode(draft, mode and mode | 0o600)  # before it holds anything private
                yield draft
                if os.path.lexists(path) and overwrite not in (True, fingerprint(path)):
                    raise InputError(
                        f"{path}: has appeared or changed meanwhile; it was left alone"
                    )
                _set_mode(draft, mode)
                if sys.platform == "win32":  # which cannot rename an open file
                    held.close()
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_file(path: Path, content: str | bytes, overwrite: bool = True) -> None:
    """Save `content`, whose text is UTF-8, at `path` through `atomic_write`."""
    with atomic_write(path, overwrite) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


@cache
def _remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts that a killed process left. A live one holds its draft open and locked."""
    for draft in folder.glob(".partial-*"):
        with suppress(OSError):
            if _DRAFT.fullmatch(draft.name) and draft.is_file():
                with draft.open("ab") as file:
                    _lock(file)
                draft.unlink()


def _lock(file: BinaryIO) -> None:
    if sys.platform != "win32":  # where an open file cannot be deleted anyway
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _set_mode(path: Path, mode: int | None) -> None:
    if mode is not None:
        with suppress(OSError):  # some disks have no permissions
            path.chmod(mode)
