"""From the config to objects, refusing a wrong setting in one line before any training."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig

from laughtorch.corpora.corpus import Recording
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.io.model_file import refusing
from laughtorch.rebuilding import describe
from laughtorch.training.context import Context

Stage = Callable[[Detector, Sequence[Recording], Context], None]


def build(node: DictConfig, name: str, **options: bool) -> Any:
    """Hydra's `instantiate`; `name` is the setting that a refusal points to."""
    try:
        return instantiate(node, _convert_="all", **options)
    except InstantiationException as error:
        cause: BaseException = error
        while isinstance(cause, InstantiationException) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"{name}: {' '.join(str(cause).split())}") from error


def build_stage(node: DictConfig, name: str) -> Stage:
    """A stage with its settings, of which those that are numbers must not be negative."""
    stage: partial[None] = build(node, name, _partial_=True)
    signature = inspect.signature(stage.func)
    try:
        signature.bind("detector", "recordings", "context", **stage.keywords)
    except TypeError as error:
        raise InputError(f"{name}: {error}") from error
    for key, parameter in signature.parameters.items():
        kind, value = parameter.annotation, stage.keywords.get(key, 0)
        if kind in (int, float) and not (isinstance(value, int | kind) and value >= 0):
            wanted = "whole number" if kind is int else "number"
            raise InputError(f"{name}.{key}: {value} is not a {wanted} of 0 or more")
    return stage


def build_detector(model: DictConfig, name: str) -> Detector:
    """An untrained detector, or the one in `model.init` if its links are of the model's kinds."""
    if model.init is None:
        detector = build(model.detector, "model")
        with refusing(f"model={name}"):  # or it would train, and then not open
            Detector.restore(describe(detector), detector.state_dict())
        return detector
    detector = Detector.load(str(model.init))
    for part in ("emissions", "scorer"):
        wanted = (model.detector.get(part) or {}).get("_target_")
        found = type(getattr(detector, part, None)).__name__
        if wanted and wanted.rpartition(".")[2] != found:
            raise InputError(f"{model.init}: not a {name} model; set model= to the kind that it is")
    return detector
