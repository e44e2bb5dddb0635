"""Links as plain data, and back again without trusting that data.

A description can only choose among registered classes. It names no module, so it can import none,
and it is refused before it can ask for more time or memory than its weights account for.
"""

import math
import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from laughtorch import features, models
from laughtorch.errors import InputError
from laughtorch.links import REGISTRY, Link

MODULES_VARIABLE = "LAUGHTORCH_LINKS"  # the user's own modules of links, separated by commas
MAX_VALUES = 10_000  # in all the settings
MAX_SETTING = 1_000_000
SPARE_NUMBERS = 1 << 25  # beyond the stored weights, for windows, filterbanks and the like


def to_config(value: Any) -> Any:
    """Describe a link, and the links inside it, as JSON values."""
    if isinstance(value, Link):
        return {"link": type(value).__name__, "settings": to_config(value.settings)}
    if isinstance(value, Mapping):
        return {key: to_config(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [to_config(item) for item in value]
    return value


def register_links() -> None:
    """Import our links, and those in the modules that the user's environment names."""
    for package in (features, models):
        for module in pkgutil.iter_modules(package.__path__):
            import_module(f"{package.__name__}.{module.name}")
    for name in os.environ.get(MODULES_VARIABLE, "").replace(",", " ").split():
        try:
            import_module(name)
        except (ImportError, TypeError) as error:  # the second for ./a/path
            hint = "it takes names of modules that are installed or on PYTHONPATH"
            raise InputError(f"{MODULES_VARIABLE}={name}: cannot be imported; {hint}") from error


def from_config(description: Any, weights: Mapping[str, Tensor]) -> Link:
    """Build the link of a `description` and load its `weights`; leave the random state alone."""
    values = list(islice(_values(description), MAX_VALUES + 1))
    if len(values) > MAX_VALUES:
        raise ValueError(f"it has more than the limit of {MAX_VALUES:,} settings")
    for value in values:
        if not isinstance(value, dict | list | str | int | float | None):
            raise ValueError(f"a setting is a {type(value).__name__}, not a JSON value or a link")
        if isinstance(value, int | float) and not abs(value) <= MAX_SETTING:
            raise ValueError(f"a setting of {value} is not within ±{MAX_SETTING:,}")
    allowed = sum(weight.numel() for weight in weights.values()) + SPARE_NUMBERS
    with torch.random.fork_rng(devices=[]), _Allowance(allowed):
        link = _built(description)
    if not isinstance(link, Link):
        raise ValueError("it describes no link")
    link.load_state_dict(weights)
    return link


def _values(description: Any) -> Iterator[Any]:
    yield description
    if isinstance(description, dict | list):
        for item in description.values() if isinstance(description, dict) else description:
            yield from _values(item)


def _built(description: Any) -> Any:
    if isinstance(description, list):
        return [_built(item) for item in description]
    if not isinstance(description, dict):
        return description
    if description.keys() != {"link", "settings"}:
        return {key: _built(item) for key, item in description.items()}
    name = description["link"]
    if name not in REGISTRY:
        raise ValueError(f"{name!r} is no link of ours; name its module in {MODULES_VARIABLE}")
    return REGISTRY[name](**_built(description["settings"]))


class _Allowance(TorchFunctionMode):
    """Counts the numbers that constructors ask torch for, and stops them before too many exist.

    Building on the meta device would not do: a topology's checks need real values.
    """

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.left = numbers

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        allocates = func in (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
        if allocates and args and str(kwargs.get("device")) != "meta":
            self.left -= math.prod(args[0] if isinstance(args[0], Sequence) else args)
        elif getattr(func, "__name__", "") in ("add", "sub", "mul", "div"):
            # A row and a column make a matrix, as in a filterbank.
            shapes = [operand.shape for operand in args if isinstance(operand, Tensor)]
            size = math.prod(np.broadcast_shapes(*shapes))
            self.left -= size - max(map(math.prod, shapes), default=size)
        if self.left < 0:
            raise ValueError("its settings ask for far more weights than it holds")
        return func(*args, **kwargs)
