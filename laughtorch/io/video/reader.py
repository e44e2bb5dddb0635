"""Reading a video's frames at chosen times, which are seconds as a media player shows them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.codec.context import ThreadType

from laughtorch.errors import InputError
from laughtorch.io.container import open_file, origin_of, packets_of
from laughtorch.io.media import Media
from laughtorch.io.source import cause_of, reading
from laughtorch.io.video.picture import measured_rate
from laughtorch.io.video.shaping import Shape, shape_of, shaped
from laughtorch.io.video.timecode import SMPTE_RATES
from laughtorch.timeline import Interval, Seconds

Timed = tuple[Seconds, av.VideoFrame]

NEAR: Seconds = 0.5  # decoding this much takes about as long as starting again after a seek
SETTLING: Seconds = 2.0  # after a seek in an MPEG programme stream, timestamps are at first guesses
DECODING_ORDER = {"asf", "avi"}  # these say when to decode a frame, but not when to show it
USUAL_RATE = Fraction(30)
LOWEST_VARYING_RATE = 20


class FrameReader:
    """Reads the picture of `media`. It is in one place at a time, so read one thing at a time.

    Like a player, it carries on after damage, of which it tells `on_damage`.
    """

    def __init__(self, media: Media, on_damage: Callable[[str], object]) -> None:
        assert media.picture
        self.path, self.picture, self.on_damage = media.source, media.picture, on_damage
        with reading(self.path):
            self._open()
            self.origin, self.tick = origin_of(self.container), float(self.stream.time_base or 1)

    def shape(self, at: Seconds, hdr: bool) -> Shape:
        """Choose the size and colour format to encode, from the frame `at` a time."""
        with reading(self.path):
            if (frame := next(self._frames(self._key_time(at)), None)) is None:
                raise InputError(f"{self.path}: its picture cannot be decoded")
            return shape_of(frame, self.picture.pixel, hdr)

    def steady_rate(self, moments: Sequence[Interval]) -> Fraction:
        """Choose a constant frame rate that shows sorted `moments` as smoothly as they were shot.

        It is the file's own, unless that is not what its frames have: browsers state 1,000, and a
        screen recording that begins with nothing moving seems to have less than 1.
        """
        gaps = []
        with reading(self.path):
            for run in self._seek_groups(moments):
                times = []
                for packet in next(self._seek_attempts(run[0][0])):
                    if packet.dts is not None and self._seconds(packet.dts) > run[-1][1]:
                        break
                    times.append(self._packet_time(packet))
                gaps.append(np.diff(np.unique(times)))
        if not (gap := np.concatenate([[], *gaps])).size:
            return USUAL_RATE
        found = measured_rate(list(map(Fraction, gap)))
        if found < LOWEST_VARYING_RATE and gap.min() * found < 0.8:
            dropped = abs(gap.min() * self.picture.rate - 1) < 0.03  # from the stated rate
            return self.picture.rate if dropped else USUAL_RATE
        if abs(found / self.picture.rate - 1) < 0.03:
            return self.picture.rate
        return found if found in SMPTE_RATES else USUAL_RATE * (1 if found < 33 else 2)

    def shown(self, shape: Shape, moments: Sequence[Interval]) -> Iterator[Timed]:
        """Yield the frames of sorted, disjoint `moments`, with their times and in this `shape`.

        They include the last before each moment, which may be long before, and the first after it.
        """
        with reading(self.path):
            for run in self._seek_groups(moments):
                for frame in shaped(self._within(run), self.picture.pixel, shape):
                    yield (frame.time or 0) - self.origin, frame

    def _within(self, run: list[Interval]) -> Iterator[av.VideoFrame]:
        frames, held = self._frames(run[0][0]), None
        time = -math.inf
        for start, end in run:
            while time < end and (frame := next(frames, None)):
                if (time := self._seconds(frame.pts or 0)) <= start:
                    held = frame
                else:
                    yield from [held, frame] if held else [frame]
                    held = None
        if held:
            yield held

    def _seek_groups(self, moments: Sequence[Interval]) -> list[list[Interval]]:
        """Group the `moments` between which a seek would save nothing."""
        runs: list[list[Interval]] = []
        for start, end in moments:
            reached = runs[-1][-1][1] + NEAR if runs else -math.inf
            if not runs or (start > reached and self._key_time(start) > reached):
                runs.append([])
            runs[-1].append((start, end))
        return runs

    def _key_time(self, time: Seconds) -> Seconds:
        """Return the time of the key frame from which the frame at `time` is decoded."""
        key = next(next(self._seek_attempts(time)), None)
        return self._packet_time(key) if key else 0.0

    def _frames(self, start: Seconds) -> Iterator[av.VideoFrame]:
        """Return the frames from the one that shows at `start`, or from some before it."""
        for packets in self._seek_attempts(start):
            frames = _in_order(self._decoded(packets))
            if (first := next(frames, None)) and self._seconds(first.pts or 0) <= start:
                break
        return chain([first] if first else [], frames)

    def _seek_attempts(self, time: Seconds) -> Iterator[Iterator[av.Packet]]:
        """Yield the packets from a key frame at or before `time`; then from ever further back.

        A seek may land too late: MPEG streams have no index, and others index by decoding time.
        """
        margin = SETTLING if self.container.format.name == "mpeg" else 0.0
        while margin < time:
            with suppress(av.FFmpegError):
                self.at_start = False
                target = round((self.origin + time - margin) / self.tick)
                self.container.seek(target, stream=self.stream)
                for packet in (packets := self._packets()):
                    if packet.is_keyframe and self._packet_time(packet) <= time:
                        yield chain([packet], packets)
                        break
                    if self._packet_time(packet) > time:
                        break
            margin = 2 * margin or NEAR
        if not self.at_start:  # not every format can seek to its very first packet
            self.container.close()
            self._open()
        self.at_start = False
        yield self._packets()

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from packets_of(self.container, [self.stream])
        except av.FFmpegError as error:
            self._report(f"cannot be read to its end: {cause_of(error)}")

    def _decoded(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """Decode `packets`. Give each frame a timestamp, a guessed one if the file has none."""
        decoder, latest = self.stream.codec_context, None
        step = round(1 / self.picture.rate / self.tick)
        unordered = self.container.format.name in DECODING_ORDER
        for packet in chain(packets, [None]):
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                frames = []
                if latest is not None:  # the first packets may lack what came before them
                    self._report(f"is damaged at {self._seconds(latest):.1f} s")
            for frame in frames:
                stamp = frame.dts if unordered else frame.pts
                if stamp is None and latest is None:
                    continue
                latest = (latest or 0) + step if stamp is None else stamp
                frame.pts, frame.time_base = latest, self.stream.time_base
                yield frame

    def _open(self) -> None:
        self.container, self.at_start = open_file(self.path, search=False), True
        stream = self.container.streams[self.picture.index]
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(f"{self.path}: its picture cannot be decoded")
        self.stream, stream.codec_context.thread_type = stream, ThreadType.AUTO

    def _packet_time(self, packet: av.Packet) -> Seconds:
        return self._seconds((packet.dts or 0) if packet.pts is None else packet.pts)

    def _seconds(self, timestamp: int) -> Seconds:
        return timestamp * self.tick - self.origin

    def _report(self, cause: str) -> None:
        self.on_damage(f"{self.path}: its picture {cause}")


def _in_order(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Drop the `frames` whose timestamps are out of line, as in a badly received broadcast."""
    held, latest = None, -math.inf
    for frame in frames:
        if held and (held.pts or 0) < (frame.pts or 0):
            latest = held.pts or 0
            yield held
        if (frame.pts or 0) > latest:
            held = frame
    if held:
        yield held
