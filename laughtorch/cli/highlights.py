"""Rank the biggest laughs, and save them as a list, a reel, clips, a timeline or a page."""

from argparse import ArgumentParser

import laughtorch
from laughtorch.cli.options import (
    Keywords,
    add_detection_options,
    add_labels_option,
    add_reading_options,
    add_transcription_options,
    or_stdout,
)
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a video or a recording, or a folder of them")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a list (.csv, .json), a reel (.mp4, .mp3, ...) or its captions (.srt, .vtt), "
        "a timeline (.otio, .xml, .edl), a page (.html, .png), or a folder for clips "
        "(default: the list, on stdout)",
    )
    add(
        "--format",
        metavar="EXT",
        help="one of those extensions; with a folder as -o, each recording gets such a file",
    )
    add("--overwrite", action="store_true", help="replace files that exist")
    moments = parser.add_argument_group("moments")
    add = moments.add_mutually_exclusive_group().add_argument
    add("--top", type=int, metavar="N", help="how many from each recording, or in a best-of (10)")
    add("--all", action="store_true", help="every laugh with its line, none joined")
    add = moments.add_argument
    add("--only", metavar="1,3,4", help="just the moments of these ranks")
    add("--before", type=float, metavar="S", help="seconds of lead-in, about (15)")
    add("--after", type=float, metavar="S", help="seconds after the laugh (1)")
    add("--max-length", type=float, metavar="S", help="the most seconds that a moment may last")
    add("--meeting", action="store_true", help="the files are one show's microphones and video")
    add = parser.add_argument_group("ready to post").add_argument
    add("--captions", action="store_true", help="burn in the words of --transcript, or Whisper's")
    add("--aspect", metavar="W:H", help="such as 9:16: the picture over a blurred copy of itself")
    add("--loudness", type=float, metavar="LUFS", help="of each moment, such as -14")
    words = parser.add_argument_group("the line that got each laugh").add_mutually_exclusive_group()
    words.add_argument(
        "--transcript",
        metavar="PATH",
        help="subtitles, Whisper's JSON or other timed words, or a folder of such files",
    )
    words.add_argument("--transcribe", action="store_true", help="transcribe the lead-ins")
    add_transcription_options(parser)
    add_labels_option(parser)
    add_reading_options(parser, "labels or a transcript")
    add_detection_options(parser, channels=False)


def run(keywords: Keywords, log: Log) -> None:
    for path in sorted(laughtorch.highlights(**or_stdout(keywords), log=log).files):
        print(path)
