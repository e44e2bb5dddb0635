"""The arguments of the commands that can make their own transcript."""

import argparse
import os
from collections.abc import Iterable, Set
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.errors import InputError
from laughtorch.io.atomic import FileId, check_free, write_file

if TYPE_CHECKING:
    from laughtorch.inference.transcription import Transcriber
    from laughtorch.transcripts import Transcript


def add_transcription_arguments(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the Whisper model, the language, and a file for the transcript."""
    add = parser.add_argument_group("transcribing, with the whisper extra").add_argument
    add(
        "--whisper",
        metavar="NAME|FOLDER",
        help="tiny, base, small (default), medium, large-v3-turbo, a model hub id or a folder",
    )
    add("--language", help="the one spoken, such as de or German (default: detected)")
    add("--save-transcript", metavar="FILE", type=Path, help="keep the words: .json, .srt or .vtt")


def transcription_option(args: argparse.Namespace) -> str | None:
    """The first of those options that `args` gives, for a command to refuse if it has no use."""
    given = (name for name in ("save_transcript", "whisper", "language") if getattr(args, name))
    return next((f"--{name.replace('_', '-')}" for name in given), None)


def transcriber_from(
    args: argparse.Namespace, inputs: Set[FileId], outputs: Iterable[Path]
) -> "Transcriber":
    """The transcriber that `args` ask for, once it is clear that its words can be saved.

    They may replace neither one of `inputs` nor of `outputs`, and another file only with
    `args.overwrite`. `args.device` is used if the command has it.
    """
    from laughtorch.transcripts.writing import TRANSCRIPT_FORMATS

    if path := args.save_transcript:
        if path.suffix.lower() not in TRANSCRIPT_FORMATS:
            endings = ", ".join(TRANSCRIPT_FORMATS)
            raise InputError(f"{path}: a transcript is saved under a name that ends in {endings}")
        if os.path.realpath(path) in map(os.path.realpath, outputs):
            raise InputError(f"{path}: is also the output; save the transcript under another name")
        check_free(path, args.overwrite, inputs, editable=True)

    from laughtorch.inference.transcription import Transcriber

    return Transcriber(args.whisper, args.language, getattr(args, "device", None))


def save_transcript(args: argparse.Namespace, words: "Transcript") -> None:
    """Write `words` to `args.save_transcript`, if there is one."""
    from laughtorch.transcripts.writing import TRANSCRIPT_FORMATS

    if path := args.save_transcript:
        text = TRANSCRIPT_FORMATS[path.suffix.lower()](words)
        write_file(path, text, args.overwrite, recipe="transcript")
