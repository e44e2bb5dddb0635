"""Several runs side by side: a name for each, and its differences from the first."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from laughtorch.errors import InputError
from laughtorch.evaluation.runs import Run, Settings
from laughtorch.metrics.bootstrap import Difference

GROUPS = ("model", "data")  # settings that choose a file of further settings
LEVEL_TOLERANCE = 1e-4  # relative; decoders and processors differ in the last bits


def check_same_test(runs: Sequence[Run]) -> None:
    """Refuse `runs` unless all were tested on the same labels and audio."""
    for run in runs:
        for condition, own in run.conditions.items():
            first = _baseline(runs, condition)
            if own.reference_checksum != first.conditions[condition].reference_checksum:
                raise _refusal(run, first, "other recordings or labels")
        first = next((other for other in runs if other.levels), run)
        if run.levels and not (
            len(run.levels) == len(first.levels)
            and np.allclose(run.levels, first.levels, rtol=LEVEL_TOLERANCE)
        ):
            raise _refusal(run, first, "other audio")


def differences(runs: Sequence[Run]) -> list[dict[str, dict[str, Difference]]]:
    """Subtract from each run's figures, by condition, those of the first run that has them."""
    check_same_test(runs)
    return [
        {
            condition: figures.differences(first.conditions[condition])
            for condition, figures in run.conditions.items()
            if (first := _baseline(runs, condition)) is not run
        }
        for run in runs
    ]


def run_names(runs: Sequence[Run]) -> list[str]:
    """Name each of `runs` distinctly by the settings that differ, as in `components=32`.

    Settings that only follow from the choice of model or data are left out.
    """
    settings = [run.settings for run in runs]
    keys = [
        k for k in dict.fromkeys(k for s in settings for k in s.values) if _differs(k, settings)
    ]
    endings = Counter(key.rpartition(".")[2] for key in keys)
    shown = {key: _shortened(key, endings) for key in keys}
    names = [" ".join(f"{shown[k]}={s.values[k]}" for k in keys if k in s.values) for s in settings]
    uses = Counter(names)
    names = [
        name if name and uses[name] == 1 else f"{name} ({run.source})" if name else run.source
        for name, run in zip(names, runs, strict=True)
    ]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} #{n}" for n, name in enumerate(names, 1)]


def comparison_json(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Return an object for each run: its name, and each condition's figures and differences."""
    rows = []
    for run, name, changes in zip(runs, run_names(runs), differences(runs), strict=True):
        row: dict[str, Any] = {"name": name, "source": run.source}
        for condition, figures in run.conditions.items():
            own = {figure: d._asdict() for figure, d in changes.get(condition, {}).items()}
            row[condition] = figures.as_json() | {"differences": own}
        rows.append(row)
    return rows


def _baseline(runs: Sequence[Run], condition: str) -> Run:
    return next(run for run in runs if condition in run.conditions)


def _refusal(run: Run, first: Run, what: str) -> InputError:
    advice = "test both on the same, by giving `evaluate` one test folder and both models"
    seeds = {each.settings.values.get("seed") for each in (run, first)}
    if len(seeds - {None}) > 1 and "data.seed" not in run.settings.values:
        advice = "if `seed` drew the test data, give every run data.seed=0"
    return InputError(f"{run.source}: was tested on {what} than {first.source}; {advice}")


def _differs(key: str, settings: Sequence[Settings]) -> bool:
    """Whether `key` tells apart runs of one model or kind of data, or any if a user gave it."""
    group, dot, _ = key.partition(".")
    given = key in ("model", "labels") or any(key in own.given for own in settings)
    values: dict[str | None, set[str | None]] = {}
    for own in settings:
        if given or key in own.values:
            kind = own.values.get(group) if dot and group in GROUPS and not given else None
            values.setdefault(kind, set()).add(own.values.get(key))
    return any(len(seen) > 1 for seen in values.values())


def _shortened(key: str, endings: Counter[str]) -> str:
    """Shorten `key` to its last part, unless another ends the same or that would mislead."""
    ending = key.rpartition(".")[2]
    return ending if endings[ending] == 1 and ending not in ("seed", "_target_") else key
