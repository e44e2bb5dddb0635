"""Where `highlights` writes, and in what form."""

import glob
import sys
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from laughtorch.analysis.highlights import COLUMNS, Highlights
from laughtorch.cli import complain
from laughtorch.cli.batch.destination import names_in
from laughtorch.editing import reels
from laughtorch.editing.previews import previews
from laughtorch.editing.timelines import TIMELINE_SUFFIXES, Shot, check_timeline, timeline_text
from laughtorch.errors import InputError
from laughtorch.formats.tables import csv_text, json_text
from laughtorch.io.atomic import FileId, atomic_write, check_free, check_room, is_folder, write_file
from laughtorch.io.audio.encode import CODINGS
from laughtorch.io.ledger import make_recipe, recipe_of
from laughtorch.io.paths import Inputs
from laughtorch.io.video.encode import FORMATS

KINDS = {
    "list": (".csv", ".json"),
    "reel": tuple(FORMATS | CODINGS),
    "timeline": TIMELINE_SUFFIXES,
    "page": (".html", ".png"),
}
CLIPS = "clips"  # what a folder gets unless a format is given


@dataclass(frozen=True)
class Outputs:
    """Each recording's file, of one `kind`. Without `targets`, a list goes to stdout."""

    kind: str
    suffix: str
    targets: dict[str, Path]  # for clips, the start of their names
    overwrite: bool

    @staticmethod
    def plan(output: str | None, form: str | None, inputs: Inputs, overwrite: bool) -> "Outputs":
        """What `-o` and `--format`, an extension without its dot, ask of `inputs`."""
        path = None if output in (None, "-") else Path(output or "")
        folder = path is not None and is_folder(output or "")
        named = path.suffix.lower() if path and not folder else ""
        suffix = f".{form}" if form else named or ("" if folder else ".csv")
        kind = next((name for name, known in KINDS.items() if suffix in known), None)
        if not (kind := CLIPS if folder and not form else kind):
            known = "; ".join(f"{' '.join(endings)} for a {k}" for k, endings in KINDS.items())
            given = f"--format {form}" if form else output
            raise InputError(
                f"{given}: is no format that is written; give {known}; or a folder/ for clips"
            )
        if path is None:
            if kind != "list":
                raise InputError(f"--format {form}: is not written to stdout; give -o a name")
            return Outputs(kind, suffix, {}, overwrite)
        if folder:
            if path.exists() and not path.is_dir():
                raise InputError(f"{output}: a file, not a folder")
            ending = f".highlights{suffix}" if form else ""
            targets = {f: Path(f"{name}{ending}") for f, name in names_in(path, inputs).items()}
            return Outputs(kind, suffix, targets, overwrite)
        if named != suffix and (kind != "list" or any(named in known for known in KINDS.values())):
            raise InputError(f"{output}: does not end in {suffix}, as --format {form} asks")
        if inputs.files[1:] and kind != "list":
            advice = f"for one each, give a folder as -o, and --format {suffix[1:]}"
            raise InputError(f"{output}: a {kind} is of one recording; {advice}")
        return Outputs(kind, suffix, dict.fromkeys(inputs.files, path), overwrite)

    def check(self, file: str, read: Set[FileId]) -> None:
        """Refuse at once what cannot be made from `file`, or would replace something."""
        if (target := self.targets.get(file)) is None:
            return
        if self.kind == CLIPS:
            check_room(target.parent)
            if not self.overwrite:  # finding them takes a checksum of each
                for path in reels.earlier_clips(target.parent, *_clips_of(file, target)):
                    check_free(path, overwrite=False)
            reels.check_reel(file, Path(f"{target}{reels.clip_suffix(file)}"))
            return
        check_free(target, self.overwrite, read, editable=self.kind in ("list", "timeline"))
        if self.kind == "reel":
            reels.check_reel(file, target)
        elif self.kind == "timeline":
            check_timeline(file, target)

    def groups(self, shows: Sequence[Highlights]) -> list[list[Highlights]]:
        """`shows` by the file that they go to. Only a list holds several."""
        groups: dict[Path | None, list[Highlights]] = {}
        for show in shows:
            groups.setdefault(self.targets.get(show.detection.file), []).append(show)
        return list(groups.values())

    def write(self, shows: Sequence[Highlights], read: Set[FileId]) -> list[str]:
        """Save one of the `groups`, and print the files' names. Returns lines about damage."""
        show, damage = shows[0], []
        file, target = show.detection.file, self.targets.get(show.detection.file)
        if target is None:
            sys.stdout.write(self._list(shows))
            return []
        if self.kind == CLIPS:
            return self._write_clips(show, target, read)
        if self.kind in ("reel", "timeline") and not show.moments:
            raise InputError(f"{target}: not written, since it would hold nothing")
        if self.kind == "list":
            write_file(target, self._list(shows), self.overwrite, "highlights")
        elif self.kind == "reel":
            damage = reels.write_reel(
                file,
                [m.interval for m in show.moments],
                target,
                self.overwrite,
                _recipe("reel", file),
            )
        elif self.kind == "timeline":
            text = timeline_text(file, list(_shots(show)), target, show.detection.duration)
            write_file(target, text, self.overwrite, "highlights")
        else:
            self._write_page(show, target)
        print(target)
        return damage

    def _list(self, shows: Sequence[Highlights]) -> str:
        rows = [row for show in shows for row in show.rows()]
        if self.suffix == ".json":
            return json_text(rows)
        return csv_text([COLUMNS, *(row.values() for row in rows)])

    def _write_clips(self, show: Highlights, stem: Path, read: Set[FileId]) -> list[str]:
        """Their names sort by rank, and say where in the recording each starts."""
        file, clips = show.detection.file, {}
        suffix, digits = reels.clip_suffix(file), max(len(str(len(show.moments))), 2)
        for moment in show.ranked:
            minutes, seconds = divmod(int(moment.start), 60)
            time = f"{minutes // 60}h{minutes % 60:02}m{seconds:02}s"
            clips[Path(f"{stem}_{moment.rank:0{digits}}_{time}{suffix}")] = moment.interval
        pattern, recipe = _clips_of(file, stem)
        with reels.replacing_clips(stem.parent, pattern, clips, recipe, self.overwrite, read):
            damage = reels.write_clips(file, clips, self.overwrite, recipe) if clips else []
        sys.stdout.writelines(f"{path}\n" for path in clips)
        return damage

    def _write_page(self, show: Highlights, target: Path) -> None:
        from laughtorch.report.highlights import page, poster
        from laughtorch.report.plots import png

        if self.suffix == ".png":
            write_file(target, png(poster(show)), self.overwrite)
            return
        played = previews(show.detection.file, [m.interval for m in show.ranked], complain)
        with (
            atomic_write(target, self.overwrite) as draft,
            draft.open("w", encoding="utf-8", errors="replace") as text,
        ):
            text.writelines(page(show, played))


def without_own_outputs(inputs: Inputs) -> Inputs:
    """`inputs` less the clips and reels that an earlier run made of others among them."""
    made = {_recipe(kind, file) for file in inputs.files for kind in (CLIPS, "reel")}
    given = [r for r in inputs.recordings if recipe_of(Path(r.name)) not in made]
    return replace(inputs, recordings=given)


def _clips_of(file: str, stem: Path) -> tuple[str, str]:
    """The glob pattern and the recipe of the clips of `file`, whose names begin with `stem`."""
    return f"{glob.escape(stem.name)}_*", _recipe(CLIPS, file)


def _recipe(kind: str, file: str) -> str:
    return make_recipe(f"highlights: {kind}", Path(file).resolve())


def _shots(show: Highlights) -> Iterator[Shot]:
    for moment in show.moments:
        marks = [(r[:2], f"laugh, size {r.size:.1f}") for r in show.laughs_in(moment)]
        yield Shot(
            f"{moment.rank}. {moment.line or f'size {moment.laugh.size:.1f}'}",
            moment.interval,
            marks,
        )
