"""Save each laugh as a clip, or the audio with its laughs muted or removed."""

import argparse
import glob
import mimetypes
import os
from functools import partial
from pathlib import Path

from laughtorch.cli import complain
from laughtorch.cli.labels import add_label_arguments, add_labels_argument, given_labels
from laughtorch.cli.options import add_detection_arguments, detect_file, options_from
from laughtorch.errors import InputError
from laughtorch.io.atomic import check_free, check_room, is_folder
from laughtorch.io.ledger import make_recipe, recipe_of
from laughtorch.timeline import Seconds, laughter_in

ENDINGS = {"clips": ".laughs", "mute": ".muted.wav", "remove": ".cut.wav"}
MAX_GAPS: Seconds = 3600  # written out as silence, which lets a tiny file fill a disk
WITHOUT_PICTURE = {
    "clips": "",
    "mute": "; it still lines up with the picture",
    "remove": "; it no longer lines up with the picture, as it would with --mute",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a recording, or a video whose sound is to be cut")
    mode = parser.add_mutually_exclusive_group().add_argument
    for name, text in (
        ("clips", "save each laugh as a wav file in the folder OUT (default)"),
        ("mute", "save the audio with silence where the laughs were"),
        ("remove", "save the audio without the laughs, and so shorter"),
    ):
        mode(f"--{name}", dest="mode", action="store_const", const=name, help=text)
    parser.set_defaults(mode="clips")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a .wav, .flac, .mp3, .m4a or .opus file, or the clips' folder "
        "(default: NAME.laughs/, NAME.muted.wav or NAME.cut.wav, here)",
    )
    add("--overwrite", action="store_true", help="replace files that exist")
    add_labels_argument(parser)
    add_label_arguments(parser)
    add_detection_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from laughtorch.editing import cuts
    from laughtorch.io.audio import open_recording, probe, read_blocks
    from laughtorch.io.audio.encode import check_writable, write_audio
    from laughtorch.io.audio.info import check_length
    from laughtorch.io.paths import VIDEO_SUFFIXES

    if args.output == "-":
        raise InputError("-o -: audio is not written to stdout; name a file or a folder")
    info, stem = probe(args.file, details=True), Path(args.file).stem
    check_length(args.file, info.duration)
    name, inputs = stem + ENDINGS[args.mode], [args.file, args.model]
    options, found = options_from(args), None
    if args.labels:
        recording = open_recording(args.file, duration=info.duration, channels=info.channels)
        (given,), files = given_labels(args, [recording])
        if isinstance(given, InputError):
            raise given
        found, inputs = given, [*inputs, *files]
    output = Path(args.output or name)
    if args.mode != "clips":
        output = output / name if args.output and is_folder(args.output) else output
        check_writable(output, info.channels, info.layout)
        check_free(output, args.overwrite, inputs)
    elif _names_a_file(args.output or name):
        raise InputError(f"{output}: a file, but clips need a folder; or add --mute or --remove")
    check_room(output)
    laughs = laughter_in((found or detect_file(args, options)).laughs)
    problems: list[str] = []
    dtype = np.float64 if info.depth > 24 else np.float32  # which holds 24 bits exactly
    blocks = read_blocks(args.file, 10.0, problems.append, info.rate, dtype, MAX_GAPS)
    write = partial(write_audio, rate=info.rate, depth=info.depth, like=info)
    if args.mode == "clips":
        paths = [output / f"{stem}_{start:09.3f}-{end:09.3f}.wav" for start, end in laughs]
        recipe = make_recipe("a clip of", Path(args.file).resolve())
        named = sorted(output.glob(f"{glob.escape(stem)}_*.wav"))
        # The clips that an earlier run cut from this recording, and that nobody has changed.
        earlier = [path for path in named if recipe_of(path) == recipe]
        for path in paths + earlier:
            check_free(path, args.overwrite, inputs)
        for path, clip in zip(paths, cuts.lifted(blocks, laughs, info.rate), strict=True):
            write(path, [clip], overwrite=args.overwrite, recipe=recipe)
            print(path)
        for path in set(earlier) - set(paths):
            path.unlink()
        for _ in blocks:  # damage shows only at the end
            pass
    else:
        if args.mode == "mute":
            edited = cuts.muted(blocks, laughs, info.rate)
        else:
            edited = cuts.removed(blocks, laughs, info.rate, info.duration)
        write(output, edited, overwrite=args.overwrite)
        print(output)
    seconds = sum(end - start for start, end in laughs)
    complain(f"{args.file}: {len(laughs)} laugh{'s' * (len(laughs) != 1)}, {seconds:.1f} s in all")
    if Path(args.file).suffix.lower() in VIDEO_SUFFIXES:
        complain(f"{args.file}: only its sound was written{WITHOUT_PICTURE[args.mode]}")
    for problem in problems:
        complain(problem)
    return 1 if problems else 0


def _names_a_file(output: str) -> bool:
    """Whether `output` is a file, or is named like one; `episode.laughs` and `a.mp4/` are not."""
    from laughtorch.io.paths import AUDIO_SUFFIXES

    path = Path(output)
    if path.exists():
        return not path.is_dir()
    known = path.suffix.lower() in AUDIO_SUFFIXES or mimetypes.guess_type(path.name)[0]
    return bool(known) and not output.endswith(("/", os.sep))
