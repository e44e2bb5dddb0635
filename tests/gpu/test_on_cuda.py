"""Training uses the CUDA device, and that device refuses what a GPU must, real or pretend."""

import json
import runpy
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from laughtorch.features.normalise import Normalise
from laughtorch.features.plp import PLP
from laughtorch.hmm import scan
from laughtorch.models import em
from laughtorch.models.gmm import DiagonalGMM

pytestmark = pytest.mark.parametrize("device", ["cuda"], indirect=True)

TRAIN = Path(__file__).parents[2] / "train.py"
DEMO = ["data.train_meetings=1", "data.test_meetings=1", "data.channels=4", "data.seconds=15"]
# Each step's function, and the position of the argument that holds its data.
STEPS = {
    "features": (PLP, "forward", 1),
    "normalisation": (Normalise, "_sums", 1),
    "scores": (DiagonalGMM, "forward", 1),
    "E-step": (em, "_sums", 0),
    "HMM": (scan, "_scan", 2),
}
FAULTS = {
    "arithmetic": lambda gpu, host: gpu + host,
    "on a result": lambda gpu, host: gpu.exp().split(1)[0] * host,
    "in place": lambda gpu, host: host.sum().add_(gpu.sum()),
    "cat": lambda gpu, host: torch.cat([gpu, host]),
    "index": lambda gpu, host: host[gpu.long()],
    "default device": lambda gpu, host: torch.arange(3) < gpu,
    "module": lambda gpu, host: torch.nn.Linear(3, 1)(gpu),
    "numpy": lambda gpu, host: gpu.numpy(),
    "generator": lambda gpu, host: torch.rand(3, device=gpu.device, generator=torch.Generator()),
    "thread": lambda gpu, host: ThreadPoolExecutor(1).submit(torch.add, gpu, host).result(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, device):
    host = torch.ones(3)
    with pytest.raises((RuntimeError, TypeError), match="device"):
        FAULTS[fault](host.to(device), host)
    FAULTS[fault](host.to(device).cpu(), host)


@pytest.mark.parametrize("model", ["gmm_plp", "hmm_subunit"])
def test_train_py_does_its_work_on_the_device(model, device, tmp_path, monkeypatch):
    numbers = Counter()

    def counted(step, function, position):
        def call(*arguments):
            numbers[step, arguments[position].device.type] += arguments[position].numel()
            return function(*arguments)

        return call

    for step, (owner, name, position) in STEPS.items():
        monkeypatch.setattr(owner, name, counted(step, getattr(owner, name), position))
    words = [f"model={model}", "model.components=2", f"hydra.run.dir='{tmp_path}'", *DEMO]
    monkeypatch.setattr(sys, "argv", [str(TRAIN), *words])
    with pytest.raises(SystemExit, match="^0$"):
        runpy.run_path(str(TRAIN), run_name="__main__")
    assert json.loads((tmp_path / "metrics.json").read_text())["meetings"]["eer"] < 0.15
    for step in STEPS:  # the host only tries the model, on a moment of noise
        assert numbers[step, "cuda"] > 100 * numbers[step, "cpu"], numbers
