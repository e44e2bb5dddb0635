import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import laughtorch
from laughtorch.cli import main
from tests.cli.test_processes import imported
from tests.toy import FAINT, save, scene

MARKUP = "_<b>$x^$[b]"


def write_corpus(folder, level=1.0, start=1):
    """Twelve recordings with a laugh of 2 s. In half, the toy takes a faint tone for one."""
    for n in range(12):
        tones = [(1, 3), (4, 5, FAINT)][: 1 + n % 2]
        save(folder / f"{n}.wav", level * scene(6, tones, seed=n))
        (folder / f"{n}.csv").write_text(f"start,end,label\n{start},3,laugh\n")
    return folder


@pytest.fixture(scope="module")
def made(tmp_path_factory, toy_model):
    home = tmp_path_factory.mktemp("compare")
    words = ["evaluate", str(write_corpus(home / "ref")), "--model", str(toy_model), "-o"]
    assert main([*words, str(home / "runs/0")]) == 0
    assert main([*words, str(home / "runs/1"), "--threshold", "0.9"]) == 0
    return home


@pytest.fixture
def runs(made, command):
    shutil.copytree(made, ".", dirs_exist_ok=True)


def test_the_table_the_plot_and_the_page(runs, command):
    ran = command("compare", "runs", "-o", "out")
    first, second = (line for line in ran.out.splitlines() if line.startswith("threshold="))
    # Six false laughs in 72 s are 300 an hour, and the higher threshold leaves none.
    assert first.split()[0] == "threshold=default" and first.split()[-1] == "300.0"
    assert second.split()[0] == "threshold=0.9" and second.split()[-2:] == ["0.0", "best"]
    low, high = re.search(r"false laughs an hour +-300.0\* \((.*) to (.*)\)", ran.out).groups()
    # A replicate draws Binomial(12, 1/2) of them, whose middle 95% is 3 to 9, at 50 an hour each.
    assert (float(low), float(high)) == pytest.approx((-450, -150), abs=50)
    assert "-300.0*" in Path("out/report.html").read_text()
    assert Path("out/det.png").read_bytes().startswith(b"\x89PNG")
    saved = json.loads(Path("out/metrics.json").read_text())
    assert saved == json.loads(command("compare", "runs/0", "runs/1", "--json").out)
    own = json.loads(Path("runs/1/metrics.json").read_text())
    assert saved[1]["meetings"].pop("differences")["eer"] == {"value": 0, "interval": [0, 0]}
    assert saved[1]["meetings"] == own
    assert "+300.0*" in command("compare", "runs/1", "runs").out


def test_each_report_says_which_settings_it_had(runs, toy_model):
    first, second = (Path(f"runs/{n}/report.html").read_text() for n in range(2))
    assert f"<title>{toy_model}</title>" in first and "<code>threshold=default</code>" in first
    assert f"<title>{toy_model} threshold=0.9</title>" in second


def test_several_models_and_python_give_the_same(runs, command, toy_model):
    strict = laughtorch.Detector.load(toy_model)
    strict.scorer.threshold.fill_(0.9)
    strict.save(MARKUP)
    ran = command("evaluate", "ref", "--model", toy_model, "--model", MARKUP, "-o", "out", "--json")
    rows, apart = json.loads(ran.out), json.loads(command("compare", "runs", "--json").out)
    assert [row["name"] for row in rows] == [f"model={toy_model}", f"model={MARKUP}"]
    assert [row["meetings"] for row in rows] == [row["meetings"] for row in apart]
    assert "<b>" not in Path("out/report.html").read_text()
    assert "Longest false alarms" in Path("out/1/report.html").read_text()
    assert f"model={MARKUP} " in command("compare", "out").out

    first, second = laughtorch.evaluate("ref", [toy_model, strict])
    difference = rows[1]["meetings"]["differences"]["f1"]
    assert second.differences(first)["f1"] == (difference["value"], tuple(difference["interval"]))
    alone = laughtorch.evaluate("ref", toy_model, threshold=0.9)
    assert alone.figures == second.figures and len(alone.detections) == 12


def test_another_tools_labels_compare_with_a_model(runs, command):
    Path("t.csv").write_text("file,start,end\n" + "".join(f"{n}.wav,1,2\n" for n in range(12)))
    command("evaluate", "ref", "--labels", "t.csv", "-o", "theirs")
    ran = command("compare", "runs/1", "theirs", "-o", "out")
    assert re.search(r"(?s)F1 +-0.3\d\d\*.*labels=t.csv +– +0.667 ", ran.out)


@pytest.mark.parametrize(
    ("change", "cause"), [({"level": 0.99}, "other audio"), ({"start": 1.01}, "or labels")]
)
def test_runs_on_other_data_are_refused(runs, command, toy_model, change, cause):
    command("evaluate", write_corpus(Path("ref"), **change), "--model", toy_model, "-o", "later")
    ran = command("compare", "runs", "later", "-o", "out")
    assert (ran.status, ran.out) == (1, "") and f"{cause} than runs/0" in ran.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no run"),
        ({".hydra": ""}, "failed or is unfinished"),
        ({"model.safetensors": "", "metrics.json": '{"model": "tcn"}'}, "give x/model.safet"),
        ({"model.safetensors": "", "metrics.json": '{"segmentation": {}}'}, "is a story run"),
        ({"bootstrap.npz": ""}, "is damaged"),
        ({"bootstrap.npz": "PK\3\4 cut short"}, "is damaged"),
        ({"bootstrap.npz": "version https://git-lfs"}, "is damaged"),
    ],
)
def test_what_cannot_be_compared_gets_one_line(runs, command, files, cause):
    Path("x").mkdir()
    for name, text in files.items():
        Path("x", name).write_text(text)
    ran = command("compare", "runs/0", "x")
    assert ran.status == 1 and cause in ran.err and ran.err.count("\n") == 1


def test_no_results_are_replaced(runs, command):
    assert "one run's results" in command("compare", "runs", "-o", "runs/1", "--overwrite").err
    Path("runs/det.png").write_text("mine")
    assert "--overwrite" in command("compare", "runs", "-o", "runs").err
    assert Path("runs/det.png").read_text() == "mine"
    for _ in range(2):  # its own files do not make the folder look like a run
        assert command("compare", "runs", "-o", "runs", "--overwrite").status == 0


def test_compare_imports_neither_torch_nor_hydra(runs):
    text, modules = imported("-m", "laughtorch", "compare", "runs", "-o", "out")
    assert "threshold=0.9" in text and "matplotlib" in modules
    assert not modules & {"torch", "hydra", "omegaconf", "pytorch_lightning", "lightning_fabric"}


def test_a_narrow_terminal_breaks_no_name_or_figure(runs):
    variables = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "60"}
    line = [sys.executable, "-m", "laughtorch", "compare", "runs"]
    shown = subprocess.run(line, env=variables, capture_output=True, encoding="utf-8").stdout
    assert {"threshold=default", "-300.0*"} <= set(shown.split())
    assert max(map(len, re.sub("\x1b.*?m", "", shown).splitlines())) <= 60
