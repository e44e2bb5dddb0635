"""Where a recording's bytes are, on a disk or in memory, and the limits on what is read."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase, BytesIO
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.timeline import Seconds

MAX_HOURS = 48
MAX_CHANNELS = 64  # in one track: the resampler's limit
LOWEST_RATE = 1_000  # Hz

SOUND_SUFFIXES = frozenset(
    ".3ga .aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .dss .dts .eac3 .flac .gsm .m4a "  # noqa: SIM905
    ".m4b .m4r .mka .mp2 .mp3 .mpga .nist .oga .ogg .opus .ra .rf64 .shn .snd .sph .spx .tta .voc "
    ".w64 .wav .wave .weba .wma .wv".split()
)
MEDIA_SUFFIXES = SOUND_SUFFIXES.union(
    ".3g2 .3gp .asf .avi .dv .f4v .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .qt .rm "  # noqa: SIM905
    ".ts .vob .webm .wmv".split()
)


@dataclass(frozen=True)
class MemoryFile:
    """The `content` of an audio or video file. Like a path, it prints as its name."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


Source = str | Path | MemoryFile


def open_bytes(source: Source) -> BufferedIOBase:
    """Open `source` for reading. Refuse anything but a regular file with something in it."""
    if not (len(source.content) if isinstance(source, MemoryFile) else _regular_size(source)):
        raise InputError(f"{source}: the file is empty")
    return BytesIO(source.content) if isinstance(source, MemoryFile) else Path(source).open("rb")


def check_track(name: Source, channels: int, rate: int) -> None:
    """Refuse a track of `name` with too many `channels`, or with no real `rate`."""
    if channels > MAX_CHANNELS:
        raise InputError(f"{name}: has {channels} channels in a track; the limit is {MAX_CHANNELS}")
    if rate < LOWEST_RATE:
        raise InputError(f"{name}: {rate} is not a sample rate in Hz")


def check_length(name: Source, duration: Seconds) -> None:
    """Refuse the recording `name` if its `duration` is past the limit."""
    if duration > MAX_HOURS * 3600:
        raise InputError(f"{name}: longer than the limit of {MAX_HOURS} hours")


@contextmanager
def reading(name: Source) -> Iterator[None]:
    """Turn any failure into an `InputError` about `name`: on odd files PyAV raises all types."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name}: cannot be read: {cause_of(error)}") from error


def cause_of(error: Exception) -> str:
    """Say what went wrong, without the number and the file name that `error` may carry."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _regular_size(path: str | Path) -> int:
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        if "://" in str(path):  # such as the zip://... of a data set that is streamed
            raise InputError(f"{path}: an address; give a local file, or its bytes") from None
        raise InputError(f"{path}: no such file") from None
    if stat.S_ISDIR(status.st_mode):
        raise InputError(f"{path}: a folder, not a recording")
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: not a regular file")
    return status.st_size
