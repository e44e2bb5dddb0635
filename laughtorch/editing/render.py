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
from laughtorch.io.loudness import at_loudness
from laughtorch.io.media import Media
from laughtorch.io.mixing import in_mono
from laughtorch.io.muxing import AUDIO_ENCODINGS, VIDEO_ENCODINGS, Encoding, muxing
from laughtorch.io.probing import Track
from laughtorch.io.tags import harmless_tags
from laughtorch.io.video.captioning import captioned
from laughtorch.io.video.copying import Copier
from laughtorch.io.video.pacing import Pacer
from laughtorch.progress import Log, count_of
from laughtorch.timeline import Interval, Seconds, clock

ENCODED_SUFFIXES = tuple(VIDEO_ENCODINGS | AUDIO_ENCODINGS)
MAX_GAPS: Seconds = 3600  # written out as silence, which lets a tiny file fill a disk


class Unreadable(InputError):
    """Damage, of which the log has been told, left nothing of an edit's sound."""


def encoding_for(path: Path, edit: EditList) -> Encoding:
    """Choose by the suffix of `path`. If `edit` has no picture, a video's gives sound alone."""
    if (suffix := path.suffix.lower()) not in ENCODED_SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(ENCODED_SUFFIXES)}")
    video = suffix in VIDEO_ENCODINGS and (suffix not in AUDIO_ENCODINGS or edit.has_picture)
    return (VIDEO_ENCODINGS if video else AUDIO_ENCODINGS)[suffix]


def check_render(edit: EditList, encoding: Encoding, name: Path) -> list[str]:
    """Refuse an `edit` that the file `name` cannot hold, or return a line on each thing left out.

    Which shots it has makes no difference, so this can be asked before they are known.
    """
    if edit.finish.needs_picture and not encoding.picture:
        raise InputError(f"{name}: has no picture for `captions=True` or `aspect=`; write an .mp4")
    media, picture = edit.media, edit.media.picture if encoding.picture else None
    for track in tracks_for(edit, encoding, edit.whole):
        if not encoding.sound_codec(track):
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
    """Renders edit lists in an `encoding`, with one source's decoders open until it closes.

    Unless it is to be `exact`, it seeks even where that may move the sound by a millisecond.
    The first damage that a render meets is a problem for the `log`, and a shot that misses its
    loudness gets a note. The file is written all the same.
    """

    def __init__(self, encoding: Encoding, log: Log, exact: bool = False) -> None:
        super().__init__()
        self.encoding, self.log, self.exact = encoding, log, exact
        self.damage, self.picture_damage = list[str](), list[str]()
        self.readers: dict[int | None, tuple[Media, AudioReader]] = {}  # by track
        self.pacer = Pacer(encoding, self.picture_damage.append)
        self.callback(self.pacer.close)

    def render(
        self,
        edit: EditList,
        file: Path | BinaryIO,
        advance: Callable[[Seconds], object] = lambda seconds: None,
    ) -> None:
        """Write an `edit` that passed `check_render` to `file`. Report seconds to `advance`."""
        media, encoding, damage = edit.media, self.encoding, self.damage
        encodes = bool(encoding.picture and edit.has_picture and edit.shots is not None)
        damage.clear()
        # Only with its sound still in place does a Broadcast Wave keep its time of day.
        in_place = edit.shots is None and encoding.muxer == "wav"
        start = media.header().tags.get("time_reference") if in_place else None
        options = {"write_bext": "1"} if start else _muxer_options(edit, encoding, encodes)
        with ExitStack() as opened, muxing(file, encoding, **options) as muxer:
            if encodes:
                runs, finish = [(run.media, run.intervals) for run in edit.runs], edit.finish
                shape, rate, frames = self.pacer.paced(runs, finish.aspect, finish.captions)
                if finish.captions:
                    frames = captioned(frames, list(edit.captions()), shape)
                muxer.add_picture(shape, rate, frames)
            if copier := edit.whole and Copier(media, encoding, edit.shots is not None):
                opened.enter_context(copier).add_picture(muxer)
            for track in (tracks := tracks_for(edit, encoding, self.exact)):
                tags = _track_tags(track, edit.whole, alone=len(tracks) == 1)
                blocks = self._sound(edit, track, pad=encodes)
                muxer.add_sound(
                    replace(track, tags=tags), blocks if encodes else self._some(blocks)
                )
            if copier:
                copier.add_rest(muxer, edit.intervals, damage.append)
                muxer.container.metadata.update({"time_reference": start} if start else {})
            muxer.write(advance)
            for problem in (damage + self.picture_damage)[:1]:
                self.log.problem(problem)  # the others mostly repeat it

    def _sound(self, edit: EditList, track: Track, pad: bool) -> Iterator[np.ndarray]:
        """Yield the blocks of one `track` of `edit`."""
        for run in edit.runs:
            read = partial(self._read, run.media, track)
            if (target := edit.finish.loudness) is None:
                yield from edited_sound(run, read, track.rate, pad)
                continue
            for shot in run.shots or ():
                sound = partial(edited_sound, replace(run, shots=[shot]), read, track.rate, pad)
                blocks, reached = at_loudness(sound, track, self.encoding, target)
                if abs(reached - target) > 1:
                    cause = f"could be brought only to {reached:.1f} LUFS, not {target:g}"
                    self.log.note(f"{run.media.name}: the moment at {clock(shot.start)} {cause}")
                yield from blocks

    def _read(self, media: Media, track: Track, start: int, end: int) -> Iterator[np.ndarray]:
        """Read the samples [start, end) of `media`, at the rate and in the channels of `track`."""
        if self.readers.get(track.number, [None])[0] is not media:
            dtype = np.float64 if track.depth > 24 else np.float32  # which holds 24 bits exactly
            rough = not self.exact and media.header().steady
            settings = {"rate": track.rate, "dtype": dtype, "track": track.number, "rough": rough}
            reader = media.reader(10.0 if self.exact else 1.0, max_gaps=MAX_GAPS, **settings)
            self.readers[track.number] = media, reader
        blocks = self.readers[track.number][1].read(start, end, self.damage.append)
        header = media.header()  # in which two mono tracks are no left and right
        other = header.sound.channels != track.channels or (track.layout and header.tracks[1:])
        if track.number is None and other:
            return (block.repeat(track.channels, axis=0) for block in in_mono(blocks, track.rate))
        return blocks

    def _some(self, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield `blocks`, and raise at their end if damage has left nothing in them."""
        samples = 0
        for block in blocks:
            samples += block.size
            yield block
        if self.damage and not samples:
            self.log.problem(self.damage[0])
            raise Unreadable(self.damage[0])


def _muxer_options(edit: EditList, encoding: Encoding, encodes: bool) -> dict[str, str]:
    if encoding.muxer in ("mp4", "mov") and not encodes:
        return {"strict": "unofficial"}  # or a 360° projection and Dolby Vision are dropped
    if encoding.muxer == "ogg":  # whose files need distinct numbers, by default random ones
        serial = crc32(repr((edit.media.size, edit.intervals, edit.lowered)).encode()) >> 2
        return {"fflags": "+bitexact", "serial_offset": str(serial)}
    return {}


def _track_tags(track: Track, whole: bool, alone: bool) -> dict[str, str]:
    """Choose the tags to keep. An excerpt has just a language, and titles to tell tracks apart."""
    shared = ("language",) if alone else ("language", "title")
    return {k: v for k, v in harmless_tags(track.tags).items() if whole or k in shared}


def tracks_for(edit: EditList, encoding: Encoding, thorough: bool = False) -> list[Track]:
    """Return the tracks that a file of `edit` gets.

    A video keeps its own, and sound alone has all their channels, or mono if those do not fit.
    Several sources, or a loudness, make one track: stereo if a source is, and otherwise mono.
    """
    if not encoding.sound:
        return []
    sources = [run.media for run in edit.runs]
    header = sources[0].header(thorough)
    if sources[1:] or edit.finish.loudness is not None:
        sound = replace(header, tracks=[media.header().sound for media in sources]).sound
        stereo = any(map(_is_stereo, sources)) and encoding.most_channels > 1
        return [replace(sound, channels=1 + stereo, layout="stereo" if stereo else None)]
    if encoding.picture and encoding.most_channels > 1:
        return header.tracks
    fits = edit.whole or encoding.sound_codec(header.sound)
    return [header.sound if fits else replace(header.sound, channels=1, layout=None)]


def _is_stereo(media: Media) -> bool:
    return [track.channels for track in media.header().tracks] == [2]
