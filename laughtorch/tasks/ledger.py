"""The record of which outputs we wrote, and from what, in a hidden file in their folder.

A file is *ours* if the record has its name with its present content. Its *key* is a digest of the
inputs, model and options that made it. Tiers are recorded one by one, since they may share a file
with the user's. The record decides only what may be replaced, resumed or passed over as an input.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock

from laughtorch.errors import InputError
from laughtorch.formats.labels.tiers import Tier
from laughtorch.io.media import Media
from laughtorch.io.source import open_bytes

LEDGER = ".laughtorch-outputs"
_ANY = "*"  # the entry that every name in the record has


def record_output(path: Path, content: Path, key: str) -> None:
    """Note that `path` is about to get the bytes now in `content`, made as `key` says."""
    _append(path, [(content_digest(content), key)])


def key_of(path: Path) -> str | None:
    """Return the key of the file at `path`, or None unless it is ours."""
    try:
        listed = path.is_file() and _look_up(path, _ANY)  # or a large file would be read in vain
        return _look_up(path, content_digest(path)) if listed else None
    except OSError:
        return None


def made_from(media: Media, kind: str) -> str:
    """Make the key of a `kind` of output from `media`. It depends on the bytes, not the name."""
    with open_bytes(media.source) as file:
        places = range(0, media.size, max(media.size // 16, 1 << 16))
        samples = b"".join(file.read(1 << 16) for _ in map(file.seek, places))
    return f"{kind} of {media.size} {hashlib.sha256(samples).hexdigest()[:24]}"


def record_edit(path: Path) -> None:
    """Note that we made the recording at `path`. A checksum of it all would slow a long edit."""
    _append(path, [(made_from(Media(path), "sample"), "edit")])


def ours_among(files: Iterable[str], edits: bool = True) -> list[str]:
    """List the clips, reels and perhaps `edits` among `files` that we made."""

    def is_ours(path: Path) -> bool:
        with suppress(InputError, OSError):
            if edits and _look_up(path, _ANY) and _look_up(path, made_from(Media(path), "sample")):
                return True
        return key_of(path) is not None

    recorded = cache(lambda folder: Path(folder, LEDGER).exists())
    return [f for f in files if recorded(os.path.dirname(f)) and is_ours(Path(f))]  # noqa: PTH120


def record_tiers(path: Path, tiers: Iterable[Tier]) -> None:
    """Note that the file at `path` has got these `tiers` from us."""
    _append(path, [(f"tier {tier.name}", tier.digest) for tier in tiers])


def wrote_tier(path: Path, tier: Tier) -> bool:
    """Tell whether `tier` is just as we last wrote it in the file at `path`."""
    return _look_up(path, f"tier {tier.name}") == tier.digest


def content_digest(path: Path) -> str:
    """Return a checksum of the bytes in the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def _append(path: Path, entries: Iterable[tuple[str, str]]) -> None:
    path = path.resolve()
    # Each entry has its own line breaks, so one that was cut short spoils no other.
    lines = "".join(f"\n{json.dumps([path.name, *entry])}\n" for entry in entries)
    # In a shared folder the record may be someone else's. The file then does not count as ours.
    with suppress(PermissionError), path.with_name(LEDGER).open("ab") as file:
        file.write(lines.encode())


def _look_up(path: Path, key: str) -> str | None:
    try:
        path = path.resolve()
        return _ledger(path.with_name(LEDGER)).entries().get((path.name, key))
    except (OSError, RuntimeError):  # the second for a loop of links
        return None


class _Ledger:
    """A record that only grows, so that a batch which consults it as it writes reads it once."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, Lock()
        self.known: dict[tuple[str, str], str] = {}
        self.size, self.tail = 0, b""  # of what has been read

    def entries(self) -> dict[tuple[str, str], str]:
        with self.lock, self.path.open("rb") as file:
            file.seek(self.size - len(self.tail))
            if file.read(len(self.tail)) != self.tail:  # it has been replaced
                self.known, self.size, self.tail = {}, file.seek(0), b""
            new = file.read()
            new = new[: new.rfind(b"\n") + 1]
            for line in filter(None, new.split(b"\n")):
                with suppress(ValueError, TypeError):
                    name, key, value = json.loads(line)
                    self.known[name, key], self.known[name, _ANY] = value, key
            self.size, self.tail = self.size + len(new), (self.tail + new)[-4096:]
            return self.known


_ledger = lru_cache(maxsize=16)(_Ledger)
