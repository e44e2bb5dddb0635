"""Find the laughs in audio and video files."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from laughtorch.cli import complain, import_torch
from laughtorch.cli.labels import BESIDE, add_label_arguments, add_labels_argument, given_labels
from laughtorch.cli.options import add_detection_arguments, options_from
from laughtorch.errors import InputError
from laughtorch.formats.detections import FORMATS, STATES, Format, format_of
from laughtorch.inference.options import Options
from laughtorch.io.atomic import is_folder

if TYPE_CHECKING:
    from laughtorch.analysis.company import Turns
    from laughtorch.io.paths import Inputs
    from laughtorch.recording import Recording

JSON_LINES = (".jsonl", ".json", ".ndjson")
CONFLICTS = {
    "manifest": ("summary", "probabilities", "transcript", "labels"),
    "states": ("summary", "probabilities", "transcript", "labels", "describe"),
    "probabilities": ("labels", "describe", "transcript"),
    "all_segments": ("describe", "transcript"),
}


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
    add_labels_argument(parser)
    add_detection_arguments(parser)
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o", "--output", metavar="OUT", help="a file, or a folder for a file a recording"
    )
    output.add_argument(
        "--format", type=str.lower, choices=FORMATS, help="default: the extension of -o, or csv"
    )
    existing = output.add_mutually_exclusive_group().add_argument
    existing(
        "--overwrite",
        action="store_true",
        help="replace files that exist; in a TextGrid or ELAN file, only our own tiers",
    )
    existing(
        "--resume",
        action="store_true",
        help="keep the outputs that are up to date, and redo the rest",
    )
    instead = output.add_mutually_exclusive_group().add_argument
    instead("--all-segments", action="store_true", help="every decoded segment, not only laughs")
    instead("--summary", action="store_true", help="one row for each file or channel")
    instead("--probabilities", action="store_true", help="each frame's probability of laughter")
    output.add_argument(
        "--transcript",
        type=Path,
        metavar="PATH",
        help="this SRT, VTT or JSON file with [laughter] put in, or each in this folder. "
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
    add_label_arguments(parser, "labels, transcripts or a manifest")


def run(args: argparse.Namespace) -> int:
    options = options_from(args)
    if not args.labels:
        import_torch()
    _check_choices(args)

    from laughtorch.io.paths import Inputs, find_inputs, twins_of

    if args.manifest:
        from laughtorch.formats.manifest import open_manifest

        wanted = {"laughs": True, "error": True, "segments": args.all_segments, STATES: args.states}
        with open_manifest(
            args.manifest, args.encoding, {n for n in wanted if wanted[n]}
        ) as manifest:
            for line in manifest.notes:
                complain(line)
            return _run(args, options, Inputs(manifest.first), manifest.parts, manifest.count)
    inputs = find_inputs(args.paths)
    for line in inputs.problems + inputs.notes:
        complain(line)
    if not inputs.files:
        return 1
    if args.labels is BESIDE or (args.labels and args.labels.is_dir()):
        # A video and its sound share one label file, and one ELAN file.
        own = twins_of(inputs.files)
        inputs.recordings = [r for r in inputs.recordings if r.name in own]
    return _run(args, options, inputs, lambda: [inputs.recordings], len(inputs.recordings))


def _run(
    args: argparse.Namespace,
    options: Options,
    inputs: "Inputs",
    parts: Callable[[], Iterable[Sequence["Recording"]]],
    count: int,
) -> int:
    """Detect in `count` recordings that come in `parts`; `inputs` has all or the first of them."""
    from laughtorch.cli.batch import finders
    from laughtorch.cli.batch.destination import Destination
    from laughtorch.cli.batch.run import Batch
    from laughtorch.cli.transcripts import turns_of
    from laughtorch.io.ledger import content_digest, fingerprint, make_recipe
    from laughtorch.recording import Detection

    output, recordings = None if args.output == "-" else args.output, inputs.recordings
    turns: Mapping[str, Turns] = {}
    if args.transcript and not args.describe:
        view, texts = _transcript_view(args, output, recordings)
    else:
        texts = []
        if args.transcript:
            turns, texts = turns_of(args.transcript, recordings, args.meeting, args.encoding)
        view = _view(args, output, recordings, turns)
    view.check()
    destination = Destination.plan(output, view, inputs, args.overwrite)
    read: list[str | Path] = [*inputs.files, *texts, *filter(None, [args.manifest])]
    if args.labels:
        # The analyst's own ELAN file, which is to get the laughs, is not where they come from.
        merged = {path.resolve() for path in destination.existing if destination.merges}
        given, files = given_labels(args, recordings, merged)
        destination.protect([*read, *files])
        source, outcomes = "labels", dict(zip(inputs.files, given, strict=True))
        # With its labels, a recording's recipe changes when they do.
        recordings[:] = [
            found.recording if isinstance(found, Detection) else recording
            for recording, found in zip(recordings, given, strict=True)
        ]
        find = finders.by_labels(outcomes, args.meeting and (view.one_clock or args.describe))
    else:
        from laughtorch.formats.model_file import locate_model

        destination.protect([*read, model := locate_model(args.model)])
        source = content_digest(Path(model))
        find = finders.by_model(args.model, args.device, recordings, options)
    if args.describe:
        find = finders.with_descriptions(find, args.meeting, turns)
    shown = view.suffix, view.name, args.all_segments, args.describe, args.encoding
    settings = make_recipe(options, shown, source, *map(fingerprint, texts))
    whole = Batch(find, options, destination, settings, args.resume).run(parts, count)
    return 0 if whole and not inputs.problems else 1


def _check_choices(args: argparse.Namespace) -> None:
    from laughtorch.cli.batch.ranks import under_torchrun

    for first, others in CONFLICTS.items():
        for second in others:
            if getattr(args, first) and getattr(args, second):
                raise InputError(f"--{first.replace('_', '-')}: does not go with --{second}")
    if args.summary and args.transcript and not args.describe:
        raise InputError("--summary: goes with --transcript only under --describe")
    if args.manifest == "-" and under_torchrun():
        raise InputError("--manifest -: ranks cannot share stdin; give a file")


def _file_and_format(
    args: argparse.Namespace, output: str | None
) -> tuple[Path | None, str | None]:
    file = None if output is None or is_folder(output) else Path(output)
    named = format_of(file) if file else None
    if file and named in ("textgrid", "eaf") and args.format not in (None, named) and file.exists():
        raise InputError(f"{file}: would lose its tiers as {args.format}; write to another name")
    return file, args.format or named


def _transcript_view(
    args: argparse.Namespace, output: str | None, recordings: Sequence["Recording"]
) -> tuple[Format, list[Path]]:
    """The view of `args.transcript` with the laughs put in, and the files that it reads."""
    from laughtorch.cli.batch import views
    from laughtorch.cli.transcripts import ONE_ONLY, transcripts_in
    from laughtorch.recording import by_meeting

    if args.transcript.is_dir():
        paths = transcripts_in(args.transcript, recordings, (".srt", ".vtt", ".json"))
        view, texts = views.transcripts(paths, args.encoding), list(paths.values())
    elif len(by_meeting(recordings) if args.meeting else recordings) > 1:
        raise InputError(ONE_ONLY)
    else:
        view, texts = views.transcript(args.transcript, args.encoding), [args.transcript]
    _, form = _file_and_format(args, output)
    for suffix in (path.suffix for path in texts):
        if form and FORMATS[form].suffix != suffix.lower():
            raise InputError(f"--transcript: a {suffix} file is not converted to {form}")
    return view, texts


def _view(
    args: argparse.Namespace,
    output: str | None,
    recordings: Sequence["Recording"],
    turns: Mapping[str, "Turns"],
) -> Format:
    from laughtorch.cli.batch import views

    file, form = _file_and_format(args, output)
    if args.manifest:
        if args.format not in (None, "json") or (file and file.suffix.lower() not in JSON_LINES):
            raise InputError("--manifest: its results are JSON Lines; write them to a .jsonl file")
        name = "stdin" if args.manifest == "-" else Path(args.manifest).stem
        return views.manifest_rows(f"{name}.laughs.jsonl", args.all_segments)
    if file and not form:
        known = ", ".join(f"{name} ({each.suffix})" for name, each in FORMATS.items())
        advice = f"end it in / for a folder, or give one of these as --format or extension: {known}"
        raise InputError(f"{file}: its extension names no format; {advice}")
    form = form or "csv"
    if args.summary:
        return views.summary(form, bool(args.labels), args.describe, args.meeting, turns)
    if args.describe:
        return views.described(form, args.meeting, bool(turns))
    if args.probabilities:
        return views.probabilities(form)
    view = FORMATS[form] if args.all_segments else views.laughs(form)
    if args.states and not view.tiered:
        if args.all_segments:
            raise InputError("--states: goes with --all-segments only as textgrid, eaf or json")
        return views.states(form)
    if args.meeting and form in ("textgrid", "eaf", "rttm") and (file or output is None):
        return views.by_microphone(view, recordings)
    return view
