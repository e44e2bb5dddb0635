"""The review page, as the server's front or as one file that holds a recording's sound."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator

from laughtorch.report.page import render, render_pieces
from laughtorch.review.session import Session


def served_page(session: Session) -> str:
    """The HTML that fetches everything else from the server."""
    count = len(session.groups)
    return render("review.html", name="Review", data={"count": count}, sounds=[], served=True)


def standalone_page(session: Session) -> Iterator[str]:
    """The HTML, in chunks, of a `session` of one recording that is ready."""
    (group,), state = session.groups, session.changes()
    (take,), (shown,) = group.takes, state["groups"][0]["takes"]
    # The browser keeps decisions under this, so they outlive a page made again or moved.
    sound = f"{take.path.name} {group.waveforms}".encode(errors="replace")
    shown |= {"id": hashlib.sha256(sound).hexdigest()[:16], "file": f"{take.path.stem}.csv"}
    shown["video"] = False
    data = {"count": 1, "state": state, "waveforms": group.waveforms}
    sounds = [
        (b64encode(chunk).decode() for chunk in session.read_spool(place))
        for place in session.spooled.values()
    ]
    return render_pieces("review.html", name=group.name, data=data, sounds=sounds, served=False)
