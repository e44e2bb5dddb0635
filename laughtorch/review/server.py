"""The local server of a review. Addresses hold numbers and never paths, and start with a token.

GET  /TOKEN/                         the page
GET  /TOKEN/changes/REVISION/GROUP   what is new, and which group is wanted first
GET  /TOKEN/waveforms/GROUP
GET  /TOKEN/sound/GROUP/TAKE/LANE
GET  /TOKEN/video/GROUP/TAKE         the file as it is
GET  /TOKEN/piece/GROUP/TAKE/N       a few seconds of it, converted
PUT  /TOKEN/labels/GROUP/TAKE        {version, rows}; 409 if the file has another version
"""

import json
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from laughtorch.errors import InputError
from laughtorch.review.media import VirtualWav, video_piece
from laughtorch.review.page import served_page
from laughtorch.review.session import CHUNK, Session
from laughtorch.review.takes import Take

LOOPBACK = "127.0.0.1"
# Any port, since a tunnel may have its own. Another name would be a web site posing as us.
HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
ROUTE = re.compile(r"/([\w-]+)/([a-z]*)((?:/\d{1,9})*)", re.ASCII)
RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})", re.ASCII)
MOST_BYTES = 16 << 20  # in a request: some 400,000 rows
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' blob: data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer(ThreadingTCPServer):
    """Serves a `session` on the loopback interface, at `port` or else at one that is free."""

    daemon_threads, request_queue_size = True, 64
    allow_reuse_address = sys.platform != "win32"  # where it would let two servers share a port

    def __init__(self, session: Session, port: int | None = None) -> None:
        self.session, self.token = session, secrets.token_urlsafe(16)
        # Other users can read a browser's command line, so that gets a ticket which works once.
        self.tickets = {secrets.token_urlsafe(16)}
        try:
            super().__init__((LOOPBACK, port or 0), ReviewRequest)
        except (OSError, OverflowError) as error:
            raise InputError(f"`port={port}`: {error.args[-1]}") from error

    def address(self, key: str | None = None) -> str:
        """The page's, with the token or another `key`."""
        return f"http://{LOOPBACK}:{self.server_address[1]}/{key or self.token}/"


class ReviewRequest(BaseHTTPRequestHandler):
    server: ReviewServer
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a player drops its request whenever it seeks
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged: addresses hold the token."""

    def do_GET(self) -> None:
        route, server = ROUTE.fullmatch(self.path), self.server
        if server.session.stop.is_set():  # a tab's connection outlives the server
            self.close_connection = True
            return None
        if not (route and HOST.fullmatch(self.headers.get("Host", ""))):
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the address that review printed.")
        with suppress(KeyError):
            server.tickets.remove(route[1])
            return self._head(HTTPStatus.SEE_OTHER, "text/plain", 0, Location=f"/{server.token}/")
        if not secrets.compare_digest(route[1], server.token):
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the address that review printed last.")
        try:
            self._answer(route[2], [int(number) for number in route[3].split("/")[1:]])
        except LookupError:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such recording.")
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            status = HTTPStatus.LOCKED if isinstance(error, InputError) else HTTPStatus.BAD_REQUEST
            self._refuse(status, str(error))
        except (FileNotFoundError, PermissionError):
            self._refuse(HTTPStatus.NOT_FOUND, "The recording can no longer be read.")
        return None

    do_PUT = do_GET

    def _answer(self, name: str, numbers: list[int]) -> None:
        session = self.server.session
        match self.command, name, numbers:
            case "GET", "", []:
                page = served_page(session).encode()
                self._send(page, "text/html; charset=utf-8")
            case "GET", "changes", [since, wanted]:
                session.wanted = range(len(session.groups))[wanted]
                session.follow_files()
                self._json(session.changes(since))
            case "GET", "waveforms", [number]:
                self._json(session.groups[number].waveforms)
            case "GET", "sound", [number, index, lane]:
                self._sound(session.groups[number].takes[index], lane)
            case "GET", "video" | "piece", [number, index, *piece]:
                if not (video := session.groups[number].takes[index].video):
                    raise LookupError
                if piece:
                    self._send(video_piece(video, piece[0]), "video/webm")
                else:
                    matroska = Path(video.name).suffix.lower() in (".webm", ".mkv")
                    self._file(Path(video.name), "video/webm" if matroska else "video/mp4")
            case "PUT", "labels", [number, index]:
                group, size = session.groups[number], int(self.headers["Content-Length"])
                take = group.takes[index]
                if not 0 <= size <= MOST_BYTES:
                    raise ValueError("too many labels")
                saved = session.save(group, take, **json.loads(self.rfile.read(size)))
                assert take.decisions
                reply = {"revision": group.revision} | take.decisions.to_json()
                self._json(reply, HTTPStatus.OK if saved else HTTPStatus.CONFLICT)
            case _:
                raise LookupError

    def _sound(self, take: Take, lane: int) -> None:
        session = self.server.session
        if place := session.spooled.get((take, lane)):
            self._stream(len(place), lambda start: session.read_spool(place[start:]), "audio/webm")
        elif take.decisions and lane < take.lanes:
            wav = VirtualWav(take.media, lane if take.lanes > 1 else None)
            self._stream(wav.size, wav.chunks, "audio/wav")
        else:
            raise LookupError

    def _file(self, path: Path, kind: str) -> None:
        with path.open("rb") as file:

            def chunks(start: int) -> Iterator[bytes]:
                file.seek(start)
                return iter(partial(file.read, CHUNK), b"")

            self._stream(file.seek(0, 2), chunks, kind)

    def _stream(self, size: int, chunks: Callable[[int], Iterator[bytes]], kind: str) -> None:
        """Send `size` bytes, or those that a Range header asks for; `chunks` takes the first."""
        status, part, headers = HTTPStatus.OK, range(size), {"Accept-Ranges": "bytes"}
        if (asked := RANGE.fullmatch(self.headers.get("Range", ""))) and any(asked.groups()):
            first, last = asked.groups()
            if first:
                part = part[int(first) : int(last) + 1 if last else None]
            else:
                part = part[max(len(part) - int(last), 0) :]
            status = HTTPStatus(206 if part else 416)
            extent = f"{part[0]}-{part[-1]}" if part else "*"
            headers["Content-Range"] = f"bytes {extent}/{size}"
        self._head(status, kind, len(part), **headers)
        left, source = len(part), chunks(part.start)
        with suppress(InputError):
            while left and (chunk := next(source, None)) is not None:
                left -= self.wfile.write(chunk[:left])
        self.close_connection |= left > 0  # the file has changed, and this is how to say so

    def _json(self, value: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(value).encode(), "application/json", status)

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        # The connection ends, since a body that was not read would pass for the next request.
        self._send(why.encode(errors="replace"), "text/plain", status, Connection="close")

    def _send(
        self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK, **headers: str
    ) -> None:
        self._head(status, kind, len(body), **headers)
        self.wfile.write(body)

    def _head(self, status: HTTPStatus, kind: str, size: int, **headers: str) -> None:
        self.send_response(status)
        headers |= HEADERS | {"Content-Type": kind, "Content-Length": str(size)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
