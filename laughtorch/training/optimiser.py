"""Optimisers: L-BFGS for small regressions, and a network's with its schedule and precision."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW, Muon, Optimizer
from torch.optim.lr_scheduler import LambdaLR

WARM_UP = 0.05  # of the steps
NARROW = 16  # an output layer is at most this wide, and does better without Muon


def half_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Autocast to bfloat16 if `device` is a GPU. On a CPU, `trainer.precision` decides."""
    return torch.autocast("cuda", torch.bfloat16) if device.type == "cuda" else nullcontext()


def minimise(cost: Callable[[Tensor], Tensor], start: Tensor, iterations: int) -> Tensor:
    """Return the weights that minimise `cost`, by at most `iterations` of L-BFGS from `start`."""
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=iterations, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = cost(weights)
        loss.backward()
        return loss

    optimiser.step(evaluate)
    return weights.detach()


def network_schedule(
    weights: Iterable[Tensor], steps: int, rate: float, decay: float, muon: bool
) -> LambdaLR:
    """Make the optimiser of a network's `weights`, and return its scheduler.

    It is AdamW with weight `decay`, or with `muon` Muon for the hidden matrices. The learning
    `rate` rises, and then falls to zero over the `steps`.
    """
    matrices, decayed, rest = [], [], []
    for weight in weights:
        if muon and weight.ndim == 2 and min(weight.shape) > NARROW:
            matrices.append(weight)
        elif weight.ndim > 1:
            decayed.append(weight)
        else:
            rest.append(weight)
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": rest, "weight_decay": 0.0}]
    optimiser: Optimizer = AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay)
    if matrices:
        optimiser = _Joint(optimiser, Muon(matrices, rate, decay, adjust_lr_fn="match_rms_adamw"))
    warm = max(WARM_UP * steps, 1)
    return LambdaLR(optimiser, lambda step: min((step + 1) / warm, 1 - step / steps))


class _Joint(Optimizer):
    """Optimisers of different weights as one, since Lightning steps and resumes only one."""

    def __init__(self, *parts: Optimizer) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self.parts = parts

    def step(self, closure: Any = None) -> Any:
        loss, groups = closure(), iter(self.param_groups)
        for part in self.parts:  # loading a checkpoint replaces the groups and the state
            part.state, part.param_groups = self.state, [next(groups) for _ in part.param_groups]
            part.step()
        return loss
