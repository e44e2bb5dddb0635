"""Loggers, callbacks, launchers and sweepers, as users of Lightning and Hydra give them."""

import csv
import json
import signal
import socket
import sys
from pathlib import Path

import pytest
from hydra.experimental.callback import Callback as HydraCallback
from pytorch_lightning import Callback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from laughtorch.cli import main
from laughtorch.errors import InputError
from laughtorch.training.checkpoints import AtomicCheckpoints
from tests.training.test_network import MORE, NARROW, command
from tests.warm import python

TRAIN = Path(__file__).parents[2] / "train.py"
CALLBACKS = "pytorch_lightning.callbacks"
SLURM = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "a", "SLURM_PROCID": "0", "SLURM_NNODES": "1"}
ASIDE = "model.set_aside=0.4"  # the small demo has too few laughs for the usual share
MMI = "gmm_mmi", ASIDE
seen = []


class Watcher(Callback):
    def on_validation_end(self, trainer, module):
        seen.append((trainer.global_step, float(trainer.callback_metrics["val_loss"])))


class Sweeper(HydraCallback):
    """Is told what a sweeper is."""

    def on_job_end(self, config, job_return, **_):
        seen.append(job_return._return_value)


class Preempter(Callback):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 2:
            signal.raise_signal(signal.SIGUSR1)


@pytest.fixture(autouse=True)
def nothing_seen():
    seen.clear()


def columns(folder):
    with next(folder.rglob("metrics.csv")).open() as file:
        rows = list(csv.DictReader(file))
    return {name: [float(row[name]) for row in rows if row[name]] for name in rows[0]}


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def saved(folder):
    return (folder / "model.safetensors").read_bytes()


def test_csv_has_every_stages_curves_and_changes_no_weight(train, trained, tmp_path):
    logged = columns(train(tmp_path, *MMI, "logger=csv") / "logs")
    likelihood = logged["em/log_likelihood"]
    assert len(likelihood) == 11 and likelihood[-1] > likelihood[1]
    assert len(logged["mmi/train_loss"]) == len(logged["mmi/val_loss"]) == 6
    assert logged["meetings/eer"] == [pytest.approx(metrics(tmp_path)["meetings"]["eer"])]
    assert saved(tmp_path) == saved(trained(*MMI))


def test_validation_changes_no_weight(train, trained, tmp_path):
    train(tmp_path, *MMI, "+trainer.limit_val_batches=0")
    assert saved(tmp_path) == saved(trained(*MMI))


def test_tensorboard_gets_them_too(train, tmp_path):
    train(tmp_path, *MMI, "logger=tensorboard")
    events = EventAccumulator(str(tmp_path / "logs/version_0")).Reload()
    assert [len(events.Scalars(tag)) for tag in ("em/log_likelihood", "mmi/val_loss")] == [11, 6]


def test_a_network_takes_any_logger_and_callbacks_and_a_limit_on_steps(tmp_path):
    folder = f"dirpath:'{tmp_path}/checkpoints'"
    best = f"{{_target_:{CALLBACKS}.ModelCheckpoint,monitor:val_loss,{folder}}}"
    words = [
        "+trainer.logger._target_=pytorch_lightning.loggers.CSVLogger",
        f"+trainer.logger.save_dir='{tmp_path}/own'",
        f"+trainer.callbacks=[{{_target_:{__name__}.Watcher}},{best}]",
        "+trainer.max_steps=4",
        ASIDE,
        MORE,
    ]
    assert main(command(tmp_path, "tcn", *NARROW, *words, steps=20, batches=2)) == 0
    assert [step for step, _ in seen] == [2, 4]
    assert columns(tmp_path / "own")["network/val_loss"] == pytest.approx([x for _, x in seen])
    assert [path.name[:6] for path in (tmp_path / "checkpoints").iterdir()] == ["epoch="]


def test_a_stage_that_stopped_early_does_not_go_on_when_resumed(arguments, tmp_path, monkeypatch):
    def run(folder):
        stop = f"{{_target_:{CALLBACKS}.EarlyStopping,monitor:val_loss,min_delta:9,patience:1}}"
        words = ["logger=csv", f"+trainer.callbacks.stop={stop}"]
        return main(arguments(tmp_path / folder, *MMI, *words))

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("laughtorch.training.calibration.fit_scorer", lambda *_: 1 / 0)
        run("stopped")
    assert run("stopped") == run("whole") == 0
    logged = columns(tmp_path / "whole")
    assert len(logged["mmi/train_loss"]) == len(logged["mmi_refit/train_loss"]) == 2
    assert saved(tmp_path / "stopped") == saved(tmp_path / "whole")


def test_a_job_returns_its_eer_or_raises(arguments, tmp_path, capsys):
    words = arguments(tmp_path, "gmm_plp", f"+hydra.callbacks.a._target_={__name__}.Sweeper")
    words[words.index("model.components=4")] = "model.components=0,2,-1"
    assert main([*words, "-m"]) == 1
    assert [type(outcome) for outcome in seen] == [InputError, float, InputError]
    assert seen[1] == metrics(tmp_path / "1")["meetings"]["eer"]
    told = capsys.readouterr().err
    assert "job 0 failed: a GMM" in told and "job 2 failed: a GMM" in told


def test_a_users_story_corpus_is_built_from_its_target(tmp_path):
    (tmp_path / "conf/data").mkdir(parents=True)
    target = "laughtorch.stories.corpora.broadcast.synthetic_broadcast"
    (tmp_path / "conf/data/mine.yaml").write_text(f"{{_target_: {target}, train: 2, test: 1}}")
    words = ["model=story_c45", "data=mine", f"hydra.run.dir='{tmp_path}'"]
    assert main(["train", "--config-dir", str(tmp_path / "conf"), *words]) == 0
    assert metrics(tmp_path)["segmentation"]["as given"]["model"]["boundaries"] == 8


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")
@pytest.mark.parametrize("launcher", ["torchrun", "srun", "sbatch"])
def test_a_launchers_processes_make_one_run(arguments, tmp_path, launcher):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    shared = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    line = [TRAIN, *arguments(tmp_path, *MMI, "logger=csv")[1:]]
    ranks = [{}]
    if launcher == "torchrun":
        forking = ["--run-path", "--start-method=fork", f"--master-port={port}"]
        line[:0] = ["-m", "torch.distributed.run", "--nproc-per-node=2", *forking]
    elif launcher == "srun":
        counts = dict.fromkeys(
            ["SLURM_NTASKS", "SLURM_NTASKS_PER_NODE", "SLURM_STEP_NUM_TASKS"], "2"
        )
        shared |= SLURM | counts | {"SLURM_NODEID": "0", "MASTER_PORT": port}
        ranks = [{"SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01"]
    else:  # one task, which has to start the ranks itself
        shared |= SLURM | {"SLURM_NTASKS": "1", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
        line.append("trainer=ddp")
    processes = [python(*line, **shared | own) for own in ranks]
    assert [process.wait(200) for process in processes] == [0] * len(ranks)
    assert metrics(tmp_path)["world_size"] == 2 and not (tmp_path / "earlier").exists()
    assert len(columns(tmp_path)["mmi/val_loss"]) == 6 == len(columns(tmp_path)["mmi/train_loss"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_in_a_batch_job_sigusr1_requeues_and_spoils_nothing(train, trained, tmp_path, monkeypatch):
    expected, script = saved(trained(*MMI)), tmp_path / "scontrol"
    script.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked')
    script.chmod(0o755)
    for name, value in (SLURM | {"SLURM_NTASKS": "4", "PATH": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    run = train(tmp_path / "run", *MMI, f"+trainer.callbacks._target_={__name__}.Preempter")
    assert (tmp_path / "asked").read_text() == "requeue 7\n"
    assert saved(run) == expected and not list(run.rglob("*.ckpt"))


def test_accumulating_gradients_resumes_exactly(tmp_path, monkeypatch):
    def run(folder):
        words = [*NARROW, "trainer.accelerator=cpu", MORE, ASIDE]
        return main(command(tmp_path / folder, "tcn", *words, batches=2))

    save = AtomicCheckpoints.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(AtomicCheckpoints, "save_checkpoint", lambda *a, **k: save(*a, **k) or 1 / 0)
        run("stopped")
    assert run("stopped") == run("whole") == 0
    assert saved(tmp_path / "stopped") == saved(tmp_path / "whole")
