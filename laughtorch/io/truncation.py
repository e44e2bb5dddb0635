"""Whether a file's own structure shows that it was cut short. Decoders pass these as whole."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

UNKNOWN_SIZE = 0x7F00_0000  # writers that cannot seek state about 2 or 4 GiB
LARGEST_OGG_PAGE = 65_307


def ends_early(path: str | Path) -> bool:
    """True for a wav, AIFF or Ogg file that stops before the end it promises."""
    with Path(path).open("rb", buffering=0) as file:
        head, size = file.read(28), os.fstat(file.fileno()).st_size
        match head[:4]:
            case b"RIFF" if head[8:12] == b"WAVE":
                return _chunk_end(file, b"data", "little") > size
            case b"FORM" if head[8:11] == b"AIF":
                return _chunk_end(file, b"SSND", "big") > size
            case b"RF64":
                return int.from_bytes(head[20:28], "little") + 8 > size
            case b"OggS":
                file.seek(max(size - LARGEST_OGG_PAGE, 0))
                return _last_page_is_cut(file.read())
    return False


def _chunk_end(file: BinaryIO, name: bytes, order: Literal["little", "big"]) -> int:
    """The offset at which a chunk says that it ends, or 0 if it does not say."""
    at = file.seek(12)
    while len(header := file.read(8)) == 8 and any(header):
        size = int.from_bytes(header[4:], order)
        if header[:4] == name:
            unknown = size % 2**31 >= UNKNOWN_SIZE or size == 2**31
            return 0 if unknown else at + 8 + size
        at = file.seek(at + 8 + size + size % 2)
    return 0


def _last_page_is_cut(tail: bytes) -> bool:
    # Browsers' recorders leave out the end-of-stream flag, so only a partial page counts.
    start = tail.rfind(b"OggS\0")
    if start < 0:
        return False
    page = tail[start:]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
