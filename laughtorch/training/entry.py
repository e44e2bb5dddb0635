"""The Hydra entry: from command-line overrides to a run, with mistakes as one line."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import CompactHydraException, HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from laughtorch.errors import InputError

PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package, and a checkout beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"


def main(arguments: Sequence[str]) -> None:
    """Run what `laughtorch train ARGUMENTS` asks for."""
    for argument in arguments:
        _check_syntax(argument, sweep=bool({"-m", "--multirun"} & set(arguments)))
    refusals: list[Exception] = []

    def job(config: DictConfig) -> None:
        try:
            _job(config)
        except (InputError, OSError) as error:  # kept from Hydra, which would add a line
            refusals.append(error)
        except OmegaConfBaseException as error:
            refusals.append(_refusal(error))

    with (
        patch.object(sys, "argv", ["laughtorch train", *arguments]),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # errors come here, not to Hydra's printer
        # Python 3.14 rejects one of Hydra's own help texts.
        patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True),
    ):
        try:
            hydra.main(str(CONF), "config", version_base="1.3")(job)()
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
    if len(refusals) == 1:
        raise refusals[0]
    if refusals:
        raise InputError("; ".join(dict.fromkeys(map(str, refusals))))


def _refusal(error: OmegaConfBaseException) -> InputError:
    return InputError(str(error).splitlines()[0].rpartition("while resolving interpolation: ")[2])


def _count_states(decoder: DictConfig) -> int:
    """`${states:DECODER}` in a config: how many states the decoder's topologies make."""
    from laughtorch.training.building import build

    return len(build(decoder, "model.detector.decoder").states)


OmegaConf.register_new_resolver("states", _count_states, replace=True)


def _job(config: DictConfig) -> None:
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise InputError(f"{missing[0]}: needs a value, as in {missing[0]}=...")
    # Imported late, so that --help and mistakes are answered without waiting for Lightning.
    from laughtorch.training.launch import train

    train(config, Path(HydraConfig.get().runtime.output_dir))


def _check_syntax(argument: str, sweep: bool) -> None:
    """Paths often hold characters that Hydra's grammar reserves; show how to quote them."""
    key, equals, value = argument.partition("=")
    if key in ("--model", "--data", "--trainer", "--seed"):  # as the other commands spell theirs
        raise InputError(f"{key}: write it as {key[2:]}={value or '...'}")
    if not equals or argument.startswith("-"):
        return
    try:
        understood = sweep | (
            not OverridesParser.create().parse_override(argument).is_sweep_override()
        )
    except HydraException:
        understood = False
    if not understood:
        escaped = value.replace("'", "\\'")
        hint = "; to try each value in turn, add -m" if "," in value else ""
        raise InputError(f"{argument}: cannot be parsed; write it as \"{key}='{escaped}'\"{hint}")
