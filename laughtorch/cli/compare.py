"""Compare runs in one table, with paired intervals for their differences from the first."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

import laughtorch
from laughtorch.cli.options import Keywords, add_report_options
from laughtorch.progress import Log

if TYPE_CHECKING:
    from laughtorch.report.page import Table


def add_arguments(parser: ArgumentParser) -> None:
    text = (
        "the folder of a training run, of `evaluate -o`, or of a sweep; the first is the baseline"
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help=text)
    add_report_options(parser)


def run(keywords: Keywords, log: Log) -> None:
    from laughtorch.formats.tables import json_text

    as_json = keywords.pop("json", False)
    comparison = laughtorch.compare(**keywords, log=log)
    show(json_text(comparison.to_dict()["runs"]) if as_json else comparison.table, keywords)


def show(figures: "str | Table", keywords: Keywords) -> None:
    """Print `figures` as JSON, or as a table and then where the page is or how to get one."""
    from laughtorch.report.page import print_table

    if isinstance(figures, str):
        print(figures, end="")
        return
    print_table(figures)
    folder = keywords.get("output")
    print(
        f"See {Path(folder, 'report.html')}" if folder else "-o DIR saves the DET plot.",
        file=sys.stderr,
    )
