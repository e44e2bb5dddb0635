"""Checkpoints that a kill at any moment leaves whole, and steps that resume exactly."""

import io
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins import TorchCheckpointIO

from laughtorch.errors import InputError
from laughtorch.io.atomic import atomic_write

SUFFIX = ".laughtorch.ckpt"  # tells ours from any that the user keeps beside them


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning drafts a checkpoint in the temporary folder, from where a move may be cut short."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        packed = io.BytesIO()  # torch would turn a full disk into an obscure RuntimeError
        torch.save(checkpoint, packed)
        with atomic_write(Path(path)) as draft:
            draft.write_bytes(packed.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load a checkpoint, whose `curve` has a value for each step done; empty if it is absent."""
    try:
        return torch.load(path, "cpu", weights_only=True) if path.exists() else {}
    except (RuntimeError, EOFError, OSError, KeyError, pickle.UnpicklingError) as error:
        raise InputError(f"{path}: a damaged checkpoint; delete it to start afresh") from error


def discard_checkpoints(folder: Path) -> None:
    """Delete our checkpoints in a run's `folder`, and their own folder if it held nothing else."""
    for path in list(folder.glob(f"checkpoints/*{SUFFIX}")):
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()


class Stepper(Callback):
    """Seeds each batch, adds each step's loss to `curve`, and saves to `path` `every` so often."""

    def __init__(
        self, path: Path, every: int, seed: int, curve: list[float], advance: Callable[..., None]
    ) -> None:
        self.path, self.every, self.seed = path, every, seed
        self.curve, self.advance, self.losses = curve, advance, list[float]()

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        entropy = [self.seed, trainer.global_rank, len(self.curve), len(self.losses)]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, *__: Any) -> None:
        self.losses.append(float(trainer.strategy.reduce(outputs["loss"].clone())))
        if trainer.global_step > len(self.curve):  # gradients are no longer being accumulated
            self.curve.append(sum(self.losses))
            self.losses = []
            if trainer.global_step % self.every == 0 or trainer.global_step == trainer.max_steps:
                trainer.save_checkpoint(self.path, weights_only=False)
            validated = trainer.callback_metrics.get("val_loss")
            note = "" if validated is None else f", set aside {validated:.4f}"
            self.advance(note=f"{self.curve[-1]:.4f}{note}")

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.should_stop:  # early, at a callback's wish
            trainer.save_checkpoint(self.path, weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, _: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(curve=self.curve, stopped=trainer.should_stop)
