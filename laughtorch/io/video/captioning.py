"""Burning captions into a picture, with libass. It finds no fonts, so it is given them."""

import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import av.filter

from laughtorch.errors import InputError
from laughtorch.io.filters import filtered
from laughtorch.io.video.shaping import HLG, PQ, Shape
from laughtorch.timeline import Interval, Seconds

SIZE = 0.085  # a line's height, as a share of the picture's shorter side
# Shares of the picture that stay free. A phone has its buttons beside and below an upright one.
BESIDE, BELOW, BELOW_UPRIGHT = 0.13, 0.1, 0.25
WHITE = {PQ: 0x94, HLG: 0xBF}  # by ITU-R BT.2408; HDR's brightest would dazzle
# Encoding -1 lets each caption's own script decide its direction.
SCRIPT = """[Script Info]
ScriptType: v4.00+
PlayResX: {shape.width}
PlayResY: {shape.height}
[V4+ Styles]
Format: Name, PrimaryColour, Bold, BorderStyle, Outline, Alignment, MarginL, MarginR, MarginV, \
ScaleX, ScaleY, Encoding
Style: Default, {white}, 1, 1, {outline}, 2, {beside}, {beside}, {below}, 100, 100, -1
[Events]
Format: Start, End, Style, Text
"""
# A word joiner, which is invisible, keeps a backslash from starting a code such as \N.
AS_TEXT = str.maketrans({"\\": "\\\u2060", "{": "\\{", "}": "\\}"})


class Font(NamedTuple):
    path: str
    family: str
    characters: frozenset[int]


def check_captions(texts: Iterable[str], name: object) -> None:
    """Refuse the video `name` if any of `texts` cannot be drawn."""
    other = "or give an .srt as `output=`"
    if "ass" not in av.filter.filters_available:
        raise InputError(f"{name}: your PyAV was built without libass; install its wheel, {other}")
    for word in (word for text in texts for word in text.split() if not _font_for(word)):
        cause = f"no installed font has all the characters of {word}"
        raise InputError(f"{name}: {cause}; install one that does, such as Noto Sans, {other}")


def captioned(
    frames: Iterable[av.VideoFrame], captions: Sequence[tuple[Interval, str]], shape: Shape
) -> Iterator[av.VideoFrame]:
    """Draw `captions` that passed `check_captions` on `frames` of this `shape`, by their times."""
    size, beside = SIZE * min(shape.width, shape.height), round(BESIDE * shape.width)
    below = round(shape.height * (BELOW_UPRIGHT if shape.height > shape.width else BELOW))
    white = 0x010101 * WHITE.get(shape.transfer, 0xFF)
    style = {"white": white, "outline": size / 14, "beside": beside, "below": below}
    lines, fonts = [SCRIPT.format(shape=shape, **style)], set()
    for (start, end), text in captions:
        words = []
        for word in text.split():
            assert (font := _font_for(word))
            fonts.add(font.path)
            fitting = min(size, (shape.width - 2 * beside) / (_width(word, font.path) or 1))
            words.append(f"{{\\fn{font.family}\\fs{fitting:.1f}}}{word.translate(AS_TEXT)}")
        lines.append(f"Dialogue: {_stamp(start)},{_stamp(end)},Default,{' '.join(words)}\n")
    with TemporaryDirectory() as folder:
        Path(folder, "fonts").mkdir()
        for number, path in enumerate(fonts):
            shutil.copyfile(path, Path(folder, "fonts", str(number)))
        Path(folder, "a.ass").write_text("".join(lines), "utf-8", "replace")
        place = re.sub(r"[\\:']", r"\\\g<0>", folder)
        yield from filtered(frames, [("ass", f"{place}/a.ass:fontsdir={place}/fonts:shaping=1")])


def _stamp(time: Seconds) -> str:
    seconds, hundredths = divmod(round(100 * time), 100)
    return f"0:00:{seconds}.{hundredths:02}"


def _font_for(word: str) -> Font | None:
    """Find the first font that has every visible character of `word`."""
    needed = {ord(char) for char in word if unicodedata.category(char) not in ("Cc", "Cf")}
    fonts = (font for path in _font_files() if (font := _font(path)))
    return next((font for font in fonts if needed <= font.characters), None)


def _font_files() -> Iterator[str]:
    """Yield matplotlib's DejaVu, which every install has, and then the system's fonts."""
    from matplotlib import get_data_path

    yield str(Path(get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf"))
    yield from _system_fonts()


@cache
def _system_fonts() -> list[str]:
    """List them with the plain, bold ones first. A last resort has a box for every character."""
    from matplotlib.font_manager import findSystemFonts

    def order(path: str) -> tuple[bool, bool, str]:
        name = Path(path).name.lower()
        return bool(re.search("serif|ital|obli|mono|cond", name)), "bold" not in name, path

    return sorted(
        (path for path in findSystemFonts() if "lastresort" not in path.lower()), key=order
    )


@cache
def _font(path: str) -> Font | None:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
        family = font.get_sfnt()[3, 1, 0x409, 1].decode("utf-16be")  # the name that libass goes by
    except (KeyError, OSError, RuntimeError, ValueError):
        return None
    return Font(path, family, frozenset(font.get_charmap())) if font.scalable else None


def _width(word: str, path: str) -> float:
    """Measure `word` in lines' heights."""
    from matplotlib.ft2font import FT2Font

    font = FT2Font(path)
    font.set_size(1, 72)
    shown = (ord(char) for char in word if font.get_char_index(ord(char)))
    ems = sum(font.load_char(code).linearHoriAdvance for code in shown) / 65536
    return ems * font.units_per_EM / (font.ascender - font.descender)
