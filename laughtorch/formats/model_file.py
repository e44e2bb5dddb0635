"""Model files: safetensors, with JSON metadata that says how to rebuild the model."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from laughtorch.errors import InputError
from laughtorch.io.atomic import atomic_write

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30
DTYPES = {"BOOL", "U8", "I8", "I16", "I32", "I64", "F16", "F32", "F64"}  # numpy has these
PRETRAINED = Path(__file__).parents[1] / "pretrained"
SHIPPED = {"laughter": ("tcn", "whisper"), "story": ("story",)}
RUN_MODEL = "model.safetensors"  # in a training run's folder


def write_model(path: Path, kind: str, description: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Save `arrays` and a JSON `description` at `path`; `kind` is "laughter" or "story"."""
    header = json.dumps({"format": FORMAT_VERSION, "kind": kind, "model": description})
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_write(path) as draft:
        # `save_file` would make the file readable by its owner alone.
        draft.write_bytes(save(packed, metadata={"laughtorch": header}))


def locate_model(source: str | Path, kind: str = "laughter") -> Path:
    """Find the file that `source` stands for: a shipped model's name, a file or a run's folder.

    A name that is none of these gets a list of the shipped models of this `kind`.
    """
    if any(source == name for names in SHIPPED.values() for name in names):
        return PRETRAINED / f"{source}.safetensors"
    if (path := Path(source)).is_dir():
        if not (path := path / RUN_MODEL).is_file():
            raise InputError(f"{source}: a folder without {RUN_MODEL}, so not a finished run's")
    elif not path.is_file():
        names = " or ".join(SHIPPED[kind])
        raise InputError(f"{source}: neither a model file, a run's folder, nor {names}")
    return path


def read_model(source: str | Path, kind: str) -> tuple[Any, dict[str, np.ndarray]]:
    """Read the description and arrays of the model of this `kind` that `locate_model` finds."""
    path = locate_model(source, kind)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{source}: larger than the {MAX_BYTES >> 30} GiB limit for a model file")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["laughtorch"])
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"{source}: saved by a newer laughtorch; upgrade to open it")
            if header["kind"] != kind:
                raise InputError(f"{source}: a {header['kind']!s:.20} model, not a {kind} model")
            description, names = header["model"], file.keys()
            if odd := {file.get_slice(name).get_dtype() for name in names} - DTYPES:
                raise InputError(f"{source}: holds {min(odd)} tensors; save them as float32")
            arrays = {name: file.get_tensor(name) for name in names}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error}") from error
    except (SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{source}: not a laughtorch model file, or cut short") from error
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise InputError(f"{source}: a damaged {kind} model: {name[:80]!r} is not finite")
    return description, arrays


@contextmanager
def refusing(verdict: str) -> Iterator[None]:
    """Turn any exception inside into a one-line `InputError` that starts with `verdict`."""
    try:
        yield
    except Exception as error:  # odd settings can break a constructor in any way
        raise InputError(f"{verdict}: {' '.join(str(error).split())[:240]}") from error
