"""From the config to objects, refusing a wrong setting in one line before any training."""

import inspect
import pkgutil
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, ListConfig, OmegaConf
from pytorch_lightning import Callback

from laughtorch.corpora.combined import combine
from laughtorch.corpora.corpus import Corpus
from laughtorch.detector import Detector
from laughtorch.detector.serialization import to_config
from laughtorch.errors import InputError
from laughtorch.formats.model_file import refusing
from laughtorch.training.adaptation import with_settings

Built = TypeVar("Built")

TARGET = "_target_"
KINDS = {bool: "true or false", int: "a whole number", float: "a number"}
SOURCES = ("test", "transcripts", "download", "rooms")  # show that a corpus was meant to be used


def build(node: Any, name: str, **options: bool) -> Any:
    """Instantiate a config `node`; a failure is refused as a mistake in the setting `name`."""
    _check_kinds(node, name)
    try:
        return instantiate(node, _convert_="all", **options)
    except InstantiationException as error:
        cause: BaseException = error
        while isinstance(cause, InstantiationException) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, InputError):
            raise cause from None
        raise refusal(name, cause) from error


def refusal(name: str, error: BaseException) -> InputError:
    """Word a library's `error` as a one-line refusal of the setting `name`."""
    return InputError(f"{name}: {' '.join(str(error).split())}")


def check_kind(name: str, value: object, kind: type) -> None:
    """Refuse the setting `name` unless its `value` is of `kind`: bool, int or float."""
    if type(value) not in ((int, float) if kind is float else (kind,)):
        raise InputError(f"{name}: {value} is not {KINDS[kind]}")


def check_range(name: str, value: Any, least: float, most: float) -> None:
    """Refuse the setting `name` if its `value` is out of range or not of `least`'s kind."""
    if not (isinstance(value, type(least) | int) and least <= value <= most):
        raise InputError(f"{name}: {value} is not {KINDS[type(least)]} from {least} to {most}")


def _check_kinds(node: Any, name: str) -> None:
    """Hold plain values to their targets' annotations, or the text `no` would count as true."""
    if isinstance(node, ListConfig):
        for index, item in enumerate(node):
            _check_kinds(item, f"{name}.{index}")
    if not isinstance(node, DictConfig):
        return
    parameters = inspect.signature(locate(node._target_, name)).parameters if TARGET in node else {}
    for key, value in node.items():
        _check_kinds(value, f"{name}.{key!s}")
        if key in parameters and (kind := parameters[str(key)].annotation) in KINDS:
            check_kind(f"{name}.{key!s}", value, kind)


def locate(path: str, name: str) -> Callable[..., Any]:
    """Import the class or function at a dotted `path`, or refuse the setting `name`."""
    try:
        return pkgutil.resolve_name(str(path))
    except (ImportError, OSError, RuntimeError, AttributeError, ValueError) as error:
        hint = "your own modules must be installed or on PYTHONPATH"
        if "torchaudio" in traceback.format_exc():
            hint = "install torchaudio from the same index as torch"
        raise InputError(f"{name}: cannot import {path} ({error}); {hint}") from error


def build_stage(node: DictConfig, name: str) -> Callable[..., None]:
    """Bind the stage of the setting `name`. Refuse wrong keywords and negative numbers."""
    if not (isinstance(node, DictConfig) and TARGET in node):
        raise InputError(f"{name}: must be a stage, with a {TARGET}")
    stage: partial[None] = build(node, name, _partial_=True)
    try:
        inspect.signature(stage.func).bind("detector", "recordings", "context", **stage.keywords)
    except TypeError as error:
        raise InputError(f"{name}: {error}") from error
    for key, value in stage.keywords.items():
        if isinstance(value, int | float) and not value >= 0:
            raise InputError(f"{name}.{key}: {value} is not a number of 0 or more")
    return stage


def build_detector(model: DictConfig, name: str) -> Detector:
    """Build the untrained detector of the `model` called `name`, or load `model.init`."""
    if model.init is None:
        detector = build(model.detector, "model.detector")
        with refusing(f"model={name}"):  # or it would train, and then not open
            Detector.restore(to_config(detector), detector.state_dict())
        return detector
    _check_kinds(model.detector, "model.detector")
    detector = Detector.load(str(model.init))
    with refusing(f"{model.init}: its weights do not fit the settings given"):
        description = with_settings(to_config(detector), model.detector)
        same = description == to_config(detector)
        return detector if same else Detector.restore(description, detector.state_dict())


def build_corpus(config: DictConfig, kind: type[Built], stories: bool = False) -> Built:
    """Build the corpus of `data`, or for `stories` that of `data.stories` if there is one.

    A `data` with no `_target_` of its own holds several corpora, which are combined.
    """
    node = _without_stories(config.data)
    node = config.data.get("stories", node) if stories else node
    returns = Corpus
    if TARGET in node:
        returns = inspect.signature(locate(node[TARGET], "data")).return_annotation
    wrong = inspect.isclass(returns) and returns not in (kind, inspect.Signature.empty)
    corpus = None if wrong else build(node, "data") if TARGET in node else _build_combined(node)
    if not isinstance(corpus, kind):
        lack = "stories; use demo, folder or ami_topics" if stories else "audio to find laughter in"
        raise InputError(f"data={config.data_name}: has no {lack}")
    return corpus


def _without_stories(node: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(node, [str(key) for key in node if key != "stories"])


def _build_combined(data: DictConfig) -> Corpus:
    """Combine the corpora under `data`, skipping those with no `root` or `train` given."""
    given, unset = {}, []
    for key, node in data.items():
        name = f"data.{key!s}"
        if not (isinstance(node, DictConfig) and TARGET in node):
            example = f"{name}.{'train' if key == 'folder' else 'root'}=..."
            raise InputError(f"{name}: holds a corpus's settings; give one, as in {example}")
        place = "root" if "root" in node else "train"
        if node.get(place, "") is not None:
            given[str(key)] = _without_stories(node)
        elif wanted := [setting for setting in SOURCES if node.get(setting)]:
            raise InputError(f"{name}.{place}: needs a value, since {name}.{wanted[0]} has one")
        else:
            unset.append(f"{name}.{place}")
    if not given:
        raise InputError(f"data: needs at least one of {', '.join(unset)}")
    return combine({key: _build_part(node, f"data.{key}") for key, node in given.items()})


def _build_part(node: DictConfig, name: str) -> Corpus:
    """Build one of the combined corpora, rewording `data.KEY` in its messages as `name.KEY`."""
    renamed = partial(re.sub, rf"(?<!\S)data(?=\.({'|'.join(map(str, node))})\b)", name)
    try:
        corpus = build(node, name)
    except InputError as error:
        raise InputError(renamed(str(error))) from error
    if not isinstance(corpus, Corpus):
        raise InputError(f"{name}: has no audio to find laughter in")
    return replace(corpus, description=renamed(corpus.description), account=renamed(corpus.account))


def build_each(node: Any, name: str, kind: type) -> list[Any]:
    """Build the objects of the setting `name`, which holds none, one, a list or a mapping."""
    many = node.values() if isinstance(node, dict) and TARGET not in node else node
    nodes = [node] if many is node and not isinstance(node, list) else many
    built = [
        build(OmegaConf.create(one), name) if isinstance(one, dict) else one for one in nodes if one
    ]
    if not all(isinstance(one, kind) for one in built):
        raise InputError(f"{name}: needs the {TARGET} of a {kind.__name__}")
    return built


def build_trainer_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check the user's arguments for a Trainer, and build each `_target_` among them."""
    lists = {"callbacks": Callback, "plugins": object}
    plain = OmegaConf.create({key: value for key, value in options.items() if key not in lists})
    check_kind("trainer.max_steps", plain.get("max_steps", 0), int)
    if str(precision := plain.get("precision")) in ("64", "64-true", "16-true", "bf16-true"):
        raise InputError(f"trainer.precision: {precision} would change the weights' type")
    built = {key: build_each(options.get(key), f"trainer.{key}", lists[key]) for key in lists}
    return build(plain, "trainer") | built
