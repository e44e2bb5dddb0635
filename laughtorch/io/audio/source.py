"""Where a file's bytes are: on a disk or in memory."""

from dataclasses import dataclass, field
from io import BufferedIOBase, BytesIO
from pathlib import Path


@dataclass(frozen=True)
class MemoryFile:
    """The `content` of an audio or video file. Like a path, it prints as its name."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


Source = str | Path | MemoryFile


def open_bytes(source: Source) -> BufferedIOBase:
    """`source`, open for reading at its start."""
    return BytesIO(source.content) if isinstance(source, MemoryFile) else Path(source).open("rb")
