"""What only a process of its own can show: imports, signals, terminals, a full disk and ranks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from laughtorch.cli import COMMANDS
from laughtorch.io.atomic import write_file
from tests.cli.conftest import tree
from tests.toy import save, scene

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def line(toy_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [sys.executable, "-m", "laughtorch", "detect", "--model", str(toy_model)]


def imported(*words):
    ran = subprocess.run([sys.executable, "-X", "importtime", *words], capture_output=True)
    assert ran.returncode == 0
    lines = ran.stderr.decode().splitlines()
    return ran.stdout.decode(), {line.rpartition("| ")[2].strip() for line in lines}


def test_help_lists_every_command_without_torch():
    text, modules = imported("-m", "laughtorch", "--help")
    assert all(name in text for name in COMMANDS)
    assert "laughtorch.errors" in modules and "torch._C" not in modules
    assert "numpy" not in modules


def test_detect_imports_nothing_heavy_but_torch(line):
    _, modules = imported(*line[1:], save(Path("a.wav"), scene(1)))
    heavy = {"pytorch_lightning", "hydra", "matplotlib", "parselmouth", "transformers", "rich"}
    assert "torch._C" in modules and not modules & (
        heavy | {"torchaudio", "torch._dynamo", "sympy"}
    )


def test_a_terminal_gets_a_progress_bar_and_stdout_only_results(line):
    ours, theirs = os.openpty()
    save(Path("é.wav"), scene(2, [(0.5, 1.5)]))
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "ascii"}
    ran = subprocess.run([*line, "é.wav"], stdout=subprocess.PIPE, stderr=theirs, env=environment)
    assert b"100%" in os.read(ours, 1 << 16)
    assert [row[:5] for row in ran.stdout.splitlines()] == [b"file,", "é.wa".encode()]
    os.close(ours)
    os.close(theirs)


def test_a_full_disk_loses_no_earlier_result(line):
    import resource

    save(Path("a.wav"), scene(20))
    Path("out.csv").write_text("earlier")
    ran = subprocess.run(
        [*line, "a.wav", "--probabilities", "-o", "out.csv", "--overwrite"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stderr) == (
        1,
        "laughtorch: out.csv: cannot be written: File too large\n",
    )
    assert sorted(map(str, Path().iterdir())) == ["a.wav", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"


def test_termination_leaves_only_the_journal(line):
    save(Path("0.wav"), scene(600))
    for number in range(1, 200):
        Path(f"{number}.wav").symlink_to("0.wav")
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    words = [*line, ".", "-o", "out/all.csv"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=environment) as process:
        while process.poll() is None and not list(Path("out").glob(".partial*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.stderr.read() == b"laughtorch: interrupted\n"
    assert process.returncode == 130
    assert [path.suffix for path in Path("out").iterdir()] == [".progress"]


def test_what_a_kill_left_is_gone_after_the_next_run(line):
    save(Path("0.wav"), scene(600))
    for number in range(1, 200):
        Path(f"{number}.wav").symlink_to("0.wav")
    with subprocess.Popen([*line, ".", "-o", "out/all.csv"]) as process:
        while process.poll() is None and not (drafts := list(Path("out").glob(".partial*"))):
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        try:
            write_file(Path("out/other.csv"), "")
            assert drafts[0].exists()  # its process is still alive
        finally:
            process.kill()
    Path("out/.partial-notes.txt").write_text("the user's")
    subprocess.run([*line, "0.wav", "-o", "out/one.csv"], check=True)
    assert [path.name for path in Path("out").glob(".partial*")] == [".partial-notes.txt"]


@pytest.fixture
def torchrun(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    return [*words, "--master-addr=127.0.0.1", f"--master-port={port}"]


def test_torchrun_gives_a_manifests_rows_in_order(line, torchrun):
    for number in range(3):
        save(Path(f"{number}.flac"), scene(9, [(1.2 + 3 * number, 2 + 3 * number)]))
    rows = [f"{number}.flac,{offset},3" for offset in (6, 0, 3) for number in range(3)]
    Path("rows.csv").write_text("\n".join(["path,offset,duration", "gone.wav,0,3", *rows]))
    ran = subprocess.run([*torchrun, *line[1:], "--manifest", "rows.csv", "-o", "out/"])
    assert ran.returncode == 1 and tree("out") == ["rows.laughs.jsonl"]
    gone, *found = map(json.loads, Path("out/rows.laughs.jsonl").read_text().splitlines())
    assert gone["error"] == "gone.wav: no such file"
    assert [",".join(list(row.values())[:3]) for row in found] == rows
    assert [len(row["laughs"]) for row in found] == [0, 0, 1, 1, 0, 0, 0, 1, 0]


def test_torchrun_does_each_file_once(line, detect, torchrun):
    for number in range(7):
        save(Path(f"in/{number}.wav"), scene(2 + number, [(0.5, 1 + number / 10)]))
    subprocess.run([*torchrun, *line[1:], "in", "-o", "out/all.csv"], check=True)
    assert tree("out") == ["all.csv"]
    shared = [row.split(",")[:5] for row in Path("out/all.csv").read_text().splitlines()]
    assert shared == [row.split(",")[:5] for row in detect("in").out.splitlines()]
    assert len(shared) == 8
    written = Path("out/all.csv").stat().st_ino
    assert detect("in", "-o", "out/all.csv", "--resume").status == 0
    assert Path("out/all.csv").stat().st_ino == written
