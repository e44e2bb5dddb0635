"""The manual's recipe for a new emission model, followed to the letter."""

import json
import re
import sys
from pathlib import Path

from laughtorch.cli import main
from laughtorch.detector import Detector
from laughtorch.links import REGISTRY

MANUAL = Path(__file__).parents[2] / "docs/training.md"


def test_a_class_and_a_yaml_file_are_enough(tmp_path, monkeypatch):
    section = MANUAL.read_text(encoding="utf-8").partition("## A new emission model")[2]
    files = dict(re.findall(r"```(python|yaml)\n(.*?)```", section, re.DOTALL))
    (tmp_path / "perceptron.py").write_text(files["python"])
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/perceptron.yaml").write_text(files["yaml"])
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    small = ["data.train_meetings=1", "data.test_meetings=1", "model.fit.mmi.steps=30"]
    small += ["model.fit.mmi.pieces=8", "hydra.run.dir=run"]
    try:
        assert main(["train", "--config-dir", "conf", "model=perceptron", *small]) == 0
        assert type(Detector.load("run/model.safetensors").emissions).__name__ == "Perceptron"
    finally:
        REGISTRY.pop("Perceptron", None)
        sys.modules.pop("perceptron", None)
    assert json.loads(Path("run/metrics.json").read_text())["meetings"]["eer"] < 0.15
