"""What an edit takes over without decoding: tags, picture, subtitles, chapters and cover."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Self

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Stream

from laughtorch.errors import InputError
from laughtorch.io.container import open_file, origin_of, packets_of
from laughtorch.io.media import Media
from laughtorch.io.muxing import MATROSKA, VIDEO_ENCODINGS, Encoding, Muxer, Packets
from laughtorch.io.source import cause_of, reading
from laughtorch.io.tags import harmless_tags, withheld_tags, without_tags
from laughtorch.io.video.picture import is_cover
from laughtorch.io.video.reader import DECODING_ORDER
from laughtorch.timeline import Interval, Seconds

if TYPE_CHECKING:
    from av.container.core import Chapter

Move = Callable[[Seconds], Seconds]  # from a time in the source to that in the edit

WITHOUT_CHAPTERS, WITH_COVER = ("wav", "flac"), ("mp3", "mp4", "flac", "matroska")
FONTS = (".ttf", ".otf", ".ttc", ".woff", ".woff2")
MILLISECOND = Fraction(1, 1000)
JUMP: Seconds = 1.0  # timestamps that go back by less than this are only unsteady


class Copier:
    """Copies from `media` to a file in this `encoding`. `left_out` has a cause for each loss.

    When `removing` intervals, the caller encodes the picture, and subtitles and chapters move.
    """

    def __init__(self, media: Media, encoding: Encoding, removing: bool) -> None:
        self.source, self.muxer, self.tags = media.source, encoding.muxer, media.header().tags
        self.video, self.removing = bool(encoding.picture), removing
        self.picture = media.picture if self.video else None
        self.streams: list[Stream] = []  # to copy, besides the picture
        self.copies: dict[int, Stream] = {}  # by the original's index
        with reading(self.source):
            self.container = open_file(self.source, search=False)
        causes = {}
        for stream in self.container.streams:
            extra = self.video and stream.type in ("video", "subtitle", "attachment")
            is_picture = self.picture and stream.index == self.picture.index
            if (extra or is_cover(stream)) and not is_picture:
                if cause := self._obstacle(stream):
                    causes[_name(stream)] = cause
                else:
                    self.streams.append(stream)
        if self.muxer in WITHOUT_CHAPTERS and self.container.chapters():
            causes["its chapters"] = "they need another kind of file, such as .mp3 or .m4a"
        tagged = [self.tags, *(stream.metadata for stream in self.container.streams.audio)]
        tagged += [chapter["metadata"] for chapter in self.container.chapters()]
        if self.picture:
            tagged.append(self.container.streams[self.picture.index].metadata)
        if "time_reference" in self.tags and self.muxer != "wav" and not removing:
            causes["its Broadcast Wave start time"] = "it needs a .wav file"
        if withheld := dict.fromkeys(key for tags in tagged for key in withheld_tags(tags)):
            causes[f"the tags {', '.join(withheld)}"] = "they may be private"
        self.left_out = causes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def check_picture(self, target: Path) -> None:
        """Refuse a picture that is to be copied if the file `target` cannot hold it."""
        if not self.picture or self.removing:
            return
        stream = self.container.streams[self.picture.index]
        unordered = self.container.format.name in DECODING_ORDER
        reordered = isinstance(stream, av.VideoStream) and stream.codec_context.has_b_frames
        if unordered and reordered and _coding(stream) in ("h264", "hevc"):
            cause = "does not say when each frame is shown, so its picture cannot be copied"
            raise InputError(f"{self.source}: {cause}; write audio, or convert it first")
        if not self._fits(stream):
            cause = f"cannot hold the {_coding(stream)} picture of {self.source} as it is"
            other = self._other_kind(stream) or "audio, or convert it first"
            raise InputError(f"{target}: {cause}; write {other}")

    def add_picture(self, muxer: Muxer) -> None:
        """Give `muxer` the picture's stream, unless the caller encodes it."""
        if self.picture and not self.removing:
            stream = self.container.streams[self.picture.index]
            copy = self.copies[stream.index] = self._add(muxer.container, stream)
            assert isinstance(copy, av.VideoStream)
            copy.codec_context.framerate = self.picture.rate  # a timecode counts in frames
            if self.picture.timecode:
                copy.metadata["timecode"] = self.picture.timecode

    def add_rest(
        self, muxer: Muxer, kept: Sequence[Interval], on_damage: Callable[[str], object]
    ) -> None:
        """Give `muxer` all but the picture, for an edit that joins the intervals `kept`."""
        container, move = muxer.container, _time_map(kept) if self.removing else None
        container.metadata.update(harmless_tags(self.tags))
        for stream in self.streams:
            if is_cover(stream) and self.muxer == "matroska":
                kind = _coding(stream).removeprefix("m")  # a JPEG is called mjpeg
                name = stream.metadata.get("filename", f"cover.{kind}")
                image = without_tags(bytes(self._first(stream.index)))
                container.add_attachment(name, f"image/{kind}", image)
            elif stream.type == "attachment":
                font = container.add_stream_from_template(stream)
                font.metadata.clear()
                font.metadata.update(harmless_tags(stream.metadata))
            else:
                self.copies[stream.index] = self._add(container, stream)
        container.set_chapters(list(self._chapters(move)))
        muxer.streams.insert(0, self._packets(move, on_damage))

    def _chapters(self, move: Move | None) -> Iterator["Chapter"]:
        # An mp3's chapters do not count its encoder's delay.
        origin = 0.0 if self.container.format.name == "mp3" else origin_of(self.container)
        if self.picture and not move and self.muxer in MATROSKA:
            # These cannot hide the frames before a trimmed video's start, so they begin earlier.
            first = self._first(self.picture.index)
            origin = min(origin, float(first.pts * first.time_base) if first.pts else origin)
        for chapter in self.container.chapters():
            tick = float(chapter["time_base"] or 1)
            times = (max(t * tick - origin, 0) for t in (chapter["start"], chapter["end"]))
            start, end = (round((move(t) if move else t) / MILLISECOND) for t in times)
            if end > start or not move:
                chapter["start"], chapter["end"], chapter["time_base"] = start, end, MILLISECOND
                chapter["metadata"] = harmless_tags(chapter["metadata"])
                yield chapter

    def _packets(self, move: Move | None, on_damage: Callable[[str], object]) -> Packets:
        streams = [self.container.streams[index] for index in self.copies]
        origin, latest = origin_of(self.container), dict[int, int]()
        try:
            for packet in packets_of(self.container, streams) if streams else ():
                index, tick = packet.stream_index, float(packet.time_base)
                stream = self.container.streams[index]
                if is_cover(stream):
                    packet, base = av.Packet(without_tags(bytes(packet))), packet.time_base
                    packet.time_base, packet.is_keyframe = base, True
                elif move:  # a subtitle
                    shown = (packet.pts or 0) * tick - origin
                    start, end = (move(t) for t in (shown, shown + (packet.duration or 0) * tick))
                    packet.pts = packet.dts = round(start / tick)
                    packet.duration = round(end / tick) - packet.pts
                    if not packet.duration:
                        continue
                else:
                    shift = round(origin / tick)
                    packet.pts = None if packet.pts is None else packet.pts - shift
                    packet.dts = None if packet.dts is None else packet.dts - shift
                if packet.dts is not None and stream.type == "video":
                    latest[index] = self._put_after(packet, latest.get(index, packet.dts - 1))
                packet.stream = self.copies[index]
                yield packet
        except av.FFmpegError as error:
            on_damage(f"{self.source}: cannot be read to its end: {cause_of(error)}")

    def _put_after(self, packet: av.Packet, latest: int) -> int:
        """Give `packet` a decoding time after the `latest`, as MP4 demands, and return that."""
        dts, tick = packet.dts or 0, float(packet.time_base)
        if (latest - dts) * tick > JUMP and not packet.is_discard:
            cause = f"its picture's clock jumps back at {dts * tick:.1f} s, so it cannot be copied"
            raise InputError(f"{self.source}: {cause}")
        packet.dts = max(dts, latest + 1)
        packet.pts = None if packet.pts is None else max(packet.pts, packet.dts)
        return packet.dts

    def _first(self, index: int) -> av.Packet:
        with reading(self.source), open_file(self.source, search=False) as again:
            return next(again.demux(again.streams[index]))

    def _add(self, container: OutputContainer, stream: Stream) -> Stream:
        copy = container.add_stream_from_template(stream, opaque=True)
        copy.metadata.update(harmless_tags(stream.metadata))
        copy.disposition = stream.disposition
        if isinstance(stream, av.VideoStream) and isinstance(copy, av.VideoStream):
            if pixel := stream.sample_aspect_ratio:
                copy.codec_context.sample_aspect_ratio = pixel
            if container.format.name in ("mp4", "mov") and (tag := self._tag(stream)):
                copy.codec_context.codec_tag = tag
        return copy

    def _tag(self, stream: av.VideoStream) -> str | None:
        """Return the four letters that Apple's players go by, where FFmpeg would choose others."""
        name = self.container.format.name
        if "mov" in name and _coding(stream) in ("hevc", "prores", "dnxhd"):
            return stream.codec_context.codec_tag
        return "hvc1" if "matroska" in name and _coding(stream) == "hevc" else None

    def _obstacle(self, stream: Stream) -> str:
        """Say why `stream`, which is not the picture, cannot be copied; empty if it can."""
        if is_cover(stream):
            if _coding(stream) not in ("mjpeg", "png"):
                return "it is neither JPEG nor PNG"
            kinds = ".mp4 or .mkv" if self.picture else ".mp3, .m4a or .flac"
            return "" if self.muxer in WITH_COVER else f"it needs a {kinds} file"
        name = stream.metadata.get("filename", "").lower()
        if stream.type == "attachment" and not name.endswith(FONTS):
            return "it is no font, and may be private"
        if not self._fits(stream) or (stream.type == "attachment" and self.muxer != "matroska"):
            return f"it needs {self._other_kind(stream) or 'a kind of file that is not written'}"
        text = (
            stream.type == "subtitle" and (codec := stream.codec_context) and codec.codec.text_sub
        )
        timed = stream.type != "attachment"
        return "it cannot be cut" if self.removing and timed and not text else ""

    def _fits(self, stream: Stream, muxer: str | None = None) -> bool:
        muxer = muxer or self.muxer
        if muxer in MATROSKA and isinstance(stream, av.VideoStream) and stream.codec_context:
            # PyAV cannot state the pixels' shape in these, so the packets have to have it right.
            shown, coded = stream.sample_aspect_ratio, stream.codec_context.sample_aspect_ratio
            if abs(float(shown or 1) / float(coded or 1) - 1) > 0.01:
                return False
        try:
            with av.open(BytesIO(), "w", muxer) as trial:
                self._add(trial, stream)
                trial.start_encoding()
        except (ValueError, av.FFmpegError):
            return False
        return True

    def _other_kind(self, stream: Stream) -> str:
        """Name the kinds of file that do hold `stream`, for a message; empty if none does."""
        suffixes = [".mkv"] if stream.type == "attachment" else [".mp4", ".mov", ".mkv"]
        fitting = [
            suffix for suffix in suffixes if self._fits(stream, VIDEO_ENCODINGS[suffix].muxer)
        ]
        return f"a {' or '.join(fitting)} file" if fitting else ""


def _time_map(kept: Sequence[Interval]) -> Move:
    """Return where each time lies once the sorted, disjoint intervals `kept` are end to end."""
    edges = np.minimum(kept, 1e9)  # the last may have no end
    elapsed = np.cumsum([(0.0, end - start) for start, end in edges])
    return lambda time: float(np.interp(time, edges.ravel(), elapsed))


def _name(stream: Stream) -> str:
    if stream.type == "attachment" or is_cover(stream):
        return "its cover" if is_cover(stream) else "an attachment"
    return f"its {_coding(stream)} {stream.type} track"


def _coding(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"
