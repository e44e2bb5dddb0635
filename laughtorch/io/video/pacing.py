"""Cutting a picture in step with its sound."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import repeat

import av
import numpy as np

from laughtorch.errors import InputError
from laughtorch.io.media import Media
from laughtorch.io.muxing import Encoding
from laughtorch.io.video.picture import cover_of
from laughtorch.io.video.reader import LOWEST_VARYING_RATE, USUAL_RATE, FrameReader, Timed
from laughtorch.io.video.shaping import BT709, Shape, even, shaped
from laughtorch.timeline import Interval

Runs = Sequence[tuple[Media, Sequence[Interval]]]  # each source with its sorted, disjoint moments

STILL = Shape(1080, 1080, False, BT709, BT709, BT709)  # of a picture for sound alone
GROUND = 29, 36, 48  # its colour, if there is no cover
SHORTER_SIDE = 720, 1080  # pixels, at least and at most, of a picture that is given an aspect
# How many frames early or late a frame may be if that avoids repeating or dropping one. With just
# a half, timestamps that are rounded or unsteady would make the picture judder.
SLACK = 0.7


class Pacer:
    """Cuts pictures for an `encoding`. One source stays open, until the next or `close`."""

    def __init__(self, encoding: Encoding, on_damage: Callable[[str], object]) -> None:
        self.encoding, self.on_damage = encoding, on_damage
        self.reader: FrameReader | None = None

    def close(self) -> None:
        if self.reader:
            self.reader.container.close()

    def paced(
        self, runs: Runs, aspect: Fraction | None, smooth: bool
    ) -> tuple[Shape, Fraction, Iterator[av.VideoFrame]]:
        """Return a shape, a constant rate, and the frames of `runs` end to end, stamped at it.

        The shape is the largest source's, unless it is given an `aspect`, and the rate is the
        highest. With `smooth`, a slide show's is raised. Several sources are never HDR.
        """
        shapes, rates, hdr = [], [], bool(self.encoding.hdr_picture) and not runs[1:]
        for media, moments in (run for run in runs if run[0].picture):
            rates.append(self._open(media).steady_rate(moments))
            shapes.append(self._open(media).shape(max(moments, key=lambda m: m[1] - m[0])[0], hdr))
        shape = max(shapes, key=lambda shape: shape.width * shape.height, default=STILL)
        rate = max(rates, default=USUAL_RATE)
        rate = USUAL_RATE if smooth and rate < LOWEST_VARYING_RATE else rate
        width, height = float(shape.width), float(shape.height)
        if aspect:
            side = int(np.clip(min(width, height), *SHORTER_SIDE))
            width, height = (
                (float(side * aspect), side) if aspect > 1 else (side, float(side / aspect))
            )
        scale = min(self.encoding.lines / height, 1)
        width, height = even(width * scale), even(height * scale)
        shape = replace(shape, width=width, height=height, blurred=bool(aspect or not shapes))
        return shape, rate, _stamped(self._joined(runs, shape, float(rate)), rate)

    def _joined(self, runs: Runs, shape: Shape, rate: float) -> Iterator[av.VideoFrame]:
        """Yield the frames of `runs` end to end, at a constant `rate`.

        Each frame is placed by the exact length of the moments before its own, as the sound is, so
        rounding errors do not add up. Where there is none, the last one stays.
        """
        written, elapsed = 0, 0.0
        for media, moments in runs:
            filmed = media.picture
            frames = self._open(media).shown(shape, moments) if filmed else _still(media, shape)
            if (coming := next(frames, None)) is None:
                raise InputError(f"{media.name}: its picture cannot be decoded")
            shown = coming[1]
            for start, end in moments:
                shift, elapsed = elapsed - start, elapsed + end - start
                total, slot = max(round(elapsed * rate), 1), -math.inf
                while coming and coming[0] < end:
                    exact = (coming[0] + shift) * rate
                    slot = slot + 1 if abs(slot + 1 - exact) < SLACK else round(exact)
                    due = int(min(slot, total))
                    yield from repeat(shown, due - written)
                    written, shown, coming = max(written, due), coming[1], next(frames, None)
                yield from repeat(shown, total - written)
                written = total

    def _open(self, media: Media) -> FrameReader:
        if not self.reader or self.reader.path != media.source:
            self.close()
            self.reader = FrameReader(media, self.on_damage)
        return self.reader


def _still(media: Media, shape: Shape) -> Iterator[Timed]:
    """Yield the one frame that stands for the sound `media`: its cover, or a plain ground."""
    plain = np.full((shape.height, shape.width, 3), GROUND, np.uint8)
    frame = cover_of(media.source) or av.VideoFrame.from_ndarray(plain, "rgb24")
    return ((0.0, still) for still in shaped(_stamped([frame], USUAL_RATE), Fraction(1), shape))


def _stamped(frames: Iterable[av.VideoFrame], rate: Fraction) -> Iterator[av.VideoFrame]:
    tick = 1 / rate
    for number, frame in enumerate(frames):
        frame.pts, frame.time_base, frame.duration = number, tick, 1
        frame.pict_type = 0  # or the encoder would copy the source's key frames
        yield frame
