"""Find where each story or topic starts in a recording or a transcript, and write chapters."""

from argparse import ArgumentParser

import laughtorch
from laughtorch.cli.options import Keywords, add_transcription_options, or_stdout
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "transcript",
        metavar="FILE",
        help="audio or video, or a transcript: Whisper's JSON, SRT, VTT, CTM, TextGrid or CSV",
    )
    add("--audio", metavar="FILE", help="a transcript's recording, for its pitch and its length")
    add("--model", metavar="FILE", help="a trained model (default: the shipped)")
    add("--count", metavar="N", type=int, help="give exactly N stories")
    text = "csv, json, youtube, podcast or ffmpeg (default: by the ending of -o, or else csv)"
    add("--format", metavar="NAME", help=text)
    add("-o", "--output", metavar="OUT", help="a file to write instead of stdout")
    add("--overwrite", action="store_true", help="replace OUT or the saved transcript")
    add("--encoding", help="the transcript's, if it is not UTF-8")
    add("--recording", metavar="NAME", help="which to read, where a CTM file holds several")
    add("--device", metavar="D", help="for transcribing: cpu, cuda or cuda:1 (default: any GPU)")
    add_transcription_options(parser)


def run(keywords: Keywords, log: Log) -> None:
    laughtorch.find_stories(**or_stdout(keywords), log=log)
