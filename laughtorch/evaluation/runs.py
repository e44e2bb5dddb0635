"""What a run or an evaluation leaves in its folder so that it can be compared with others.

Reading it needs neither the audio, the model nor torch.
"""

import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from laughtorch.blocks import excerpts
from laughtorch.errors import InputError
from laughtorch.formats.model_file import RUN_MODEL
from laughtorch.formats.tables import read_json
from laughtorch.io.atomic import write_file
from laughtorch.metrics.bootstrap import Figures
from laughtorch.recording import Recording
from laughtorch.timeline import Seconds, to_samples

if TYPE_CHECKING:
    from laughtorch.metrics.evaluation import Evaluation

RUN_FILE = "bootstrap.npz"
FORMAT_VERSION = 1
GROUPS = ("model", "data")  # settings that choose a file of further settings
SAMPLED = 8  # test recordings whose level is kept, since the same labels may go with other audio
OPENING: Seconds = 30.0  # of each


@dataclass(frozen=True)
class Settings:
    """A run's settings as text, by dotted key, and the keys that its command line gave."""

    values: dict[str, str] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)

    @property
    def chosen(self) -> list[str]:
        """Spell as `key=value` those that were given, singly or as parts of a given mapping."""
        stems = tuple(f"{key}." for key in self.given if key not in GROUPS)
        given = (k for k in self.values if k in self.given or k.startswith(stems))
        return [f"{key}={self.values[key]}" for key in given if key != "model"]  # which titles name


@dataclass(frozen=True)
class Run:
    """One system's results in each condition."""

    source: str  # what messages call it, such as its folder
    data: str  # a line on what it was tested on
    settings: Settings
    conditions: Mapping[str, Figures]
    curves: Mapping[str, np.ndarray]  # (2, points): false alarm and miss probabilities
    levels: list[float]  # RMS of some test audio; empty if none was heard

    @staticmethod
    def of(
        source: str,
        data: str,
        settings: Settings,
        conditions: Mapping[str, "Evaluation"],
        heard: Sequence[Recording] = (),
    ) -> "Run":
        """The run that measured `conditions` on the recordings `heard`."""
        levels = []
        for recording in heard[:: len(heard) // SAMPLED + 1]:
            audio = next(excerpts(recording.blocks(), [(0, to_samples(OPENING))]))
            mixed = audio.mean(axis=0, dtype=np.float64)
            levels.append(float(np.sqrt(np.square(mixed).sum() / max(len(mixed), 1))))
        curves = {name: result.curve.rates for name, result in conditions.items()}
        return Run(source, data, settings, conditions, curves, levels)

    def save(self, folder: Path, overwrite: bool = True) -> None:
        """Write `RUN_FILE` in `folder`: arrays, and all else as JSON in the array `header`."""
        arrays: dict = {f"{name}.curve": c.astype(np.float32) for name, c in self.curves.items()}
        conditions = {}
        for name, own in self.conditions.items():
            arrays |= {f"{name}.{figure}": values for figure, values in own.replicates.items()}
            checksums = [own.reference_checksum, own.draws_checksum]
            conditions[name] = {"figures": own.figures, "checksums": checksums}
        header = {"format": FORMAT_VERSION, "data": self.data, "settings": asdict(self.settings)}
        header |= {"levels": self.levels, "conditions": conditions}
        np.savez_compressed(content := BytesIO(), header=json.dumps(header), **arrays)
        write_file(folder / RUN_FILE, content.getvalue(), overwrite)


def read_run(folder: Path) -> Run:
    """The run in `folder`; an `InputError` says what to do about one that cannot be compared."""
    if not (path := folder / RUN_FILE).exists():
        raise InputError(f"{folder}: {_why_not(folder)}")
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
        header = json.loads(str(arrays["header"]))
        if header["format"] > FORMAT_VERSION:
            raise InputError(f"{path}: saved by a newer laughtorch; upgrade to open it")
        conditions, curves = {}, {}
        for name, saved in header["conditions"].items():
            figures, curves[name] = saved["figures"], arrays[f"{name}.curve"]
            replicates = {f: arrays[key] for f in figures if (key := f"{name}.{f}") in arrays}
            conditions[name] = Figures(figures, replicates, *saved["checksums"])
        settings = Settings(**header["settings"])
        run = Run(str(folder), header["data"], settings, conditions, curves, header["levels"])
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: is damaged; run `train` or `evaluate` again") from error
    if not conditions:
        raise InputError(f"{folder}: was not tested; {_measure_again(folder)}")
    return run


def run_folders(folder: Path) -> Iterator[Path]:
    """`folder` if it is a run's, finished or not; else those below it, with job 9 before job 10."""
    names = {path.name for path in folder.iterdir()}
    own = has_results(folder) or ".hydra" in names
    if own:
        yield folder
    if own and "multirun.yaml" not in names:  # a folder may have served a run and a sweep
        return
    for name in sorted(names, key=lambda name: name.zfill(12) if name.isdigit() else name):
        below = folder / name
        passed_over = name.startswith(".") or (own and name == "earlier") or below.is_symlink()
        if not passed_over and below.is_dir() and os.access(below, os.R_OK | os.X_OK):
            yield from run_folders(below)


def has_results(folder: Path) -> bool:
    """Whether `folder` holds the results of one run, of any version or kind."""
    trained = all((folder / name).exists() for name in ("metrics.json", RUN_MODEL))
    return trained or (folder / RUN_FILE).exists()


def _why_not(folder: Path) -> str:
    if not has_results(folder):
        return "has no results, so its run failed or is unfinished"
    metrics = read_json(folder / "metrics.json")
    if not (isinstance(metrics, dict) and "model" in metrics):  # which every laughter run states
        return "is a story run, and only laughter runs can be compared; see its report.html"
    return f"has no {RUN_FILE}; train again, or {_measure_again(folder)}"


def _measure_again(folder: Path) -> str:
    return f"give {folder / RUN_MODEL} and another model to `laughtorch evaluate`"
