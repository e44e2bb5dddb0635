"""Hear each laugh, accept or reject it, and save the corrected labels."""

from argparse import ArgumentParser
from functools import partial

import laughtorch
from laughtorch.cli.options import Keywords, add_detection_options, add_reading_options
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a recording, a video, a folder or a pattern")
    add(
        "--meeting",
        action="store_true",
        help="the files or channels are one meeting's microphones, and each gets a lane. "
        "In a folder, each sub-folder is a meeting of its own",
    )
    add("--labels", help="start from this label file, or from a folder of them")
    add = parser.add_argument_group(
        "on a local server", "Each decision is saved at once, in NAME.reviewed.csv."
    ).add_argument
    add("--serve", action="store_true", help="even for one recording without --meeting or --labels")
    add("--port", type=int, help="default: one that is free")
    add("--no-browser", action="store_true", help="only print the address")
    add = parser.add_argument_group("as one HTML file, for one recording").add_argument
    add("-o", "--output", metavar="OUT", help="default: NAME.review.html, here")
    add("--overwrite", action="store_true", help="replace OUT if it exists")
    add_reading_options(parser)
    add_detection_options(parser)


def run(keywords: Keywords, log: Log) -> None:
    if page := laughtorch.review_laughs(**keywords, on_address=partial(print, flush=True), log=log):
        print(page)
