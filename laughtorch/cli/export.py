"""Write a model as an ONNX graph, from samples to each frame's probability of laughter."""

from argparse import ArgumentParser

import laughtorch
from laughtorch.cli.options import Keywords
from laughtorch.progress import Log


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, or a shipped model's name such as tcn")
    add("-o", "--output", metavar="FILE.onnx", help="or a folder (default: the model's name, here)")
    add("--overwrite", action="store_true", help="replace that file if it exists")


def run(keywords: Keywords, log: Log) -> None:
    print(laughtorch.export(**keywords))
