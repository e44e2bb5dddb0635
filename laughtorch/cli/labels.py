"""What the commands that read label files share."""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.cli import complain, import_torch
from laughtorch.cli.options import options_from
from laughtorch.errors import InputError
from laughtorch.timeline import LAUGHTER

if TYPE_CHECKING:
    from laughtorch.cli.batch.finders import Finder
    from laughtorch.formats.labels import LabelReader
    from laughtorch.recording import Detection, Recording

BESIDE = True  # what `--labels` holds when it is given no path


def add_labels_argument(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the `--labels` that stand in for a model."""
    parser.add_argument(
        "--labels",
        nargs="?",
        const=BESIDE,
        type=Path,
        metavar="PATH",
        help="take the laughs from this label file or folder instead of a model; "
        "without PATH, from the file beside each recording, such as the one that review saved",
    )


def add_label_arguments(parser: argparse.ArgumentParser, texts: str = "the label files") -> None:
    """Give `parser` the options that say how to read label files, or all of its `texts`."""
    add = parser.add_argument_group("label files").add_argument
    add("--laugh", action="append", default=[], metavar="NAME", help="one more label for laughter")
    add(
        "--label-column",
        metavar="NAME",
        help="the column or JSON key that holds the labels; none: every row is a laugh",
    )
    add("--encoding", help=f"of {texts}, if they are not UTF-8")


def label_reader(args: argparse.Namespace) -> "LabelReader":
    """The reader that those options ask for."""
    from laughtorch.formats.labels import LabelReader

    return LabelReader({LAUGHTER: args.laugh}, args.encoding, args.label_column)


def given_labels(
    args: argparse.Namespace, recordings: Sequence["Recording"], outputs: Collection[Path] = ()
) -> tuple[list["Detection | InputError"], set[Path]]:
    """What `args.labels` say of each of `recordings`, and the files that were read.

    The laughs are shaped as `args` say. Labels are not looked for in the resolved paths `outputs`.
    """
    from laughtorch.formats.labels.sources import labels_of
    from laughtorch.inference.labelled import detections_from

    reader, source = label_reader(args), None if args.labels is BESIDE else args.labels
    found = labels_of(recordings, source, reader, outputs)
    outcomes = detections_from(recordings, found, reader, options_from(args))
    files = [labelling[0] for labelling in found if not isinstance(labelling, InputError)]
    if not all(isinstance(outcome, InputError) for outcome in outcomes):
        more = f" (and {len(files) - 1:,} more)" * (len(files) > 1)
        complain(reader.account(source or f"{files[0]}{more}"))
    return outcomes, set(files)


def laugh_finder(
    args: argparse.Namespace, recordings: Sequence["Recording"]
) -> tuple["Finder", set[Path]]:
    """What finds the laughs of `recordings`, by `args.labels` or `args.model`, and its files."""
    from laughtorch.cli.batch import finders
    from laughtorch.formats.model_file import locate_model

    if args.labels:
        given, files = given_labels(args, recordings)
        names = (recording.name for recording in recordings)
        return finders.by_labels(dict(zip(names, given, strict=True)), aligned=False), files
    import_torch()
    find = finders.by_model(args.model, args.device, recordings, options_from(args))
    return find, {locate_model(args.model)}
