"""`compare`: runs side by side, with paired intervals for their differences."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laughtorch.errors import InputError
from laughtorch.evaluation.comparison import comparison_json
from laughtorch.evaluation.runs import Run, has_results, read_run, run_folders
from laughtorch.io.paths import existing
from laughtorch.progress import Log
from laughtorch.report.comparison import comparison_files, comparison_table
from laughtorch.report.page import Table
from laughtorch.tasks.outputs import Name, Plan

if TYPE_CHECKING:
    from laughtorch.tasks.evaluate import Measurement

RESULTS = ("metrics.json", "det.png", "report.html")


@dataclass(frozen=True)
class Comparison:
    """Runs that were tested on the same data. The first is the baseline."""

    runs: Sequence[Run]
    table: Table  # the figures, with the best of each column marked

    def to_dict(self) -> dict[str, Any]:
        """Return plain data. `runs` has the figures, as in `metrics.json`, and differences."""
        return {"runs": comparison_json(self.runs)}

    def save(self, output: Name, *, overwrite: bool = False) -> list[Path]:
        """Write `RESULTS` in the folder `output`, and return those files."""
        claim_comparison(Path(output), plan := Plan([], overwrite, Log()))
        self.write(Path(output), plan)
        return plan.written

    def write(self, folder: Path, plan: Plan) -> None:
        for name, content in comparison_files(self.runs).items():
            plan.write(folder / name, content)


def compare(
    runs: "Name | Iterable[Name | Measurement]",
    output: Name | None = None,
    *,
    overwrite: bool = False,
    log: Log | None = None,
) -> Comparison:
    """Compare `runs`: the folders of runs or of sweeps, or results of `evaluate`.

    An `output` is saved as by `Comparison.save`, but is checked before the work starts.
    """
    plan = Plan([], overwrite, log or Log())
    if output:
        claim_comparison(Path(output), plan)
    found: dict[object, Run] = {}  # by real path, so that `sweep/2 sweep` puts job 2 first
    for given in [runs] if isinstance(runs, Name) or not isinstance(runs, Iterable) else runs:
        if not isinstance(given, Name):
            found[len(found)] = given.run
            continue
        for folder in _folders(existing(os.fspath(given)), plan.log):
            found[folder.resolve()] = found.get(folder.resolve()) or read_run(folder)
    if not found:
        raise InputError("runs: there are none to compare")
    comparison = Comparison(listed := list(found.values()), comparison_table(listed))
    if output:
        comparison.write(Path(output), plan)
    return comparison


def claim_comparison(folder: Path, plan: Plan) -> None:
    """Reserve the names of a comparison in `folder`, unless they are one run's results."""
    if has_results(folder):
        raise InputError(f"{folder}: holds one run's results; write to another folder")
    for name in RESULTS:
        plan.claim(folder / name)


def _folders(given: Path, log: Log) -> list[Path]:
    """List the runs in the folder `given`, less those of a sweep that have no results."""
    if not given.is_dir():
        advice = "give a run's folder, or give several model files to evaluate"
        raise InputError(f"{given}: is a file; {advice}")
    if not (found := list(run_folders(given))):
        raise InputError(f"{given}: holds no run; give a folder that train or evaluate wrote")
    finished = list(filter(has_results, found))
    for folder in found if finished else ():
        if folder not in finished:
            log.note(f"{folder}: left out, since its run failed or is unfinished")
    return finished or found
