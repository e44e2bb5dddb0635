"""Write down what is said in audio and video files, with the laughs among the words."""

from argparse import ArgumentParser

import laughtorch
from laughtorch.cli import options
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder or a pattern")
    options.add_labels_option(parser)
    options.add_batch_options(parser, "srt, vtt, json or txt (default: by -o's extension, or srt)")
    options.add_transcription_options(parser, saving=False)
    options.add_detection_options(parser, channels=False)
    options.add_reading_options(parser)


def run(keywords: options.Keywords, log: Log) -> None:
    laughtorch.transcribe(**options.or_stdout(keywords), log=log)
