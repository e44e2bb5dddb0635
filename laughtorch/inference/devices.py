"""Opening a model on the device that suits the job."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.io.paths import size_of
from laughtorch.recording import Recording

GPU_FROM_BYTES = 32 << 20  # less audio than this is done on a CPU before CUDA has started


def open_detector(
    model: str | Path | Detector,
    device: str | torch.device | None,
    recordings: Sequence[Recording] = (),
) -> Detector:
    """Return `model` in eval mode, or raise if it cannot detect. A loaded one is not changed.

    Without a `device`, a model file goes to a GPU if `recordings` are worth it and one works. Jobs
    on `recordings` share one copy of the default model, so they must not change it or hand it out.
    """
    if not isinstance(model, Detector):
        model = _default_model() if recordings and model == "tcn" else Detector.load(model)
        slow = not model.scorer.live or sum(map(size_of, recordings)) >= GPU_FROM_BYTES
        if device is None and slow and cuda_works():
            device = "cuda"
    model.require_emissions()
    with room_on(device or model.device):
        model = model.for_inference(None if device is None else _tried(device))
        model.scorer.prepare()
    return model


@contextmanager
def room_on(device: str | torch.device) -> Iterator[None]:
    """Raise `InputError` if `device` runs out of memory."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        cause = "is out of memory; free some, take a smaller model, or give `device=cpu`"
        raise InputError(f"device {device}: {cause}") from error


@cache
def _default_model() -> Detector:
    return Detector.load("tcn")  # which takes longer than detecting in a clip


def cuda_works() -> bool:
    """Return whether there is a GPU that this build of torch can compute on."""
    try:
        return torch.cuda.is_available() and bool(_tried("cuda"))
    except InputError:
        return False


def _tried(device: str | torch.device) -> torch.device:
    """Return `device` with its index, or raise `InputError` if a trial computation on it fails."""
    if str(device).startswith("mps"):
        raise InputError(f"device {device}: has no float64, which decoding needs; use cpu")
    try:
        if str(device) == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun: a GPU for each rank
            device = f"cuda:{int(os.environ['LOCAL_RANK']) % max(torch.cuda.device_count(), 1)}"
        trial = torch.zeros(1, dtype=torch.float64, device=device).exp()
        trial.item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"device {device}: {str(error).splitlines()[0]}") from error
    return trial.device
