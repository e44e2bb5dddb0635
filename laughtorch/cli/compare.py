"""Compare runs in one table, with paired intervals for their differences from the first."""

import argparse
import sys
from collections.abc import Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.cli import complain
from laughtorch.errors import InputError
from laughtorch.io.atomic import FileId, check_free

if TYPE_CHECKING:
    from laughtorch.evaluation.runs import Run

RESULTS = ("metrics.json", "det.png", "report.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = (
        "the folder of a training run, of `evaluate -o`, or of a sweep; the first is the baseline"
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help=text)
    add_report_arguments(parser)


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the options that say where figures go."""
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON instead of a table")
    add("-o", "--output", type=Path, metavar="DIR", help=f"a folder for {', '.join(RESULTS)}")
    add("--overwrite", action="store_true", help="replace those files if they exist")


def run(args: argparse.Namespace) -> int:
    from laughtorch.evaluation.runs import has_results, read_run, run_folders
    from laughtorch.io.paths import existing

    check_output(args)
    folders: dict[Path, Path] = {}  # by real path, so that `sweep/2 sweep` puts job 2 first
    for given in map(existing, args.runs):
        if not given.is_dir():
            advice = (
                "give a run's folder, or measure model files with `evaluate --model A --model B`"
            )
            raise InputError(f"{given}: is a file; {advice}")
        if not (found := list(run_folders(given))):
            advice = "give a folder that `train` or this version's `evaluate -o` wrote"
            raise InputError(f"{given}: holds no run; {advice}")
        for folder in found:
            if has_results(folder) or not any(map(has_results, found)):
                folders.setdefault(folder.resolve(), folder)
            else:
                complain(f"{folder}: left out, since its run failed or is unfinished")
    show_comparison([read_run(folder) for folder in folders.values()], args)
    return 0


def check_output(args: argparse.Namespace, inputs: Set[FileId] = frozenset()) -> None:
    """Refuse an `args.output` in which a comparison would replace `inputs` or a run's results."""
    from laughtorch.evaluation.runs import has_results

    if not args.output:
        return
    if has_results(args.output):
        raise InputError(f"{args.output}: holds one run's results; write to another folder")
    for name in RESULTS:
        check_free(args.output / name, args.overwrite, inputs)


def show_comparison(runs: Sequence["Run"], args: argparse.Namespace) -> None:
    """Print and save the comparison of `runs`, as `args` say."""
    from laughtorch.evaluation.comparison import comparison_json
    from laughtorch.formats.tables import json_text
    from laughtorch.report.comparison import comparison_table, write_comparison
    from laughtorch.report.page import print_table

    table = comparison_table(runs)
    if args.output:
        write_comparison(args.output, runs, args.overwrite)
    if args.json:
        print(json_text(comparison_json(runs)), end="")
    else:
        print_table(table)
        point_to_report(args.output)


def point_to_report(output: Path | None) -> None:
    """Say where the page is, or how to get one."""
    line = f"See {output / 'report.html'}" if output else "-o DIR saves the DET plot."
    print(line, file=sys.stderr)
