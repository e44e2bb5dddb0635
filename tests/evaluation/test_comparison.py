import pytest

from laughtorch.evaluation.comparison import run_names
from laughtorch.evaluation.runs import Run, Settings, run_folders

GMM = {"model": "gmm", "seed": "0", "model.components": "128", "model.bonus": "0.0"}
HMM = GMM | {"model": "hmm", "model.components": "256", "model.bonus": "0.8"}


def changed(base, given=True, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return Settings(base | changes, list(changes) * given)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ([changed(GMM), changed(HMM)], ["model=gmm", "model=hmm"]),
        ([changed(GMM), changed(GMM, model__components="32")], ["components=128", "components=32"]),
        (
            [changed(GMM), changed(GMM, False, model__bonus="1")],
            ["bonus=0.0", "bonus=1"],
        ),  # in YAML
        (
            [changed(GMM, model__components="32"), changed(HMM)],
            ["model=gmm components=32", "model=hmm components=256"],
        ),
        (
            [changed(GMM, a__steps=n, b__steps=n) for n in "12"],
            ["a.steps=1 b.steps=1", "a.steps=2 b.steps=2"],
        ),
        ([changed(GMM), changed(GMM, trainer__max_steps="5")], ["run0", "max_steps=5"]),
        (
            [changed(GMM), changed(GMM), changed(GMM, seed="1")],
            ["seed=0 (run0)", "seed=0 (run1)", "seed=1"],
        ),
    ],
)
def test_runs_are_named_by_the_settings_that_differ(settings, names):
    runs = [Run(f"run{n}", "", own, {}, {}, []) for n, own in enumerate(settings)]
    assert run_names(runs) == names


def test_a_sweeps_jobs_are_found_in_order(tmp_path):
    for job in ("10", "9", "9/earlier/1", "a=b/c", ".submitit/1"):
        (tmp_path / job / ".hydra").mkdir(parents=True)
    assert list(run_folders(tmp_path)) == [tmp_path / job for job in ("9", "10", "a=b/c")]
