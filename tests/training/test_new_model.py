"""The manual's recipe for a new emission model, followed to the letter."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from laughtorch.cli import main
from laughtorch.links import REGISTRY

SOUND = Path(__file__).parents[1] / "stored/meeting.wav"
MANUAL = Path(__file__).parents[2] / "docs/training.md"


SMALL = ["data.train_meetings=1", "data.test_meetings=1", "hydra.run.dir=run"]


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Train one of the manual's examples from a folder that holds only its two files."""
    section = MANUAL.read_text(encoding="utf-8").partition("## A new emission model")[2]
    for name, text in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", section, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    ours = set(REGISTRY)

    def run(model, *overrides):
        assert main(["train", "--config-dir", "conf", f"model={model}", *SMALL, *overrides]) == 0
        return json.loads(Path("run/metrics.json").read_text())

    yield run
    for name in set(REGISTRY) - ours:
        if not REGISTRY[name].__module__.startswith("laughtorch."):
            del sys.modules[REGISTRY.pop(name).__module__]


def test_a_class_and_a_yaml_file_are_enough(train):
    metrics = train("perceptron", "model.fit.mmi.steps=30", "model.fit.mmi.pieces=8")
    assert metrics["meetings"]["eer"] < 0.15
    command = [sys.executable, "-m", "laughtorch", "detect", SOUND, "--model=run/model.safetensors"]
    variables = os.environ | {"LAUGHTORCH_LINKS": "perceptron"}
    shown = subprocess.run(command, capture_output=True, text=True, check=True, env=variables)
    laughs = [row.split(",")[-5:-3] for row in shown.stdout.splitlines()[1:]]
    assert any(float(start) < 3 and float(end) > 2.5 for start, end in laughs)


def test_so_they_are_for_a_network_trained_on_scenes(train):
    brief = ["model.fit.network.steps=25", "model.fit.network.scenes=2"]
    brief += ["data.channels=6", "data.seconds=15"]
    assert train("filter", *brief)["discrimination"]["eer"] < 0.3
