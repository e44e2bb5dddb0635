"""Hear each laugh, accept or reject it, and save the corrected labels."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from laughtorch.cli import complain, import_torch
from laughtorch.cli.labels import add_label_arguments, label_reader
from laughtorch.cli.options import add_detection_arguments, options_from
from laughtorch.errors import InputError
from laughtorch.io.atomic import atomic_write, check_free, check_room, identities, is_folder

if TYPE_CHECKING:
    from laughtorch.review.session import Session

MAX_HOURS = 12  # of sound in one page, at about 14 MB an hour
MOST_RECORDINGS = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a recording, a video, a folder or a pattern")
    add(
        "--meeting",
        action="store_true",
        help="the files or channels are one meeting's microphones, and each gets a lane. "
        "In a folder, each sub-folder is a meeting of its own",
    )
    add("--labels", type=Path, help="start from this label file, or from a folder of them")
    add = parser.add_argument_group(
        "on a local server", "Each decision is saved at once, in NAME.reviewed.csv."
    ).add_argument
    add("--serve", action="store_true", help="even for one recording without --meeting or --labels")
    add("--port", type=int, help="default: one that is free")
    add("--no-browser", action="store_true", help="only print the address")
    add = parser.add_argument_group("as one HTML file, for one recording").add_argument
    add("-o", "--output", metavar="OUT", help="default: NAME.review.html, here")
    add("--overwrite", action="store_true", help="replace OUT if it exists")
    add_label_arguments(parser)
    add_detection_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from laughtorch.formats.model_file import locate_model
    from laughtorch.io.paths import find_inputs
    from laughtorch.review.session import Session
    from laughtorch.review.takes import assign_labels, takes_of

    options, inputs = options_from(args), find_inputs(args.paths)
    for line in inputs.problems + inputs.notes:
        complain(line)
    if not inputs.files:
        return 1
    if len(inputs.files) > MOST_RECORDINGS:
        cause = f"{len(inputs.files):,} recordings, but one review takes {MOST_RECORDINGS:,}"
        raise InputError(f"{args.paths[0]}: {cause}; give a part of them")
    takes = takes_of(inputs.recordings)
    served = args.serve or args.port is not None or args.no_browser
    if args.output and (served or takes[1:]):
        raise InputError("-o: one page holds one recording, and needs no server; leave out -o")
    plain = inputs.files == args.paths and not (inputs.files[1:] or args.meeting or args.labels)
    standalone = not served and bool(args.output or plain)
    args.model = locate_model(args.model)
    if args.labels:
        complain(assign_labels(takes, args.labels, label_reader(args)))
    session = Session(takes, options, partial(label_reader, args), complain, standalone)
    with session.spool:
        (_write_page if standalone else _serve)(args, session)
    return 1 if inputs.problems or any(take.problems for take in takes) else 0


def _write_page(args: argparse.Namespace, session: "Session") -> None:
    from laughtorch.review.page import standalone_page

    (take,), where = session.sittings[0].takes, args.output or "."
    output = Path(where, f"{take.path.stem}.review.html") if is_folder(where) else Path(where)
    read = [take.path, args.model, args.labels]
    check_free(output, args.overwrite, identities(read), output.suffix != ".html")
    session.open(session.sittings[0])
    if not take.usable:
        return
    if take.recording.duration * take.lanes > MAX_HOURS * 3600:
        raise InputError(f"{take.path}: over the {MAX_HOURS} hours that a page holds; add --serve")
    with _preparing(session) as preparing:
        _detect(args, session)
        preparing.join()
    if take.usable:
        with (
            atomic_write(output, args.overwrite) as draft,
            draft.open("w", encoding="utf-8", errors="replace") as file,
        ):
            file.writelines(standalone_page(session))
        print(output)


def _serve(args: argparse.Namespace, session: "Session") -> None:
    import webbrowser

    from laughtorch.review.server import ReviewServer

    def cover() -> None:
        session.decided.wait()
        session.cover()

    for path in {t.path.parent: t.path for s in session.sittings for t in s.takes}.values():
        check_room(path.with_suffix(".reviewed.csv"))
    with ReviewServer(session, args.port) as server, _preparing(session):
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        Thread(target=cover, daemon=True).start()
        try:
            with suppress(KeyboardInterrupt):  # which is how a review ends
                print(server.address(), flush=True)
                complain("decisions are saved beside each recording as you go; Ctrl-C ends it")
                if not args.no_browser:
                    ticket = server.address(*server.tickets)
                    Thread(target=webbrowser.open, args=[ticket], daemon=True).start()
                _detect(args, session)
                while not session.stop.wait(1):  # on Windows, Ctrl-C does not end a longer wait
                    pass
        finally:
            server.shutdown()
    session.cover()


@contextmanager
def _preparing(session: "Session") -> Iterator[Thread]:
    """Make the sound ready meanwhile, as torch loads and the model runs."""
    (thread := Thread(target=session.prepare)).start()
    try:
        yield thread
    finally:
        session.stop.set()
        thread.join()


def _detect(args: argparse.Namespace, session: "Session") -> None:
    import_torch()

    from laughtorch.inference.devices import open_detector

    recordings = [take.recording for sitting in session.sittings for take in sitting.takes]
    session.detect(open_detector(args.model, args.device, recordings))
