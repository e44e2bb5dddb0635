"""Training by gradient, under Lightning's Trainer and with whatever the user adds to it."""

import logging
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule, Trainer, callbacks
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import DataLoader

from laughtorch.training.building import refusal


class GradientStage(LightningModule):
    """Minimises `loss(batch)` over the weights of `model`; `loss` moves its batch to the device.

    `schedule(weights)` makes their optimiser and returns its scheduler, which advances every step.
    Callbacks can monitor `train_loss` and `val_loss`; loggers get those under the stage's `name`.
    """

    def __init__(
        self,
        name: str,
        model: nn.Module,
        loss: Callable[[Any], Tensor],
        schedule: Callable[[Iterator[nn.Parameter]], LRScheduler],
    ) -> None:
        super().__init__()
        self.name, self.model, self.loss, self.schedule = name, model, loss, schedule

    def training_step(self, batch: Any) -> Tensor:
        return self._logged("train_loss", self.loss(batch))

    def validation_step(self, batch: Any) -> Tensor:
        return self._logged("val_loss", self.loss(batch))

    def configure_optimizers(self) -> Any:
        scheduler = self.schedule(weight for weight in self.parameters() if weight.requires_grad)
        return [scheduler.optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def transfer_batch_to_device(self, batch: Any, *_: Any, **__: Any) -> Any:
        return batch

    def _logged(self, name: str, loss: Tensor) -> Tensor:
        self.log(name, loss, logger=False, prog_bar=True, sync_dist=True, batch_size=1)
        self.log(f"{self.name}/{name}", loss, sync_dist=True, batch_size=1)
        return loss


def quieten_lightning() -> None:
    """Silence Lightning's notices about choices made here, which a user cannot act on."""
    for package in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(package).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=package)
    # DDP's, about a depthwise convolution whose strides differ only along axes of length 1.
    warnings.filterwarnings("ignore", "Grad strides do not match")


def make_trainer(**options: Any) -> Trainer:
    """Make a Trainer, with none of Lightning's own callbacks unless `options` list it."""
    quieten_lightning()
    kinds = {
        "enable_checkpointing": callbacks.Checkpoint,
        "enable_progress_bar": callbacks.ProgressBar,
        "enable_model_summary": callbacks.ModelSummary,
    }
    for switch, kind in kinds.items():
        options.setdefault(switch, any(isinstance(given, kind) for given in options["callbacks"]))
    try:
        return Trainer(**options)
    except (ValueError, TypeError, MisconfigurationException) as error:
        raise refusal("trainer", error) from error


def run_trainer(
    trainer: Trainer,
    module: LightningModule,
    batches: Iterable[Any],
    validation: Sequence[Any],
    checkpoint: Path | None,
) -> None:
    """Fit `module` on `batches`, from any `checkpoint`. Ctrl-C raises `KeyboardInterrupt`."""
    # Lightning would end a resumed run early if it could see how many batches remain.
    remaining = (batch for batch in batches)
    trials = DataLoader(validation, None, collate_fn=lambda batch: batch)  # type: ignore[arg-type, var-annotated]
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(module.train(), remaining, trials, ckpt_path=checkpoint, weights_only=True)
    except MisconfigurationException as error:
        raise refusal("trainer", error) from error
    except SystemExit as stop:
        # Lightning answers Ctrl-C by exiting without a word, deaf to any further one.
        # A spawned rank must do so: torch would take its KeyboardInterrupt for success.
        if isinstance(stop.__context__, KeyboardInterrupt) and trainer.world_size == 1:
            signal.signal(signal.SIGINT, on_interrupt)
            raise KeyboardInterrupt from None
        raise
