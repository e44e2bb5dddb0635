"""Sound and picture in forms that every browser plays, on the clock that labels use."""

import io
import math
import struct
from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import repeat
from threading import Event
from typing import Any

import numpy as np

from laughtorch.editing import EditList, Shot
from laughtorch.editing.render import Renderer
from laughtorch.io.audio import downmix
from laughtorch.io.media import Media
from laughtorch.io.muxing import Encoding, encode_audio
from laughtorch.io.source import reading
from laughtorch.progress import Log
from laughtorch.timeline import SAMPLE_RATE, Seconds, to_seconds

PEAK_HOP = 160  # samples for each point of the waveform
# Opus's low-delay mode codes quiet sound as well as loud, so the page can turn it up afterwards.
OPUS = {"b": "24000", "application": "lowdelay", "compression_level": "0", "frame_duration": "60"}
WAV_BYTES = 2_000_000_000  # a header can state little more; a longer sound gets a lower rate
# The encoder's threads wait for each other by spinning, which stalls beside the model.
VP8 = {"deadline": "realtime", "cpu-used": "8", "b": "1200k", "g": "12", "threads": "1"}
PIECE: Seconds = 4.0  # of a video that has to be converted
SOUND = Encoding("webm", "libopus", options={"libopus": OPUS})
PICTURE = Encoding("webm", None, picture="libvpx", lines=360, options={"libvpx": VP8})


class Outline:
    """The waveform of one lane, gathered block by block."""

    def __init__(self) -> None:
        self.rest = np.zeros(0, np.float32)
        self.peaks = [self.rest]  # half the range of each `PEAK_HOP` samples

    def add(self, samples: np.ndarray) -> None:
        samples = np.concatenate([self.rest, samples])
        whole, self.rest = np.split(samples, [len(samples) // PEAK_HOP * PEAK_HOP])
        self.peaks.append(np.ptp(whole.reshape(-1, PEAK_HOP), axis=1) / 2)

    def to_json(self) -> dict[str, Any]:
        """Return the peaks as a byte each in base64, and a gain that makes a quiet lane audible."""
        peaks = np.concatenate(self.peaks)
        # A percentile, so that one loud sound sets neither the waveform's scale nor the gain.
        level = float(np.percentile(peaks[peaks > 0], 99.8)) if peaks.any() else 1.0
        heights = (255 * np.sqrt(peaks / level).clip(0, 1)).round().astype(np.uint8)
        gain = min(max(0.5 / level, 1.0), 100.0)
        return {"peaks": b64encode(heights).decode(), "hop": to_seconds(PEAK_HOP), "gain": gain}


def preview(
    media: Media, lanes: int, encoded: bool, stop: Event
) -> tuple[list[dict[str, Any]], list[bytes]]:
    """Return the waveform of each of the `lanes` of `media`, and if `encoded` its sound as Opus.

    A single lane is the channels mixed down. Reading ends at `stop`; detection reports any damage.
    """
    outlines, sounds = [Outline() for _ in range(lanes)], []

    def outlined(wanted: Sequence[int]) -> Iterator[np.ndarray]:
        for block in media.blocks(on_damage=lambda message: None):
            block = block[wanted] if lanes > 1 else downmix(block)[None]
            for lane, samples in zip(wanted, block, strict=True):
                outlines[lane].add(samples)
            yield block
            if stop.is_set():
                return

    with reading(media.source):
        for lane in range(lanes) if encoded else ():
            encode_audio(webm := io.BytesIO(), SOUND, outlined([lane]), SAMPLE_RATE)
            sounds.append(webm.getvalue())
        for _ in () if encoded else outlined(range(lanes)):
            pass
    return [outline.to_json() for outline in outlines], sounds


class VirtualWav:
    """A `channel` of `media`, or all of them, as a wav that is decoded as it is read.

    Browsers seek only roughly in an mp3, and cannot play many other formats at all.
    """

    def __init__(self, media: Media, channel: int | None) -> None:
        self.media, self.channel = media, channel
        self.channels = 2 if channel is None and media.channels == 2 else 1
        self.frame = 2 * self.channels  # bytes
        fitting = WAV_BYTES // self.frame // math.ceil(media.duration + 1)
        self.rate = rate = min(max(media.header().sound.rate, 8000), 48_000, fitting)
        size = round(media.duration * rate) * self.frame
        coding = struct.pack(
            "<IHHIIHH", 16, 1, self.channels, rate, rate * self.frame, self.frame, 16
        )
        sizes = [struct.pack("<I", number) for number in (size + 36, size)]
        self.header = b"RIFF%bWAVEfmt %bdata%b" % (sizes[0], coding, sizes[1])
        self.size = len(self.header) + size

    def chunks(self, start: int) -> Iterator[bytes]:
        """Yield its bytes from `start` on, and then silence without end."""
        yield self.header[start:]
        first, skipped = divmod(max(start - len(self.header), 0), self.frame)
        for block in self.media.reader(2.0, rate=self.rate).read(
            first, math.inf, lambda line: None
        ):
            if self.channel is not None:
                block = block[self.channel, None]
            elif len(block) > self.channels:
                block = downmix(block)[None]
            pcm = (32768 * block.T).round().clip(-32768, 32767).astype("<i2").tobytes()
            yield pcm[skipped:]
            skipped = max(skipped - len(pcm), 0)
        yield from repeat(bytes(1 << 16))


def video_piece(media: Media, number: int) -> bytes:
    """Convert piece `number` of the picture, `PIECE` seconds long, to small, silent WebM."""
    edit = EditList(media, [Shot(number * PIECE, (number + 1) * PIECE)])
    with reading(media.source), Renderer(PICTURE, Log(keep_going=True)) as renderer:
        renderer.render(edit, webm := io.BytesIO())
    return webm.getvalue()
