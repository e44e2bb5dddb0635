"""What a training stage is given besides the detector and the recordings."""

import itertools
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning import LightningModule
from pytorch_lightning.loggers import Logger
from torch import Tensor, nn

from laughtorch.evaluation.runs import Settings
from laughtorch.progress import progress_bar
from laughtorch.recording import Recording
from laughtorch.training.building import build_trainer_options
from laughtorch.training.checkpoints import SUFFIX, AtomicCheckpoints, Stepper, read_checkpoint
from laughtorch.training.gradient import make_trainer, run_trainer

VALIDATIONS = 10  # in a stage
Data = Iterable[Tensor | np.ndarray | str]


def digest(parts: Data) -> int:
    """Sum the checksums of `parts`, so that how they are sharded does not change the total."""
    total = 0
    for part in parts:
        if isinstance(part, Tensor):
            part = part.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
        content = part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data
        total += zlib.crc32(content)
    return total


@dataclass(frozen=True)
class Context:
    """One process's view of a run. Under DDP every rank runs every stage."""

    folder: Path
    seed: int = 0
    fabric: Fabric = field(default_factory=lambda: Fabric(accelerator="cpu", devices=1))
    trainer_options: dict[str, Any] = field(default_factory=lambda: {"accelerator": "cpu"})
    loggers: Sequence[Logger] = ()
    fingerprint: int = 0  # of the settings and the labels
    stage: str = "training"  # the running stage's name under `fit`
    set_aside: Sequence[Recording] = ()  # to validate on; trained on only when `refitting`
    rooms: list[np.ndarray] = field(default_factory=list)  # impulse responses at 16 kHz
    adapting: bool = False  # the detector came trained, from `model.init`
    refitting: bool = False  # the stages have run once, and now get the set-aside data too
    curves: dict[str, list[float]] = field(default_factory=dict)  # by step, for the report
    shared: dict[str, Any] = field(default_factory=dict)  # what a stage leaves for later ones
    settings: Settings = field(default_factory=Settings)  # name the run in a comparison

    @property
    def device(self) -> torch.device:
        return self.fabric.device

    @property
    def rank(self) -> int:
        return self.fabric.global_rank

    @property
    def world_size(self) -> int:
        return self.fabric.world_size

    def total(self, part: Tensor) -> Tensor:
        """Sum a tensor over the ranks, onto this rank's device."""
        return self.fabric.strategy.all_reduce(part.to(self.device), reduce_op="sum")

    def gather(self, part: list[Any]) -> list[Any]:
        """Join every rank's list, in order of rank."""
        if self.world_size == 1:
            return part
        parts: list[Any] = [None] * self.world_size
        torch.distributed.all_gather_object(parts, part)
        return [item for items in parts for item in items]

    def say(self, line: str) -> None:
        """Tell the user, on stderr and once however many ranks there are."""
        if self.rank == 0:
            print(line, file=sys.stderr)

    def log(self, metrics: Mapping[str, float], step: int = 0) -> None:
        """Give `metrics` to the run's loggers. A LightningModule calls its own `log` instead."""
        for logger in self.loggers:
            logger.log_metrics(dict(metrics), step)

    def progress(self, task: str, total: float, done: int = 0) -> AbstractContextManager:
        """Open a `progress_bar` that only the first rank shows."""
        return progress_bar(task, total, done, shown=not self.rank, logged=True)

    def checkpoint(self, model: nn.Module, steps: int, data: Data) -> tuple[Path, dict[str, Any]]:
        """Return this stage's checkpoint path and saved state, and restore its entry in `curves`.

        `data` is what this rank trains on. A checkpoint is resumed only if that, the settings, the
        labels and the starting weights of `model` are all unchanged.
        """
        shared = self.fingerprint + digest(model.state_dict().values())
        key = shared + int(self.total(torch.tensor(digest(data))))
        path = self.folder / "checkpoints" / f"{self.stage}-{key:x}{SUFFIX}"
        saved = read_checkpoint(path)
        done = len(saved.get("curve", ()))
        if len(set(self.gather([done]))) > 1:  # machines that share no folder
            saved = {}
        if saved:
            self.say(f"{self.stage}: resuming after step {done} of {steps}")
        elif any(path.parent.glob(f"{self.stage}-*{SUFFIX}")):
            self.say(f"{self.stage}: the checkpoint is of other settings or data; starting afresh")
        self.curves[self.stage] = saved.get("curve", [])
        return path, saved

    def fit(
        self,
        module: LightningModule,
        steps: int,
        data: Data = (),
        batches: Callable[[int], Iterable[Any]] = itertools.count,
        checkpoint_every: int | None = None,
        validation: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        """Train `module` for `steps` optimiser steps, carrying on from any `checkpoint` of `data`.

        `batches(first_step)` gives this rank's batches from that step on; by default a batch is
        the step's number. Torch is seeded afresh for each. The batches of `validation` are tried
        ten times, and without `checkpoint_every` there are twenty checkpoints. `options` go to the
        Trainer, where the user's own `trainer` settings outrank them.
        """
        path, saved = self.checkpoint(module, steps, data)
        curve = self.curves[self.stage]
        interval = max(steps // VALIDATIONS, 1) * options.get("accumulate_grad_batches", 1)
        defaults: dict[str, Any] = {
            "default_root_dir": self.folder,
            "logger": list(self.loggers) or False,
            "log_every_n_steps": 1 if self.loggers else None,
            "max_epochs": -1,
            "use_distributed_sampler": False,
            "num_sanity_val_steps": 0,
            "check_val_every_n_epoch": None,
            "val_check_interval": interval,
            "limit_val_batches": None if validation else 0,
        }
        # Built anew, so that a callback remembers nothing of an earlier stage.
        given = build_trainer_options(self.trainer_options)
        if given["callbacks"] and not validation:
            self.say(f"{self.stage}: no data is set aside, so callbacks get no val_loss")
        limit = len(curve) if saved.get("stopped") else given.pop("max_steps", -1)
        steps = steps if limit < 0 else min(steps, limit)
        cluster = getattr(self.fabric.strategy, "cluster_environment", LightningEnvironment())
        with self.progress(self.stage, steps, len(curve)) as advance:
            stepper = Stepper(
                path, checkpoint_every or max(steps // 20, 1), self.seed, curve, advance
            )
            ours: dict[str, Any] = {
                "callbacks": [stepper],
                "plugins": [AtomicCheckpoints(), cluster],
            }
            lists = {key: [*ours[key], *options.get(key, ()), *given[key]] for key in ours}
            trainer = make_trainer(**defaults | options | given | lists | {"max_steps": steps})
            run_trainer(trainer, module, batches(len(curve)), validation, path if saved else None)
        module.to(self.device).eval()  # Lightning leaves it on the CPU
