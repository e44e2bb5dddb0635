"""Where `detect` writes, and which of the files that are there already it may replace."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from laughtorch.cli import complain
from laughtorch.errors import InputError
from laughtorch.formats.detections import Format
from laughtorch.formats.merging import EDITORS, holds_users_work
from laughtorch.formats.writer import writer
from laughtorch.io.atomic import check_free, check_room, identities, is_folder, left_alone
from laughtorch.io.ledger import Fingerprint, fingerprint, recipe_of, record_output
from laughtorch.io.paths import Inputs
from laughtorch.recording import Detection

UNFINISHED = ""  # the recipe of an output that lacks something, which is therefore never done


@dataclass
class Destination:
    """Stdout, one file, or a folder with a file for each recording."""

    form: Format
    overwrite: bool
    path: Path | None = None  # the one file or the folder; None for stdout
    targets: dict[str, Path] = field(default_factory=dict)  # in a folder, each recording's file
    # The files that are to be written, each with what it may replace and with its recipe.
    claimed: dict[Path, tuple[bool | Fingerprint, str]] = field(default_factory=dict)
    kept: list[tuple[Path, bool]] = field(default_factory=list)  # in the way, and whether ours

    @staticmethod
    def plan(output: str | None, form: Format, inputs: Inputs, overwrite: bool) -> "Destination":
        """Settle every name under `output` for `inputs` in `form`, and refuse what cannot be."""
        path, targets = None if output is None else Path(output), {}
        if path is not None:
            check_room(path)
        if output is not None and path is not None and is_folder(output):
            if path.exists() and not path.is_dir():
                raise InputError(f"{output}: a file, not a folder")
            if form.name is None:
                names = names_in(path, inputs).items()
                targets = {
                    f: Path(f"{name}{form.suffixes.get(f, form.suffix)}") for f, name in names
                }
            else:
                path /= form.name
        if len(inputs.files) > 1 and not (targets or form.many):
            raise InputError(f"a {form.suffix} file holds one recording; name a folder with -o")
        return Destination(form, overwrite, path, targets)

    @property
    def existing(self) -> list[Path]:
        """The outputs that are there already."""
        return [p for p in self.targets.values() or [self.path] if p and os.path.lexists(p)]

    @property
    def merges(self) -> bool:
        """Whether an output that is there already keeps the user's tiers."""
        return self.form.suffix in EDITORS

    def protect(self, read: Iterable[str | Path]) -> None:
        """Refuse outputs that are among the files to be `read`, or that are no files."""
        sources = identities(read if self.existing else ())
        for target in self.existing:
            check_free(target, True, sources)

    def claim(self, path: Path, recipe: str, resume: bool) -> bool:
        """Whether the result of `recipe` is to be written at `path`.

        With `resume`, a file that this recipe made is done, and any other of ours is replaced.
        """
        replaces: bool | Fingerprint = self.overwrite
        if not self.overwrite and os.path.lexists(path):
            replaces, made_by = fingerprint(path), recipe_of(path)
            if made_by is None or not resume:
                self.kept.append((path, made_by is not None))
                return False
            if made_by == recipe:
                return False
        self.claimed[path] = replaces, recipe
        return True

    @contextmanager
    def open(self) -> Iterator[Callable[[Detection], None]]:
        """Yield the function that writes a result to the file that was claimed for it."""
        if self.targets:
            yield self._save
        else:
            replaces = self.claimed[self.path][0] if self.path else False
            with writer(self.form, self.path, replaces, UNFINISHED, complain) as add:
                yield add

    def finish(self, recipe: str) -> None:
        """Record that the one file for all recordings lacks nothing of `recipe`."""
        if self.path in self.claimed and not (self.merges and holds_users_work(self.path)):
            record_output(self.path.resolve(), self.path, recipe)

    def _save(self, detection: Detection) -> None:
        if (path := self.targets[detection.file]) in self.claimed:
            replaces, recipe = self.claimed[path]
            recipe = UNFINISHED if detection.problems else recipe
            with writer(self.form, path, replaces, recipe, complain) as add:
                add(detection)


def describe_kept(kept: Sequence[tuple[Path, bool]], merges: bool) -> Iterator[str]:
    """A line for the files in the way that are ours, and one for those that are not."""
    for ours in (True, False):
        if paths := [path for path, is_ours in kept if is_ours == ours]:
            names = f"{paths[0]} (and {len(paths) - 1} more)" if paths[1:] else paths[0]
            if not ours and merges:
                advice = "--overwrite replaces only laughtorch's tiers in it, and keeps yours"
                yield f"{names}: exists and was left alone; {advice}"
            elif not ours:
                yield f"{names}: {left_alone(False)}"
            elif merges or len(paths) == len(kept):
                yield f"{names}: {left_alone(True)}, and --resume only if it is out of date"
            else:  # --overwrite would take the others too
                yield f"{names}: exists and was left alone; --resume replaces it if out of date"


def names_in(folder: Path, inputs: Inputs) -> dict[str, Path]:
    """Each input's place in `folder`, less an extension: their tree below the folder they share.

    Names that would still collide, on a disk that ignores case too, keep their extension, and
    failing that get a number.
    """
    tops = [Path(os.path.abspath(top)).parts for top in inputs.folders]  # noqa: PTH100
    shared = len(os.path.commonprefix(tops)) or 1
    places = [Path(*Path(os.path.abspath(f)).parts[shared:]) for f in inputs.files]  # noqa: PTH100
    stems = [str(place.with_suffix("")) for place in places]
    uses = Counter(stem.casefold() for stem in stems)
    targets, given = {}, Counter[str]()
    for file, place, stem in zip(inputs.files, places, stems, strict=True):
        name = stem if uses[stem.casefold()] == 1 else str(place)
        while given[name.casefold()]:
            given[name.casefold()] += 1
            name = f"{name} ({given[name.casefold()]})"
        given[name.casefold()] = 1
        targets[file] = folder / name
    return targets
