"""Save each laugh as a clip, or a recording or video with its laughs muted, lowered or removed."""

from argparse import ArgumentParser

import laughtorch
from laughtorch.cli.options import (
    Keywords,
    add_detection_options,
    add_labels_option,
    add_reading_options,
)
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a recording or a video")
    mode = parser.add_mutually_exclusive_group().add_argument
    for name, text in (
        ("clips", "save each laugh as a wav file in the folder OUT (default)"),
        ("mute", "save it with silence where the laughs were"),
        ("remove", "save it without the laughs, and so shorter"),
    ):
        mode(f"--{name}", dest="mode", action="store_const", const=name, help=text)
    mode("--duck", type=float, metavar="DB", help="save it with the laughs DB decibels quieter")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a video (.mp4, .mov, .mkv, .webm), which keeps the picture; audio (.wav, .flac, "
        ".mp3, .m4a, .opus); or the clips' folder (default: NAME.laughs/, NAME.muted.wav, "
        "NAME.ducked.wav or NAME.cut.wav, here)",
    )
    add("--overwrite", action="store_true", help="replace files that exist")
    add_labels_option(parser)
    add_reading_options(parser)
    add_detection_options(parser)


def run(keywords: Keywords, log: Log) -> None:
    for path in laughtorch.cut(**keywords, log=log):
        print(path)
