"""From an edit list to an audio or video file. Only what the file will hold is decoded."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import numpy as np

from laughtorch.editing import EditList, Shot
from laughtorch.editing.sound import edited_sound, kept
from laughtorch.errors import InputError
from laughtorch.io.audio.reader import AudioReader
from laughtorch.io.container import last_time
from laughtorch.io.media import Media
from laughtorch.io.muxing import AUDIO_ENCODINGS, VIDEO_ENCODINGS, Encoding, muxing
from laughtorch.io.probing import Track
from laughtorch.io.tags import harmless_tags
from laughtorch.io.video.copying import Copier
from laughtorch.io.video.pacing import paced_frames
from laughtorch.io.video.reader import FrameReader
from laughtorch.progress import count_of
from laughtorch.timeline import Interval, Seconds

ENCODED_SUFFIXES = tuple(VIDEO_ENCODINGS | AUDIO_ENCODINGS)
MAX_GAPS: Seconds = 3600  # written out as silence, which lets a tiny file fill a disk


class Unreadable(InputError):
    """Damage, of which `on_damage` has been told, left nothing of an edit's sound."""


def encoding_for(path: Path, media: Media) -> Encoding:
    """Choose by the suffix of `path`. From `media` with no picture, a video's gives sound alone."""
    if (suffix := path.suffix.lower()) not in ENCODED_SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(ENCODED_SUFFIXES)}")
    video = suffix in VIDEO_ENCODINGS and (suffix not in AUDIO_ENCODINGS or media.picture)
    return (VIDEO_ENCODINGS if video else AUDIO_ENCODINGS)[suffix]


def check_render(edit: EditList, encoding: Encoding, name: Path) -> list[str]:
    """Refuse an `edit` that the file `name` cannot hold, or return a line on each thing left out.

    Which shots it has makes no difference, so this can be asked before they are known.
    """
    media, picture = edit.media, edit.media.picture if encoding.picture else None
    for track in _tracks(media, encoding, edit.whole):
        # An excerpt's channels are mixed if need be, but not those of a video's separate tracks.
        if not encoding.sound_codec(track) and (edit.whole or track.number is not None):
            other = ".mov or .mkv" if encoding.picture else ".wav"
            raise InputError(f"{name}: cannot hold {track.channels} channels; write a {other} file")
    if picture and media.header().restarts:
        cause = "its clock restarts, as in joined recordings, so the picture would be out of step"
        raise InputError(f"{media.name}: {cause}; convert it to .mkv first, or write audio")
    if picture and edit.shots is not None:
        if not picture.width:
            raise InputError(f"{media.name}: its picture cannot be decoded")
        if picture.hdr and not encoding.hdr_picture and encoding.lines == math.inf:
            raise InputError(f"{name}: cannot be given an HDR picture; write .mp4, .mov or .mkv")
    causes = {}
    if unread := media.header().unread:
        causes[count_of(unread, "audio track")] = "that coding cannot be decoded"
    if picture and picture.spherical and (edit.shots is not None or encoding.muxer == "mov"):
        causes["its 360° projection"] = "it is kept only if the picture is copied to .mp4 or .mkv"
    if edit.whole:
        with Copier(media, encoding, edit.shots is not None) as copier:
            copier.check_picture(name)
            causes |= copier.left_out
    return [f"{media.name}: {what} will be left out, since {why}" for what, why in causes.items()]


def without(media: Media, removed: list[Interval], encoding: Encoding) -> EditList:
    """Make the edit of `media` that leaves out the intervals `removed`."""
    duration, last = media.duration, math.inf  # sound alone runs to its end, whatever is stated
    if encoding.picture and media.picture:
        # Either of sound and picture may end first, and a truncated file overstates both.
        duration = last = last_time(media.source, media.duration)
        if duration > media.duration + MAX_GAPS:
            raise InputError(f"{media.name}: goes on for more than an hour after its sound ends")
    shots = [Shot(start, end if end < duration else last) for start, end in kept(removed, duration)]
    return EditList(media, shots, whole=True)


class Renderer(ExitStack):
    """Renders edit lists of `media` in an `encoding`, with its decoders open until it closes.

    Unless it is to be `exact`, it seeks even where that may move the sound by a millisecond.
    `on_damage` is told of the first damage that a render meets; what can be read is written.
    """

    def __init__(
        self,
        media: Media,
        encoding: Encoding,
        on_damage: Callable[[str], object],
        exact: bool = False,
    ) -> None:
        super().__init__()
        self.media, self.encoding, self.on_damage = media, encoding, on_damage
        self.tracks = {self._reader(t, exact): t for t in _tracks(media, encoding, exact)}
        self.frames: FrameReader | None = None

    def render(
        self,
        edit: EditList,
        file: Path | BinaryIO,
        advance: Callable[[Seconds], object] = lambda seconds: None,
    ) -> None:
        """Write an `edit` that passed `check_render` to `file`. Report seconds to `advance`."""
        media, encoding, damage = self.media, self.encoding, list[str]()
        encodes = bool(encoding.picture and media.picture and edit.shots is not None)
        # Only with its sound still in place does a Broadcast Wave keep its time of day.
        start = media.header().tags.get("time_reference") if edit.shots is None else None
        start = start if encoding.muxer == "wav" else None
        options = {"write_bext": "1"} if start else {}
        if encoding.muxer in ("mp4", "mov") and not encodes:
            options = {"strict": "unofficial"}  # or a 360° projection and Dolby Vision are dropped
        if encoding.muxer == "ogg":  # whose files need distinct numbers, by default random ones
            serial = crc32(repr((media.size, edit.intervals, edit.lowered)).encode()) >> 2
            options = {"fflags": "+bitexact", "serial_offset": str(serial)}
        with ExitStack() as opened, muxing(file, encoding, **options) as muxer:
            if encodes:
                self.frames = self.frames or self.enter_context(FrameReader(media))
                muxer.add_picture(*paced_frames(self.frames, edit.intervals, encoding))
            if copier := edit.whole and Copier(media, encoding, edit.shots is not None):
                opened.enter_context(copier).add_picture(muxer)
            for reader, track in self.tracks.items():
                tags = harmless_tags(track.tags)
                if not edit.whole and len(self.tracks) == 1:  # a title tells several tracks apart
                    tags.pop("title", None)
                tags = {k: v for k, v in tags.items() if edit.whole or k in ("language", "title")}
                if mono := not encoding.sound_codec(track):
                    track = replace(track, channels=1, layout=None)
                read = partial(reader.read, on_damage=damage.append)
                blocks = edited_sound(edit, read, track.rate, mono, pad=encodes)
                muxer.add_sound(
                    replace(track, tags=tags), blocks if encodes else self._some(blocks, damage)
                )
            if copier:
                copier.add_rest(muxer, edit.intervals, damage.append)
                muxer.container.metadata.update({"time_reference": start} if start else {})
            muxer.write(advance)
            for problem in (damage + (self.frames.problems if self.frames else []))[:1]:
                self.on_damage(problem)  # the others mostly repeat it

    def _some(self, blocks: Iterator[np.ndarray], damage: list[str]) -> Iterator[np.ndarray]:
        """Yield `blocks`, and raise at their end if `damage` has left nothing in them."""
        samples = 0
        for block in blocks:
            samples += block.size
            yield block
        if damage and not samples:
            self.on_damage(damage[0])
            raise Unreadable(damage[0])

    def _reader(self, track: Track, exact: bool) -> AudioReader:
        dtype = np.float64 if track.depth > 24 else np.float32  # which holds 24 bits exactly
        rough = not exact and self.media.header().steady
        settings = {"rate": track.rate, "dtype": dtype, "track": track.number, "rough": rough}
        return self.media.reader(10.0 if exact else 1.0, max_gaps=MAX_GAPS, **settings)


def _tracks(media: Media, encoding: Encoding, thorough: bool) -> list[Track]:
    """Return each track for a video that can hold them, and otherwise all of them as one."""
    header = media.header(thorough)
    if not encoding.sound:
        return []
    return header.tracks if encoding.picture and encoding.most_channels > 1 else [header.sound]
