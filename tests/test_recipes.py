"""The recipes in Python do what their page says."""

import json
import re
import shutil
from http.client import HTTPConnection
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from laughtorch.io.media import Media
from tests.toy import save

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
TABLE, SERVICE = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)


def test_the_comedians_table_shows_the_night_on_which_a_joke_fell_flat(tmp_path, capsys):
    sound = Media(ROOT / "examples/show.mp4").read()
    for night in "friday", "monday":
        save(tmp_path / f"{night}.wav", sound)
        shutil.copy(ROOT / "examples/show.srt", tmp_path / f"{night}.srt")
        sound[:, 880_000:968_000] = 0  # the laugh after "your destination"
    exec(TABLE.replace('"examples"', repr(str(tmp_path))).replace("*.mp4", "*.wav"), {})
    header, friday, monday = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    assert (header[2], friday[0], monday[2]) == ("your destination", "friday", "0.0")
    assert float(friday[2]) > float(friday[3]) > float(friday[1]) > 0


def test_the_web_service_answers_with_laughs_or_a_refusal():
    exec(SERVICE, names := {"__name__": "example"})
    with ThreadingHTTPServer(("127.0.0.1", 0), names["Laughs"]) as server:

        def post(content):
            Thread(target=server.handle_request).start()
            connection = HTTPConnection(*server.server_address)
            connection.request("POST", "/", content)
            with connection.getresponse() as response:
                return response.status, response.read()

        status, body = post((ROOT / "examples/show.mp4").read_bytes())
        assert status == 200 and json.loads(body)[0]["start"] == pytest.approx(5.74, abs=0.2)
        assert post(b"no sound")[0] == 422
