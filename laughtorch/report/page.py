"""Stand-alone HTML pages, and the tables that they share with the terminal."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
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
    """Cells as they are to be shown, perhaps of several lines. The first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def render(template: str, **values: Any) -> str:
    """Fill in `template`, a file in a `templates/` folder, with `values`, HTML-escaped."""
    return "".join(render_pieces(template, **values))


def render_pieces(template: str, **values: Any) -> Iterator[str]:
    """Yield `render`'s text in chunks, for a page that is too large to hold in memory."""
    return _TEMPLATES.get_template(template).generate(**values)


def data_uri(content: bytes, media_type: str) -> str:
    """Encode `content` as a base64 data URI of `media_type`."""
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def print_table(table: Table) -> None:
    """Show a table on stdout. Brackets in its cells are text, not rich's markup."""
    import rich.box
    import rich.console
    import rich.table

    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    rows, tall = table.rows, any("\n" in cell for row in table.rows for cell in row)
    if not console.is_terminal:  # a log keeps each row on one line
        console.width, rows = 1000, [[cell.replace("\n", " ") for cell in row] for row in rows]
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD)
    widths: list[int] = []
    if tall and console.is_terminal:
        shown = rich.table.Table(box=shown.box, padding=0, show_edge=False, show_lines=True)
        widths = _widths([table.header, *rows], console.width)
    for index, name in enumerate(table.header):
        side: Any = "right" if index and not tall else "left"
        shown.add_column(
            name, justify=side, overflow="fold", width=widths[index] if widths else None
        )
    for row in rows:
        shown.add_row(*row)
    console.print(table.title, style="bold")
    console.print(shown)
    if not shown.show_edge:
        console.line()
    if table.note:
        console.print(table.note, end="\n\n")


def _widths(rows: list[list[str]], room: int) -> list[int]:
    """Fit column widths in `room` that, unlike rich's, break no word; empty if none do."""
    columns = list(zip(*rows, strict=True))
    widths = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    wanted = [max(map(len, "\n".join(column).splitlines())) + 2 for column in columns]
    spare = room - sum(widths) - (len(columns) - 1)
    for _ in range(min(spare, sum(wanted) - sum(widths))):
        short = (n for n in range(len(widths)) if widths[n] < wanted[n])
        widths[min(short, key=widths.__getitem__)] += 1
    return widths if spare >= 0 else []
