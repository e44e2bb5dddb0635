"""Find where each story or topic starts in a recording or a transcript, and write chapters."""

import argparse
import sys
from collections.abc import Set
from pathlib import Path

from laughtorch.cli import complain
from laughtorch.cli.words import (
    add_transcription_arguments,
    save_transcript,
    transcriber_from,
    transcription_option,
)
from laughtorch.errors import InputError
from laughtorch.io.atomic import FileId, check_free, identities, write_file
from laughtorch.stories.chapters import FORMATS, format_of, youtube_accepts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="FILE",
        help="audio or video, or a transcript: Whisper's JSON, SRT, VTT, CTM, TextGrid or CSV",
    )
    add("--audio", metavar="FILE", help="a transcript's recording, for its pitch and its length")
    add("--model", metavar="FILE", default="story", help="a trained model (default: the shipped)")
    add("--count", metavar="N", type=int, help="give exactly N stories")
    add(
        "--format",
        type=str.lower,
        choices=FORMATS,
        help="default: by the ending of -o, or else csv",
    )
    add("-o", "--output", metavar="OUT", type=Path, help="a file to write instead of stdout")
    add("--overwrite", action="store_true", help="replace OUT or the saved transcript")
    add("--encoding", help="the transcript's, if it is not UTF-8")
    add("--recording", metavar="NAME", help="which to read, where a CTM file holds several")
    add_transcription_arguments(parser)


def run(args: argparse.Namespace) -> int:
    args.output = None if args.output == Path("-") else args.output

    from laughtorch.formats.model_file import locate_model
    from laughtorch.io.audio import open_recording

    inputs = identities([args.source, args.audio, locate_model(args.model, "story")])
    name = _format_name(args, inputs)

    from laughtorch.stories.api import is_recording, stories_of
    from laughtorch.stories.segmenter import Segmenter, check_count
    from laughtorch.transcripts.reading import read_transcript

    check_count(args.count)
    model, audio, recording = Segmenter.load(args.model), args.audio, open_recording(args.source)
    if is_recording(args.source):
        if audio:
            raise InputError(f"--audio: goes with a transcript, and {args.source} is a recording")
        words = transcriber_from(args, inputs, filter(None, [args.output]))(recording)
        save_transcript(args, words)
        for problem in recording.problems:
            complain(problem)
        if not len(words):
            complain(f"{args.source}: no speech was heard")
        audio = None if recording.problems else args.source
    elif option := transcription_option(args):
        raise InputError(f"{option}: goes with a recording, and {args.source} is a transcript")
    else:
        words = read_transcript(args.source, args.encoding, args.recording)
    stories = stories_of(words, model, audio, args.count)
    if args.audio and not model.scorer.uses_audio:
        complain("this model was trained without audio, so --audio only sets the last story's end")
    if model.scorer.uses_audio and not (audio or recording.problems):
        complain("this model also uses pitch and intensity; give it the recording with --audio")
    if name == "youtube" and not youtube_accepts(stories):
        complain("YouTube shows chapters only if there are 3 or more, each 10 s long; see --count")
    content = FORMATS[name].render(stories).encode()
    if args.output:
        write_file(args.output, content, args.overwrite, recipe="stories")
    else:
        sys.stdout.buffer.write(content)  # UTF-8, whatever the console's code page
    return 1 if recording.problems else 0


def _format_name(args: argparse.Namespace, inputs: Set[FileId]) -> str:
    """Refuses an output that cannot be used before any work is done."""
    output = args.output
    if not output:
        return args.format or "csv"
    check_free(output, args.overwrite, inputs, editable=True)
    if not (name := args.format or format_of(output)):
        known = ", ".join(f"{form.endings[-1]} ({key})" for key, form in FORMATS.items())
        raise InputError(f"{output}: its ending names no format; use {known}, or add --format")
    return name
