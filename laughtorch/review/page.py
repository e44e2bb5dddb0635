"""The review page, as the server's front or as one file that holds a recording's sound."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator

from laughtorch.report.page import render, render_pieces
from laughtorch.review.session import Session

CHUNK = 3 << 20  # bytes of audio written at a time; a multiple of 3, for base64


def served_page(session: Session) -> str:
    """The HTML that fetches everything else from the server."""
    count = len(session.sittings)
    return render("review.html", name="Review", data={"count": count}, sounds=[], served=True)


def standalone_page(session: Session) -> Iterator[str]:
    """The HTML, in chunks, of a `session` of one recording that is ready."""
    (sitting,), state = session.sittings, session.changes()
    (take,), (shown,) = sitting.takes, state["sittings"][0]["takes"]
    # The browser keeps decisions under this, so they outlive a page made again or moved.
    sound = f"{take.path.name} {sitting.waveforms}".encode(errors="replace")
    shown |= {"id": hashlib.sha256(sound).hexdigest()[:16], "file": f"{take.path.stem}.csv"}
    shown["video"] = False
    data = {"count": 1, "state": state, "waveforms": sitting.waveforms}

    def encoded(place: range) -> Iterator[str]:
        for start in place[::CHUNK]:
            yield b64encode(session.read_spool(start, min(CHUNK, place.stop - start))).decode()

    sounds = [encoded(session.spooled[take, lane]) for lane in range(take.lanes)]
    return render_pieces("review.html", name=sitting.name, data=data, sounds=sounds, served=False)
