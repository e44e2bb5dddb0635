"""Writing detections as they come, to stdout or to a file that appears once it is whole."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from laughtorch.formats.detections import Format, tiers_of
from laughtorch.formats.merging import EDITORS, save_tiers
from laughtorch.formats.tables import csv_text
from laughtorch.io.atomic import atomic_write
from laughtorch.io.ledger import Fingerprint
from laughtorch.recording import Detection


@contextmanager
def writer(
    form: Format,
    path: Path | None,
    overwrite: bool | Fingerprint = True,
    recipe: str | None = None,
    report: Callable[[str], object] = lambda note: None,
) -> Iterator[Callable[[Detection], None]]:
    """Yield a function that writes a detection in the format `form` to `path`, or to stdout.

    Without detections no file is made. `overwrite` and `recipe` are as for `atomic_write`. In a
    TextGrid or ELAN file only our own tiers are replaced, and `report` gets any notes on that.
    """
    file: TextIO | None = None
    kept: list[Any] = []

    def flush() -> None:
        nonlocal file
        if file is None:
            file = sys.stdout
            if path:
                draft = stack.enter_context(atomic_write(path, overwrite, recipe))
                file = stack.enter_context(draft.open("w", -1, "utf-8", "surrogateescape", ""))
            file.write(csv_text([form.header]) if form.header else "")
        file.writelines(form.render(kept, path.parent if path else Path()))
        file.flush()
        kept.clear()

    def add(detection: Detection) -> None:
        kept.append(form.keep(detection))
        if form.header or form.by_line:
            flush()

    with ExitStack() as stack:
        yield add
        if kept and path and form.suffix in EDITORS:
            tiers, text = tiers_of(kept), form.render(kept, path.parent)
            save_tiers(path, form.suffix, kept[0].file, tiers, text, overwrite, recipe, report)
        elif kept:
            flush()
