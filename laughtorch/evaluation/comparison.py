"""Several runs side by side: a name for each, and how it stands to the best and to the first."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from laughtorch.errors import InputError
from laughtorch.evaluation.runs import GROUPS, Run, Settings
from laughtorch.metrics.bootstrap import Difference

LEVEL_TOLERANCE = 1e-4  # relative; decoders and processors differ in the last bits
LOWER_IS_BETTER = ("eer", "false_laughs_per_hour")
RANKED = (*LOWER_IS_BETTER, "f1", "event_f1")


class Standing(NamedTuple):
    """How a run's figure stands to the best run's. It is `unknown` if there is no interval."""

    place: Literal["best", "tied", "worse", "unknown"]
    difference: Difference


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


def standings(runs: Sequence[Run]) -> list[dict[str, dict[str, Standing]]]:
    """Place each run's figures, by condition. A figure that only one run has gets no place."""
    check_same_test(runs)
    found: list[dict[str, dict[str, Standing]]] = [{} for _ in runs]
    for condition in dict.fromkeys(name for run in runs for name in run.conditions):
        tested = {
            n: r.conditions[condition] for n, r in enumerate(runs) if condition in r.conditions
        }
        for figure in RANKED:
            values = {n: own.figures.get(figure, math.nan) for n, own in tested.items()}
            if len(values := {n: x for n, x in values.items() if not math.isnan(x)}) < 2:
                continue
            best = (min if figure in LOWER_IS_BETTER else max)(values, key=values.__getitem__)
            for n in values:
                difference = tested[n].differences(tested[best])[figure]
                found[n].setdefault(condition, {})[figure] = _standing(difference)
    return found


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
    """Return an object for each run: its name, figures, differences and standings."""
    rows, compared = [], (run_names(runs), differences(runs), standings(runs))
    for run, name, changes, places in zip(runs, *compared, strict=True):
        row: dict[str, Any] = {"name": name, "source": run.source}
        for condition, figures in run.conditions.items():
            own = {figure: d._asdict() for figure, d in changes.get(condition, {}).items()}
            row[condition] = figures.as_json() | {"differences": own}
        row["standings"] = {
            condition: {f: {"place": s.place, **s.difference._asdict()} for f, s in own.items()}
            for condition, own in places.items()
        }
        rows.append(row)
    return rows


def _standing(difference: Difference) -> Standing:
    if abs(difference.value) < 1e-9:  # sums in another order differ in the last bits
        return Standing("best", difference)
    if difference.interval is None:
        return Standing("unknown", difference)
    return Standing("worse" if difference.significant else "tied", difference)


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
