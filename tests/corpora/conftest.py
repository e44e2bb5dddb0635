import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from laughtorch.corpora import download


@pytest.fixture
def server(monkeypatch, files):
    """Serves the module's `files` on loopback. `limit` cuts answers off; `ranges` may be unset.

    `refusals` are the next answers, each a status and headers. `shift` moves a range's start,
    `span` limits its length, and `labels` are the headers that give the file's version.
    """

    class Handler(BaseHTTPRequestHandler):
        def begin(self, status, headers):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            httpd.requests.append(self.headers)
            if httpd.refusals:
                return self.begin(*httpd.refusals.pop(0))
            if self.path not in files or httpd.sent >= httpd.quota:
                return self.send_error(404 if self.path not in files else 503)
            body, headers = files[self.path], dict(httpd.labels)
            same = self.headers["If-Range"] in (None, *headers.values()) or not httpd.if_range
            if partial := httpd.ranges and same and "Range" in self.headers:
                start, size = int(self.headers["Range"][6:-1]) + httpd.shift, len(body)
                if not (body := body[start:][: httpd.span]):
                    return self.send_error(416)
                headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{size}"
            self.begin(206 if partial else 200, headers | {"Content-Length": len(body)})
            httpd.sent += len(body[: httpd.limit])
            return self.wfile.write(body[: httpd.limit])

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSE", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.sent, httpd.quota, httpd.limit, httpd.ranges = 0, np.inf, None, True
        httpd.requests, httpd.refusals, httpd.labels = [], [], {}
        httpd.shift, httpd.span, httpd.if_range = 0, None, True
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()
