"""Decoding one audio track as a player would. Pieces are (channels, samples) floats."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import cast

import av
import numpy as np
from av.container import InputContainer

from laughtorch.errors import InputError
from laughtorch.io.audio.reader import BATCH, FAULT_SPACING, Decoding, Fault
from laughtorch.io.audio.resampling import Placer
from laughtorch.io.audio.truncation import LAST_FRAME, OGG_PAGE, wrong_ending
from laughtorch.io.audio.wav import TAGS
from laughtorch.io.container import (
    BROADCAST,
    ROUGHLY_SEEKABLE,
    UNSTAMPED,
    Streams,
    can_seek,
    channels_of,
    open_file,
    origin_of,
    packets_of,
    tracks_of,
)
from laughtorch.io.source import cause_of
from laughtorch.timeline import Seconds

JITTER: Seconds = 0.012  # timestamps are rounded; a lost packet is longer than this
LONG_GAP: Seconds = 1.0  # FFmpeg would hold all of a longer one's silence in memory
LEAP: Seconds = 10.0  # a longer step in broadcast timestamps may be an error or a join
LONGEST_DROPOUT: Seconds = 3600.0  # and one longer than this is a join
PREROLL: Seconds = 1.0  # decoded before the place that is sought, so that the decoder settles

# In these, timestamps start afresh where two recordings were joined, and players carry on.
RESTARTING = BROADCAST | {"ogg"}
BROADCAST_CODECS = ("mp2", "eac3", "aac", "aac_latm")  # the first two take mp3 and AC-3 too


def open_tracks(
    decoding: Decoding, opened: ExitStack, options: dict[str, str]
) -> list["TrackReader"]:
    """Open the tracks that `decoding` wants, with FFmpeg's `options`, until `opened` closes."""
    search = not decoding.rough
    container = opened.enter_context(open_file(decoding.source, options, search))
    tracks = tracks_of(decoding.source, container, search)
    tracks = tracks if decoding.track is None else [tracks[decoding.track]]
    readers = [TrackReader(container, tracks[0], decoding)]
    for track in tracks[1:]:  # a container each: however they are interleaved, nothing queues up
        container = opened.enter_context(open_file(decoding.source, options, search))
        indices = [stream.index for stream in track]
        own = [stream for stream in container.streams.audio if stream.index in indices]
        readers.append(TrackReader(container, own, decoding))
    return readers


class TrackReader:
    """Reads one `track` of a `container`, and adds any damage to the faults of `decoding`."""

    def __init__(self, container: InputContainer, track: Streams, decoding: Decoding) -> None:
        self.container, self.track, self.decoding = container, track, decoding
        self.channels, self.faults = channels_of(track), decoding.faults
        self.format = container.format.name
        self.file = decoding.source if container.name.startswith("file:") else None
        self.clock: Seconds = 0.0  # where the latest frame ends
        self.first: av.Packet | None = None
        self.sought = False
        self.latest: deque[av.Packet] = deque(maxlen=OGG_PAGE if self.format == "ogg" else 1)

    def pieces(self) -> Iterator[np.ndarray]:
        """Yield the audio from `decoding.start` on, as one or more pieces."""
        rate, dtype = self.decoding.rate, self.decoding.dtype
        yield np.zeros((self.channels, 0), dtype)
        given = round(self.decoding.start * rate)
        for at, piece in self._placed():
            if not (finite := np.isfinite(piece)).all():
                for index in np.flatnonzero(~finite.all(axis=0))[:: rate // 8].tolist():
                    time = (at + index) / rate
                    self._report(f"holds NaN or infinite samples, first at {time:.1f} s", time)
                piece = np.where(finite, piece, np.float32(0))
            for start in range(given, at, BATCH):
                yield np.zeros((self.channels, min(BATCH, at - start)), dtype)
            if at + piece.shape[1] > given:
                yield self._fitted(piece[:, max(given - at, 0) :])
                given = at + piece.shape[1]
        tags = (self.first.pos or 0) if self.first and not self.sought else 0
        ending = self.track[0], self.clock, self.latest, tags, bool(self.faults)
        if cause := wrong_ending(self.file, *ending):
            self.faults.insert(0, Fault(self.clock, cause))

    def _placed(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield converted pieces, each with the sample at which it sounds."""
        decoding, codec = self.decoding, self.track[0].codec_context
        # Vorbis stamps a frame up to a quarter of its longest window away from where it sounds.
        jitter = max(JITTER, 1024 / codec.sample_rate) if codec.name == "vorbis" else JITTER
        placer, at, due = None, 0, 0.0

        def ready(placer: Placer, last: bool) -> Iterator[tuple[int, np.ndarray]]:
            nonlocal at
            for piece in placer.pull(last):
                yield at, piece
                at += piece.shape[1]

        for frame, time, gap in self._timed():
            if placer is None or gap > LONG_GAP or not placer.push(frame, time):
                yield from ready(placer, True) if placer else ()
                placer = Placer(frame, time, decoding, jitter)
                at = placer.start
                placer.push(frame, time)
            if time >= due:
                yield from ready(placer, False)
                due = time + (decoding.batch - 1) / decoding.rate
        yield from ready(placer, True) if placer else ()

    def _timed(self) -> Iterator[tuple[av.AudioFrame, Seconds, Seconds]]:
        """Yield each frame with its time and the gap before it, on a clock that never restarts."""
        origin, tick = origin_of(self.container), float(self.track[0].time_base or 0)
        end = origin + (self.container.duration or math.inf) / av.time_base + LAST_FRAME
        stamped, restarting, gaps = self.format not in UNSTAMPED, self.format in RESTARTING, 0.0
        for frame in self._from_start():
            pts = frame.pts if stamped else None
            gap = 0.0 if pts is None else pts * tick - origin - self.clock
            if gap < -1.0 or (restarting and gap > LONGEST_DROPOUT):
                origin, gap = origin + gap, 0.0
            elif restarting and gap > LEAP and origin + self.clock + gap > end:
                self._report(f"its clock leaps {gap:.0f} s at {self.clock:.1f} s; taken as a join")
                origin, gap = origin + gap, 0.0
            if (gaps := gaps + gap) > self.decoding.max_gaps:
                found = f"has {gaps / 3600:.1f} hours of gaps in its timestamps"
                limit = f"the limit is {self.decoding.max_gaps / 3600:g}"
                raise InputError(f"{self.decoding.source}: {found}; {limit}")
            time = self.clock + gap
            self.clock = time + frame.samples / frame.sample_rate
            yield frame, time, gap

    def _from_start(self) -> Iterator[av.AudioFrame]:
        """Return the frames from some time before `decoding.start`, and set the clock to it."""
        stream, decoding = self.track[0], self.decoding
        rough = decoding.rough and self.format in ROUGHLY_SEEKABLE
        if self.file and not rough and not can_seek(self.file, self.container, stream):
            decoding.seek_cost = 1.0
        elif self.format == "mp3":  # which has no index, so FFmpeg counts the packets on the way
            decoding.seek_cost = 0.04
        if decoding.seek_cost == 1 or decoding.start <= PREROLL:
            return self._frames()
        origin, tick, back = origin_of(self.container), float(stream.time_base or 1), PREROLL
        while True:
            self.clock, self.sought = max(decoding.start - back, 0.0), True
            with suppress(av.FFmpegError):  # past the end; the next frame still says where it is
                if rough:  # by the picture if there is one, since an index may list nothing else
                    self.container.seek(int((origin + self.clock) * av.time_base))
                else:
                    self.container.seek(int((origin + self.clock) / tick), stream=stream)
            frame = next(frames := self._frames(), None)
            time = (frame.pts or 0) * tick - origin if frame else math.inf
            # Such a seek passes over a long packet of sound that began before its key frame.
            if not (rough and time > decoding.start and self.clock):
                break
            back *= 4
        self.clock = min(time, self.clock)
        return chain([frame] if frame else [], frames)

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Yield every frame that decodes. Like a player, carry on after a bad packet."""
        decoders = {stream.index: stream.codec_context for stream in self.track}
        try:
            for packet in packets_of(self.container, self.track):
                self.first = self.first or packet
                self.latest.append(packet)
                try:
                    yield from decoders[packet.stream_index].decode(packet)
                except av.FFmpegError:
                    if self.format == "mpegts" and (found := _other_decoder(packet)):
                        decoders[packet.stream_index], frames = found
                        yield from frames
                    elif not _is_filler(bytes(packet)):
                        self._report(f"damaged or cut short at {self.clock:.1f} s")
            for decoder in decoders.values():
                yield from decoder.decode(None)
        except Exception as error:  # what has been read is still of use
            self._report(f"cannot be read past {self.clock:.1f} s: {cause_of(error)}")

    def _fitted(self, piece: np.ndarray) -> np.ndarray:
        """Give `piece` the track's number of channels, which may have changed on the way."""
        if len(piece) == self.channels:
            return piece
        groups = [piece[index % len(piece) :: self.channels] for index in range(self.channels)]
        return np.stack([group.mean(axis=0) for group in groups])

    def _report(self, cause: str, time: Seconds | None = None) -> None:
        time = self.clock if time is None else time
        if self.sought and time < self.decoding.start - FAULT_SPACING:
            return  # the first packets after a seek may lack what came before them
        # Only excerpts need more than the first, and a live stream may never end.
        if not self.faults or (self.file and abs(time - self.faults[-1].time) > FAULT_SPACING):
            self.faults.append(Fault(time, cause))


def _other_decoder(packet: av.Packet) -> tuple[av.AudioCodecContext, list[av.AudioFrame]] | None:
    """Return a decoder that takes `packet`, and its frames: a broadcast may change codec."""
    for name in BROADCAST_CODECS:
        decoder = cast(av.AudioCodecContext, av.CodecContext.create(name, "r"))
        with suppress(av.FFmpegError):
            if frames := decoder.decode(packet):
                return decoder, frames
    return None


def _is_filler(packet: bytes) -> bool:
    """Tell whether an undecodable `packet` is only a tag or padding, as joined files have."""
    content = packet.lstrip(b"\0")
    return content.startswith(TAGS) or (not content and len(packet) < 8192)
