"""`export`: a model as an ONNX graph."""

from pathlib import Path
from threading import Lock

from laughtorch.errors import InputError
from laughtorch.formats.model_file import locate_model, refusing
from laughtorch.progress import Log
from laughtorch.tasks.finder import Model
from laughtorch.tasks.outputs import Name, Plan, file_in

_TRACING = Lock()  # torch's exporter keeps its state in the process


def export(model: Model, output: Name | None = None, *, overwrite: bool = False) -> Path:
    """Write `model` as a graph from samples to each frame's probability, and return that file.

    `output` is a file or a folder. By default the file is here, and has the model's name.
    """
    source = model if isinstance(model, str | Path) else None
    target = file_in(output, f"{Path(source or 'model').absolute().stem}.onnx")
    plan = Plan([source and locate_model(source)], overwrite, Log())
    plan.claim(target)

    from laughtorch.detector import Detector

    try:
        from laughtorch.inference.onnx_graph import to_onnx
    except ImportError as error:
        cause = "needs packages: run `pip install onnx onnxscript` to add the [export] extra"
        raise InputError(f"export: {cause}") from error
    with _TRACING:
        detector = model if isinstance(model, Detector) else Detector.load(model)
        with refusing(f"{source or 'the model'}: cannot be exported"):
            content = to_onnx(detector).SerializeToString()
    plan.write(target, content)
    return target
