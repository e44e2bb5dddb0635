"""Numbers and times as people and spreadsheets write them. Failures raise `ValueError`."""

import math
import re
import unicodedata
from collections.abc import Iterable

from laughtorch.timeline import Seconds

MISSING = frozenset(["", "-", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"])

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a decimal or a thousand?
_SPACED = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_BOTH_MARKS = re.compile(r"[+-]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_AMOUNT = r"(\d+(?:[.,]\d*)?)\s*"
_UNITS = re.compile(
    rf"(?:{_AMOUNT}h\s*)?(?:{_AMOUNT}m(?:in)?\s*)?(?:{_AMOUNT}s(?:ecs?|econds?)?\s*)?"
    rf"(?:{_AMOUNT}ms(?:ec)?)?",
    re.IGNORECASE,
)


def decimal_marks(cells: Iterable[str]) -> frozenset[str]:
    """Return which of "." and "," some of the `cells` clearly use as a decimal mark."""
    marks = set()
    for cell in cells:
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        if mark not in marks and mark in cell and ":" not in cell and not _GROUPED.fullmatch(cell):
            marks.add(mark)
    return frozenset(marks)


def parse_number(text: str, marks: frozenset[str] = frozenset()) -> float:
    """Read a number with either decimal mark. Its table's `marks` settle what `1,234` is."""
    plain = text
    if not _PLAIN.fullmatch(text) or "," in marks:
        plain = _SPACED.sub("", text.strip()).replace("\N{MINUS SIGN}", "-")
        if both := _BOTH_MARKS.fullmatch(plain):
            plain = plain.replace(both[1], "")
        elif marks and (grouped := _GROUPED.fullmatch(plain)) and grouped[1] not in marks:
            other = next(iter(marks))
            raise ValueError(
                f"{text!r} is ambiguous where other rows have {other!r} as the decimal mark; "
                "use one mark and no thousands separator"
            )
        plain = plain.replace(",", ".")
        if not _PLAIN.fullmatch(plain):
            raise ValueError(f"{text[:40]!r} is not a number")
    if not math.isfinite(value := float(plain)):
        raise ValueError(f"{text[:40]!r} is too large")
    return value


def parse_time(text: str, marks: frozenset[str] = frozenset(), unit: Seconds = 1.0) -> Seconds:
    """Read seconds from `text` such as `83.5`, `83,5`, `1:23.5`, `0:01:23,500` or `1m 23.5s`.

    A bare number counts in `unit` seconds, and is read by `parse_number` with `marks`.
    """
    text = unicodedata.normalize("NFKC", text).strip()  # full-width digits, fixed spaces
    if not _PLAIN.fullmatch(text):
        if (parts := _CLOCK.fullmatch(text) or _UNITS.fullmatch(text)) and text:
            amounts = [float(part.replace(",", ".")) for part in parts.groups("0")]
            return round(sum(map(float.__mul__, amounts, (3600.0, 60.0, 1.0, 0.001))), 9)
        if ":" in text or re.search(r"[a-df-z]", text, re.IGNORECASE):
            raise ValueError(f"{text[:40]!r} is not a time; write seconds or [h:]mm:ss.s")
    value = parse_number(text, marks)
    return value if unit == 1.0 else round(value * unit, 9)


def optional_time(value: object) -> Seconds:
    """Read seconds from a JSON `value`, a number or text; NaN for null, NaN and the like."""
    return math.nan if str(value).strip().lower() in MISSING else parse_time(str(value))


def looks_like_time(text: str) -> bool:
    """Whether `parse_time` accepts `text`."""
    try:
        parse_time(text)
    except ValueError:
        return False
    return True
