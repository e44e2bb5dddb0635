"""Measure models, or another tool's labels, against reference labels."""

import json
import sys
from argparse import Action, ArgumentParser, Namespace
from typing import Any

import laughtorch
from laughtorch.cli.compare import point_to_page, show
from laughtorch.cli.options import (
    Keywords,
    add_detection_options,
    add_reading_options,
    add_report_options,
)
from laughtorch.progress import Log


class _Once(Action):
    """Stores an option's value, which a second one may not replace. Models are collected."""

    def __call__(self, parser: ArgumentParser, given: Namespace, value: Any, *_: Any) -> None:
        if self.dest == "model":
            value = [*getattr(given, "model", []), value]
        elif self.dest in given:
            parser.error(f"{self.option_strings[-1]}: is given twice; run evaluate once for each")
        setattr(given, self.dest, value)


def add_arguments(parser: ArgumentParser) -> None:
    parser.register("action", None, _Once)
    parser.epilog = "Give --model several times to compare each model with the first."
    add = parser.add_argument
    add("reference", help="a recording or folder with labels beside it, or label files")
    add("--labels", metavar="PATH", help="measure this label file or folder, not a model")
    add("--meeting", action="store_true", help="each folder holds one meeting's microphones")
    add("--tolerance", type=float, metavar="S", help="of an event's ends (0.25)")
    add("--duration", type=float, metavar="S", help="of each recording whose audio is absent")
    add_reading_options(parser)
    add_report_options(parser)
    add_detection_options(parser, channels=False)


def run(keywords: Keywords, log: Log) -> None:
    from laughtorch.report.page import print_table
    from laughtorch.report.results import figures_table

    as_json = keywords.pop("json", False)
    measured = laughtorch.evaluate(**keywords, log=log)
    first, *others = measured if isinstance(measured, list) else [measured]
    for note in first.notes:
        print(note, file=sys.stderr)
    if others:
        show(laughtorch.compare(measured), as_json, keywords)
    elif as_json:
        print(json.dumps(first.as_json(), indent=2))
    else:
        print_table(figures_table({first.name: first}))
        point_to_page(keywords)
