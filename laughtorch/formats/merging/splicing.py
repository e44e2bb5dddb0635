"""Changing parts of a text file so that the rest keeps its bytes."""

import codecs
from collections.abc import Iterable

Edit = tuple[int, int, str]  # what takes the place of text[start:end]


def utf16_of(content: bytes) -> str | None:
    """The codec that a UTF-16 byte-order mark stands for. It keeps the mark in the text."""
    return {codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF16_LE: "utf-16-le"}.get(content[:2])


def spliced(text: str, edits: Iterable[Edit]) -> str:
    """`text` with `edits` made, which may not overlap. They get its kind of line break."""
    newline, parts, at = "\r\n" if "\r\n" in text else "\n", [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[at:start], new.replace("\n", newline)]
        at = end
    return "".join(parts) + text[at:]
