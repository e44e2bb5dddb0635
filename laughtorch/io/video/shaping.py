"""Decoded frames as a player shows them: upright, whole, with square pixels and of one size."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby

import av
import av.filter

# FFmpeg's numbers for the colour tags.
RGB, BT709, UNSPECIFIED = 0, 1, 2
LIMITED_RANGE = 1
PQ, HLG = HDR_TRANSFERS = (16, 18)
# From PQ's code to light in units of reference white (SMPTE ST 2084), with highlights compressed,
# and on to a display's gamma. HLG is made to be shown as it is.
_PQ_CURVE = (
    "'st(0,pow(clipval/maxval,1/78.84375));"
    "st(1,10000/203*pow(max(ld(0)-0.8359375,0)/(18.8515625-18.6875*ld(0)),6.2773946));"
    "maxval*pow(ld(1)/(ld(1)+0.5),1/2.4)'"
)

Filter = tuple[str, str]  # the name of one of FFmpeg's, and its arguments


@dataclass(frozen=True)
class Shape:
    """What all frames of a video are brought to: 4:2:0, in the range that players expect."""

    width: int  # both are even
    height: int
    hdr: bool  # then it has 10 bits, and otherwise 8
    matrix: int
    primaries: int
    transfer: int

    @property
    def format(self) -> str:
        return "yuv420p10le" if self.hdr else "yuv420p"


def shape_of(frame: av.VideoFrame, pixel: Fraction, lines: float, hdr: bool) -> Shape:
    """Choose the shape to encode `frame` in, at most `lines` high.

    `pixel` is a pixel's aspect ratio. With `hdr=False`, an HDR frame is to become SDR.
    """
    width, height = _shown_size(frame, pixel)
    scale = min(lines / height, 1)
    size, is_hdr = (_even(width * scale), _even(height * scale)), frame.color_trc in HDR_TRANSFERS
    if is_hdr and not hdr:
        return Shape(*size, False, BT709, BT709, BT709)
    return Shape(
        *size,
        is_hdr,
        BT709 if _is_rgb(frame) else frame.colorspace or UNSPECIFIED,
        frame.color_primaries or UNSPECIFIED,
        frame.color_trc or UNSPECIFIED,
    )


def shaped(
    frames: Iterable[av.VideoFrame], pixel: Fraction, shape: Shape
) -> Iterator[av.VideoFrame]:
    """Bring `frames` to `shape`, keeping their times. Other proportions get black bars."""

    def kind(frame: av.VideoFrame) -> tuple:
        return frame.width, frame.height, frame.format.name, frame.interlaced_frame

    for _, alike in groupby(frames, kind):
        first, graph = next(alike), av.filter.Graph()
        source = (
            f"video_size={first.width}x{first.height}:pix_fmt={first.format.name}"
            f":time_base={first.time_base}:colorspace={first.colorspace}:range={first.color_range}"
        )
        filters = [("buffer", source), *_filters(first, pixel, shape), ("buffersink", "")]
        graph.threads = 1  # the decoder and the encoder have threads enough
        graph.link_nodes(*(graph.add(name, text or None) for name, text in filters)).configure()
        for frame in chain([first], alike, [None]):  # noqa: B031
            graph.vpush(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    ready = graph.vpull()
                    ready.pict_type = 0  # or the encoder would copy the source's key frames
                    yield ready


def _filters(frame: av.VideoFrame, pixel: Fraction, shape: Shape) -> Iterator[Filter]:
    if frame.interlaced_frame:
        yield "bwdif", "mode=send_frame"
    if pixel == 1 and (frame.width % 2 or frame.height % 2):  # scaling by a pixel would blur it
        yield "crop", f"{_even(frame.width)}:{_even(frame.height)}:0:0"
    yield from _turns(frame)
    width, height = map(_even, _shown_size(frame, pixel))
    scale = min(shape.width / width, shape.height / height)
    size = _even(width * scale + 0.5), _even(height * scale + 0.5)
    if size[0] > 0.99 * shape.width and size[1] > 0.99 * shape.height:
        size = shape.width, shape.height
    matrix = ":out_color_matrix=bt709" if _is_rgb(frame) else ""
    full = ":out_range=limited" if frame.color_range > LIMITED_RANGE or matrix else ""
    yield "scale", f"{size[0]}:{size[1]}{matrix}{full}"
    if frame.color_trc == PQ and not shape.hdr:
        yield "format", "gbrp10le"
        yield "lutrgb", ":".join(f"{colour}={_PQ_CURVE}" for colour in "rgb")
        yield "scale", "out_color_matrix=bt2020:out_range=limited"
    if frame.color_trc in HDR_TRANSFERS and not shape.hdr:
        yield "format", "yuv420p10le"
        yield "colorspace", "all=bt709:iall=bt2020:irange=tv:range=tv:format=yuv420p"
    yield "format", shape.format
    if size != (shape.width, shape.height):
        yield "pad", f"{shape.width}:{shape.height}:-1:-1"
    yield "setsar", "1"


def _turns(frame: av.VideoFrame) -> list[Filter]:
    """Return the filters that do what a phone's rotation flag asks for, mirroring included."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return []
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))  # (x, y) goes to (ax + cy, bx + dy)
    swapped = abs(b) > abs(a)
    across, down = (c, b) if swapped else (a, d)
    steps = [("transpose", swapped), ("hflip", across < 0), ("vflip", down < 0)]
    return [(name, "") for name, needed in steps if needed]


def _shown_size(frame: av.VideoFrame, pixel: Fraction) -> tuple[int, int]:
    width = round(frame.width * pixel)
    return (frame.height, width) if ("transpose", "") in _turns(frame) else (width, frame.height)


def _is_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def _even(pixels: float) -> int:
    return max(int(pixels) // 2 * 2, 2)
