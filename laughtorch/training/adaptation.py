"""Starting from the model in `model.init`, whose settings stand unless the command changes them."""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from laughtorch.errors import InputError
from laughtorch.formats.model_file import read_model

_ALIAS = re.compile(r"\$\{(?:oc\.select:)?(model\.\w+)(,.*)?\}")


def leave_to_init(config: DictConfig, overrides: Sequence[str]) -> DictConfig:
    """Resolve `config`, and drop the detector's settings that none of `overrides` bears on.

    What remains is true of the run. A `model.init` of another kind is refused.
    """
    model, untouched = config.model, copy.deepcopy(config)
    for override in overrides:
        if given := re.match(r"\+*(model\.[\w.]+)=", override):
            OmegaConf.update(untouched, given[1], MISSING, merge=False)
    recipe: Any = OmegaConf.to_container(model.detector)
    recipe.setdefault("scorer", {"_target_": "RatioScorer"})
    description = read_model(str(model.init), "laughter")[0]
    inherited = set()
    try:
        for key, value, saved, name in _settings(recipe, description):
            if name == "topologies" and bool(OmegaConf.select(config, key)) != bool(saved[name]):
                raise TypeError
            source = alias[1] if (alias := _ALIAS.fullmatch(str(value))) else key
            if name == "states" or _resolves(untouched, source):  # states follow from the decoder
                inherited |= {key, source}
    except (TypeError, LookupError) as error:
        raise InputError(f"{model.init}: {_why_unfit(config, description)}") from error
    config = resolved(config)
    OmegaConf.set_struct(config, False)
    for parent, _, name in (key.rpartition(".") for key in inherited):
        OmegaConf.select(config, parent).pop(name, None)
    return config


def resolved(config: DictConfig) -> DictConfig:
    """Copy `config` with no interpolations. `OmegaConf.resolve` fails on `${whole:...}`."""
    plain: Any = OmegaConf.to_container(config, resolve=True)
    return DictConfig(plain, flags={"struct": OmegaConf.is_struct(config) or False})


def _why_unfit(config: DictConfig, description: Any) -> str:
    """Say what to do about a `model.init` of this `description` that does not fit the recipe."""
    if re.search("'link': '(WhisperEmissions|FrozenWhisper)'", repr(description)):
        cause = "is an earlier kind of whisper model, which still detects but no longer trains"
        return f"{cause}; use model=whisper model.init=whisper instead"
    cause = f"not a {config.model_name} model; set model= to the kind that it is"
    if OmegaConf.select(config, "model.fit.start.model"):
        return f"{cause}, or give it as model.fit.start.model to add states to its network"
    return cause


def with_settings(description: Any, recipe: DictConfig) -> Any:
    """Write a `recipe`'s settings into a model file's `description`, and return that."""
    for _, value, saved, name in _settings(OmegaConf.to_container(recipe), description):
        saved[name] = value
    return description


def _settings(
    recipe: Any, link: Any, key: str = "model.detector"
) -> Iterator[tuple[str, Any, dict[str, Any], str]]:
    """Yield each setting of a link's `recipe`: (key, value, saved settings, its name there).

    Raises `TypeError` where the saved `link` is of another class.
    """
    if recipe["_target_"].rpartition(".")[2] != link["link"]:
        raise TypeError
    for name, value in recipe.items():
        if isinstance(value, dict) and "_target_" in value:
            yield from _settings(value, link["settings"][name], f"{key}.{name}")
        elif name == "links":
            for index, part in enumerate(value):
                yield from _settings(part, link["settings"][name][index], f"{key}.{name}.{index}")
        elif name != "_target_":
            yield f"{key}.{name}", value, link["settings"], name


def _resolves(config: DictConfig, key: str) -> bool:
    try:
        if OmegaConf.is_config(value := OmegaConf.select(config, key, throw_on_missing=True)):
            OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException:
        return False
    return True
