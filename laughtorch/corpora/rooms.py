"""Room impulse responses, for mixing training scenes."""

from pathlib import Path

import numpy as np

from laughtorch.errors import InputError
from laughtorch.formats.tables import FILE, read_table
from laughtorch.io.media import Media
from laughtorch.io.paths import existing, find_files


def read_rooms(source: str | Path | None, encoding: str | None = None) -> list[np.ndarray]:
    """Read the first channel, (samples,), of each file in a folder or a table of paths."""
    if source is None:
        return []
    source = existing(source)
    if source.is_dir():
        paths = find_files(source)
    else:
        paths = [row.path("path") for row in read_table(source, {"path": FILE}, ["path"], encoding)]
    if not paths:
        raise InputError(f"{source}: holds no room responses")
    rooms = [Media(path).read()[0].copy() for path in paths]
    for path, room in zip(paths, rooms, strict=True):
        if not room.any():
            raise InputError(f"{path}: the room response is silent")
    return rooms
