"""Cutting a picture in step with its sound."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import repeat

import av

from laughtorch.errors import InputError
from laughtorch.io.muxing import Encoding
from laughtorch.io.video.reader import FrameReader, Timed
from laughtorch.io.video.shaping import Shape
from laughtorch.timeline import Interval

# How many frames early or late a frame may be if that avoids repeating or dropping one. With just
# a half, timestamps that are rounded or unsteady would make the picture judder.
SLACK = 0.7


def paced_frames(
    reader: FrameReader, moments: Sequence[Interval], encoding: Encoding
) -> tuple[Shape, Fraction, Iterator[av.VideoFrame]]:
    """Return a shape, a constant rate, and the frames of sorted, disjoint `moments` end to end."""
    rate = reader.steady_rate(moments)
    start, _ = max(moments, key=lambda moment: moment[1] - moment[0])
    shape = reader.shape(start, encoding.lines, hdr=bool(encoding.hdr_picture))
    return shape, rate, _joined(reader.shown(shape, moments), moments, rate, str(reader.path))


def _joined(
    frames: Iterator[Timed], moments: Sequence[Interval], rate: Fraction, name: str
) -> Iterator[av.VideoFrame]:
    """Yield `moments` end to end, at a constant `rate`, from the `frames` of the video `name`.

    Each frame is placed by the exact length of the moments before its own, as the sound is, so
    rounding errors do not add up. Where there is none, the last one stays.
    """
    if (coming := next(frames, None)) is None:
        raise InputError(f"{name}: its picture cannot be decoded")
    shown, written, elapsed, per_second = coming[1], 0, 0.0, float(rate)
    for start, end in moments:
        shift, elapsed = elapsed - start, elapsed + end - start
        total, slot = max(round(elapsed * per_second), 1), -math.inf
        while coming and coming[0] < end:
            exact = (coming[0] + shift) * per_second
            slot = slot + 1 if abs(slot + 1 - exact) < SLACK else round(exact)
            due = int(min(slot, total))
            yield from repeat(shown, due - written)
            written, shown, coming = max(written, due), coming[1], next(frames, None)
        yield from repeat(shown, total - written)
        written = total
