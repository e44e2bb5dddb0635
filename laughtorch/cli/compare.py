"""Compare runs in one table, which marks the best and those that cannot be told from it."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

import laughtorch
from laughtorch.cli.options import Keywords, add_report_options
from laughtorch.progress import Log

if TYPE_CHECKING:
    from laughtorch.tasks.compare import Comparison


def add_arguments(parser: ArgumentParser) -> None:
    text = (
        "the folder of a training run, of `evaluate -o`, or of a sweep; the first is the baseline"
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help=text)
    add_report_options(parser)


def run(keywords: Keywords, log: Log) -> None:
    as_json = keywords.pop("json", False)
    show(laughtorch.compare(**keywords, log=log), as_json, keywords)


def show(comparison: "Comparison", as_json: bool, keywords: Keywords) -> None:
    """Print a `comparison` as JSON, or as tables."""
    from laughtorch.formats.tables import json_text
    from laughtorch.report.comparison import print_comparison

    if as_json:
        print(json_text(comparison.to_dict()["runs"]), end="")
    else:
        print_comparison(comparison.runs)
        point_to_page(keywords)


def point_to_page(keywords: Keywords) -> None:
    """Say where the page is, or how to get one."""
    folder = keywords.get("output")
    print(
        f"See {Path(folder, 'report.html')}" if folder else "-o DIR saves the DET plot.",
        file=sys.stderr,
    )
