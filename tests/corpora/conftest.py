import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from laughtorch.corpora import download


@pytest.fixture
def server(monkeypatch, files):
    """Serves the module's `files` on loopback. `limit` cuts answers off; `ranges` may be unset."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in files or httpd.sent >= httpd.quota:
                return self.send_error(404 if self.path not in files else 503)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if httpd.ranges else 0
            body = files[self.path][start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            httpd.sent += len(body[: httpd.limit])
            return self.wfile.write(body[: httpd.limit])

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSE", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.sent, httpd.quota, httpd.limit, httpd.ranges = 0, np.inf, None, True
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()
