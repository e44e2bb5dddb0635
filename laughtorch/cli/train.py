"""Train and test a model, as in `laughtorch train model=gmm_plp data=folder data.train=DIR`."""

from argparse import ArgumentParser

from laughtorch.cli.options import Keywords
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    parser.prefix_chars = "\0"  # nothing is an option here: Hydra reads -m, --help and the rest
    parser.add_argument("overrides", nargs="*")


def run(keywords: Keywords, log: Log) -> None:
    from laughtorch.training.entry import main

    main(keywords.get("overrides", []))
