"""Find laughs live: audio on stdin, a line of JSON for each laugh."""

import io
import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import cast

from laughtorch.cli.options import Keywords, add_model_options
from laughtorch.errors import InputError
from laughtorch.progress import Log
from laughtorch.timeline import SAMPLE_RATE, Segment

SAMPLE_TYPES = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4", "u8": "u1"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("raw samples", "Wav, mp3 and the like state their own.")
    add.add_argument("--rate", type=int, default=SAMPLE_RATE, metavar="HZ", help="default: 16000")
    add.add_argument(
        "--channels", type=int, default=1, metavar="N", help="interleaved, each taken separately"
    )
    add.add_argument("--samples", choices=SAMPLE_TYPES, default="s16le", help="default: s16le")
    add_model_options(parser)


def run(keywords: Keywords, log: Log) -> None:
    if sys.stdin.isatty():
        raise InputError("stdin: is a terminal; pipe in audio, as in `arecord -f cd | ... stream`")

    from laughtorch.inference.stream import Stream
    from laughtorch.io.audio.pipe import open_pipe

    source = cast(io.BufferedReader, sys.stdin.buffer)
    raw = keywords.pop("rate"), keywords.pop("channels"), SAMPLE_TYPES[keywords.pop("samples")]
    rate, channels, pieces = open_pipe(source, *raw)
    stream = Stream(rate, channels, **keywords)
    print(
        f"Listening at {rate} Hz; a laugh is reported within {stream.delay:.2f} s of its end.",
        file=sys.stderr,
    )
    try:
        for piece in pieces:
            _print(stream.push(piece))
    except (KeyboardInterrupt, InputError):  # the first is how a live stream usually ends
        _print(stream.finish())
        raise
    _print(stream.finish())


def _print(laughs: Iterable[Segment]) -> None:
    for laugh in laughs:
        print(json.dumps(laugh.to_dict()), flush=True)
