"""FFmpeg's resampler. Pieces of audio are (channels, samples) floats."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av
import av.filter
import numpy as np

from laughtorch.io.audio.reader import BATCH, Decoding
from laughtorch.timeline import SAMPLE_RATE, Seconds


class Resampler:
    """A streaming resampler from `rate` Hz to 16 kHz; block sizes do not affect its output."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate = rate
        self.channels = [av.AudioResampler("flt", rate=SAMPLE_RATE) for _ in range(channels)]

    def push(self, audio: np.ndarray) -> np.ndarray:
        """Feed (channels, samples) float32 `audio`, and get the output that is now final."""
        return np.stack(
            [self.run(r, self.frames(row)) for r, row in zip(self.channels, audio, strict=True)]
        )

    def flush(self) -> np.ndarray:
        """The last few samples, once the input has ended."""
        return np.stack([self.run(resampler, [None]) for resampler in self.channels])

    def frames(self, samples: np.ndarray) -> Iterator[av.AudioFrame]:
        for start in range(0, len(samples), BATCH):
            piece = np.ascontiguousarray(samples[None, start : start + BATCH], np.float32)
            frame = av.AudioFrame.from_ndarray(piece, format="flt", layout="mono")
            frame.sample_rate = self.rate
            yield frame

    @staticmethod
    def run(resampler: av.AudioResampler, frames: Iterable[av.AudioFrame | None]) -> np.ndarray:
        done = [out.to_ndarray()[0] for frame in frames for out in resampler.resample(frame)]
        return np.concatenate([np.zeros(0, np.float32), *done])


class Placer:
    """Converts frames like `first` as `decoding` asks, and places each by its time.

    FFmpeg fills gaps with silence and drops overlaps, if they are longer than `jitter`. The output
    begins at sample `start`, which is at or just before the `time` of the first frame.
    """

    def __init__(
        self, first: av.AudioFrame, time: Seconds, decoding: Decoding, jitter: Seconds
    ) -> None:
        self.rate = rate = first.sample_rate
        # Begin on a sample that both rates have, as a pass from the start of the file does.
        common = rate // math.gcd(rate, decoding.rate)
        begin = max(round(time * rate), 0) // common * common
        self.start, self.graph = begin * decoding.rate // rate, av.filter.Graph()
        self.graph.threads = 1
        given = f"sample_fmt={first.format.name}:channel_layout={first.layout.name}"
        # Asking for a layout would mix channels by their supposed positions, dropping some.
        wanted = f"osr={decoding.rate}:osf={'dbl' if decoding.dtype is np.float64 else 'flt'}"
        placing = f"async=1:min_comp=0:min_hard_comp={jitter}:first_pts={begin}"
        self.source = self.graph.add("abuffer", f"{given}:sample_rate={rate}:time_base=1/{rate}")
        resampler = self.graph.add("aresample", f"{wanted}:{placing}")
        self.sink = self.graph.add("abuffersink")
        self.graph.link_nodes(self.source, resampler, self.sink).configure()
        self.graph.set_audio_frame_size(decoding.batch * (decoding.batch > 1))

    def push(self, frame: av.AudioFrame, time: Seconds) -> bool:
        """Take a `frame` that sounds at `time`. Return False if its rate or format is another."""
        frame.pts = round(time * self.rate)
        try:
            self.source.push(frame)
        except ValueError:
            return False
        return True

    def pull(self, last: bool = False) -> Iterator[np.ndarray]:
        """Yield the pieces that are ready, or after the `last` frame all that is left."""
        if last:
            self.source.push(None)
        with suppress(av.BlockingIOError, av.EOFError):
            while isinstance(frame := self.sink.pull(), av.AudioFrame):
                yield frame.to_ndarray().reshape(frame.samples, -1).T
