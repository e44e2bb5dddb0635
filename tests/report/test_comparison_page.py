import math
import re
from pathlib import Path

import numpy as np
import pytest

from laughtorch.evaluation.comparison import comparison_json
from laughtorch.evaluation.runs import Run, Settings
from laughtorch.metrics.bootstrap import Figures
from laughtorch.report.comparison import comparison_files, comparison_table, print_comparison

NOISE = np.linspace(-1, 1, 1000)


def run(name, error, spread, perfect=False):
    """Every figure is worse by `error`, and its replicates lie evenly within `spread` of it."""

    def figures(eer):
        values = {"eer": eer, "f1": 1 - error, "event_f1": 1 - error}
        values["false_laughs_per_hour"] = error
        noise = NOISE[:0] if spread is None else spread * NOISE
        return Figures(values, {key: value + noise for key, value in values.items()}, 0, 0)

    eers = {"discrimination": 0 if perfect else error, "concatenated": error, "meetings": error}
    curves = {key: np.array([[1, eer, 0], [0, eer, 1]]) for key, eer in eers.items()}
    conditions = {key: figures(eer) for key, eer in eers.items()}
    return Run(name, "data", Settings({"components": name}), conditions, curves, [])


# 32 is 0.02 ± 0.0285 from 8, and 64 is 0.02 ± 0.0095 from it.
RUNS = [("2", 0.3, 0), ("8", 0.1, 0), ("32", 0.12, 0.03), ("64", 0.12, 0.01)]


def marks(runs, **options):
    rows = comparison_table(runs, **options).rows
    return [{cell.partition(" ")[2] for cell in row[1:]} for row in rows]


def test_the_best_is_marked_with_those_that_cannot_be_told_from_it():
    runs = [run(*each) for each in RUNS]
    assert marks(runs) == [{""}, {"best"}, {"tied"}, {""}] == marks(runs[::-1])[::-1]
    assert comparison_json(runs)[2]["standings"]["meetings"]["f1"] == {
        "place": "tied",
        "value": pytest.approx(-0.02),
        "interval": pytest.approx((-0.0485, 0.0085)),
    }
    assert marks(runs, paired=False) == [{""}] * 4 and marks(runs[:1]) == [{""}]
    few = [run("a", math.nan, None), run("b", 0.2, None), run("c", 0.1, None), run("d", 0.1, None)]
    assert marks(few) == [{""}, {"?"}, {"best"}, {"best"}]


@pytest.mark.parametrize("width", [50, 80, 120])
@pytest.mark.parametrize("stem", ["", "models/" * 15, "笑い声" * 4, "a b=1 c=2 d=3 e=4 f=5 g="])
def test_the_tables_fit_a_terminal_and_break_no_figure(monkeypatch, capsys, width, stem):
    monkeypatch.setenv("COLUMNS", str(width))
    print_comparison([run(stem + name, *rest) for name, *rest in RUNS])
    out = capsys.readouterr().out
    assert max(len(re.sub("[笑い声]", "..", line)) for line in out.splitlines()) <= width
    assert out.count("12.0 tied") == out.count("-20.0* (-20.0 to -20.0)") == 3
    assert "0.880 tied" in out and "0.900 best" in out and "…" not in out
    if width >= 80 and not stem:
        assert re.search(r"^components=8( +[\d.]+ best){6} *$", out, re.M)


def test_the_page_on_a_phone(phone, tmp_path):
    runs = [run(*each, perfect=True) for each in RUNS]
    Path(tmp_path, "p.html").write_bytes(comparison_files(runs)["report.html"])
    browser = phone(tmp_path / "p.html")
    tied = [cell.text for cell in browser.find_elements("class name", "tied")]
    assert tied == ["12.0 tied", "12.0 tied", "0.880 tied", "0.88 tied", "0.1 tied"]
    assert "-0.020* (-0.0" in browser.find_element("class name", "changes").text
    det = browser.find_element("id", "det")
    assert det.text.startswith("Discrimination. The EER is 0.0%, so there is no curve")
    pictures = det.find_elements("tag name", "img")
    # Digits of 9 points, at 160 dots an inch.
    sizes = [9 / 72 * 160 * p.rect["width"] / p.get_property("naturalWidth") for p in pictures]
    assert len(sizes) == 2 and min(sizes) > 10
