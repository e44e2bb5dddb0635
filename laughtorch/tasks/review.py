"""`review_laughs`: hear each laugh, accept or reject it, and save the corrected labels."""

import os
import webbrowser
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Literal

from laughtorch.errors import InputError
from laughtorch.formats.matching import REVIEWED
from laughtorch.inference.options import Options
from laughtorch.io.atomic import check_room
from laughtorch.progress import Log
from laughtorch.review.page import standalone_page
from laughtorch.review.session import Session
from laughtorch.review.takes import assign_labels, takes_of
from laughtorch.tasks.finder import Device, Finder, Model, inputs_of, label_reader
from laughtorch.tasks.outputs import Name, Plan, file_in
from laughtorch.timeline import Seconds

MAX_HOURS = 12  # of sound in one page, at about 14 MB an hour
MOST_RECORDINGS = 2000


def review_laughs(
    paths: Name | Iterable[Name],
    output: Name | None = None,
    *,
    overwrite: bool = False,
    serve: bool = False,
    port: int | None = None,
    no_browser: bool = False,
    on_address: Callable[[str], object] = lambda address: None,
    meeting: bool = False,
    channels: Literal["mix", "each"] | None = None,
    model: Model = "tcn",
    device: Device = None,
    threshold: float | None = None,
    min_gap: Seconds = 0.0,
    min_duration: Seconds = 0.0,
    pad: Seconds = 0.0,
    labels: Name | None = None,
    laugh: str | Sequence[str] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    log: Log | None = None,
) -> Path | None:
    """Write one recording's review page and return that file, or serve a review until Ctrl-C.

    `on_address` is given the server's address. The other keywords are the command's options.
    """
    options, log = Options(threshold, min_gap, min_duration, pad, channels, meeting), log or Log()
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, Name) else paths)]
    if not (inputs := inputs_of(names, log)).files:
        return None
    if len(inputs.files) > MOST_RECORDINGS:
        cause = f"{len(inputs.files):,} recordings, but one review takes {MOST_RECORDINGS:,}"
        raise InputError(f"{names[0]}: {cause}; give a part of them")
    takes, served = takes_of(inputs), serve or port is not None or no_browser
    if output and (served or takes[1:]):
        raise InputError(
            "`output=`: one page holds one recording and needs no server; leave it out"
        )
    plain = inputs.files == names and not (names[1:] or meeting or labels)
    standalone, page = not served and bool(output or plain), None
    reader = partial(label_reader, laugh, label_column, encoding)
    (finder := Finder(options, model, device, None, reader(), log)).prepare([])
    if labels:
        log.note(assign_labels(takes, Path(labels), reader()))
    session = Session(takes, options, reader, log.note, standalone)

    def detect() -> None:
        session.detect(finder.detector([take.recording for take in takes]))

    with session.spool:
        if standalone:
            plan = Plan([takes[0].path, labels, *finder.files], overwrite, log)
            page = _write_page(
                session, file_in(output, f"{takes[0].path.stem}.review.html"), plan, detect
            )
        else:
            _serve(session, port, not no_browser, on_address, detect)
    for problem in (problem for take in takes for problem in take.problems):
        log.problem(problem)
    return page


def _write_page(
    session: Session, page: Path, plan: Plan, detect: Callable[[], None]
) -> Path | None:
    (take,) = session.groups[0].takes
    plan.claim(page)
    session.open(session.groups[0])
    if take.usable:
        if take.recording.duration * take.lanes > MAX_HOURS * 3600:
            cause = f"over the {MAX_HOURS} hours that a page holds"
            raise InputError(f"{take.path}: {cause}; add `serve=True`")
        with _preparing(session) as preparing:
            detect()
            preparing.join()
    if not take.usable:
        return None
    plan.write(page, standalone_page(session))
    return page


def _serve(
    session: Session,
    port: int | None,
    browser: bool,
    on_address: Callable[[str], object],
    detect: Callable[[], None],
) -> None:
    from laughtorch.review.server import ReviewServer

    def cover() -> None:
        session.decided.wait()
        session.cover()

    for path in {t.path.parent: t.path for group in session.groups for t in group.takes}.values():
        check_room(path.with_suffix(REVIEWED))
    with ReviewServer(session, port) as server, _preparing(session):
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        Thread(target=cover, daemon=True).start()
        try:
            with suppress(KeyboardInterrupt):  # which is how a review ends
                on_address(server.address())
                session.report(
                    "decisions are saved beside each recording as you go; Ctrl-C ends it"
                )
                if browser:
                    ticket = server.address(*server.tickets)
                    Thread(target=webbrowser.open, args=[ticket], daemon=True).start()
                detect()
                while not session.stop.wait(1):  # on Windows, Ctrl-C does not end a longer wait
                    pass
        finally:
            server.shutdown()
    session.cover()


@contextmanager
def _preparing(session: Session) -> Iterator[Thread]:
    """Make the sound ready meanwhile, as torch loads and the model runs."""
    (thread := Thread(target=session.prepare)).start()
    try:
        yield thread
    finally:
        session.stop.set()
        thread.join()
