"""Running frames of sound or picture through FFmpeg's filters."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TypeVar

import av
import av.filter
import numpy as np

Filter = tuple[str, str]  # the name of one of FFmpeg's, and its arguments
Frame = TypeVar("Frame", av.AudioFrame, av.VideoFrame)


def filtered(
    frames: Iterable[Frame], filters: Sequence[Filter], ground: Sequence[Filter] = ()
) -> Iterator[Frame]:
    """Yield `frames` of one format as `filters` change them.

    With filters for a `ground`, each result is then centred on what those make of it.
    """
    if (first := next(remaining := iter(frames), None)) is None:
        return
    graph = av.filter.Graph()
    graph.threads = 1  # the decoder and the encoder have threads enough
    if isinstance(first, av.VideoFrame):
        size = f"video_size={first.width}x{first.height}:time_base={first.time_base}"
        colour = f"colorspace={first.colorspace}:range={first.color_range}"
        source = "buffer", f"{size}:pix_fmt={first.format.name}:{colour}"
    else:
        coding = f"sample_fmt={first.format.name}:channel_layout={first.layout.name}"
        source = "abuffer", f"{coding}:sample_rate={first.sample_rate}"
    laid: list[Filter] = [("split", ""), *ground, ("overlay", "(W-w)/2:(H-h)/2:format=auto")]
    steps = [source, *filters, *(laid if ground else ()), (f"{source[0]}sink", "")]
    nodes = [graph.add(name, text or None) for name, text in steps]
    if ground:
        nodes[len(filters) + 1].link_to(nodes[-2], 1, 1)
    graph.link_nodes(*nodes).configure()
    for frame in chain([first], remaining, [None]):
        nodes[0].push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while isinstance(ready := nodes[-1].pull(), type(first)):
                yield ready


def sound_frames(
    blocks: Iterable[np.ndarray], rate: int, layout: str = ""
) -> Iterator[av.AudioFrame]:
    """Wrap (channels, samples) `blocks` at `rate` Hz. Without a `layout`, it is mono or stereo."""
    written = 0
    for block in blocks:
        if block.size:
            sample, dtype = ("dbl", "f8") if block.dtype == np.float64 else ("flt", "f4")
            packed = np.ascontiguousarray(block.T, dtype).reshape(1, -1)
            places = layout or ("mono", "stereo")[len(block) - 1]
            frame = av.AudioFrame.from_ndarray(packed, format=sample, layout=places)
            frame.sample_rate, frame.pts = rate, written
            written += block.shape[1]
            yield frame
