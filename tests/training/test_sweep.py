import re

import pytest

from laughtorch.cli import main


@pytest.fixture
def sweep(arguments, tmp_path, capsys):
    """Runs one; gives its status, what its comparison printed, and what it said on stderr."""

    def run(*overrides):
        words = arguments(tmp_path, "gmm_plp", "data.channels=4", "model.refit=false", *overrides)
        words.remove("model.components=4")
        status = main([*words, "-m"])
        out, err = capsys.readouterr()
        return status, out[re.search("Differences from|Comparison", out).start() :], err

    return run


def names(shown):
    return re.findall(r"^\S+=\S+", shown, re.M)


def test_a_sweep_ends_with_the_table_of_the_jobs_that_finished(sweep, tmp_path, capsys):
    status, shown, _ = sweep("model.components=1,0,2")
    assert status == 1 and names(shown) == ["components=1", "components=2"]
    assert (
        len(re.findall(" to [-+]", shown)) == 5
    )  # the concatenated segments are too short to resample
    assert main(["compare", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert out == shown and "1: left out" in err
    for job, components in (0, 1), (2, 2):
        page = (tmp_path / f"{job}/report.html").read_text(encoding="utf-8")
        assert f"model.components={components}" in re.search("<title>(.*)<", page)[1].split()
        assert "<code>model.fit.em.final=8</code>" in page

    # Job 2 is still in the folder, and is not of this sweep. The seed draws the demo's data too.
    status, shown, err = sweep("model.components=1", "seed=0,1")
    assert status == 0 and names(shown) == ["seed=0", "seed=1"]
    assert "best" not in shown and " to " not in shown and "data.seed=0" in err


def test_seeds_are_paired_in_every_condition_under_another_launcher(sweep):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=1"
    _, shown, _ = sweep("model.components=1", "seed=0,1", "data.seed=0", *launcher)
    assert shown.startswith("Differences from seed=0") and len(re.findall(" to [-+]", shown)) == 5


def test_the_report_names_the_paper_and_begins_with_table_1(trained):
    page = (trained("gmm_plp") / "report.html").read_text(encoding="utf-8")
    assert page.index("van Leeuwen 2007") < page.index("<h2>Table 1") < page.index("<h2>Table 2")
    assert "<td>gmm_plp, this run on synthetic data</td>" in page


def test_a_report_shows_no_loggers_settings(train, tmp_path):
    logger = f"{{_target_:pytorch_lightning.loggers.CSVLogger,name:private,save_dir:'{tmp_path}'}}"
    run = train(tmp_path / "run", "lda_praat", f"+trainer.logger={logger}", "seed=3")
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "seed=3" in page and "name=private" not in page
