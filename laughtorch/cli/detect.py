"""Find the laughs in audio and video files."""

from argparse import ArgumentParser

import laughtorch
from laughtorch.cli import options
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    given = parser.add_mutually_exclusive_group(required=True).add_argument
    given("paths", nargs="*", default=[], metavar="PATH", help="a file, a folder or a pattern")
    given(
        "--manifest",
        metavar="FILE",
        help="JSON Lines, CSV or a list of paths; each row is printed as JSON with its laughs, "
        "and with --tag its text too, as tagged_text",
    )
    parser.add_argument(
        "--meeting",
        action="store_true",
        help="the files or channels are one meeting's microphones: a laugh goes to who laughed. "
        "In a folder, each sub-folder is a meeting of its own",
    )
    options.add_labels_option(parser)
    options.add_detection_options(parser)
    output = options.add_batch_options(
        parser,
        "csv, json, textgrid, eaf, audacity, rttm, srt, vtt, resolve, premiere or reaper, and txt "
        "for a transcript (default: by the extension of -o, or csv)",
    )
    instead = output.add_mutually_exclusive_group().add_argument
    instead("--all-segments", action="store_true", help="every decoded segment, not only laughs")
    instead("--summary", action="store_true", help="one row for each file or channel")
    instead("--probabilities", action="store_true", help="each frame's probability of laughter")
    output.add_argument(
        "--transcript",
        metavar="PATH",
        help="this transcript with the laughs put in, or each in this folder. "
        "With --describe, its speakers or those of an RTTM file give the turns",
    )
    output.add_argument(
        "--describe",
        action="store_true",
        help="add each laugh's level, voicing, F0 and pulses, and in a meeting who shared it",
    )
    output.add_argument(
        "--states",
        action="store_true",
        help="the decoded states: beside the laughs in a TextGrid, ELAN or JSON file, else instead",
    )
    options.add_reading_options(parser, "labels, transcripts or a manifest")
    options.add_transcription_options(parser, False, "aligning a manifest's text for --tag", "tiny")


def run(keywords: options.Keywords, log: Log) -> None:
    laughtorch.detect_batch(**options.or_stdout(keywords), log=log)
