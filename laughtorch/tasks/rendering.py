"""Rendering edit lists into the files of an output plan."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from laughtorch.editing import EditList
from laughtorch.editing.render import Renderer, Unreadable, encoding_for
from laughtorch.progress import count_of
from laughtorch.tasks.outputs import Plan


def write_edits(edits: Mapping[Path, EditList], plan: Plan, exact: bool = False) -> None:
    """Render `edits` at their claimed paths, which have one suffix.

    For `exact`, see `Renderer`. Damage is a problem for the log, and spoils no other file.
    """
    (path, first), log = next(iter(edits.items())), plan.log
    media, shots = first.media, [shot for edit in edits.values() for shot in edit.intervals]
    total = sum((media.duration if end == math.inf else end) - start for start, end in shots)
    task = f"Writing {count_of(len(edits), 'clip') if len(edits) > 1 else path.name}"
    renderer = Renderer(encoding_for(path, first), log, exact)
    with renderer, log.bar(task, total) as advance:
        for path, edit in sorted(edits.items(), key=lambda pair: pair[1].intervals):
            with suppress(Unreadable), plan.draft(path) as draft:
                renderer.render(edit, draft, advance)


def write_clips(
    clips: Mapping[Path, EditList], stem: Path, key: str, plan: Plan, exact: bool = False
) -> None:
    """Write `clips`, whose names begin with `stem`, in place of an earlier run's of that `key`."""
    with plan.replacing_clips(stem, key, clips) as free:
        if free:
            write_edits({path: clips[path] for path in free}, plan, exact)
