"""Stand-alone HTML pages, and the tables that they share with the terminal."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

_FOLDERS = ("report/templates", "review/templates", "stories/templates")
_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("laughtorch", folder) for folder in _FOLDERS]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Table:
    """Cells as they are to be shown. The first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    marks: Mapping[tuple[int, int], str] = field(default_factory=dict)  # CSS, by row and column


def render(template: str, **values: Any) -> str:
    """Fill in `template`, a file in a `templates/` folder, with `values`, HTML-escaped."""
    return "".join(render_pieces(template, **values))


def render_pieces(template: str, **values: Any) -> Iterator[str]:
    """Yield `render`'s text in chunks, for a page that is too large to hold in memory."""
    return _TEMPLATES.get_template(template).generate(**values)


def data_uri(content: bytes, media_type: str) -> str:
    """Encode `content` as a base64 data URI of `media_type`."""
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def print_table(table: Table, fit: bool = False) -> None:
    """Show a table on stdout. Brackets in its cells are text, not rich's markup.

    A log keeps each row on one line, unless the table is to `fit` a terminal's width. Then only
    names and headings are wrapped, and the columns that are left over come in further blocks.
    """
    import rich.box
    import rich.console
    import rich.table

    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    if not (console.is_terminal or fit):
        console.width = 1000
    tight: dict[str, Any] = {"padding": (0, 1, 0, 0), "pad_edge": False, "show_edge": False}
    blocks = _blocks(table, console.width) if fit else [dict.fromkeys(range(len(table.header)))]
    console.print(table.title, style="bold")
    for widths in blocks:
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, **tight if fit else {})
        for index, width in widths.items():
            side: Any = "right" if index and not fit else "left"
            shown.add_column(table.header[index], justify=side, overflow="fold", width=width)
        for row in table.rows:
            shown.add_row(*(row[index] for index in widths))
        console.print(shown)
        console.line(int(fit))
    if table.note:
        console.print(table.note, end="\n\n")


def _blocks(table: Table, room: int) -> list[dict[int, int]]:
    """Deal the columns into blocks that fit `room` and begin with the names; give their widths."""
    from rich.cells import cell_len

    columns, gap = list(zip(table.header, *table.rows, strict=True)), 2
    wanted = [max(map(cell_len, column)) for column in columns]
    least = [
        min(max(map(cell_len, words), default=1), room // 2 - 1)
        for words in (" ".join(column).split() for column in columns)
    ]
    figures = [max(least[n], *map(cell_len, columns[n][1:])) for n in range(1, len(columns))]
    # The names take what the figures leave, but leave room for two columns if they can.
    for beside in (figures, sorted(figures)[-2:], sorted(figures)[-1:]):
        if (left := room - sum(beside) - gap * len(beside)) >= least[0]:
            break
    blocks = [{0: (names := max(min(wanted[0], left), least[0]))}]
    for index, width in enumerate(figures, 1):
        used = sum(blocks[-1].values()) + gap * len(blocks[-1])
        if len(blocks[-1]) > 1 and used + width > room:
            blocks.append({0: names})
        blocks[-1][index] = width
    for block in blocks:  # what is to spare puts headings on one line
        for index in block:
            spare = room - sum(block.values()) - gap * (len(block) - 1)
            block[index] = wanted[index] if wanted[index] <= block[index] + spare else block[index]
    return blocks
