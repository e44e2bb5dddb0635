"""The review page, as the server's front or as one file that holds a recording's sound."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from threading import Event

from laughtorch.report.page import render, render_pieces
from laughtorch.review.media import preview
from laughtorch.review.session import Session


def served_page(session: Session) -> str:
    """Render the HTML that fetches everything else from the server."""
    count = len(session.groups)
    return render("review.html", name="Review", data={"count": count}, sounds=[], served=True)


def standalone_page(session: Session) -> Iterator[str]:
    """Render the HTML, in chunks, of a `session` of one recording that is ready."""
    (group,), state = session.groups, session.changes()
    (take,), (shown,) = group.takes, state["groups"][0]["takes"]
    (waveforms,) = group.waveforms
    mixed = preview(take.media, 1, False, Event())[0] if take.lanes > 1 else waveforms
    shown |= {
        "file": f"{take.path.stem}.csv",
        "video": False,
        # The browser keeps decisions under these two, so they outlive a name and a page. The
        # waveform's gain is left out, since its last digits depend on numpy's version.
        "sound": _digest(str([lane["peaks"] for lane in mixed])),
        "beginning": _digest(take.decisions.text() if take.decisions else ""),
        # Where pages of earlier versions kept them, and for how many lanes.
        "journals": {_digest(f"{take.path.name} {[w]}"): len(w) for w in (mixed, waveforms)},
    }
    data = {"count": 1, "state": state, "waveforms": group.waveforms}
    sounds = [
        (b64encode(chunk).decode() for chunk in session.read_spool(place))
        for place in session.spooled.values()
    ]
    return render_pieces("review.html", name=group.name, data=data, sounds=sounds, served=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
