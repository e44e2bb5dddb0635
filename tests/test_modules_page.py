"""The modules work in a training loop of one's own, as docs/modules.md shows."""

import subprocess
import sys

from tests.test_manual import BLOCK, ROOT, run_page

DETECTION = """
import sys, numpy, laughtorch
laughtorch.detect(numpy.ones(16000, "float32"), 16000)
laughtorch.TimeWeightedDET, laughtorch.mmi_loss
assert not {"torchmetrics", "onnx", "onnxscript"} & set(sys.modules)
"""


def test_detection_needs_no_torchmetrics():
    subprocess.run([sys.executable, "-c", DETECTION], check=True)


def test_the_pages_loop_learns_without_lightning(tmp_path, monkeypatch, capfd):
    names = run_page("docs/modules.md", tmp_path, monkeypatch, capfd)
    assert names["losses"][-1] < 0.7 * names["losses"][0]
    assert names["metric"].compute()["eer"] < 0.1
    # test_imports.py holds that no other part of the package imports Lightning.
    blocks = BLOCK.findall((ROOT / "docs/modules.md").read_text(encoding="utf-8"))
    code = "".join(block for kind, block in blocks if kind == "python")
    assert "lightning" not in code and "laughtorch.training" not in code
