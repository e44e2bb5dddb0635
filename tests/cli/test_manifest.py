"""`detect --manifest`: every row comes back, in order and as it was given."""

import io
import json
import random
from pathlib import Path

import pytest

from laughtorch.formats import manifest
from laughtorch.inference import engine
from laughtorch.io.audio import reader
from laughtorch.tasks.batch.journal import Journal
from tests.cli.conftest import tree
from tests.toy import HOP, save, scene, spans


def near(times):
    return pytest.approx(times, abs=1.5 * HOP)


def rows_in(text):
    return [json.loads(line) for line in text.splitlines()]


def write(rows, name="set/rows.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


@pytest.fixture(autouse=True)
def audio(command):
    save(Path("set/a.wav"), scene(3, [(1, 2)]))
    save(Path("set/é, b.flac"), scene(12, [(1, 2), (7, 8.5)]))


def test_rows_come_back_as_given_with_the_files_own_times(detect):
    lines = [
        '{"audio_filepath": "é, b.flac", "offset": 6, "duration": 4.0, "id": 1.10, "x": {"y": []}}',
        '{"path":"a.wav","text":"ha \\u00e9"}',
        '{"audio_filepath": "é, b.flac", "offset": null, "duration": 3}',
        '{"audio_filepath": "é, b.flac", "offset": "0:09", "duration": 100000}',
        '{"path":"a.wav","text":"ha \\u00e9"}',
        '{"audio_filepath": "é, b.flac", "offset": 0, "duration": 0}',
    ]
    Path("set/rows.json").write_text("\n".join(lines) + "\n\n", "utf-8")
    ran = detect("--manifest", "set/rows.json")
    assert (ran.status, ran.err) == (0, "")
    times = [[7, 8.5], [1, 2], [1, 2], [], [1, 2], [1, 2, 7, 8.5]]
    for line, given, expected in zip(ran.out.splitlines(), lines, times, strict=True):
        assert line.startswith(given[:-1] + ', "laughs": [')
        assert spans(json.loads(line)["laughs"]) == near(expected)
    alone = json.loads(detect("set/a.wav", "--format", "json").out)[0]["segments"]
    assert rows_in(ran.out)[1]["laughs"] == [pytest.approx(alone[0], abs=1e-3)]


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("m.csv", 'id,path,offset\n007,"é, b.flac",6\n2,a.wav,\n', {"id": "007", "offset": "6"}),
        ("m.csv", "\ufeffMy clips\n\nFile;Offset (ms)\r\né, b.flac;6000\r\na.wav;0\r\n", {}),
        ("m.csv", 'path,offset,n\n"é, b.flac","6,0","1\n2"\n,,\n.\\a.wav\n', {"n": "1\n2"}),
        ("m.tsv", 'path\tline\toffset\né, b.flac\t"Ha\t6\na.wav\tho\t0\n', {"line": '"Ha'}),
    ],
)
def test_tables(detect, name, text, first):
    Path("set", name).write_bytes(text.encode())
    ran = detect("--manifest", f"set/{name}")
    rows = rows_in(ran.out)
    assert [spans(row["laughs"]) for row in rows] == [near([7, 8.5]), near([1, 2])]
    assert ran.status == 0 and first.items() <= rows[0].items()


def test_a_plain_list_from_a_file_or_stdin(detect, monkeypatch):
    text = 'set/é, b.flac\n\n"set/a.wav"\n'
    Path("set/list.txt").write_text(text, "utf-8")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    for name in ("set/list.txt", "-"):
        rows = rows_in(detect("--manifest", name).out)
        found = [(row["path"], len(row["laughs"])) for row in rows]
        assert found == [("set/é, b.flac", 2), ("set/a.wav", 1)]


def test_a_namesake_in_the_working_folder_is_never_taken_for_a_missing_file(detect):
    for name in ("a.wav", "gone.wav"):
        save(Path(name), scene(1))
    ran = detect("--manifest", write([{"path": "gone.wav"}, {"path": "a.wav"}]))
    gone, there = rows_in(ran.out)
    assert gone["error"] == "set/gone.wav: no such file" and len(there["laughs"]) == 1


def test_a_bad_row_gets_an_error_and_the_others_are_done(detect):
    Path("set/cut.wav").write_bytes(Path("set/a.wav").read_bytes()[:80_000])
    causes = {
        '{"path": "a.wav", ': "line 1: not valid JSON",
        "[1]": "line 2: not a JSON object",
        "{}": "line 3: names no file",
        '{"path": ["a.wav"]}': "not the name of one file",
        '{"path": "a.wav", "offset": -1}': "offset '-1' is not a time",
        '{"path": "a.wav", "duration": "long"}': "duration 'long' is not a time",
        '{"path": "a.wav", "offset": 3000}': "ends before the offset",
        '{"path": "a.wav", "onset": 2, "offset": 1}': "do not agree",
        '{"path": "\\u0000"}': "cannot be read",
        '{"path": "cut.wav", "duration": 3}': "ends early",
    }
    Path("set/m.jsonl").write_text("\n".join([*causes, '{"path": "cut.wav", "duration": 2.2}']))
    ran = detect("--manifest", "set/m.jsonl", "-o", "out.jsonl")
    *bad, good = rows_in(Path("out.jsonl").read_text())
    assert all(cause in row["error"] for row, cause in zip(bad, causes.values(), strict=True))
    assert ["laughs" in row for row in bad] == [False] * 9 + [True]
    assert bad[0]["row"] == '{"path": "a.wav",' and "error" not in good
    assert ran.status == 1 and len(ran.err.splitlines()) == len(bad)


def test_failed_rows_can_be_given_again(detect):
    ran = detect("--manifest", write([{"path": "a.wav", "error": "old", "start": 1, "states": 2}]))
    assert list(*rows_in(ran.out)) == ["path", "start", "states", "laughs"]
    assert "`error` is a name for results" in ran.err


@pytest.mark.parametrize(
    ("name", "content", "words", "cause"),
    [
        ("m.jsonl", b"\n", [], "lists no recordings"),
        ("m.json", b'[{"path": "a.wav"}]', [], "an object on each line"),
        ("m.jsonl", b'{"sound": "a.wav"}', [], "line 1: has no `audio_filepath`"),
        ("m.csv", b"a.wav,1\n", [], "no header"),
        ("m.csv", b"path,n,n\na.wav,1,2\n", [], "one heading"),
        ("m.csv", b'path,n\na.wav,1\na.wav,"2\na.wav,3\n', [], "line 3: a quotation mark is never"),
        ("m.txt", b"a.wav\n" * 9000 + b"\xe9.wav", [], "--encoding"),
        ("m.txt", b"a.wav", ["-o", "out.csv"], "JSON Lines"),
        ("m.txt", b"a.wav", ["--summary"], "does not go with"),
        ("m.jsonl", b'{"path": "a.wav"}', ["-o", "m.jsonl", "--overwrite"], "one of the inputs"),
    ],
    ids=range(10),
)
def test_refusals_come_before_any_work(detect, name, content, words, cause):
    Path(name).write_bytes(content)
    ran = detect("--manifest", name, *words)
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1) and cause in ran.err


def test_shuffled_excerpts_open_each_file_once(detect, monkeypatch):
    names = [save(Path(f"set/{n}.webm"), scene(12, [(7.25, 7.75)])).name for n in range(2)]
    rows = [{"path": name, "offset": at, "duration": 1} for name in names for at in range(12)]
    random.Random(0).shuffle(rows)
    opened, real = [], reader._decode
    monkeypatch.setattr(reader, "_decode", lambda *a: opened.append(a) or real(*a))
    found = rows_in(detect("--manifest", write(rows)).out)
    assert [bool(row.pop("laughs")) for row in found] == [row["offset"] == 7 for row in rows]
    assert found == rows and len(opened) == 2


def test_an_interrupted_manifest_carries_on_a_part_at_a_time(detect, monkeypatch):
    monkeypatch.setattr(manifest, "PART", 3)
    rows = [{"path": "é, b.flac", "offset": at, "duration": 3} for at in range(7, -1, -1)]
    line = "--manifest", write(rows), "--states", "-o"
    record, real, sizes, stops = Journal.record, engine.detect_recordings, [], iter([0] * 4 + [1])

    def interrupting(*arguments):
        if next(stops, 0):
            raise KeyboardInterrupt
        record(*arguments)

    monkeypatch.setattr(Journal, "record", interrupting)
    monkeypatch.setattr(engine, "detect_recordings", lambda *a: sizes.append(len(a[1])) or real(*a))
    assert detect(*line, "out/all.jsonl").status == 130
    assert detect(*line, "out/all.jsonl").status == 0
    assert detect(*line, "out/all.jsonl", "--resume").status == 0
    assert sizes == [3, 3, 2, 2] and tree("out") == ["all.jsonl"]

    def times(text):
        return [(spans(row["laughs"]), row["states"]) for row in rows_in(text)]

    assert times(Path("out/all.jsonl").read_text()) == times(detect(*line, "-").out)
    write([*rows[:-1], rows[-1] | {"note": "new"}])
    assert detect(*line, "out/all.jsonl", "--resume").status == 0
    assert rows_in(Path("out/all.jsonl").read_text())[-1]["note"] == "new"
