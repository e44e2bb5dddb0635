"""Telling that a file holds less or more sound than it should. FFmpeg just stops, silently."""

import math
import re
from collections.abc import Sequence

import av
from av.container import InputContainer

from laughtorch.io.audio.wav import STRAY, TAGS
from laughtorch.io.container import BROADCAST, allowance, last_time, origin_of, stated_end
from laughtorch.io.source import Source, open_bytes
from laughtorch.timeline import Seconds

LAST_FRAME: Seconds = 1.0  # of a picture: a file's length counts it, though its packet may not
OGG_PAGE = 255  # packets at most
# In these, FFmpeg stops where the header says, though a recorder that crashed wrote more.
SIZED = {"aiff", "caf", "w64"}


def wrong_ending(
    file: Source | None,
    stream: av.AudioStream,
    end: Seconds,
    packets: Sequence[av.Packet],
    tags: int,
    damaged: bool,
) -> str | None:
    """Say what is wrong with a `stream` whose decoding stopped at `end`, or return None.

    `file` is None for a pipe. `packets` are its last, up to `OGG_PAGE` of them, and `tags` the
    bytes before its first. It is `damaged` if some packet did not decode.
    """
    container = stream.container
    assert isinstance(container, InputContainer)
    name, size, promised = container.format.name, container.size or 0, stated_end(container, stream)
    whole = (container.duration or 0) / av.time_base
    if name in ("ogg", "wav") or (name == "flac" and not damaged):
        promised = math.nan  # Ogg's is measured, wav's is ours to check, and FLAC's may be stale
    elif name == "mp3" and file:
        # A guess from the bit rate accounts for just the bytes that are there.
        needed = promised * (stream.codec_context.bit_rate or 0) / 8
        promised = promised if needed > size - tags + STRAY else math.nan
    elif name in ("avi", "caf") and stream.duration and stream.time_base:
        # FFmpeg scales their duration down to the file's size, but not their count of frames.
        if stream.duration < stream.frames < 2**30:
            promised = float(stream.frames * stream.time_base)
    elif math.isnan(promised) and not stream.duration and name not in BROADCAST:
        # Only the whole file has a length, and the picture may outlast the sound.
        short = whole - LAST_FRAME
        if file and end < short and last_time(file) + origin_of(container) < short:
            promised = whole
    if end < promised - allowance(stream):
        return f"ends early, after {end:.1f} s of {promised:.1f} s"
    if not packets or (last := packets[-1]).pos is None:
        return None
    cut_off = name == "w64" and last.is_corrupt
    if name == "ogg" and file and len(container.streams) == 1:
        # FFmpeg drops a partial page without a word, which leaves bytes that no packet holds.
        used = sum(packet.size for packet in packets if packet.pos == last.pos)
        cut_off = size > last.pos + used + 2 * STRAY + max(packet.size for packet in packets)
    if cut_off:
        return f"ends early, after {end:.1f} s"
    if name in SIZED and file and _holds_samples(file, last.pos + last.size):
        return f"holds more than the {end:.1f} s that its header states"
    return None


def _holds_samples(file: Source, position: int) -> bool:
    with open_bytes(file) as opened:
        opened.seek(position)
        following = opened.read(STRAY)
    named = re.match(rb"\0{0,7}[\w ]{4}", following)  # padding, then a chunk
    return len(following) == STRAY and not named and not following.startswith(TAGS)
