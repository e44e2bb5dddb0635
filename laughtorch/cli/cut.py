"""Save each laugh as a clip, or a recording or video with its laughs muted, lowered or removed."""

import argparse
import glob
import math
import mimetypes
import os
from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.cli import complain
from laughtorch.cli.labels import add_label_arguments, add_labels_argument, laugh_finder
from laughtorch.cli.options import add_detection_arguments, listening
from laughtorch.errors import InputError
from laughtorch.io.atomic import FileId, check_free, check_room, identities, is_folder
from laughtorch.io.ledger import make_recipe
from laughtorch.progress import count_of
from laughtorch.timeline import Interval, laughter_in

if TYPE_CHECKING:
    from laughtorch.io.audio.tracks import Soundtrack

ENDINGS = {"clips": ".laughs", "mute": ".muted.wav", "duck": ".ducked.wav", "remove": ".cut.wav"}
IN_STEP = "; it still lines up with the picture"
WITHOUT_PICTURE = {
    "clips": "",
    "mute": IN_STEP,
    "duck": IN_STEP,
    "remove": "; it no longer lines up with the picture",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    parser.set_defaults(mode="clips")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a video (.mp4, .mov, .mkv, .webm), which keeps the picture; audio (.wav, .flac, "
        ".mp3, .m4a, .opus); or the clips' folder (default: NAME.laughs/, NAME.muted.wav, "
        "NAME.ducked.wav or NAME.cut.wav, here)",
    )
    add("--overwrite", action="store_true", help="replace files that exist")
    add_labels_argument(parser)
    add_label_arguments(parser)
    add_detection_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from laughtorch.editing.edits import check_edit, write_edit
    from laughtorch.editing.reels import uses_video_container
    from laughtorch.io.audio import open_recording, probe
    from laughtorch.io.audio.info import check_length
    from laughtorch.io.audio.tracks import Soundtrack
    from laughtorch.io.video import picture_of

    if args.output == "-":
        raise InputError("-o -: audio is not written to stdout; name a file or a folder")
    mode = args.mode if args.duck is None else "duck"
    if mode == "duck" and not abs(args.duck) > 0:
        raise InputError(f"--duck {args.duck:g}: give the decibels to lower laughs by, such as 12")
    info = probe(args.file, details=True)
    check_length(args.file, info.duration)
    name = Path(args.file).stem + ENDINGS[mode]
    sound, output, notes = Soundtrack(args.file, info), Path(args.output or name), []
    if mode != "clips":
        output = output / name if args.output and is_folder(args.output) else output
        notes = check_edit(sound, output, removing=mode == "remove")
    elif _names_a_file(args.output or name):
        raise InputError(f"{output}: a file, but clips need a folder; or add --mute or --remove")
    recordings = [open_recording(args.file, duration=info.duration, channels=info.channels)]
    find, sources = laugh_finder(args, recordings)
    inputs = identities([args.file, *sources])
    if mode != "clips":
        check_free(output, args.overwrite, inputs)
    check_room(output)
    for note in notes:
        complain(note)
    with listening(recordings) as advance:
        (found,) = find(recordings, advance)
    if isinstance(found, InputError):
        raise found
    laughs = laughter_in(found.laughs)
    if mode == "clips":
        problems = _write_clips(sound, laughs, output, args.overwrite, inputs)
    else:
        decibels = {"remove": None, "mute": math.inf}.get(mode, abs(args.duck or 0))
        problems = write_edit(sound, laughs, decibels, output, args.overwrite)
        print(output)
    seconds = sum(end - start for start, end in laughs)
    complain(f"{args.file}: {count_of(len(laughs), 'laugh')}, {seconds:.1f} s in all")
    if picture_of(args.file) and (mode == "clips" or not uses_video_container(args.file, output)):
        advice = "" if mode == "clips" else "; with a video's name, -o keeps the picture"
        complain(f"{args.file}: only its sound was written{WITHOUT_PICTURE[mode]}{advice}")
    for problem in problems:
        complain(problem)
    return 1 if problems else 0


def _write_clips(
    sound: "Soundtrack",
    laughs: list[Interval],
    folder: Path,
    overwrite: bool,
    inputs: Set[FileId],
) -> list[str]:
    """A wav file for each laugh, exact to the sample in any format. Returns lines about damage."""
    from laughtorch.editing.cuts import faded_excerpts
    from laughtorch.editing.reels import replacing_clips
    from laughtorch.io.audio.encode import write_audio

    source, info, blocks = Path(sound.path), sound.info, sound.blocks()
    paths = [folder / f"{source.stem}_{start:09.3f}-{end:09.3f}.wav" for start, end in laughs]
    pattern = f"{glob.escape(source.stem)}_*.wav"
    recipe = make_recipe("a clip of", source.resolve())
    with replacing_clips(folder, pattern, paths, recipe, overwrite, inputs):
        for path, clip in zip(paths, faded_excerpts(blocks, laughs, info.rate), strict=True):
            if clip.size:  # or its label lies past the end of a truncated file
                write_audio(
                    path, [clip], info.rate, info.depth, overwrite, recipe, replace(info, tags={})
                )
                print(path)
    for _ in blocks:  # damage shows only at the end
        pass
    return sound.problems


def _names_a_file(output: str) -> bool:
    """Whether `output` is a file, or is named like one; `episode.laughs` and `a.mp4/` are not."""
    from laughtorch.io.paths import AUDIO_SUFFIXES

    path = Path(output)
    if path.exists():
        return not path.is_dir()
    known = path.suffix.lower() in AUDIO_SUFFIXES or mimetypes.guess_type(path.name)[0]
    return bool(known) and not output.endswith(("/", os.sep))
