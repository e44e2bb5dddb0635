"""Start a run: in this process, in one process for each device, or as one of a launcher's ranks."""

import atexit
import inspect
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins import environments
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from laughtorch.errors import InputError
from laughtorch.evaluation.runs import Settings
from laughtorch.inference.devices import cuda_works
from laughtorch.io.atomic import atomic_write
from laughtorch.training.adaptation import resolved
from laughtorch.training.building import (
    build_each,
    build_trainer_options,
    check_range,
    locate,
    refusal,
)
from laughtorch.training.checkpoints import discard_checkpoints
from laughtorch.training.context import Context, digest
from laughtorch.training.gradient import quieten_lightning
from laughtorch.training.results import SETTINGS

CPU_RANKS = 2  # for trainer=ddp without a GPU


def train(config: DictConfig, folder: Path, written: Settings) -> float:
    """Run the experiment that `config` names, leave its results in `folder`, and give its error.

    The settings as `written` name the run in a comparison.
    """
    config = resolved(config)
    trainer = config.trainer
    check_range("seed", config.seed, 0, 2**32 - 1)
    if unknown := set(trainer) - set(inspect.signature(Trainer).parameters):
        raise InputError(f"trainer.{unknown.pop()!s}: not an argument of Lightning's Trainer")
    if trainer.accelerator == "auto":  # Lightning would also pick Apple's GPU, which lacks float64
        trainer.accelerator = "cuda" if cuda_works() else "cpu"
    quieten_lightning()
    try:
        fabric = _fabric(trainer)
    except Exception as error:  # Lightning raises several kinds for hardware that is not there
        raise refusal("trainer", error) from error
    # When one rank refuses its input the others fail too, and any of them may be the first to end.
    refusals, to_parent = Pipe(duplex=False)
    with refusals, to_parent, _requeued_on_signal():
        try:
            # Lightning refuses a frozen dataclass among the arguments of spawned processes.
            run = partial(_run, written=written, refusals=to_parent)
            return fabric.launch(run, config, folder)  # type: ignore[arg-type]
        except (ProcessRaisedException, ProcessExitedException) as error:
            if not refusals.poll():
                raise
            raise InputError(refusals.recv()) from error


def _fabric(trainer: DictConfig) -> Fabric:
    """Set up the run's processes, a launcher's if it started several, and update `trainer`."""
    cluster: Any = environments.LightningEnvironment()
    variables, ranks, nodes = os.environ, 1, 1
    if environments.TorchElasticEnvironment.detect():
        cluster, ranks = environments.TorchElasticEnvironment(), int(variables["WORLD_SIZE"])
        nodes = ranks // int(variables["LOCAL_WORLD_SIZE"])
    elif int(variables.get("SLURM_STEP_NUM_TASKS", 1)) > 1:  # set by srun, and not by sbatch
        cluster = environments.SLURMEnvironment(auto_requeue=False)
        ranks, nodes = cluster.world_size(), int(variables.get("SLURM_STEP_NUM_NODES", 1))
    if ranks > 1 and trainer.devices in (1, "auto"):
        trainer.devices, trainer.num_nodes = ranks // nodes, nodes
    if (trainer.accelerator, trainer.strategy, trainer.devices) == ("cpu", "ddp", "auto"):
        trainer.devices = CPU_RANKS
    options: Any = OmegaConf.to_container(trainer)
    options = {key: options[key] for key in ("accelerator", "devices", "num_nodes")}
    fabric = Fabric(**options, plugins=[cluster])
    if getattr(fabric.strategy, "num_processes", 1) * trainer.num_nodes == 1:
        trainer.strategy = "auto"
    elif ranks == 1:
        # Lightning's default would start the whole command again, sweep and all, in every process.
        return Fabric(
            **options, plugins=[environments.LightningEnvironment()], strategy="ddp_spawn"
        )
    return fabric


@contextmanager
def _requeued_on_signal() -> Iterator[None]:
    """Under SLURM, SIGUSR1 requeues the job, which then resumes from its checkpoints."""
    if "SLURM_JOB_ID" not in os.environ:
        yield
        return

    def requeue(*_: object) -> None:
        if os.environ.get("SLURM_PROCID", "0") == "0":
            with suppress(OSError):
                subprocess.call(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]])

    previous = signal.signal(signal.SIGUSR1, requeue)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, previous)


def _leave_process_group() -> None:
    """Close the group, as Lightning does only for GPUs: gloo's threads can abort an exit."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _run(
    fabric: Fabric, config: DictConfig, folder: Path, written: Settings, refusals: Connection
) -> float:
    """Run the experiment on one rank. If there are several, send any refusal to `refusals`."""
    if fabric.world_size == 1:
        return _experiment(fabric, config, folder, written)
    atexit.register(_leave_process_group)
    try:
        return _experiment(fabric, config, folder, written)
    except InputError as error:
        refusals.send(str(error))
        raise


def _experiment(fabric: Fabric, config: DictConfig, folder: Path, written: Settings) -> float:
    folder = fabric.broadcast(folder)  # a launcher's ranks may each have named one after the time
    settings: Any = OmegaConf.to_container(config)
    trainer = settings.pop("trainer")
    loggers = build_each(settings.pop("logger", None), "logger", Logger)
    if trainer.get("logger") is not True:  # which leaves the choice to Lightning
        loggers += build_each(trainer.pop("logger", None), "trainer.logger", Logger)
    build_trainer_options(trainer)  # so that a mistake shows before any training
    torch.manual_seed(config.seed)
    fingerprint = digest([repr(settings)])
    context = Context(folder, config.seed, fabric, trainer, loggers, fingerprint, settings=written)
    status = "failed"
    try:
        for logger in loggers:
            logger.log_hyperparams(settings)
        error = locate(config.model.experiment, "model.experiment")(config, context)
        status = "success"
    finally:
        for logger in loggers:
            logger.finalize(status)
    if context.rank == 0:  # Hydra's own copy is replaced by any later command, even a refused one
        with atomic_write(folder / SETTINGS) as draft:
            OmegaConf.save(config, draft)
        discard_checkpoints(folder)
    return error
