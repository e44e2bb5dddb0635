"""The Hydra entry: from command-line overrides to a run, with mistakes as one line."""

import argparse
import copy
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import CompactHydraException, HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from laughtorch.errors import InputError
from laughtorch.training.sweep import comparing_sweeps, settings_of

PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package, and a checkout beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
REFUSALS = (InputError, OSError, OmegaConfBaseException)  # get a line, and no traceback
PATH_KEY = re.compile(r".*\.(train|test|root|rooms|transcripts|init|encoder|dirpath|\w*dir)")
# An item of a list of values that Hydra would take for a number or a truth value.
NOT_TEXT = re.compile(r"(?<![^,])([-+]?[\d_.]+(e[-+]?\d+)?|inf|nan|true|false)(?![^,])", re.I)


def main(arguments: Sequence[str]) -> None:
    """Run what `laughtorch train ARGUMENTS` asks for."""
    sweep = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    argv = ["laughtorch train", *(_as_meant(argument, sweep) for argument in arguments)]
    with ExitStack() as stack:
        # `hydra.main` takes its arguments from `sys.argv`, and raises only if a variable says so.
        stack.enter_context(patch.object(sys, "argv", argv))
        stack.enter_context(patch.dict(os.environ, HYDRA_FULL_ERROR="1"))
        if sys.version_info >= (3, 14):  # which rejects one of Hydra's own help texts
            stack.enter_context(patch.object(argparse.ArgumentParser, "_check_help"))
        stack.enter_context(comparing_sweeps())

        def single_job(config: DictConfig) -> float:
            try:
                return job(config)
            except REFUSALS:
                stack.enter_context(redirect_stderr(io.StringIO()))  # Hydra would add a line
                raise

        try:
            hydra.main(str(CONF), "config", version_base="1.3")(job if sweep else single_job)()
        except MissingConfigException as error:
            choices = f"; choose from {', '.join(error.options)}" if error.options else ""
            raise InputError(f"{error.missing_cfg_file}: no such option{choices}") from error
        except OmegaConfBaseException as error:
            raise _refusal(error) from error
        except CompactHydraException as error:
            line = " ".join(str(error).split())
            if unknown := re.match("Could not override '(.*?)'", line):
                # Hydra advises a +, with which a misspelt setting would silently do nothing.
                line = f"{unknown[1]}: no such setting; --help lists them, and +KEY=... adds one"
            raise InputError(line) from error


def job(config: DictConfig) -> float:
    """Train once, and return the EER for a sweeper to minimise. A failed run raises."""
    runtime = HydraConfig.get()
    try:
        if missing := sorted(OmegaConf.missing_keys(config)):
            raise InputError(f"{missing[0]}: needs a value, as in {missing[0]}=...")
        # Imported late, so that --help and mistakes are answered without waiting for Lightning.
        from laughtorch.training.adaptation import leave_to_init
        from laughtorch.training.launch import train

        used = config
        if config.model.init is not None and "_target_" in config.model.detector:
            used = leave_to_init(copy.deepcopy(config), runtime.overrides.task)
        return train(used, Path(runtime.runtime.output_dir), settings_of(config, used, runtime))
    except REFUSALS as error:
        if runtime.mode == RunMode.MULTIRUN:  # a sweeper reports only its first failure
            print(f"job {runtime.job.num} failed: {_refusal(error)}", file=sys.stderr)
        raise


def _refusal(error: Exception) -> InputError:
    return InputError(str(error).splitlines()[0].rpartition("while resolving interpolation: ")[2])


def _states(decoder: DictConfig) -> list[str]:
    from laughtorch.training.building import build

    return build(OmegaConf.create(_whole(decoder)), "model.detector.decoder").states


def _whole(node: DictConfig) -> Any:
    """Resolve `${whole:NODE}` to plain data, which an override replaces. Nodes are merged."""
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _cues(cues: DictConfig, decoder: DictConfig) -> dict[str, list[str]]:
    """Resolve `${cues:CUES,DECODER}` to those of a recipe's cues whose states the decoder has."""
    states = _states(decoder)
    return {state: names for state, names in _whole(cues).items() if state in states}


def _plp_dims(order: int) -> int:
    """Resolve `${plp_dims:ORDER}` to the size of a PLP frame of that order."""
    from laughtorch.features.plp import dims

    if type(order) is not int:
        raise InputError(f"model.order: {order} is not a whole number")
    return dims(order)


OmegaConf.register_new_resolver("states", lambda decoder: len(_states(decoder)), replace=True)
OmegaConf.register_new_resolver("whole", _whole, replace=True)
OmegaConf.register_new_resolver("cues", _cues, replace=True)
OmegaConf.register_new_resolver("plp_dims", _plp_dims, replace=True)


def _as_meant(argument: str, sweep: bool) -> str:
    """Rewrite an override for Hydra. Refuse one that it cannot parse, showing how to quote."""
    key, equals, value = argument.partition("=")
    if key in ("--model", "--data", "--trainer", "--seed"):  # as the other commands spell theirs
        raise InputError(f"{key}: write it as {key[2:]}={value or '...'}")
    if not equals or argument.startswith("-"):
        return argument
    try:
        parsed = OverridesParser.create().parse_override(argument)
        understood = sweep or not parsed.is_sweep_override()
    except HydraException:
        understood = False
    if not understood:
        escaped = value.replace("'", "\\'")
        hint = "; to try each value in turn, add -m" if "," in value else ""
        raise InputError(f"{argument}: cannot be parsed; write it as \"{key}='{escaped}'\"{hint}")
    if PATH_KEY.fullmatch(key) and not re.search("['\"]", value):
        value = NOT_TEXT.sub(r"'\1'", value)  # or the folder 2024_01 would become 202401
    if f"{key}.".startswith(
        "model.topologies."
    ):  # any class may have one, and the decoder checks it
        key = f"++{key}"
    return f"{'hydra.sweep.dir' if sweep and key == 'hydra.run.dir' else key}={value}"
