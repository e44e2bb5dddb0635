"""Telling runs apart: the settings that name one, and the table with which a sweep ends."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.conf import HydraConf
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from laughtorch.errors import InputError

if TYPE_CHECKING:  # imported late below, so that --help does not wait for numpy
    from laughtorch.evaluation.runs import Settings

# Hydra builds the callback itself, so this is how it hands over a sweep's folder and earlier runs.
_started: list[tuple[Path, dict[Path, int]]] = []


class SweepStart(Callback):
    """Notes a sweep's folder. Hydra has no hook at the end of one in which a job failed."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        _started.append((folder, _finished_runs(folder)))


@contextmanager
def comparing_sweeps() -> Iterator[None]:
    """End any sweep within by comparing its jobs, whichever launcher ran them."""
    try:
        yield
    finally:
        while _started:
            folder, before = _started.pop()
            # Under torchrun or srun, every rank runs the whole sweep.
            if os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0")) == "0":
                after = _finished_runs(folder)
                _print_comparison(folder, [job for job in after if after[job] != before.get(job)])


def settings_of(written: DictConfig, used: DictConfig, runtime: HydraConf) -> "Settings":
    """Flatten the settings that a job `used`, spelt as they were `written`.

    Interpolations are left out, so that a change shows once, at the setting that was changed.
    """
    from laughtorch.evaluation.runs import Settings

    values = {group: str(runtime.runtime.choices.get(group)) for group in ("model", "data")}
    kept = dict(_leaves(OmegaConf.to_container(used)))
    for key, text in _leaves(OmegaConf.to_container(written)):
        # A logger's settings change no result, and may hold a key that no report should show.
        if key in kept and "${" not in text and not key.startswith(("logger", "trainer.logger")):
            values[key] = text
    given = [re.sub(r"^[+~]*|=.*", "", override) for override in runtime.overrides.task]
    return Settings(values, given)


def _leaves(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(node, list) and any(isinstance(item, dict) for item in node):
        node = dict(enumerate(node))
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _leaves(value, f"{key}.{name}" if key else str(name))
    else:
        yield key, _as_typed(node)


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def _finished_runs(folder: Path) -> dict[Path, int]:
    """Map each finished run below `folder` to the time at which it finished."""
    from laughtorch.evaluation.runs import run_folders

    files = (job / "metrics.json" for job in (run_folders(folder) if folder.is_dir() else ()))
    return {file.parent: file.stat().st_mtime_ns for file in files if file.exists()}


def _print_comparison(folder: Path, jobs: list[Path]) -> None:
    from laughtorch.evaluation.runs import read_run
    from laughtorch.report.comparison import print_comparison

    runs, reasons = [], []
    for job in jobs:
        try:
            runs.append(read_run(job))
        except InputError as error:
            reasons.append(error)
    if reasons:
        print(f"{len(reasons)} of the jobs cannot be compared. {reasons[0]}", file=sys.stderr)
    if not runs:
        return
    try:
        print_comparison(runs)
        print(f"`laughtorch compare {folder} -o DIR` saves the DET plot.", file=sys.stderr)
    except InputError as error:
        print_comparison(runs, paired=False)
        print(f"No differences are shown. {error}", file=sys.stderr)
