"""Fetching a corpus's files, carrying on from where an earlier try stopped."""

import re
import time
import zipfile
import zlib
from collections.abc import Collection
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from laughtorch.errors import InputError
from laughtorch.io.atomic import write_file

TRIES = 3  # consecutive failures that add no bytes
PAUSE = 2.0  # seconds before another try, for each that has failed
TIMEOUT = 60.0  # seconds of silence from the server


def fetch(url: str, path: Path) -> None:
    """Save `url` as `path` unless that exists. Until it is whole, it is `.NAME.part` beside it."""
    part = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".download.lock")):  # every rank of a run comes here
            failures, most = 0, _size(part)
            while not path.exists():
                try:
                    _append(url, part, path)
                    part.replace(path)
                except (OSError, HTTPException) as error:
                    failures = 0 if _size(part) > most else failures + 1
                    most = max(_size(part), most)
                    if failures == TRIES or (isinstance(error, HTTPError) and error.code < 500):
                        cause = f"{url} could not be fetched ({error}); run again to carry on"
                        raise InputError(f"{path}: {cause}") from error
                    time.sleep(failures * PAUSE)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def unpack(archive: Path, pattern: str, folder: Path, skip: Collection[str] = ()) -> None:
    """Put the files of the zip `archive` whose names match `pattern` straight into `folder`.

    Those that are there already, or are named in `skip`, are left alone.
    """
    try:
        with zipfile.ZipFile(archive) as packed:
            for member in packed.namelist():
                name = member.rpartition("/")[2]
                if re.fullmatch(pattern, name) and not (name in skip or (folder / name).exists()):
                    write_file(folder / name, packed.read(member))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{archive}: damaged; delete it and run again") from error


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _append(url: str, part: Path, path: Path) -> None:
    # Asking again for the last byte keeps the range valid when the part is already whole.
    start = max(_size(part) - 1, 0)
    request = Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    with urlopen(request, timeout=TIMEOUT) as response:
        if response.headers.get_content_type() == "text/html":
            raise InputError(f"{path}: {url} gives a web page, not the file")
        start = start if response.status == 206 else 0  # a server may ignore the range
        total = None if response.length is None else start + response.length
        columns = (*Progress.get_default_columns(), DownloadColumn())
        with part.open("ab") as file, Progress(*columns, console=Console(stderr=True)) as bar:
            file.truncate(start)
            task = bar.add_task(f"{path.parent.name}/{path.name}", total=total, completed=start)
            while chunk := response.read1(1 << 20):
                bar.advance(task, file.write(chunk))
    if total is not None and _size(part) != total:
        raise ConnectionError("the connection closed early")
