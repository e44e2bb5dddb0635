"""Decoded frames as a player shows them: upright, whole, with square pixels and of one size."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby

import av

from laughtorch.io.filters import Filter, filtered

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
BLURRED_SIDE = 96  # pixels, to which a ground is shrunk: that is most of its blur, and is quick


@dataclass(frozen=True)
class Shape:
    """What all frames of a video are brought to: 4:2:0, in the range that players expect."""

    width: int  # both are even
    height: int
    hdr: bool  # then it has 10 bits, and otherwise 8
    matrix: int
    primaries: int
    transfer: int
    blurred: bool = False  # a frame of other proportions lies on a blurred copy, and not on black

    @property
    def format(self) -> str:
        return "yuv420p10le" if self.hdr else "yuv420p"


def shape_of(frame: av.VideoFrame, pixel: Fraction, hdr: bool) -> Shape:
    """Choose the shape to encode `frame` in.

    `pixel` is a pixel's aspect ratio. With `hdr=False`, an HDR frame is to become SDR.
    """
    width, height = _shown_size(frame, pixel)
    size, is_hdr = (even(width), even(height)), frame.color_trc in HDR_TRANSFERS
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
    """Bring `frames` to `shape`, keeping their times."""

    def kind(frame: av.VideoFrame) -> tuple:
        return frame.width, frame.height, frame.format.name, frame.interlaced_frame

    for _, alike in groupby(frames, kind):
        filters, ground = _filters(first := next(alike), pixel, shape)
        yield from filtered(chain([first], alike), filters, ground)  # noqa: B031


def _filters(
    frame: av.VideoFrame, pixel: Fraction, shape: Shape
) -> tuple[list[Filter], list[Filter]]:
    """Return the filters for `frame`, and those for any blurred ground."""
    width, height = map(even, _shown_size(frame, pixel))
    scale, whole = min(shape.width / width, shape.height / height), f"{shape.width}:{shape.height}"
    width, height = even(width * scale + 0.5), even(height * scale + 0.5)
    if width > 0.99 * shape.width and height > 0.99 * shape.height:
        return list(_scaling(frame, pixel, shape, whole)), []
    filters = list(_scaling(frame, pixel, shape, f"{width}:{height}"))
    if not shape.blurred:
        return [*filters, ("pad", f"{whole}:-1:-1")], []
    scale = min(width / shape.width, height / shape.height)
    small = BLURRED_SIDE / min(shape.width, shape.height)
    return filters, [
        ("crop", f"{even(shape.width * scale)}:{even(shape.height * scale)}"),
        ("scale", f"{even(shape.width * small)}:{even(shape.height * small)}:flags=area"),
        ("gblur", "sigma=4:steps=2"),
        ("scale", f"{whole}:flags=bilinear"),
        ("format", shape.format),
        ("setsar", "1"),
    ]


def _scaling(frame: av.VideoFrame, pixel: Fraction, shape: Shape, size: str) -> Iterator[Filter]:
    if frame.interlaced_frame:
        yield "bwdif", "mode=send_frame"
    if pixel == 1 and (frame.width % 2 or frame.height % 2):  # scaling by a pixel would blur it
        yield "crop", f"{even(frame.width)}:{even(frame.height)}:0:0"
    yield from _turns(frame)
    matrix = ":out_color_matrix=bt709" if _is_rgb(frame) else ""
    stated = {frame.colorspace, shape.matrix} - {RGB, UNSPECIFIED}
    if len(stated) > 1 and frame.color_trc not in HDR_TRANSFERS:  # a cover, or another video
        matrix = f":out_color_matrix={shape.matrix}"
    full = ":out_range=limited" if frame.color_range > LIMITED_RANGE or matrix else ""
    yield "scale", f"{size}{matrix}{full}"
    if frame.color_trc == PQ and not shape.hdr:
        yield "format", "gbrp10le"
        yield "lutrgb", ":".join(f"{colour}={_PQ_CURVE}" for colour in "rgb")
        yield "scale", "out_color_matrix=bt2020:out_range=limited"
    if frame.color_trc in HDR_TRANSFERS and not shape.hdr:
        yield "format", "yuv420p10le"
        yield "colorspace", "all=bt709:iall=bt2020:irange=tv:range=tv:format=yuv420p"
    yield "format", shape.format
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


def even(pixels: float) -> int:
    """Round down to a size that 4:2:0 can have."""
    return max(int(pixels) // 2 * 2, 2)
