"""Sound and picture in forms that every browser plays, on the clock that labels use."""

import io
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from laughtorch.io.audio import downmix, read_blocks
from laughtorch.io.audio.container import open_file, origin_of
from laughtorch.io.audio.encode import encode
from laughtorch.io.audio.info import reading
from laughtorch.io.audio.wav import inspect
from laughtorch.io.paths import VIDEO_SUFFIXES
from laughtorch.timeline import SAMPLE_RATE, Seconds, to_seconds

PEAK_HOP = 160  # samples for each point of the waveform
# Opus's low-delay mode codes quiet sound as well as loud, so the page can turn it up afterwards.
OPUS = {"b": "24000", "application": "lowdelay", "compression_level": "0", "frame_duration": "60"}
VP8 = {"deadline": "realtime", "cpu-used": "8", "b": "1200k", "g": "12"}
PIECE: Seconds = 4.0  # of a video that has to be converted
PIECE_HEIGHT = 360  # pixels, at most
SEEK_MARGINS = (0.0, 2.0, 12.0, 60.0)  # seconds


@dataclass(frozen=True)
class Preview:
    """One lane's sound, as the page needs it."""

    webm: bytes  # mono Opus, if it was asked for
    peaks: np.ndarray  # (points,) float32: half the range of each `PEAK_HOP` samples

    def waveform(self) -> dict[str, Any]:
        """The peaks as a byte each, in base64, and the gain that makes a quiet lane audible."""
        # A percentile, so that one loud sound sets neither the waveform's scale nor the gain.
        audible = self.peaks[self.peaks > 0]
        level = float(np.percentile(audible, 99.8)) if len(audible) else 1.0
        heights = (255 * np.sqrt(self.peaks / level).clip(0, 1)).round().astype(np.uint8)
        gain = min(max(0.5 / level, 1.0), 100.0)
        return {"peaks": b64encode(heights).decode(), "hop": to_seconds(PEAK_HOP), "gain": gain}


def preview(path: Path, channel: int | None, encoded: bool, stop: Event) -> Preview:
    """One `channel` of `path` or all mixed down, until its end or `stop`; `encoded` adds Opus.

    Detection reports any damage.
    """
    peaks = [np.zeros(0, np.float32)]

    def mono() -> Iterator[np.ndarray]:
        rest = np.zeros(0, np.float32)
        for block in read_blocks(path, on_damage=lambda message: None):
            yield (samples := downmix(block) if channel is None else block[channel])[None]
            samples = np.concatenate([rest, samples])
            whole, rest = np.split(samples, [len(samples) // PEAK_HOP * PEAK_HOP])
            peaks.append(np.ptp(whole.reshape(-1, PEAK_HOP), axis=1) / 2)
            if stop.is_set():
                return

    webm = io.BytesIO()
    if encoded:
        with reading(path):
            encode(webm, ".webm", mono(), SAMPLE_RATE, options=OPUS)
    else:
        for _ in mono():
            pass
    return Preview(webm.getvalue(), np.concatenate(peaks))


def plays_as_is(path: Path) -> bool:
    """Whether `path` is a plain, whole wav. In other files browsers seek roughly, or not at all."""
    with reading(path), path.open("rb") as file:
        riff, wav = file.read(4) == b"RIFF", inspect(path)
    if not (riff and wav and wav.size == wav.header.size):
        return False
    rate, channels, sample, *_ = wav.header
    return sample == "<i2" and channels <= 2 and 8000 <= rate <= 96_000


def has_picture(path: Path) -> bool:
    """Whether `path` is a video, and not only named like one."""
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        return False
    with reading(path), open_file(path, search=False) as container:
        cover = av.stream.Disposition.attached_pic
        return any(not stream.disposition & cover for stream in container.streams.video)


def video_piece(path: Path, number: int) -> bytes:
    """The picture of `path` from `number` times `PIECE` seconds on, as small, silent WebM."""
    webm, start, tick = io.BytesIO(), number * PIECE, Fraction(1, 1000)
    with reading(path), open_file(path, search=False) as source, av.open(webm, "w", "webm") as out:
        picture, origin = source.streams.video[0], origin_of(source)
        picture.thread_type = "AUTO"
        height = min(picture.height, PIECE_HEIGHT)
        width = picture.width * (picture.sample_aspect_ratio or 1) * height / picture.height
        stream = out.add_stream("libvpx", options=VP8, width=round(width), height=height)
        assert isinstance(stream, av.VideoStream)
        # The encoder's threads wait for each other by spinning, which stalls beside the model.
        stream.codec_context.time_base, stream.thread_count, latest = tick, 1, -1
        for frame in _frames_from(source, start):
            if (time := round((frame.time - origin - start) / tick)) <= latest:
                continue
            small = frame.reformat(stream.width, stream.height, "yuv420p")
            # The first frame stands for the piece's start, or a player would shift them all.
            small.pts, small.time_base, latest = 0 if latest < 0 else time, tick, time
            out.mux(stream.encode(small))
            if time * tick >= PIECE:
                break
        out.mux(stream.encode(None))
    return webm.getvalue()


def _frames_from(source: InputContainer, start: Seconds) -> Iterator[av.VideoFrame]:
    """The picture from `start` or a little before.

    In MPEG streams a seek may land after the key frame that is needed, so it goes further back.
    """
    origin = origin_of(source)
    for margin in SEEK_MARGINS:
        if start:
            source.seek(round((origin + start - margin) * av.time_base))
        frames = (frame for frame in source.decode(video=0) if frame.pts is not None)
        first = next(frames, None)
        if margin >= start or (first and first.time <= origin + start):
            break
    return chain([first] if first else [], frames)
