"""Find the laughs in audio and video files."""

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.cli import complain, import_torch
from laughtorch.cli.options import add_detection_arguments, options_from
from laughtorch.errors import InputError
from laughtorch.inference.options import Options
from laughtorch.io.atomic import is_folder
from laughtorch.io.export import FORMATS, STATES, Format, format_of

if TYPE_CHECKING:
    from laughtorch.io.paths import Inputs
    from laughtorch.recording import Recording

JSON_LINES = (".jsonl", ".json", ".ndjson")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    given = parser.add_mutually_exclusive_group(required=True).add_argument
    given("paths", nargs="*", default=[], metavar="PATH", help="a file, a folder or a pattern")
    given(
        "--manifest",
        metavar="FILE",
        help="JSON Lines, CSV or a list of paths; each row is printed as JSON with its laughs",
    )
    parser.add_argument(
        "--meeting",
        action="store_true",
        help="the files or channels are one meeting's microphones: a laugh goes to who laughed. "
        "In a folder, each sub-folder is a meeting of its own",
    )
    add_detection_arguments(parser)
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o", "--output", metavar="OUT", help="a file, or a folder for a file a recording"
    )
    output.add_argument(
        "--format", type=str.lower, choices=FORMATS, help="default: the extension of -o, or csv"
    )
    existing = output.add_mutually_exclusive_group().add_argument
    existing("--overwrite", action="store_true", help="replace files that exist")
    existing(
        "--resume",
        action="store_true",
        help="keep the outputs that are up to date, and redo the rest",
    )
    instead = output.add_mutually_exclusive_group().add_argument
    instead("--all-segments", action="store_true", help="every decoded segment, not only laughs")
    instead("--summary", action="store_true", help="one row for each file or channel")
    instead("--probabilities", action="store_true", help="each frame's probability of laughter")
    instead("--transcript", metavar="FILE", help="this SRT, VTT or JSON file, with [laughter]")
    output.add_argument(
        "--states",
        action="store_true",
        help="the decoded states: beside the laughs in a TextGrid, ELAN or JSON file, else instead",
    )
    output.add_argument("--encoding", help="of the transcript or manifest, if it is not UTF-8")


def run(args: argparse.Namespace) -> int:
    options = options_from(args)
    _check_choices(args)
    import_torch()

    from laughtorch.io.paths import Inputs, find_inputs
    from laughtorch.recording import by_meeting

    output = None if args.output == "-" else args.output
    view = _view(args, output)
    if args.manifest:
        from laughtorch.io.manifest import open_manifest

        wanted = {"laughs": True, "error": True, "segments": args.all_segments, STATES: args.states}
        with open_manifest(
            args.manifest, args.encoding, {n for n in wanted if wanted[n]}
        ) as manifest:
            for line in manifest.notes:
                complain(line)
            return _run(args, options, view, Inputs(manifest.first), manifest.parts, manifest.count)
    inputs = find_inputs(args.paths)
    for line in inputs.problems + inputs.notes:
        complain(line)
    if not inputs.files:
        return 1
    if args.transcript and len(by_meeting(inputs.recordings) if args.meeting else inputs.files) > 1:
        raise InputError("--transcript: goes with one recording, or with one --meeting")
    return _run(args, options, view, inputs, lambda: [inputs.recordings], len(inputs.recordings))


def _run(
    args: argparse.Namespace,
    options: Options,
    view: Format,
    inputs: "Inputs",
    parts: Callable[[], Iterable[Sequence["Recording"]]],
    count: int,
) -> int:
    """Detect in `count` recordings that come in `parts`; `inputs` has all or the first of them."""
    from laughtorch.cli.batch.destination import Destination
    from laughtorch.cli.batch.run import Batch
    from laughtorch.inference.devices import open_detector
    from laughtorch.io.ledger import content_digest, fingerprint, make_recipe
    from laughtorch.io.model_file import locate_model

    model, texts = str(locate_model(args.model)), [args.transcript] if args.transcript else []
    output = None if args.output == "-" else args.output
    read = [model, *texts, *([args.manifest] if args.manifest else [])]
    destination = Destination.plan(output, view, inputs, args.overwrite, read)
    detector = open_detector(args.model, args.device, inputs.recordings)
    shown = view.suffix, view.name, args.all_segments, args.encoding
    settings = make_recipe(options, shown, content_digest(Path(model)), *map(fingerprint, texts))
    whole = Batch(detector, options, destination, settings, args.resume).run(parts, count)
    return 0 if whole and not inputs.problems else 1


def _check_choices(args: argparse.Namespace) -> None:
    for first in ("manifest", "states"):
        for second in ("summary", "probabilities", "transcript"):
            if getattr(args, first) and getattr(args, second):
                raise InputError(f"--{first}: does not go with --{second}")
    if args.manifest == "-" and "TORCHELASTIC_RUN_ID" in os.environ:
        raise InputError("--manifest -: ranks cannot share stdin; give a file")


def _view(args: argparse.Namespace, output: str | None) -> Format:
    from laughtorch.cli.batch import views

    file = None if output is None or is_folder(output) else Path(output)
    form = args.format or (format_of(file) if file else None)
    if args.manifest:
        if args.format not in (None, "json") or (file and file.suffix.lower() not in JSON_LINES):
            raise InputError("--manifest: its results are JSON Lines; write them to a .jsonl file")
        name = "stdin" if args.manifest == "-" else Path(args.manifest).stem
        return views.manifest_rows(f"{name}.laughs.jsonl", args.all_segments)
    if args.transcript:
        view = views.transcript(args.transcript, args.encoding)
        if form and FORMATS[form].suffix != view.suffix.lower():
            raise InputError(f"--transcript: a {view.suffix} file is not converted to {form}")
        return view
    if file and not form:
        raise InputError(f"{file}: its extension names no format; give --format, or end it in /")
    if args.summary:
        return views.summary(form or "csv")
    if args.probabilities:
        return views.probabilities(form or "csv")
    if args.states and not FORMATS[form or "csv"].tiered:
        if args.all_segments:
            raise InputError("--states: goes with --all-segments only as textgrid, eaf or json")
        return views.states(form or "csv")
    return FORMATS[form or "csv"] if args.all_segments else views.laughs(form or "csv")
