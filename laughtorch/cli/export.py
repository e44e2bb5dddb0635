"""Write a model as an ONNX graph, from samples to each frame's probability of laughter."""

import argparse
from pathlib import Path

from laughtorch.errors import InputError
from laughtorch.io.atomic import check_free, identities, is_folder, write_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, or a shipped model's name such as tcn")
    add("-o", "--output", metavar="FILE.onnx", help="or a folder (default: the model's name, here)")
    add("--overwrite", action="store_true", help="replace that file if it exists")


def run(args: argparse.Namespace) -> int:
    if args.output == "-":
        raise InputError("-o -: a graph is not written to stdout; name a file or a folder")
    from laughtorch.formats.model_file import locate_model, refusing

    name = f"{Path(args.model).absolute().stem}.onnx"
    output = Path(args.output or name)
    output = output / name if args.output and is_folder(args.output) else output
    check_free(output, args.overwrite, identities([locate_model(args.model)]))

    from laughtorch.detector import Detector

    try:
        from laughtorch.inference.onnx_graph import to_onnx
    except ImportError as error:
        cause = "needs onnx and onnxscript: install laughtorch with the [export] extra"
        raise InputError(f"export: {cause}") from error
    detector = Detector.load(args.model)
    with refusing(f"{args.model}: cannot be exported"):
        content = to_onnx(detector).SerializeToString()
    write_file(output, content, args.overwrite)
    print(output)
    return 0
