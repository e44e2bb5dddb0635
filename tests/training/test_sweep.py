import re

import pytest

from laughtorch.cli import main


@pytest.fixture
def sweep(arguments, tmp_path, capsys):
    """Runs one; gives its status, the rows of its last table, and what it said on stderr."""

    def run(*overrides):
        words = arguments(tmp_path, "gmm_plp", "data.channels=4", "model.refit=false", *overrides)
        words.remove("model.components=4")
        status = main([*words, "-m"])
        out, err = capsys.readouterr()
        return status, re.findall(r"^  (\S+=.*)", out.partition("Comparison")[2], re.M), err

    return run


def test_a_sweep_ends_with_the_table_of_the_jobs_that_finished(sweep, tmp_path, capsys):
    status, rows, _ = sweep("model.components=1,0,2")
    assert status == 1 and [row.split()[0] for row in rows] == ["components=1", "components=2"]
    assert rows[1].count(" to ") == 5  # the concatenated segments are too short to resample
    assert main(["compare", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert all(row in out for row in rows) and "1: left out" in err

    # Job 2 is still in the folder, and is not of this sweep. The seed draws the demo's data too.
    status, rows, err = sweep("model.components=1", "seed=0,1")
    assert status == 0 and [row.split()[0] for row in rows] == ["seed=0", "seed=1"]
    assert " to " not in rows[1] and "data.seed=0" in err


def test_seeds_are_paired_in_every_condition_under_another_launcher(sweep):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=1"
    _, rows, _ = sweep("model.components=1", "seed=0,1", "data.seed=0", *launcher)
    assert rows[1].startswith("seed=1 ") and rows[1].count(" to ") == 5


def test_the_report_names_the_paper_and_begins_with_table_1(trained):
    page = (trained("gmm_plp") / "report.html").read_text(encoding="utf-8")
    assert page.index("van Leeuwen 2007") < page.index("<h2>Table 1") < page.index("<h2>Table 2")
