import time
from email.utils import formatdate
from random import Random

import pytest

from laughtorch.corpora.download import fetch
from laughtorch.errors import InputError

OLD, NEW = (Random(seed).randbytes(1000) for seed in (0, 1))
MONDAY, TUESDAY = "Mon, 01 Jan 2024 00:00:00 GMT", "Tue, 02 Jan 2024 00:00:00 GMT"


@pytest.fixture
def files():
    return {"/a": OLD}


@pytest.fixture
def get(server, tmp_path):
    def fetched():
        fetch(f"{server.url}/a", tmp_path / "a")
        assert not list(tmp_path.glob(".a.*"))
        return (tmp_path / "a").read_bytes()

    return fetched


def interrupt(server, get):
    """Leave the first 600 bytes."""
    server.limit = server.quota = 600
    with pytest.raises(InputError, match="503"):
        get()
    server.limit, server.quota, server.sent, server.requests = None, 10**6, 0, []


@pytest.mark.parametrize(("status", "tries"), [(408, 3), (429, 3), (503, 3), (403, 1), (404, 1)])
def test_only_a_refusal_that_may_pass_is_tried_again(server, get, status, tries):
    server.refusals = [(status, {})] * 3
    with pytest.raises(InputError, match=str(status)):
        get()
    assert len(server.requests) == tries


def test_the_wait_that_a_server_asks_for_is_kept(server, get, monkeypatch):
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    server.refusals = [(429, {"Retry-After": "7200"})]
    with pytest.raises(InputError, match="run again in 2:00:00"):
        get()
    date = formatdate(time.time() + 100, usegmt=True)
    server.refusals = [(429, {"Retry-After": "7"}), (503, {"Retry-After": date})]
    assert get() == OLD and pauses == [7, pytest.approx(100, abs=10)]


@pytest.mark.parametrize(
    ("labels", "sent"),
    [({"ETag": '"1"'}, '"1"'), ({"ETag": 'W/"1"', "Last-Modified": MONDAY}, MONDAY), ({}, None)],
)
def test_an_unchanged_file_is_carried_on(server, get, labels, sent):
    server.labels = labels
    interrupt(server, get)
    assert get() == OLD and server.sent == 401
    assert [request["If-Range"] for request in server.requests] == [sent]


@pytest.mark.parametrize("if_range", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "content"),
    [
        ({"ETag": '"1"'}, {"ETag": '"2"'}, NEW),
        ({"Last-Modified": MONDAY}, {"Last-Modified": TUESDAY}, NEW),
        ({}, {}, NEW * 2),
        ({}, {}, NEW[:500]),  # which is answered with 416
    ],
    ids=["tag", "date", "longer", "shorter"],
)
def test_a_changed_file_is_fetched_afresh(server, get, files, before, after, content, if_range):
    server.labels, server.if_range = before, if_range
    interrupt(server, get)
    server.labels, files["/a"] = after, content
    assert get() == content


@pytest.mark.parametrize(("shift", "span"), [(-87, None), (50, None), (0, 100)])
def test_another_range_than_was_asked_for_is_put_in_its_place(server, get, shift, span):
    interrupt(server, get)
    server.shift, server.span = shift, span
    assert get() == OLD


def test_a_part_of_an_unknown_version_is_not_trusted(get, tmp_path):
    (tmp_path / ".a.part").write_bytes(NEW[:600])
    assert get() == OLD
