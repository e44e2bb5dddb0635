"""Train and test a model, as in `laughtorch train model=gmm_plp data=folder data.train=DIR`."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.prefix_chars = "\0"  # nothing is an option here: Hydra reads -m, --help and the rest
    parser.add_argument("overrides", nargs="*")


def run(args: Namespace) -> int:
    from laughtorch.training.entry import main

    main(args.overrides)
    return 0
