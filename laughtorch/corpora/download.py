"""Fetching a corpus's files, carrying on from where an earlier try stopped."""

import re
import time
import zipfile
import zlib
from collections.abc import Collection
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from laughtorch.errors import InputError
from laughtorch.io.atomic import write_file
from laughtorch.timeline import clock

TRIES = 3  # consecutive failures that add no bytes
PAUSE = 2.0  # seconds before another try, for each that has failed
LONGEST_PAUSE = 300.0  # seconds that a server may ask for; a longer wait is left to the user
TIMEOUT = 60.0  # seconds of silence from the server
PASSING = (408, 416, 429)  # the refusals below 500 after which another try may work


def fetch(url: str, path: Path) -> None:
    """Save `url` as `path` unless that exists.

    Until it is whole it is `.NAME.part`, and `.NAME.version` says of which version of the file.
    """
    part, version = (path.with_name(f".{path.name}.{ending}") for ending in ("part", "version"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".download.lock")):  # every rank of a run comes here
            failures = most = 0
            while not path.exists():
                try:
                    _append(url, part, version, path)
                    part.replace(path)
                    version.unlink()
                except (OSError, HTTPException) as error:
                    status = error.code if isinstance(error, HTTPError) else 500
                    if status == 416:  # the file has become shorter than the part
                        part.unlink(missing_ok=True)
                    failures = 0 if _size(part) > most else failures + 1
                    most = max(_size(part), most)
                    pause = max(failures * PAUSE, _pause_asked(error))
                    final = status < 500 and status not in PASSING
                    if final or failures == TRIES or pause > LONGEST_PAUSE:
                        when = f" in {clock(pause)}" if pause > LONGEST_PAUSE else ""
                        cause = f"{url} could not be fetched ({error}); run again{when} to carry on"
                        raise InputError(f"{path}: {cause}") from error
                    time.sleep(pause)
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


def _pause_asked(error: Exception) -> float:
    """Return the seconds of an answer's Retry-After, which may be a date; 0 without one."""
    asked = error.headers.get("Retry-After", "").strip() if isinstance(error, HTTPError) else ""
    if date := parsedate_tz(asked):
        return mktime_tz(date) - time.time()
    return int(asked) if asked.isdecimal() else 0


def _append(url: str, part: Path, version: Path, path: Path) -> None:
    """Add the server's next bytes to `part`, and raise unless it is then whole."""
    known = version.read_text("latin-1") if version.exists() else ""
    # Asking again for the last byte keeps the range valid when the part is already whole.
    asked = max(_size(part) - 1, 0) if known else 0
    headers = {"Range": f"bytes={asked}-", "If-Range": known.partition("\n")[0]}
    request = Request(url, headers={key: text for key, text in headers.items() if asked and text})
    with urlopen(request, timeout=TIMEOUT) as response:
        if response.headers.get_content_type() == "text/html":
            raise InputError(f"{path}: {url} gives a web page, not the file")
        start, total = 0, response.length  # a server may ignore the range
        if response.status == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            start, total = map(int, span.groups()) if span else (asked + 1, None)
        tag = response.headers.get("ETag", "W/")  # a weak one is not allowed in If-Range
        tag = response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag
        served = f"{tag}\n{total}"
        if start > asked or (start and served != known):  # it may ignore If-Range too
            part.unlink(missing_ok=True)
            raise ConnectionError("the bytes sent do not continue those that were saved")
        columns = (*Progress.get_default_columns(), DownloadColumn())
        with part.open("ab") as file, Progress(*columns, console=Console(stderr=True)) as bar:
            file.truncate(start)
            version.write_text(served, "latin-1")
            task = bar.add_task(f"{path.parent.name}/{path.name}", total=total, completed=start)
            while chunk := response.read1(1 << 20):
                bar.advance(task, file.write(chunk))
    if total is not None and _size(part) != total:
        raise ConnectionError("the connection closed early")
